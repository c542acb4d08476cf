/*
 * aggregates.c
 *	  Answers an aggregate call from a cube's measures.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "rewrite/match.h"

static bool
is_stored(const Cube *cube, const Aggref *call)
{
	StateLayout *needed = layout_create();

	if (measure_function(call) == MEASURE_UNSUPPORTED)
		return false;
	layout_add_measure(needed, call);
	foreach_ptr(Accumulator, accumulator, needed->accumulators)
		if (layout_find(cube->layout, accumulator) == NULL)
			return false;
	return true;
}

static Expr *
measure_column(Match *match, Aggref *call, Measure measure)
{
	foreach_ptr(Accumulator, accumulator, match->layout->accumulators)
		accumulator->spec.identity = layout_find(match->cube->layout, accumulator)->spec.identity;
	return (Expr *) bind_column(match, (ScanColumn){COLUMN_MEASURE, .measure = measure},
								(Expr *) call, get_func_name(call->aggfnoid));
}

static Expr *
stored_column(Match *match, Aggref *call)
{
	return measure_column(match, call, layout_add_measure(match->layout, call));
}

static Expr *
add_up(Expr *column, Expr *filter)
{
	Aggref *sum = make_measure_call(MEASURE_SUM, column);

	sum->aggfilter = copyObject(filter);
	return (Expr *) sum;
}

static Expr *
sum_for_average(Match *match, Expr *argument)
{
	Measure measure = layout_add_measure(match->layout, make_measure_call(MEASURE_SUM, argument));
	Aggref *sum = make_wide_sum(argument);

	measure.type = sum->aggtype;
	return measure_column(match, sum, measure);
}

static Expr *
roll_up_average(Match *match, const Aggref *call, Expr *filter)
{
	Expr *argument = linitial_node(TargetEntry, call->args)->expr;
	Expr *sum = add_up(sum_for_average(match, argument), filter);
	Expr *count = add_up(stored_column(match, make_measure_call(MEASURE_COUNT, argument)), filter);

	if (call->aggtype == NUMERICOID)
		return call_function(F_NUMERIC_DIV, list_make2(sum, count));

	/* Adding zero turns -0 into 0, as avg() does. */
	Const *zero =
		makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(0), false, true);

	return call_function(F_FLOAT8DIV,
						 list_make2(call_function(F_FLOAT8PL, list_make2(zero, sum)),
									call_function(F_FLOAT8_NUMERIC, list_make1(count))));
}

/* The result has the type and the scale that the call would have had. */
static Expr *
roll_up(Match *match, Aggref *call, Expr *filter)
{
	MeasureFunction function = measure_function(call);

	if (function == MEASURE_AVG)
		return roll_up_average(match, call, filter);
	if (function == MEASURE_MIN || function == MEASURE_MAX)
	{
		Aggref *extreme = copyObject(call);

		linitial_node(TargetEntry, extreme->args)->expr = stored_column(match, call);
		extreme->aggargtypes = list_make1_oid(call->aggtype);
		extreme->aggfilter = filter;
		return (Expr *) extreme;
	}

	Expr *sum = add_up(stored_column(match, call), filter);

	if (call->aggtype == INT8OID)
		sum = call_function(F_INT8_NUMERIC, list_make1(sum));
	if (function == MEASURE_SUM)
		return sum;

	CoalesceExpr *count = makeNode(CoalesceExpr);

	count->coalescetype = INT8OID;
	count->args = list_make2(
		sum, makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true));
	count->location = -1;
	return (Expr *) count;
}

/* It does not matter to these how often a value occurs, so they can read dimensions. */
static bool
ignores_duplicates(const Aggref *call)
{
	MeasureFunction function = aggregate_function(call);

	return call->aggkind == AGGKIND_NORMAL &&
		   (call->aggdistinct != NIL || function == MEASURE_MIN || function == MEASURE_MAX);
}

Node *
bind_aggregate(Match *match, Aggref *call)
{
	Aggref *unfiltered = copyObject(call);

	unfiltered->aggfilter = NULL;

	bool stored = is_stored(match->cube, unfiltered);

	if (stored && call->aggfilter == NULL && !match->rolls_up)
		return (Node *) stored_column(match, unfiltered);
	match->needs_rollup = true;
	if (contain_volatile_functions((Node *) call))
		match_miss(match, MISS_CONSTRUCT, "a VOLATILE function", NULL);

	Expr *filter = (Expr *) bind_row(match, (Node *) call->aggfilter);

	if (stored)
		return (Node *) roll_up(match, unfiltered, filter);
	if (!ignores_duplicates(call))
		match_miss(match, MISS_MEASURE, NULL, unfiltered);
	else if (match->miss.kind == MISS_NONE)
	{
		List *arguments = (List *) bind_row(match, (Node *) call->args);

		if (match->miss.kind == MISS_DIMENSION && ((Var *) match->miss.node)->varno == 1 &&
			call->aggdistinct == NIL)
			match->miss = (Miss){MISS_MEASURE, NULL, (Node *) call};
		unfiltered->args = arguments;
		unfiltered->aggfilter = filter;
	}
	return (Node *) unfiltered;
}
