/*
 * measure.c
 *	  SQL aggregates in terms of accumulators.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "aggregate/measure.h"

static const AccumulatorKind *const kinds[ACCUMULATOR_KINDS] = {
	[ACCUMULATE_ROWS] = &rows_accumulator,
	[ACCUMULATE_NULLS] = &nulls_accumulator,
	[ACCUMULATE_INTEGER_SUM] = &integer_sum_accumulator,
	[ACCUMULATE_DECIMAL_SUM] = &decimal_sum_accumulator,
	[ACCUMULATE_FLOAT_SUM] = &float_sum_accumulator,
	[ACCUMULATE_WORD_EXTREME] = &word_extreme_accumulator,
	[ACCUMULATE_DECIMAL_EXTREME] = &decimal_extreme_accumulator,
	[ACCUMULATE_BOXED_EXTREME] = &boxed_extreme_accumulator,
};

static const char *const function_names[MEASURE_UNSUPPORTED] = {"count", "sum", "avg", "min",
																"max"};

static Expr *
call_argument(const Aggref *call)
{
	return call->args == NIL ? NULL : linitial_node(TargetEntry, call->args)->expr;
}

/* ACCUMULATOR_KINDS if the type has no sum here. */
static AccumulatorKindId
sum_kind(Oid type)
{
	if (type == INT2OID || type == INT4OID)
		return ACCUMULATE_INTEGER_SUM;
	if (type == INT8OID || type == NUMERICOID)
		return ACCUMULATE_DECIMAL_SUM;
	return type == FLOAT4OID || type == FLOAT8OID ? ACCUMULATE_FLOAT_SUM : ACCUMULATOR_KINDS;
}

static AccumulatorKindId
extreme_kind(Oid type)
{
	if (image_decides_order(type) || type == FLOAT4OID || type == FLOAT8OID)
		return ACCUMULATE_WORD_EXTREME;
	return type == NUMERICOID ? ACCUMULATE_DECIMAL_EXTREME : ACCUMULATE_BOXED_EXTREME;
}

MeasureFunction
aggregate_function(const Aggref *call)
{
	char *name = call->aggfnoid < FirstGenbkiObjectId ? get_func_name(call->aggfnoid) : NULL;

	for (int function = 0; name != NULL && function < MEASURE_UNSUPPORTED; function++)
		if (strcmp(name, function_names[function]) == 0)
			return function;
	return MEASURE_UNSUPPORTED;
}

MeasureFunction
measure_function(const Aggref *call)
{
	MeasureFunction function = aggregate_function(call);

	if (call->aggdistinct != NIL || call->aggorder != NIL || call->aggfilter != NULL ||
		call->agglevelsup != 0)
		return MEASURE_UNSUPPORTED;
	if ((function == MEASURE_SUM || function == MEASURE_AVG) &&
		sum_kind(exprType((Node *) call_argument(call))) == ACCUMULATOR_KINDS)
		return MEASURE_UNSUPPORTED;
	return function;
}

Aggref *
make_measure_call(MeasureFunction function, Expr *argument)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = argument ? F_COUNT_ANY : F_COUNT_;
	if (argument != NULL)
	{
		Oid type = exprType((Node *) argument);
		List *name =
			list_make2(makeString("pg_catalog"), makeString(pstrdup(function_names[function])));

		if (function != MEASURE_COUNT)
			call->aggfnoid = LookupFuncName(name, 1, &type, false);
		call->aggargtypes = list_make1_oid(type);
		call->args = list_make1(makeTargetEntry(argument, 1, NULL, false));
		call->inputcollid = exprCollation((Node *) argument);
	}
	call->aggtype = get_func_rettype(call->aggfnoid);
	call->aggstar = argument == NULL;
	call->aggkind = AGGKIND_NORMAL;
	call->aggno = call->aggtransno = call->location = -1;
	return call;
}

Aggref *
make_wide_sum(Expr *argument)
{
	if (exprType((Node *) argument) == FLOAT4OID)
		argument = (Expr *) makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_make1(argument),
										 InvalidOid, InvalidOid, COERCE_EXPLICIT_CAST);
	return make_measure_call(MEASURE_SUM, argument);
}

void
layout_add_accumulator(StateLayout *layout, const AccumulatorSpec *spec, Expr *argument)
{
	Accumulator *accumulator = palloc0_object(Accumulator);
	const AccumulatorKind *kind = kinds[spec->kind];

	accumulator->spec = *spec;
	accumulator->kind = kind;
	accumulator->argument = argument;
	accumulator->first_lane = layout->nlanes;
	accumulator->context = CurrentMemoryContext;
	if (OidIsValid(spec->type))
		accumulator->type = value_type(spec->type);
	layout->accumulators = lappend(layout->accumulators, accumulator);
	layout->lanes = repalloc_array(layout->lanes, Lane, layout->nlanes + kind->nlanes);
	for (int i = 0; i < kind->nlanes; i++)
		layout->lanes[layout->nlanes++] = (Lane){kind->ops[i], kind->merge, accumulator};
}

StateLayout *
layout_create(void)
{
	StateLayout *layout = palloc0_object(StateLayout);

	layout->lanes = palloc(0);
	layout_add_accumulator(layout, &(AccumulatorSpec){.kind = ACCUMULATE_ROWS}, NULL);
	return layout;
}

StateLayout *
layout_copy(const StateLayout *layout)
{
	StateLayout *copy = layout_create();

	for (int i = 1; i < list_length(layout->accumulators); i++)
		layout_add_accumulator(copy, &layout_accumulator(layout, i)->spec, NULL);
	return copy;
}

