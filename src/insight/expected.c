/*
 * expected.c
 *	  Builds and runs the queries over the base tables, and over their results.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "utils/guc.h"
#include "utils/queryenvironment.h"
#include "utils/snapmgr.h"

#include "aggregate/formula.h"
#include "catalog/model_query.h"
#include "insight/expected.h"
#include "scan/base_ranges.h"
#include "scan/cube_scan.h"
#include "settings.h"

#define ANCESTOR_NAME "ancestor"

bool
expected_rolls_up(List *calls)
{
	foreach_ptr(Aggref, call, calls)
	{
		MeasureFunction function = measure_function(call);

		if (call->aggfilter != NULL ||
			(function != MEASURE_COUNT && function != MEASURE_SUM && function != MEASURE_AVG &&
			 function != MEASURE_MIN && function != MEASURE_MAX))
			return false;
	}
	return true;
}

ExpectedRows
expected_from_tables(const Cube *cube, Range range, DimSet keys, List *calls)
{
	ExpectedRows rows = {keys, calls};
	Query *query = model_query(
		cube, (ModelJoins){PG_UINT32_MAX},
		lappend(list_copy(cube->filters), ranges_condition(cube, ranges_add(NIL, range), NIL)));

	foreach_member(key, keys)
		query_add_key(query, cube->keys[key].expression);
	foreach_ptr(Expr, call, calls)
		query_add_output(query, call);
	foreach_ptr(Aggref, call, expected_rolls_up(calls) ? calls : NIL)
		if (measure_function(call) == MEASURE_AVG)
		{
			query_add_output(query, (Expr *) make_wide_sum(call_argument(call)));
			query_add_output(query, (Expr *) make_measure_call(MEASURE_COUNT, call_argument(call)));
		}
	query_group_by_images(query);
	rows.store =
		plain_query_collect(plain_query_plan(query), NULL, GetActiveSnapshot(), &rows.slot);
	return rows;
}

static Expr *
column_of(const ExpectedRows *rows, int number)
{
	const FormData_pg_attribute *column = TupleDescAttr(rows->slot->tts_tupleDescriptor, number);

	return (Expr *) makeVar(1, column->attnum, column->atttypid, column->atttypmod,
							column->attcollation, 0);
}

static Expr *
total_of(Expr *column)
{
	return make_cast((Expr *) make_measure_call(MEASURE_SUM, column), exprType((Node *) column));
}

/* A double holds any count exactly, and is added up much faster than a bigint. */
static Expr *
total_of_counts(Expr *column)
{
	return make_cast(total_of(make_cast(column, FLOAT8OID)), INT8OID);
}

static void
add_rolled_up_calls(Query *query, const ExpectedRows *ancestor)
{
	int first = dimset_size(ancestor->keys);
	int next_part = first + list_length(ancestor->calls);
	List *parts = NIL;

	foreach_ptr(Aggref, call, ancestor->calls)
	{
		Expr *column = column_of(ancestor, first + foreach_current_index(call));
		MeasureFunction function = measure_function(call);

		if (function == MEASURE_AVG)
		{
			Expr *sum = total_of(column_of(ancestor, next_part++));
			Expr *count = total_of_counts(column_of(ancestor, next_part++));

			/* Where the count is zero, the sum is NULL. */
			query_add_output(query, make_operation(make_cast(sum, call->aggtype), "/", count));
			parts = lappend(lappend(parts, sum), count);
		}
		else if (function == MEASURE_MIN || function == MEASURE_MAX)
			query_add_output(query, (Expr *) call_with_argument(call, column));
		else
			query_add_output(query, function == MEASURE_COUNT ? total_of_counts(column)
															  : total_of(column));
	}
	foreach_ptr(Expr, part, parts)
		query_add_output(query, part);
	query->hasAggs = true;
}

/* A query that has the ancestor's rows in FROM, and no columns yet. */
static Query *
query_over(const ExpectedRows *ancestor, QueryEnvironment *environment)
{
	EphemeralNamedRelation relation = palloc_object(EphemeralNamedRelationData);
	ParseState *parse = make_parsestate(NULL);
	RangeTblRef *reference = makeNode(RangeTblRef);
	Query *query = makeNode(Query);

	relation->md = (EphemeralNamedRelationMetadataData){
		ANCESTOR_NAME, InvalidOid, ancestor->slot->tts_tupleDescriptor, ENR_NAMED_TUPLESTORE,
		(double) tuplestore_tuple_count(ancestor->store)};
	relation->reldata = ancestor->store;
	register_ENR(environment, relation);
	parse->p_queryEnv = environment;
	reference->rtindex =
		addRangeTableEntryForENR(parse, makeRangeVar(NULL, ANCESTOR_NAME, -1), true)->p_rtindex;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->rtable = parse->p_rtable;
	query->jointree = makeFromExpr(list_make1(reference), NULL);
	return query;
}

ExpectedRows
expected_from_ancestor(const ExpectedRows *ancestor, DimSet keys)
{
	ExpectedRows rows = {keys, ancestor->calls};
	QueryEnvironment *environment = create_queryEnv();
	Query *query = query_over(ancestor, environment);

	foreach_member(key, keys)
		query_add_key(query, column_of(ancestor, dimset_size(ancestor->keys & dimset_first(key))));
	add_rolled_up_calls(query, ancestor);
	query_group_by_images(query);

	/* Without statistics the planner expects a group for each row, and sorts, which is slower. */
	int nest_level = NewGUCNestLevel();

	set_until_nest_ends("enable_sort", "off");
	set_until_nest_ends("jit", "off");
	rows.store = plain_query_collect_in(environment, plain_query_plan(query), NULL,
										GetActiveSnapshot(), &rows.slot);
	AtEOXact_GUC(false, nest_level);
	return rows;
}
