/*
 * shard_query.c
 *	  Sends our own SQL through postgres_fdw's scans.
 *
 * Its connections are the ones that see this transaction's writes, with the same
 * remote snapshots as a plain query. So the planner makes a scan of the fact
 * table, which also prunes the partitions, and each ForeignScan is given another
 * statement and other columns. The Append above them runs them all at once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "aggregate/formula.h"
#include "guarded.h"
#include "scan/cube_scan.h"
#include "scan/held_tables.h"
#include "scan/shard_query.h"
#include "settings.h"

#define FETCH_ROWS 10000

typedef struct RemoteQuery
{
	Oid fact_table;
	List *outputs;
	Node *reads;	  /* all its expressions; NULL if it reads the table's row of pg_class */
	const char *head; /* the text before FROM */
	const char *tail;
	List *shards;
	List *rtable;
} RemoteQuery;

typedef struct Folding
{
	Query *query;
	PlannerInfo *planner;
} Folding;

/* A value's text depends on settings, which differ on a shard. */
static bool
prints_value(Node *node, void *context)
{
	return node != NULL && (IsA(node, CoerceViaIO) || IsA(node, XmlExpr) ||
							expression_tree_walker(node, prints_value, context));
}

/* Constants stay as they are written, since a shard's cube knows its dimensions by their spelling.
 */
static bool
needs_folding(Node *node)
{
	return node != NULL && is_fixed_for_scan(node) &&
		   (has_parameters(node) || contain_mutable_functions(node) || calls_user_function(node) ||
			prints_value(node, NULL));
}

static Node *
fold_parameters(Node *node, PlannerInfo *planner)
{
	if (needs_folding(node))
		return estimate_expression_value(planner, node);
	return expression_tree_mutator(node, fold_parameters, planner);
}

static bool
is_unfolded(Node *node, void *context)
{
	return needs_folding(node) || expression_tree_walker(node, is_unfolded, context);
}

static void
fold_query(void *argument)
{
	Folding *folding = argument;
	Query *query = folding->query;

	query->targetList = (List *) fold_parameters((Node *) query->targetList, folding->planner);
	query->jointree->quals = fold_parameters(query->jointree->quals, folding->planner);
}

/* NULL if a value cannot be had. If that is an error, the query may never reach it. */
static Query *
with_values(Query *query, ParamListInfo parameters)
{
	Folding folding = {copyObject(query), makeNode(PlannerInfo)};

	folding.planner->glob = makeNode(PlannerGlobal);
	folding.planner->glob->boundParams = parameters;
	if (is_unfolded((Node *) list_make2(query->targetList, query->jointree->quals), NULL) &&
		(IsInParallelMode() || run_guarded(fold_query, &folding) != NULL))
		return NULL;
	query = folding.query;
	return is_unfolded((Node *) list_make2(query->targetList, query->jointree->quals), NULL)
			   ? NULL
			   : query;
}

/* SQL cannot spell the operator that a local query groups by. A cast to text drops a bpchar's
 * blanks. */
static char *
deparse_image(Node *key, const char *text)
{
	return getBaseType(exprType(key)) == BPCHAROID
			   ? psprintf("(%s)::text COLLATE \"C\", octet_length(%s)", text, text)
			   : psprintf("(%s)::text COLLATE \"C\"", text);
}

static RemoteQuery
deparse_query(const Query *query)
{
	Oid table = linitial_node(RangeTblEntry, query->rtable)->relid;
	Node *where = query->jointree->quals;
	RemoteQuery remote = {table, NIL, (Node *) list_make2(query->targetList, where)};
	StringInfo outputs = makeStringInfo();
	StringInfo keys = makeStringInfo();

	foreach_ptr(TargetEntry, entry, query->targetList)
	{
		Node *expression =
			entry->resjunk ? linitial(castNode(RowExpr, entry->expr)->args) : entry->expr;
		char *text = shard_deparse(table, expression);

		if (entry->ressortgroupref != 0)
			appendStringInfo(keys, "%s%s", keys->len > 0 ? ", " : " GROUP BY ",
							 entry->resjunk ? deparse_image(expression, text)
											: psprintf("%d", entry->resno));
		if (entry->resjunk)
			continue;
		appendStringInfo(outputs, "%s%s", remote.outputs ? ", " : "SELECT ", text);
		remote.outputs = lappend(remote.outputs, expression);
	}
	remote.head = outputs->data;
	remote.tail = psprintf("%s%s%s", where ? " WHERE " : "",
						   where ? shard_deparse(table, where) : "", keys->data);
	return remote;
}

/* With no varno, NULLs of the outputs' types. */
static List *
output_list(const RemoteQuery *remote, int varno)
{
	List *entries = NIL;

	foreach_ptr(Node, output, remote->outputs)
	{
		AttrNumber number = (AttrNumber) (foreach_current_index(output) + 1);
		Expr *column =
			varno ? (Expr *) makeVar(varno, number, exprType(output), -1, exprCollation(output), 0)
				  : (Expr *) makeNullConst(exprType(output), -1, exprCollation(output));

		entries = lappend(entries, makeTargetEntry(column, number, NULL, false));
	}
	return entries;
}

