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

/* smallint and integer add up in 64 bits, as they do in PostgreSQL. */

static void
load_integers(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	lanes[0] = (const int64 *) input->values;
}

static Datum
finish_integers(const Accumulator *accumulator, const int64 *state, int64 rows)
{
	return Int64GetDatum(state[0]);
}

const AccumulatorKind integer_sum_accumulator = {1, {LANE_ADD}, load_integers, finish_integers};

/*
 * bigint and numeric are cut into limbs of nine digits, which add up without
 * carries for MAX_SUMMED_ROWS. A numeric is counted in hundredths, so that
 * everyday money takes one lane. What fits no decimal is summed as a numeric.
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
	LANE_OTHER_ROWS, /* NULL, or of another scale than NUMERIC_SHIFT */
	LANE_SCALE,		 /* the largest among those */
	LANE_REST,
	DECIMAL_LANES
};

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
		sparse_lane(accumulator, lanes, LANE_OTHER_ROWS)[row] = 1;
	if (digits != 0 && scale > 0)
		sparse_lane(accumulator, lanes, LANE_SCALE)[row] = scale;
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
		else
		{
			sparse_lane(accumulator, lanes, LANE_OTHER_ROWS)[i] = 1;
			if (!vector_is_null(input, i))
				sparse_lane(accumulator, lanes, LANE_REST)[i] =
					(int64) box_value(&accumulator->type, input->values[i]);
		}
	}
}

static const Box *
merge_numerics(void *argument, const Box *state, const Box *input)
{
	const Accumulator *accumulator = argument;
	Numeric sum = numeric_add_opt_error((Numeric) state->data, (Numeric) input->data, NULL);

	return box_value(&accumulator->type, NumericGetDatum(sum));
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
finish_decimals(const Accumulator *accumulator, const int64 *state, int64 rows)
{
	int shift = accumulator->type.oid == INT8OID ? 0 : NUMERIC_SHIFT;
	int least_scale = state[LANE_OTHER_ROWS] < rows ? shift : 0;
	Numeric sum = limbs_to_numeric(state, shift, (int) Max(state[LANE_SCALE], least_scale));
	const Box *rest = (const Box *) state[LANE_REST];

	return NumericGetDatum(rest ? numeric_add_opt_error(sum, (Numeric) rest->data, NULL) : sum);
}

const AccumulatorKind decimal_sum_accumulator = {
	DECIMAL_LANES,
	{LANE_ADD, LANE_ADD, LANE_ADD, LANE_ADD, LANE_ADD, LANE_ADD, LANE_MAX, LANE_BOX},
	load_decimals,
	finish_decimals,
	merge_numerics,
};

/* Floats also count their NaNs and infinities, to tell those from an overflow. */

static void
load_floats(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	int64 *sums = sparse_lane(accumulator, lanes, 0);
	bool is_real = accumulator->type.oid == FLOAT4OID;

	for (int i = 0; i < rows; i++)
	{
		double value =
			is_real ? DatumGetFloat4(input->values[i]) : DatumGetFloat8(input->values[i]);

		if (vector_is_null(input, i))
			continue;
		sums[i] = float_to_lane(value);
		if (unlikely(!isfinite(value)))
			sparse_lane(accumulator, lanes, 1)[i] = 1;
	}
}

static Datum
finish_floats(const Accumulator *accumulator, const int64 *state, int64 rows)
{
	if (!isfinite(lane_to_float(state[0])) && state[1] == 0)
		float_overflow_error();
	return Float8GetDatum(lane_to_float(state[0]));
}

const AccumulatorKind float_sum_accumulator = {
	2, {LANE_FLOAT_ADD, LANE_ADD}, load_floats, finish_floats};