const Accumulator *
layout_find_identity(const StateLayout *layout, const AccumulatorSpec *spec)
{
	foreach_ptr(Accumulator, other, layout->accumulators)
		if (other->spec.identity == spec->identity && other->spec.kind == spec->kind)
			return other;
	return NULL;
}

bool
layout_subtracts(const StateLayout *layout)
{
	foreach_ptr(Accumulator, accumulator, layout->accumulators)
		if (!accumulator->kind->subtracts)
			return false;
	return true;
}

void
layout_negate(const StateLayout *layout, Batch *batch)
{
	for (int l = 0; l < layout->nlanes; l++)
	{
		const AccumulatorKind *kind = ((Accumulator *) layout->lanes[l].merge_argument)->kind;
		const int64 *words = kind->subtracts ? batch->lanes[l] : NULL;
		int64 *negated = words ? palloc0_array(int64, batch->rows) : NULL;

		for (int i = 0; words != NULL && i < batch->rows; i++)
			if (words[i] != 0)
				negated[i] = layout->lanes[l].op == LANE_BOX
								 ? (int64) kind->negate((const Box *) words[i])
								 : -words[i];
		batch->lanes[l] = negated;
	}
}

static int
find_accumulator(const StateLayout *layout, const AccumulatorSpec *spec, const Expr *argument)
{
	foreach_ptr(Accumulator, other, layout->accumulators)
		if (other->spec.kind == spec->kind && other->spec.is_min == spec->is_min &&
			other->spec.collation == spec->collation && equal(other->argument, argument))
			return foreach_current_index(other);
	return -1;
}

const Accumulator *
layout_find(const StateLayout *layout, const Accumulator *wanted)
{
	int number = find_accumulator(layout, &wanted->spec, wanted->argument);

	return number < 0 ? NULL : layout_accumulator(layout, number);
}

static int16
need_accumulator(StateLayout *layout, AccumulatorSpec spec, Expr *argument)
{
	int number = find_accumulator(layout, &spec, argument);

	if (number >= 0)
		return (int16) number;
	layout_add_accumulator(layout, &spec, argument);
	return (int16) (list_length(layout->accumulators) - 1);
}

Measure
layout_add_measure(StateLayout *layout, const Aggref *call)
{
	Measure measure = {measure_function(call), -1, -1, call->aggtype};
	Expr *argument = call_argument(call);
	Expr *counted = argument;

	if (argument == NULL || (measure.function == MEASURE_COUNT && IsA(argument, Const) &&
							 !((Const *) argument)->constisnull))
		return measure;

	Oid type = exprType((Node *) argument);

	/* max(varchar) relabels its argument and count(varchar) does not; the NULLs are the same. */
	while (IsA(counted, RelabelType))
		counted = ((RelabelType *) counted)->arg;
	measure.nulls = need_accumulator(layout, (AccumulatorSpec){.kind = ACCUMULATE_NULLS}, counted);

	if (measure.function == MEASURE_SUM || measure.function == MEASURE_AVG)
		measure.value = need_accumulator(
			layout, (AccumulatorSpec){.kind = sum_kind(type), .type = type}, argument);
	else if (measure.function != MEASURE_COUNT)
	{
		AccumulatorSpec spec = {.kind = extreme_kind(type),
								.is_min = measure.function == MEASURE_MIN,
								.type = type,
								.collation = call->inputcollid};

		measure.value = need_accumulator(layout, spec, argument);
	}
	return measure;
}

static Datum
finish_accumulator(const Accumulator *accumulator, const Batch *batch, int row, int64 inputs)
{
	int64 state[MAX_ACCUMULATOR_LANES];

	for (int i = 0; i < accumulator->kind->nlanes; i++)
	{
		const int64 *lane = batch->lanes[accumulator->first_lane + i];

		state[i] = lane ? lane[row] : lane_identity(accumulator->kind->ops[i]);
	}
	return accumulator->kind->finish(accumulator, state, inputs);
}

static Datum
average(const Accumulator *accumulator, Datum sum, int64 count)
{
	/* PostgreSQL's sum for an average starts from +0, and so never ends as -0. */
	if (accumulator->spec.kind == ACCUMULATE_FLOAT_SUM)
		return Float8GetDatum((0.0 + DatumGetFloat8(sum)) / (double) count);
	if (accumulator->spec.kind == ACCUMULATE_INTEGER_SUM)
		sum = NumericGetDatum(int64_to_numeric(DatumGetInt64(sum)));
	return DirectFunctionCall2(numeric_div, sum, NumericGetDatum(int64_to_numeric(count)));
}

Datum
measure_finish(const StateLayout *layout, Measure measure, const Batch *batch, int row,
			   bool *isnull)
{
	int64 count = batch_row_count(batch, row);

	if (measure.nulls >= 0)
		count -= DatumGetInt64(
			finish_accumulator(layout_accumulator(layout, measure.nulls), batch, row, 0));
	/* Only a segment of changes, read on its own, can have fewer than none. */
	*isnull = count <= 0 && measure.function != MEASURE_COUNT;
	if (count <= 0 || measure.function == MEASURE_COUNT)
		return Int64GetDatum(count);

	const Accumulator *accumulator = layout_accumulator(layout, measure.value);
	Datum value = finish_accumulator(accumulator, batch, row, count);

	if (measure.function == MEASURE_AVG)
		return average(accumulator, value, count);
	if (measure.function == MEASURE_SUM && measure.type == FLOAT4OID)
		return DirectFunctionCall1(dtof, value);
	return value;
}
