/*
 * measure.c
 *	  SQL aggregates in terms of accumulators.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "aggregate/formula.h"
#include "aggregate/measure.h"
#include "aggregate/transition.h"

static const AccumulatorKind *const kinds[ACCUMULATOR_KINDS] = {
	[ACCUMULATE_ROWS] = &rows_accumulator,
	[ACCUMULATE_NULLS] = &nulls_accumulator,
	[ACCUMULATE_INTEGER_SUM] = &integer_sum_accumulator,
	[ACCUMULATE_DECIMAL_SUM] = &decimal_sum_accumulator,
	[ACCUMULATE_FLOAT_SUM] = &float_sum_accumulator,
	[ACCUMULATE_WORD_EXTREME] = &word_extreme_accumulator,
	[ACCUMULATE_DECIMAL_EXTREME] = &decimal_extreme_accumulator,
	[ACCUMULATE_BOXED_EXTREME] = &boxed_extreme_accumulator,
	[ACCUMULATE_DISTINCT_WORDS] = &distinct_words_accumulator,
	[ACCUMULATE_DISTINCT_IMAGES] = &distinct_values_accumulator,
	[ACCUMULATE_DISTINCT_VALUES] = &distinct_values_accumulator,
	[ACCUMULATE_TRANSITION] = &transition_accumulator,
};

static AccumulatorKindId
sum_kind(Oid type)
{
	if (type == INT2OID || type == INT4OID)
		return ACCUMULATE_INTEGER_SUM;
	return is_float(type) ? ACCUMULATE_FLOAT_SUM : ACCUMULATE_DECIMAL_SUM;
}

static AccumulatorSpec
distinct_spec(const Expr *argument)
{
	AccumulatorSpec spec = {.kind = ACCUMULATE_DISTINCT_VALUES,
							.type = getBaseType(exprType((const Node *) argument)),
							.collation = exprCollation((const Node *) argument)};
	ValueType type = value_type(spec.type);

	if (spec.type == NUMERICOID || image_decides_equality((const Node *) argument))
		spec.kind = type.by_value && type.length <= 4 ? ACCUMULATE_DISTINCT_WORDS
													  : ACCUMULATE_DISTINCT_IMAGES;
	return spec;
}

static AccumulatorKindId
extreme_kind(Oid type)
{
	if (image_decides_order(type) || is_float(type))
		return ACCUMULATE_WORD_EXTREME;
	return type == NUMERICOID ? ACCUMULATE_DECIMAL_EXTREME : ACCUMULATE_BOXED_EXTREME;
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
	accumulator->roster = kind->roster_values ? layout->nrosters++ : -1;
	accumulator->context = CurrentMemoryContext;
	if (OidIsValid(spec->type))
		accumulator->type = value_type(spec->type);
	layout->accumulators = lappend(layout->accumulators, accumulator);
	layout->lanes = repalloc_array(layout->lanes, Lane, layout->nlanes + kind->nlanes);
	for (int i = 0; i < kind->nlanes; i++)
		layout->lanes[layout->nlanes++] =
			(Lane){kind->ops[i], kind->merge, kind->open, accumulator, accumulator->roster >= 0};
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

static bool
same_input(const AccumulatorSpec *spec, const Expr *a, const Expr *b)
{
	const Aggref *left = (const Aggref *) a;
	const Aggref *right = (const Aggref *) b;

	return spec->kind == ACCUMULATE_TRANSITION
			   ? equal(left->args, right->args) && equal(left->aggfilter, right->aggfilter)
			   : equal(a, b);
}

static int
find_accumulator(const StateLayout *layout, const AccumulatorSpec *spec, const Expr *argument)
{
	foreach_ptr(Accumulator, other, layout->accumulators)
		if (other->spec.kind == spec->kind && other->spec.is_min == spec->is_min &&
			other->spec.collation == spec->collation &&
			other->spec.transition == spec->transition &&
			same_input(spec, other->argument, argument))
			return foreach_current_index(other);
	return -1;
}

const Accumulator *
layout_find(const StateLayout *layout, const Accumulator *wanted)
{
	int number = find_accumulator(layout, &wanted->spec, wanted->argument);

	return number < 0 ? NULL : layout_accumulator(layout, number);
}

void
layout_take_identities(StateLayout *layout, const StateLayout *other)
{
	foreach_ptr(Accumulator, accumulator, layout->accumulators)
		accumulator->spec.identity = layout_find(other, accumulator)->spec.identity;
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
	AccumulatorSpec spec = {.type = exprType((Node *) argument)};

	if (measure.function == MEASURE_TRANSITION)
	{
		transition_describe(call, &spec);
		measure.aggregate = call->aggfnoid;
		measure.value = need_accumulator(layout, spec, (Expr *) call);
		return measure;
	}
	if (measure.function == MEASURE_DISTINCT)
	{
		measure.value = need_accumulator(layout, distinct_spec(argument), argument);
		return measure;
	}
	if (argument == NULL || (measure.function == MEASURE_COUNT && IsA(argument, Const) &&
							 !((Const *) argument)->constisnull))
		return measure;
	measure.nulls = need_accumulator(layout, (AccumulatorSpec){.kind = ACCUMULATE_NULLS},
									 nullness_source(argument));
	if (measure.function == MEASURE_COUNT)
		return measure;
	if (measure.function == MEASURE_SUM || measure.function == MEASURE_AVG)
		spec.kind = sum_kind(spec.type);
	else
		spec = (AccumulatorSpec){.kind = extreme_kind(spec.type),
								 .is_min = measure.function == MEASURE_MIN,
								 .type = spec.type,
								 .collation = call->inputcollid};
	measure.value = need_accumulator(layout, spec, argument);
	return measure;
}

List *
accumulator_inputs(const Accumulator *accumulator)
{
	if (accumulator->spec.kind != ACCUMULATE_TRANSITION)
		return accumulator->argument ? list_make1(accumulator->argument) : NIL;

	Expr *filter = castNode(Aggref, accumulator->argument)->aggfilter;
	List *inputs = NIL;

	foreach_ptr(TargetEntry, entry, ((Aggref *) accumulator->argument)->args)
		inputs = lappend(inputs, filter ? make_choice(filter, entry->expr, NULL) : entry->expr);
	return filter ? lappend(inputs, filter) : inputs;
}

void
accumulator_load(const Accumulator *accumulator, const Vector *inputs, RosterEncoder encoder,
				 Batch *batch)
{
	const int64 **lanes = batch->lanes + accumulator->first_lane;

	if (accumulator->roster < 0)
	{
		accumulator->kind->load(accumulator, inputs, batch->rows, lanes);
		return;
	}

	Vector values = accumulator->kind->roster_values(accumulator, inputs, batch->rows);
	uint32 codes[BATCH_ROWS];
	Datum wide_codes[BATCH_ROWS];

	encoder.encode(encoder.argument, accumulator->roster, &values, batch->rows, codes);
	for (int i = 0; i < batch->rows; i++)
		wide_codes[i] = codes[i];
	accumulator->kind->load(accumulator, (Vector[]){*inputs, {wide_codes}}, batch->rows, lanes);
}

static Datum
finish_accumulator(const Accumulator *accumulator, const Batch *batch, int row, int64 inputs)
{
	int64 state[MAX_ACCUMULATOR_LANES];

	for (int i = 0; i < accumulator->kind->nlanes; i++)
		state[i] = lane_word(accumulator, batch->lanes + accumulator->first_lane, i, row);
	return accumulator->kind->finish(accumulator, state, inputs);
}

static inline int64
count_inputs(const StateLayout *layout, Measure measure, const Batch *batch, int row)
{
	const int64 *nulls = measure.nulls < 0
							 ? NULL
							 : batch->lanes[layout_accumulator(layout, measure.nulls)->first_lane];

	return batch_row_count(batch, row) - (nulls ? nulls[row] : 0);
}

static Datum
finish_state(const Accumulator *accumulator, Measure measure, const Batch *batch, int row,
			 bool *isnull)
{
	int64 word = lane_word(accumulator, batch->lanes + accumulator->first_lane, 0, row);

	if (measure.function == MEASURE_TRANSITION)
		return transition_finish(accumulator, measure.aggregate, measure.type, (const Box *) word,
								 isnull);
	*isnull = measure.function == MEASURE_PARTIAL && word == 0;
	if (measure.function == MEASURE_DISTINCT)
		return accumulator->kind->finish(accumulator, &word, 0);
	return *isnull ? (Datum) 0 : roll_up_state((const Box *) word);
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
	if (measure.function >= MEASURE_DISTINCT)
		return finish_state(layout_accumulator(layout, measure.value), measure, batch, row, isnull);

	int64 count = count_inputs(layout, measure, batch, row);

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

bool
measure_approximates(const StateLayout *layout, Measure measure)
{
	return measure.value < 0 ||
		   layout_accumulator(layout, measure.value)->kind->approximate != NULL;
}

void
measure_approximate(const StateLayout *layout, Measure measure, const Batch *batch, double if_null,
					double *values)
{
	const Accumulator *accumulator = layout_accumulator(layout, Max(measure.value, 0));

	if (measure.function != MEASURE_COUNT)
		accumulator->kind->approximate(accumulator, batch->lanes + accumulator->first_lane,
									   batch->rows, values);
	for (int i = 0; measure.function != MEASURE_DISTINCT && i < batch->rows; i++)
	{
		double count = (double) count_inputs(layout, measure, batch, i);

		if (measure.function == MEASURE_COUNT)
			values[i] = count;
		else if (count <= 0)
			values[i] = if_null;
		else if (measure.function == MEASURE_AVG)
			values[i] /= count;
		else if (measure.type == FLOAT4OID)
			values[i] = (float4) values[i];
	}
}
