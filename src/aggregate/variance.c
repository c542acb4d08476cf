/*
 * variance.c
 *	  cubeext.variance(count, sum, squares, of_sample, deviation), for exact numbers.
 *
 * It gives what var_pop() and its kin give, to the last digit.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#define subtract(a, b) numeric_sub_opt_error(a, b, NULL)
#define multiply(a, b) numeric_mul_opt_error(a, b, NULL)

static bool
is_greater(Numeric a, Numeric b)
{
	return DatumGetBool(DirectFunctionCall2(numeric_gt, NumericGetDatum(a), NumericGetDatum(b)));
}

static Numeric
parse(const char *text)
{
	return DatumGetNumeric(DirectFunctionCall3(numeric_in, CStringGetDatum(text),
											   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* The root at the variance's own scale. sqrt() may give more digits, and those are rounded. */
static Numeric
square_root(Numeric variance)
{
	int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(variance)));
	Datum longer = DirectFunctionCall1(numeric_sqrt, NumericGetDatum(variance));
	Numeric root =
		DatumGetNumeric(DirectFunctionCall2(numeric_round, longer, Int32GetDatum(scale)));
	Numeric halfway = subtract(root, parse(psprintf("5e-%d", scale + 1)));

	/* Rounding twice takes a root just below halfway up instead of down. */
	if (is_greater(halfway, int64_to_numeric(0)) &&
		is_greater(multiply(halfway, halfway), variance))
		return subtract(root, parse(psprintf("1e-%d", scale)));
	return root;
}

PG_FUNCTION_INFO_V1(cubeext_variance);

Datum
cubeext_variance(PG_FUNCTION_ARGS)
{
	int64 count = PG_GETARG_INT64(0);
	Numeric sum = PG_GETARG_NUMERIC(1);
	Numeric squares = PG_GETARG_NUMERIC(2);
	int lost_freedom = PG_GETARG_BOOL(3) ? 1 : 0;
	Numeric zero = int64_to_numeric(0);

	if (count <= lost_freedom)
		PG_RETURN_NULL();
	if (numeric_is_nan(squares) || numeric_is_inf(squares))
		PG_RETURN_NUMERIC(parse("NaN"));

	Numeric spread = subtract(multiply(int64_to_numeric(count), squares), multiply(sum, sum));

	if (!is_greater(spread, zero))
		PG_RETURN_NUMERIC(zero);

	Numeric variance = numeric_div_opt_error(
		spread, multiply(int64_to_numeric(count), int64_to_numeric(count - lost_freedom)), NULL);

	PG_RETURN_NUMERIC(PG_GETARG_BOOL(4) ? square_root(variance) : variance);
}
