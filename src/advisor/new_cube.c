/*
 * new_cube.c
 *	  A whole CREATE CUBE for the queries on a table.
 *
 * It starts from the table alone. A table that a query still joins above the scan
 * becomes a lookup, if it is joined by a unique key.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "advisor/advisor.h"
#include "build/plan.h"
#include "catalog/relations.h"
#include "scan/time_use.h"

typedef struct Model
{
	const char *from;
	const char *filler; /* a column: a cube needs some dimension, before any is known */
	Trial trial;
	List *tried; /* joins, as Strings */
} Model;

static bool
use_from_clause(Model *model, const char *from)
{
	Trial trial = {0};

	if (!trial_create(&trial,
					  psprintf("CREATE CUBE trial %s DIMENSIONS (%s IS NULL AS placeholder)", from,
							   model->filler)))
		return false;
	model->from = from;
	model->trial = trial;
	return true;
}

static char *
column_text(const char *alias, Oid table, AttrNumber column)
{
	return quote_qualified_identifier(alias, get_attname(table, column, false));
}

static bool
begin_model(Model *model, Oid table)
{
	Relation relation = table_open(table, AccessShareLock);
	int column = 0;

	while (column < relation->rd_att->natts - 1 &&
		   TupleDescAttr(relation->rd_att, column)->attisdropped)
		column++;
	table_close(relation, NoLock);
	if (get_attname(table, (AttrNumber) (column + 1), true) == NULL)
		return false;
	*model = (Model){.filler = column_text(get_rel_name(table), table, (AttrNumber) (column + 1))};
	return use_from_clause(model, psprintf("FROM %s", cube_name(table)));
}

static const char *
free_alias(const Cube *cube, Oid table)
{
	char *alias = get_rel_name(table);

	for (int suffix = 2, t = 0; t < cube->ntables; t++)
		if (strcmp(alias, cube->tables[t].alias) == 0)
		{
			alias = makeObjectName(get_rel_name(table), NULL, psprintf("%d", suffix++));
			t = -1;
		}
	return alias;
}

/* Is it an equality of one of the table's columns with a column of the model? */
static bool
is_join_key(const Match *match, const StarMember *table, Node *condition, Var **own, Var **foreign)
{
	const OpExpr *equality = (OpExpr *) condition;

	if (!IsA(condition, OpExpr) || list_length(equality->args) != 2 ||
		strcmp(get_opname(equality->opno), "=") != 0)
		return false;

	Var *left = (Var *) strip_implicit_coercions(linitial(equality->args));
	Var *right = (Var *) strip_implicit_coercions(lsecond(equality->args));

	if (!IsA(left, Var) || !IsA(right, Var) || left->varlevelsup + right->varlevelsup > 0 ||
		Min(left->varattno, right->varattno) <= 0)
		return false;
	*own = left->varno == table->position ? left : right;
	*foreign = left->varno == table->position ? right : left;
	return (*own)->varno == table->position && match->varnos[(*foreign)->varno] < FIRST_OTHER_TABLE;
}

/* By its equalities with the earliest table of the model that it has any with. NULL if none. */
static char *
join_condition(const Match *match, const StarMember *table, const char *alias, Oid caller)
{
	const Cube *cube = match->cube;
	StringInfo text = makeStringInfo();
	Var *own;
	Var *foreign;

	for (int t = 0; t < cube->ntables && text->len == 0; t++)
		foreach_ptr(Node, condition,
					table->join == JOIN_INNER ? table->group->conditions : table->on)
			if (is_join_key(match, table, condition, &own, &foreign) &&
				match->varnos[foreign->varno] == t + 1 && is_trusted(condition, caller))
				appendStringInfo(
					text, "%s%s = %s", text->len > 0 ? " AND " : "",
					column_text(alias, table->rte->relid, own->varattno),
					column_text(cube->tables[t].alias, cube->tables[t].relid, foreign->varattno));
	return text->len > 0 ? text->data : NULL;
}

/*
 * A lookup's owner can break the cube, so a query of a lesser role cannot bring in
 * one of its own.
 */
static bool
may_be_lookup(Oid table, const Asked *asked)
{
	return role_is_trusted(relation_owner(table), GetUserId()) ||
		   role_is_trusted(asked->sample.role, GetUserId());
}

/* A join that has not been tried, or NULL. Counts the tables that stay above the scan. */
static char *
next_join(Model *model, const Asked *asked, int *others)
{
	char *join = NULL;

	*others = 0;
	foreach_ptr(Match, match, trial_fit(&model->trial, asked).matches)
		foreach_ptr(StarMember, table, match->from ? match->star->tables : NIL)
		{
			Oid relid = table->rte->relid;

			if (match->varnos[table->position] < FIRST_OTHER_TABLE ||
				table->rte->rtekind != RTE_RELATION)
				continue;
			++*others;

			const char *alias = free_alias(match->cube, relid);
			char *condition = join == NULL && may_be_lookup(relid, asked)
								  ? join_condition(match, table, alias, asked->caller)
								  : NULL;
			char *text = condition ? psprintf("LEFT JOIN %s%s ON %s", cube_name(relid),
											  strcmp(alias, get_rel_name(relid)) == 0
												  ? ""
												  : psprintf(" %s", quote_identifier(alias)),
											  condition)
								   : NULL;

			join = text != NULL && !list_member(model->tried, makeString(text)) ? text : join;
		}
	return join;
}