/* The private list is postgres_fdw's: the statement, the columns that it gives, and a fetch size.
 */
static void
redirect_scan(ForeignScan *scan, const RemoteQuery *remote)
{
	Oid shard = rt_fetch(scan->scan.scanrelid, remote->rtable)->relid;
	List *columns = NIL;

	if (!list_member_oid(remote->shards, shard))
		report_changed_partitions(remote->fact_table);

	char *table = shard_from_item(remote->fact_table, shard, remote->reads);
	char *statement = remote->reads ? psprintf("%s FROM %s%s", remote->head, table, remote->tail)
									: psprintf("%s FROM pg_class WHERE oid = %s::regclass",
											   remote->head, quote_literal_cstr(table));

	for (int i = 1; i <= list_length(remote->outputs); i++)
		columns = lappend_int(columns, i);
	scan->scan.scanrelid = 0;
	scan->scan.plan.targetlist = output_list(remote, INDEX_VAR);
	scan->scan.plan.qual = scan->fdw_exprs = scan->fdw_recheck_quals = NIL;
	scan->fdw_scan_tlist = output_list(remote, 0);
	scan->fdw_private = list_make3(makeString(statement), columns, makeInteger(FETCH_ROWS));
}

static void
redirect(Plan *plan, const RemoteQuery *remote)
{
	if (IsA(plan, ForeignScan))
	{
		redirect_scan((ForeignScan *) plan, remote);
		return;
	}
	if (IsA(plan, Append))
	{
		((Append *) plan)->nasyncplans = 0;
		foreach_ptr(Plan, child, ((Append *) plan)->appendplans)
		{
			child->async_capable = IsA(child, ForeignScan);
			((Append *) plan)->nasyncplans += child->async_capable;
			redirect(child, remote);
		}
	}
	else if (!IsA(plan, Result))
		report_changed_partitions(remote->fact_table);
	else if (plan->lefttree != NULL)
		redirect(plan->lefttree, remote);
	plan->targetlist = output_list(remote, IsA(plan, Append) || plan->lefttree ? OUTER_VAR : 0);
}

static Tuplestorestate *
run_on_shards(const PlannedStmt *scan, RemoteQuery remote, Snapshot snapshot, TupleTableSlot **slot)
{
	PlannedStmt *plan = copyObject(unconstify(PlannedStmt *, scan));

	remote.rtable = plan->rtable;
	redirect(plan->planTree, &remote);
	return plain_query_collect(plan, NULL, snapshot, slot);
}

/*
 * Until the remote transaction ends. Takes SQL literals. Returns false if a
 * shard has a view or a row policy, whose rows may depend on the time zone.
 */
static bool
configure_shards(const PlannedStmt *scan, RemoteQuery remote, Snapshot snapshot, const char *zone,
				 const char *rewrite)
{
	TupleTableSlot *slot;
	bool plain_tables = true;
	bool isnull;

	remote.reads = NULL;
	remote.outputs = list_make2(makeBoolConst(false, true), makeNullConst(TEXTOID, -1, InvalidOid));
	remote.head =
		psprintf("SELECT relkind IN ('r', 'p') AND NOT relrowsecurity, "
				 "set_config('TimeZone', %s, true) || set_config('cubeext.rewrite', %s, true)",
				 zone, rewrite);

	Tuplestorestate *rows = run_on_shards(scan, remote, snapshot, &slot);

	while (tuplestore_gettupleslot(rows, true, false, slot))
		plain_tables &= DatumGetBool(slot_getattr(slot, 1, &isnull));
	tuplestore_end(rows);
	return plain_tables;
}

/* NULL if they would not give what the plain query does. */
static Tuplestorestate *
group_on_shards(Query *query, List *shards, Snapshot snapshot, TupleTableSlot **slot)
{
	RemoteQuery remote = deparse_query(query);
	bool require = setting_rewrite == REWRITE_REQUIRE;
	bool needs_zone = contain_mutable_functions(remote.reads);

	remote.shards = shards;
	query->targetList = query->groupClause = NIL;
	query->hasAggs = false;

	const PlannedStmt *scan = plain_query_plan(query);

	if (!require && !needs_zone)
		return run_on_shards(scan, remote, snapshot, slot);

	/* postgres_fdw keeps its connections in GMT. */
	const char *zone =
		needs_zone ? quote_literal_cstr(pg_get_timezone_name(session_timezone)) : "'GMT'";
	bool plain_tables =
		configure_shards(scan, remote, snapshot, zone, require ? "'require'" : "NULL");
	Tuplestorestate *rows =
		plain_tables || !needs_zone ? run_on_shards(scan, remote, snapshot, slot) : NULL;

	configure_shards(scan, remote, snapshot, "'GMT'", "NULL");
	return rows;
}

Tuplestorestate *
shard_query_collect(Query *query, List *shards, ParamListInfo parameters, Snapshot snapshot,
					TupleTableSlot **slot)
{
	Query *folded = with_values(query, parameters);
	Tuplestorestate *rows = folded ? group_on_shards(folded, shards, snapshot, slot) : NULL;

	return rows ? rows : plain_query_collect(plain_query_plan(query), parameters, snapshot, slot);
}
