/*
 * note.c
 *	  Sums a statement's verdicts up, and keeps that in its plan.
 *
 * A PlannedStmt has no field for extensions. So the note is a bytea in a list that
 * the planner leaves empty and the executor never reads, but that is copied with
 * the plan: the VALUES of the first range table entry. An entry of its own would
 * change how EXPLAIN names columns.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/relations.h"
#include "rewrite/match.h"
#include "rewrite/note.h"
#include "scan/code_expr.h"
#include "settings.h"

static DimSet
keys_of_columns(const Match *match, List *columns)
{
	DimSet keys = 0;

	foreach_int(number, columns)
		keys |= dimset_of(((ScanColumn *) list_nth(match->columns, number))->key);
	return keys;
}

CubeUse
verdict_use(const Verdict *verdict)
{
	const Match *match = verdict->match;
	DimSet grouped = keys_of_columns(match, code_columns((Expr *) match->request.keys));

	foreach_ptr(ScanColumn, column, match->columns)
		grouped |= column->kind == COLUMN_GROUPED ? dimset_of(column->key) : 0;
	return (CubeUse){keys_of_columns(match, code_columns(match->request.filter)),
					 grouped,
					 verdict->used ? match->cuboid_keys : 0,
					 verdict->cube->design_identity,
					 verdict->cube->oid,
					 verdict->used};
}

double
table_pages(Oid table)
{
	Relation relation = table_open(table, AccessShareLock);
	double pages =
		RELKIND_HAS_STORAGE(relation->rd_rel->relkind) ? RelationGetNumberOfBlocks(relation) : 0;

	table_close(relation, NoLock);
	return pages;
}

bool
is_user_table(Oid table)
{
	return table >= FirstNormalObjectId && get_rel_persistence(table) != RELPERSISTENCE_TEMP &&
		   get_rel_namespace(table) != extension_objects()->schema;
}

static Oid
largest_user_table(List *tables)
{
	Oid largest = InvalidOid;

	foreach_oid(table, tables)
	{
		if (!is_user_table(table))
			continue;

		/* Its size would take a lock on each partition, and it is seldom a lookup. */
		if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
			return table;
		largest =
			!OidIsValid(largest) || table_pages(table) > table_pages(largest) ? table : largest;
	}
	return largest;
}

/* Of the cubes whose fact table is still read, the one that lacks least. */
static Verdict *
closest_miss(const Outcome *outcome)
{
	Verdict *closest = NULL;

	foreach_ptr(Verdict, verdict, outcome->verdicts)
		if (!verdict->used && verdict->cube->ntables > 0 &&
			list_member_oid(outcome->tables, verdict->cube->tables[0].relid) &&
			(closest == NULL ||
			 list_length(verdict->match->misses) < list_length(closest->match->misses)))
			closest = verdict;
	return closest;
}

static Verdict
without_verdict(Oid table)
{
	char *name = cube_name(table);

	if (cubes_on_table(table) == NIL)
		return (Verdict){.reason = psprintf("no cube has %s as its fact table", name),
						 .hint = "SELECT * FROM cubeext.advise()"};
	if (setting_rewrite == REWRITE_OFF)
		return (Verdict){.reason = "cubeext.rewrite is off", .hint = "RESET cubeext.rewrite"};
	return (Verdict){
		.reason =
			psprintf("the rows of %s pass through a subquery that cubes do not see into", name)};
}

static void
add_use(PlanNote *note, const Verdict *verdict)
{
	if (note->nuses < MAX_NOTED_USES && verdict_binds(verdict))
		note->uses[note->nuses++] = verdict_use(verdict);
}

void
note_attach(PlannedStmt *plan, const Outcome *outcome)
{
	PlanNote head = {.query_id = outcome->query_id, .requires_filter = outcome->requires_filter};
	Verdict *miss = closest_miss(outcome);
	Verdict *used = NULL;
	Verdict telling = {0};

	foreach_ptr(Verdict, verdict, outcome->verdicts)
		if (verdict->used)
		{
			add_use(&head, verdict);
			used = used ? used : verdict;
		}
	if (miss != NULL)
		add_use(&head, miss);
	if (miss != NULL || used != NULL)
	{
		telling = *verdict_explain(miss ? miss : used);
		head.cube = (used ? used : miss)->cube->oid;
		head.fact_table = telling.cube->tables[0].relid;
	}
	else if (OidIsValid(head.fact_table = largest_user_table(outcome->tables)))
		telling = without_verdict(head.fact_table);
	else
		return;

	const char *reason = telling.reason ? telling.reason : "";
	const char *hint = telling.hint ? telling.hint : "";
	Size size = offsetof(PlanNote, reason) + strlen(reason) + strlen(hint) + 2;
	PlanNote *note = memcpy(palloc(size), &head, offsetof(PlanNote, reason));

	SET_VARSIZE(note, size);
	note->hint_offset = (int) strlen(reason) + 1;
	memcpy(note->reason, reason, note->hint_offset);
	memcpy(note->reason + note->hint_offset, hint, strlen(hint) + 1);
	note_put(plan, note);
}

void
note_put(PlannedStmt *plan, PlanNote *note)
{
	linitial_node(RangeTblEntry, plan->rtable)->values_lists =
		list_make1(makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(note), false, false));
}

const PlanNote *
note_of(const PlannedStmt *plan)
{
	List *values = plan->rtable ? linitial_node(RangeTblEntry, plan->rtable)->values_lists : NIL;

	return values != NIL && IsA(linitial(values), Const)
			   ? (PlanNote *) DatumGetPointer(linitial_node(Const, values)->constvalue)
			   : NULL;
}