/* A sample loads every lookup, and fails on a duplicate key as a build would. */
static void
add_lookups(Model *model, const Asked *asked)
{
	int before;
	int after;

	for (char *join; (join = next_join(model, asked, &before)) != NULL;)
	{
		Model wider = *model;

		model->tried = wider.tried = lappend(model->tried, makeString(join));
		if (!use_from_clause(&wider, psprintf("%s\n        %s", model->from, join)))
			continue;
		next_join(&wider, asked, &after);
		if (after < before && trial_sample(&wider.trial) != NULL)
			*model = wider;
	}
}

/* Returns the queries that it answers. */
static List *
design_cube(Model *model, Oid table, List *workload)
{
	if (workload == NIL || !begin_model(model, table))
		return NIL;
	foreach_ptr(Asked, asked, workload)
		add_lookups(model, asked);

	List *answered = trial_grow(&model->trial, workload);
	List *uses = trial_uses(&model->trial, answered);
	const Cube *grown = model->trial.cube;

	/* Besides the placeholder, a bucket is idle once a finer one has come. */
	for (int d = grown->ndimensions - 1; d >= 0; d--)
		if (dimension_calls(grown, uses, d).either == 0)
			trial_alter(&model->trial, "DROP DIMENSION %s", dimension_name(grown, d));
	return answered;
}

/* The time column of the fact table that most calls need, or NULL. */
static Var *
segment_column(const Cube *cube, List *uses)
{
	Var *best = NULL;
	int64 most = 0;

	for (int d = 0; d < cube->ndimensions; d++)
	{
		Bucketing bucketing;
		Var *column = bucketing_of_key(cube, d, &bucketing) ? bucketing.column
															: (Var *) cube->keys[d].expression;
		int64 calls = dimension_calls(cube, uses, d).either;

		if (IsA(column, Var) && column->varno == 1 && is_time_type(column->vartype) && calls > most)
		{
			best = column;
			most = calls;
		}
	}
	return best;
}

static char *
free_name(Oid table, List *findings)
{
	Oid schema = get_rel_namespace(table);

	for (int number = 1;; number++)
	{
		char *name = makeObjectName(get_rel_name(table), NULL,
									number == 1 ? "cube" : psprintf("cube%d", number));
		char *qualified = quote_qualified_identifier(get_namespace_name(schema), name);
		bool taken =
			OidIsValid(get_relname_relid(name, schema)) ||
			SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema));

		foreach_ptr(Finding, finding, findings)
			taken |= strstr(finding->statement, psprintf("CREATE CUBE %s\n", qualified)) != NULL;
		if (!taken)
			return qualified;
	}
}

static void
append_members(StringInfo out, const Cube *cube)
{
	for (int d = 0; d < cube->ndimensions; d++)
	{
		const Var *column = (Var *) cube->keys[d].expression;

		appendStringInfo(out, "%s%s", d == 0 ? "\n    DIMENSIONS (" : ", ",
						 deparse_in_model(cube, (Node *) column));
		if (!IsA(column, Var) ||
			strcmp(cube->keys[d].name, get_attname(cube->tables[column->varno - 1].relid,
												   column->varattno, false)) != 0)
			appendStringInfo(out, " AS %s", dimension_name(cube, d));
	}
	foreach_ptr(CubeMeasure, measure, cube->measures)
		appendStringInfo(out, "%s%s",
						 foreach_current_index(measure) == 0 ? ")\n    MEASURES (" : ", ",
						 deparse_in_model(cube, (Node *) measure->call));
	appendStringInfoChar(out, ')');
}

Finding *
propose_cube(Oid table, List *workload, List *earlier_findings)
{
	Model model;
	List *answered = design_cube(&model, table, workload);
	Sample *sample = answered ? trial_sample(&model.trial) : NULL;
	List *worthy = worth_answering(&model.trial, sample, answered);

	if (worthy == NIL || sample_fact_rows(sample) < MIN_ADVISED_ROWS)
		return NULL;

	/* Again, without what only the others needed. */
	if (list_length(worthy) < list_length(workload))
		return propose_cube(table, worthy, earlier_findings);

	Review review = {.trial = model.trial};

	tighten_groups(&review, sample);

	const Cube *cube = review.trial.cube;
	List *uses = trial_uses(&review.trial, worthy);
	DimSets cuboids = missing_cuboids(cube, sample, uses, plan_required_keys(cube));
	Var *segment_by = segment_column(cube, uses);
	StringInfo out = makeStringInfo();

	appendStringInfo(out, "CREATE CUBE %s\n    %s", free_name(table, earlier_findings), model.from);
	append_members(out, cube);
	append_groups(out, cube, cube->design->groups, "\n    ");
	append_cuboids(out, cube, "CUBOID", &cuboids);
	if (segment_by != NULL)
		appendStringInfo(out, "\n    SEGMENT BY %s", deparse_in_model(cube, (Node *) segment_by));
	append_every_and_options(out, NULL, cube->design->options);
	return copy_of(&((Finding){
		InvalidOid, psprintf("a new cube on %s would answer missed queries", cube_name(table)),
		psprintf("%s. Its base cuboid would have about %.0f rows, of the table's %.0f.",
				 describe_workload(worthy), sample_rows(sample, cube_base_keys(cube)),
				 sample_fact_rows(sample)),
		out->data}));
}
