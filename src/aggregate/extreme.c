/*
 * extreme.c
 *	  min and max.
 *
 * Where a value maps to a word in the same order, its extreme is a LANE_MAX;
 * for a minimum the word is inverted.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "aggregate/accumulator.h"
#include "aggregate/decimal.h"
#include "aggregate/formula.h"

static inline int64
orient(const Accumulator *accumulator, int64 word)
{
	return accumulator->spec.is_min ? ~word : word;
}

/* Orders a float's bits as an integer, and is its own inverse. */
static inline int64
flip_negative(int64 bits)
{
	return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

static inline int64
float_word(double value)
{
	/* A NaN may have its sign set, but sorts above everything. */
	return flip_negative(float_to_lane(isnan(value) ? fabs(get_float8_nan()) : value));
}

static void
load_words(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	int64 *words = sparse_lane(accumulator, lanes, 0);
	Oid type = accumulator->type.oid;

	for (int i = 0; i < rows; i++)
	{
		Datum value = input->values[i];

		if (vector_is_null(input, i))
			continue;
		if (type == FLOAT8OID || type == FLOAT4OID)
			value = float_word(type == FLOAT8OID ? DatumGetFloat8(value) : DatumGetFloat4(value));
		words[i] = orient(accumulator, (int64) value);
	}
}

static Datum
finish_word(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	int64 word = orient(accumulator, state[0]);

	if (accumulator->type.oid == FLOAT8OID)
		return Float8GetDatum(lane_to_float(flip_negative(word)));
	if (accumulator->type.oid == FLOAT4OID)
		return Float4GetDatum((float4) lane_to_float(flip_negative(word)));
	return (Datum) word;
}

static void
approximate_words(const Accumulator *accumulator, const int64 *const *lanes, int rows,
				  double *values)
{
	for (int i = 0; i < rows; i++)
	{
		int64 word = orient(accumulator, lane_word(accumulator, lanes, 0, i));

		values[i] =
			is_float(accumulator->type.oid) ? lane_to_float(flip_negative(word)) : (double) word;
	}
}

const AccumulatorKind word_extreme_accumulator = {
	1, {LANE_MAX}, load_words, finish_word, .approximate = approximate_words};

/* Any other type is boxed, and compared by its default B-tree operator class. */

static const Box *
merge_boxes(void *argument, const Box *state, const Box *input)
{
	Accumulator *accumulator = argument;

	if (accumulator->private == NULL)
	{
		SortSupport sort = MemoryContextAllocZero(accumulator->context, sizeof(SortSupportData));

		sort->ssup_cxt = accumulator->context;
		sort->ssup_collation = accumulator->spec.collation;
		PrepareSortSupportFromOrderingOp(
			lookup_type_cache(accumulator->type.oid, TYPECACHE_LT_OPR)->lt_opr, sort);
		accumulator->private = sort;
	}

	int order =
		ApplySortComparator(unbox_value(&accumulator->type, input), false,
							unbox_value(&accumulator->type, state), false, accumulator->private);

	return (accumulator->spec.is_min ? order < 0 : order > 0) ? input : state;
}

static void
load_boxes(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	for (int i = 0; i < rows; i++)
		if (!vector_is_null(input, i))
			sparse_lane(accumulator, lanes, 0)[i] =
				(int64) box_value(&accumulator->type, input->values[i]);
}

static Datum
finish_box(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	return unbox_value(&accumulator->type, (const Box *) state[0]);
}

const AccumulatorKind boxed_extreme_accumulator = {
	1, {LANE_BOX}, load_boxes, finish_box, merge_boxes};

/*
 * A numeric below 1e12 with up to six decimals is a word: its millionths, and
 * its display scale in the low bits. The others are boxed.
 */
#define WORD_SCALE 6
#define WORD_DIGITS 18
#define SCALE_BITS 3

static void
load_decimals(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	for (int i = 0; i < rows; i++)
	{
		int64 mantissa;
		int scale;

		if (vector_is_null(input, i))
			continue;
		if (vector_decimal(input, i, &mantissa, &scale) && scale <= WORD_SCALE &&
			mantissa < powers_of_ten[WORD_DIGITS - WORD_SCALE + scale] &&
			mantissa > -powers_of_ten[WORD_DIGITS - WORD_SCALE + scale])
			sparse_lane(accumulator, lanes, 0)[i] =
				orient(accumulator,
					   mantissa * powers_of_ten[WORD_SCALE - scale] * (1 << SCALE_BITS) + scale);
		else
			sparse_lane(accumulator, lanes, 1)[i] =
				(int64) box_value(&accumulator->type, vector_numeric(input, i));
	}
}

static Datum
finish_decimal(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	if (state[0] == lane_identity(LANE_MAX))
		return finish_box(accumulator, state + 1, inputs);

	int64 word = orient(accumulator, state[0]);
	int scale = (int) Min(word & ((1 << SCALE_BITS) - 1), WORD_SCALE);
	Datum value = NumericGetDatum(
		decimal_to_numeric((word >> SCALE_BITS) / powers_of_ten[WORD_SCALE - scale], scale));

	if (state[1] == 0)
		return value;
	return DirectFunctionCall2(accumulator->spec.is_min ? numeric_smaller : numeric_larger, value,
							   finish_box(accumulator, state + 1, inputs));
}

static void
approximate_decimals(const Accumulator *accumulator, const int64 *const *lanes, int rows,
					 double *values)
{
	for (int i = 0; i < rows; i++)
		values[i] =
			lane_word(accumulator, lanes, 1, i) != 0
				? NAN
				: (double) (orient(accumulator, lane_word(accumulator, lanes, 0, i)) >> SCALE_BITS);
}

const AccumulatorKind decimal_extreme_accumulator = {2,
													 {LANE_MAX, LANE_BOX},
													 load_decimals,
													 finish_decimal,
													 merge_boxes,
													 .approximate = approximate_decimals};
