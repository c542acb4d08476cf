/*
 * decimal_rest.c
 *	  The box holds a DecimalRest, its tallies in ascending order, and then the finite inputs' sum.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "aggregate/decimal_rest.h"
#include "aggregate/value.h"

/* In place of a scale. */
enum
{
	TALLY_NAN = -3,
	TALLY_PLUS_INFINITY,
	TALLY_MINUS_INFINITY
};

/* Of numeric's on-disk format. */
#define HEADER_IS_SHORT 0x8000
#define HEADER_IS_SPECIAL 0xC000
#define MAX_NUMERIC_SCALE 0x3FFF
#define MAX_DIGIT_GROUP 9999

typedef struct Tally
{
	int64 scale;
	int64 count; /* never zero */
} Tally;

typedef struct DecimalRest
{
	int64 ntallies;
	Tally tallies[FLEXIBLE_ARRAY_MEMBER];
} DecimalRest;

static const DecimalRest *
unbox(const Box *box)
{
	return (const DecimalRest *) box->data;
}

static Numeric
finite_sum(const Box *box)
{
	return (Numeric) &unbox(box)->tallies[unbox(box)->ntallies];
}

static bool
is_finite_numeric(const char *data, Size size)
{
	const uint16 *words = (const uint16 *) (data + VARHDRSZ);

	if (size < VARHDRSZ + sizeof(uint16) || !VARATT_IS_4B_U(data) || VARSIZE(data) != size)
		return false;

	Size count = (size - VARHDRSZ) / sizeof(uint16);
	Size header_words = words[0] & HEADER_IS_SHORT ? 1 : 2;

	for (Size i = header_words; i < count; i++)
		if (words[i] > MAX_DIGIT_GROUP)
			return false;
	if (header_words == 1)
		return words[0] < HEADER_IS_SPECIAL;

	/* A long header's weight could put the digits past any scale. */
	return count >= header_words && (int64) (count - header_words) - (int16) words[1] - 1 <=
										((words[0] & MAX_NUMERIC_SCALE) + 3) / 4;
}

/* Any box may have come from disk. */
static void
check_rest(const Box *box)
{
	const DecimalRest *rest = unbox(box);
	bool sound = box->size >= sizeof(DecimalRest) &&
				 (uint64) rest->ntallies <= (box->size - sizeof(DecimalRest)) / sizeof(Tally);

	for (int64 i = 0; sound && i < rest->ntallies; i++)
		sound = rest->tallies[i].scale >= TALLY_NAN && rest->tallies[i].scale <= MAX_NUMERIC_SCALE;
	if (!sound || !is_finite_numeric((const char *) finite_sum(box),
									 box->data + box->size - (const char *) finite_sum(box)))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a cube has a damaged sum"),
				errhint("Rebuild it with REFRESH CUBE ... FULL."));
}

static Box *
make_rest(const Tally *tallies, int64 count, Numeric sum)
{
	Size size = sizeof(DecimalRest) + sizeof(Tally) * count + VARSIZE(sum);
	Box *box = palloc(sizeof(Box) + size);
	DecimalRest *rest = (DecimalRest *) box->data;

	box->size = size;
	rest->ntallies = count;
	memcpy(rest->tallies, tallies, sizeof(Tally) * count);
	memcpy(finite_sum(box), sum, VARSIZE(sum));
	return box;
}

Box *
rest_of_value(Datum numeric)
{
	Numeric value = DatumGetNumeric(numeric);
	Numeric zero = int64_to_numeric(0);
	Tally tally = {TALLY_NAN, 1};

	if (numeric_is_inf(value))
		tally.scale = DatumGetBool(DirectFunctionCall2(numeric_gt, numeric, NumericGetDatum(zero)))
						  ? TALLY_PLUS_INFINITY
						  : TALLY_MINUS_INFINITY;
	else if (!numeric_is_nan(value))
		tally.scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, numeric));
	return make_rest(&tally, 1, tally.scale < 0 ? zero : value);
}

const Box *
rest_merge(void *argument, const Box *state, const Box *input)
{
	check_rest(state);
	check_rest(input);

	const Tally *left = unbox(state)->tallies;
	const Tally *right = unbox(input)->tallies;
	const Tally *left_end = left + unbox(state)->ntallies;
	const Tally *right_end = right + unbox(input)->ntallies;
	Tally *merged = palloc_array(Tally, (left_end - left) + (right_end - right));
	int count = 0;

	while (left < left_end || right < right_end)
	{
		Tally tally = right == right_end || (left < left_end && left->scale <= right->scale)
						  ? *left++
						  : *right++;

		if (right < right_end && right->scale == tally.scale)
			tally.count += right++->count;
		if (tally.count != 0)
			merged[count++] = tally;
	}

	Numeric sum = numeric_add_opt_error(finite_sum(state), finite_sum(input), NULL);
	Box *rest = make_rest(merged, count, sum);

	pfree(merged);
	pfree(sum);
	return rest;
}

const Box *
rest_negate(const Box *rest)
{
	check_rest(rest);

	Box *negated = make_rest(
		unbox(rest)->tallies, unbox(rest)->ntallies,
		DatumGetNumeric(DirectFunctionCall1(numeric_uminus, NumericGetDatum(finite_sum(rest)))));

	for (int i = 0; i < unbox(rest)->ntallies; i++)
		((DecimalRest *) negated->data)->tallies[i].count *= -1;
	return negated;
}

int64
rest_count(const Box *rest, int *scale)
{
	int64 count = 0;

	check_rest(rest);
	for (int i = 0; i < unbox(rest)->ntallies; i++)
	{
		count += unbox(rest)->tallies[i].count;
		*scale = (int) Max(*scale, unbox(rest)->tallies[i].scale);
	}
	return count;
}

Numeric
rest_add_to(const Box *rest, Numeric sum, int scale)
{
	static const double specials[] = {NAN, INFINITY, -INFINITY};

	check_rest(rest);
	sum = numeric_add_opt_error(sum, finite_sum(rest), NULL);

	/* Inputs that were taken out may have left zeros after the scale. */
	if (DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(sum))) > scale)
		sum = numeric_add_opt_error(
			DatumGetNumeric(DirectFunctionCall1(numeric_trim_scale, NumericGetDatum(sum))),
			DatumGetNumeric(DirectFunctionCall3(numeric_in,
												CStringGetDatum(psprintf("0e-%d", scale)),
												InvalidOid, Int32GetDatum(-1))),
			NULL);
	for (int i = 0; i < unbox(rest)->ntallies && unbox(rest)->tallies[i].scale < 0; i++)
		sum = numeric_add_opt_error(
			sum,
			DatumGetNumeric(DirectFunctionCall1(
				float8_numeric,
				Float8GetDatum(specials[unbox(rest)->tallies[i].scale - TALLY_NAN]))),
			NULL);
	return sum;
}
