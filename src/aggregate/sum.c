/*
 * sum.c
 *	  Sums of integers, numerics and floats.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"

#include "aggregate/accumulator.h"
#include "aggregate/decimal.h"
#include "aggregate/decimal_rest.h"

/* smallint and integer add up in 64 bits, as they do in PostgreSQL. */

static void
load_integers(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	lanes[0] = (const int64 *) input->values;
}

static Datum
finish_integers(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	return Int64GetDatum(state[0]);
}

static void
approximate_integers(const Accumulator *accumulator, const int64 *const *lanes, int rows,
					 double *values)
{
	for (int i = 0; i < rows; i++)
		values[i] = (double) lane_word(accumulator, lanes, 0, i);
}

const AccumulatorKind integer_sum_accumulator = {1,
												 {LANE_ADD},
												 load_integers,
												 finish_integers,
												 .subtracts = true,
												 .approximate = approximate_integers};

/*
 * bigint and numeric are cut into limbs of nine digits, which add up without
 * carries for MAX_SUMMED_ROWS. A numeric is counted in hundredths, so that
 * everyday money takes one lane. The inputs of each other scale are counted,
 * since a sum has the largest scale among those that are left.
 */
#define LIMB_DIGITS 9
#define LIMB INT64CONST(1000000000)
#define NUMERIC_SHIFT 2

enum
{
	LANE_FINE_FRACTION,
	LANE_FRACTION,
	LANE_UNITS,
	LANE_HIGH,
	LANE_TOP,
	LANE_REST,
	LANE_SCALE_COUNTS, /* by scale, without NUMERIC_SHIFT */
	DECIMAL_LANES = LANE_SCALE_COUNTS + MAX_DECIMAL_SCALE
};

static inline int
scale_lane(int scale)
{
	return LANE_SCALE_COUNTS + scale - (scale > NUMERIC_SHIFT);
}

static inline void
load_units(const Accumulator *accumulator, const int64 **lanes, int row, int128 units)
{
	if (unlikely(units >= LIMB || units <= -LIMB))
	{
		int64 high = units == (int64) units ? (int64) units / LIMB : (int64) (units / LIMB);

		units -= (int128) high * LIMB;
		sparse_lane(accumulator, lanes, LANE_HIGH)[row] = high % LIMB;
		if (high / LIMB != 0)
			sparse_lane(accumulator, lanes, LANE_TOP)[row] = high / LIMB;
	}
	sparse_lane(accumulator, lanes, LANE_UNITS)[row] = (int64) units;
}

static inline void
load_decimal(const Accumulator *accumulator, const int64 **lanes, int row, int64 mantissa,
			 int scale)
{
	int digits = scale - NUMERIC_SHIFT; /* after the units */

	if (digits != 0)
		sparse_lane(accumulator, lanes, scale_lane(scale))[row] = 1;
	if (digits <= 0)
	{
		load_units(accumulator, lanes, row, (int128) mantissa * powers_of_ten[-digits]);
		return;
	}

	int64 fraction = mantissa % powers_of_ten[digits] * powers_of_ten[2 * LIMB_DIGITS - digits];

	if (digits > LIMB_DIGITS)
		sparse_lane(accumulator, lanes, LANE_FINE_FRACTION)[row] = fraction % LIMB;
	sparse_lane(accumulator, lanes, LANE_FRACTION)[row] = fraction / LIMB;
	load_units(accumulator, lanes, row, mantissa / powers_of_ten[digits]);
}

/* Everyday money is its own lane already. */
static bool
load_hundredths(const Vector *input, int rows, const int64 **lanes)
{

	if (vector_common_scale(input, rows) != NUMERIC_SHIFT ||
		INT64CONST(1) << Min(vector_magnitude_bits(input, rows), 62) > LIMB)
		return false;

	lanes[LANE_UNITS] = (const int64 *) input->values;

	return true;
}

static void
load_decimals(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	if (input->nulls == NULL && load_hundredths(input, rows, lanes))
		return;
	for (int i = 0; i < rows; i++)
	{
		int64 mantissa;
		int scale;

		if (accumulator->type.oid == INT8OID)
			load_units(accumulator, lanes, i, DatumGetInt64(input->values[i]));
		else if (!vector_is_null(input, i) && vector_decimal(input, i, &mantissa, &scale))
			load_decimal(accumulator, lanes, i, mantissa, scale);
		else if (!vector_is_null(input, i))
			sparse_lane(accumulator, lanes, LANE_REST)[i] = (int64) rest_of_value(input->values[i]);
	}
}

/* A total's other inputs are counted as whole numbers, which leaves it its scale. */
static void
load_decimal_totals(const Accumulator *accumulator, const Vector *totals, const int64 *inputs,
					int rows, const int64 **lanes)
{
	for (int i = 0; i < rows; i++)
	{
		int64 mantissa;
		int scale;

		if (vector_is_null(totals, i))
			continue;
		if (!decimal_from_numeric(totals->values[i], &mantissa, &scale))
			sparse_lane(accumulator, lanes, LANE_REST)[i] =
				(int64) rest_of_value(totals->values[i]);
		else if (accumulator->type.oid == INT8OID)
			load_units(accumulator, lanes, i, mantissa);
		else
			load_decimal(accumulator, lanes, i, mantissa, scale);
		sparse_lane(accumulator, lanes, scale_lane(0))[i] += inputs[i] - 1;
	}
}

/* The units lane counts multiples of 10^-shift. */
static Numeric
limbs_to_numeric(const int64 *state, int shift, int scale)
{
	int digits = scale - shift;

	if (state[LANE_TOP] == 0 && state[LANE_FINE_FRACTION] == 0 && digits <= LIMB_DIGITS)
	{
		int128 units = (int128) state[LANE_HIGH] * LIMB + state[LANE_UNITS];
		int128 mantissa = digits < 0
							  ? units / powers_of_ten[-digits]
							  : units * powers_of_ten[digits] +
									state[LANE_FRACTION] / powers_of_ten[LIMB_DIGITS - digits];

		if (mantissa == (int64) mantissa)
			return decimal_to_numeric((int64) mantissa, scale);
	}

	Numeric sum = int64_to_numeric(0);

	for (int lane = LANE_TOP; lane >= LANE_FINE_FRACTION; lane--)
		sum = numeric_add_opt_error(numeric_mul_opt_error(sum, int64_to_numeric(LIMB), NULL),
									int64_to_numeric(state[lane]), NULL);
	sum = numeric_mul_opt_error(sum, decimal_to_numeric(1, 2 * LIMB_DIGITS + shift), NULL);
	return DatumGetNumeric(
		DirectFunctionCall2(numeric_trunc, NumericGetDatum(sum), Int32GetDatum(scale)));
}

static Datum
finish_decimals(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	int shift = accumulator->type.oid == INT8OID ? 0 : NUMERIC_SHIFT;
	const Box *rest = (const Box *) state[LANE_REST];
	int rest_scale = 0;
	int scale = 0;

	inputs -= rest ? rest_count(rest, &rest_scale) : 0;
	for (int other = 0; other <= MAX_DECIMAL_SCALE; other++)
		if (other != NUMERIC_SHIFT && state[scale_lane(other)] != 0)
		{
			inputs -= state[scale_lane(other)];
			scale = other;
		}
	scale = inputs != 0 ? Max(scale, shift) : scale;

	Numeric sum = limbs_to_numeric(state, shift, scale);

	return NumericGetDatum(rest ? rest_add_to(rest, sum, Max(scale, rest_scale)) : sum);
}

/* The limbs may cancel, so they are added up exactly. */
static void
approximate_decimals(const Accumulator *accumulator, const int64 *const *lanes, int rows,
					 double *values)
{
	static const int rare_lanes[] = {LANE_FINE_FRACTION, LANE_TOP, LANE_REST};
	bool has_limbs = lanes[LANE_FRACTION] != NULL || lanes[LANE_HIGH] != NULL;

	approximate_integers(accumulator, lanes + LANE_UNITS, rows, values);
	for (int i = 0; has_limbs && i < rows; i++)
	{
		int128 sum = 0;

		for (int lane = LANE_HIGH; lane >= LANE_FRACTION; lane--)
			sum = sum * LIMB + lane_word(accumulator, lanes, lane, i);
		values[i] = (double) sum / (double) LIMB;
	}
	for (Size rare = 0; rare < lengthof(rare_lanes); rare++)
		for (int i = 0; lanes[rare_lanes[rare]] != NULL && i < rows; i++)
			values[i] = lanes[rare_lanes[rare]][i] != 0 ? NAN : values[i];
}

const AccumulatorKind decimal_sum_accumulator = {
	.nlanes = DECIMAL_LANES,
	.ops = {[LANE_REST] = LANE_BOX}, /* the others add */
	.load = load_decimals,
	.finish = finish_decimals,
	.merge = rest_merge,
	.subtracts = true,
	.negate = rest_negate,
	.load_totals = load_decimal_totals,
	.approximate = approximate_decimals,
};

/*
 * Floats also count their infinities, to tell those from an overflow: the positive
 * ones in the low half of a lane, and the negative in the high. A NaN is one of each.
 */
#define NEGATIVE_INFINITY (INT64CONST(1) << 32)

static inline void
load_reals_or_doubles(const Accumulator *accumulator, const Vector *input, int rows,
					  const int64 **lanes, bool is_real)
{
	int64 *sums = sparse_lane(accumulator, lanes, 0);

	for (int i = 0; i < rows; i++)
	{
		double value =
			is_real ? DatumGetFloat4(input->values[i]) : DatumGetFloat8(input->values[i]);

		if (vector_is_null(input, i))
			continue;
		sums[i] = float_to_lane(value);
		if (unlikely(!isfinite(value)))
			sparse_lane(accumulator, lanes, 1)[i] = !(value < 0) + !(value > 0) * NEGATIVE_INFINITY;
	}
}

static void
load_floats(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	load_reals_or_doubles(accumulator, input, rows, lanes, accumulator->type.oid == FLOAT4OID);
}

static void
load_float_totals(const Accumulator *accumulator, const Vector *totals, const int64 *inputs,
				  int rows, const int64 **lanes)
{
	load_reals_or_doubles(accumulator, totals, rows, lanes, false);
}

static Datum
finish_floats(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	double sum = lane_to_float(state[0]);
	bool has_both = (uint32) state[1] != 0 && state[1] / NEGATIVE_INFINITY != 0;

	if ((isinf(sum) && state[1] == 0) || (isnan(sum) && !has_both))
		float_overflow_error();
	return Float8GetDatum(sum);
}

static void
approximate_floats(const Accumulator *accumulator, const int64 *const *lanes, int rows,
				   double *values)
{
	for (int i = 0; i < rows; i++)
		values[i] = lane_to_float(lane_word(accumulator, lanes, 0, i));
}

const AccumulatorKind float_sum_accumulator = {2,
											   {LANE_FLOAT_ADD, LANE_ADD},
											   load_floats,
											   finish_floats,
											   .load_totals = load_float_totals,
											   .approximate = approximate_floats};
