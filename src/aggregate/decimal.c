/*
 * decimal.c
 *	  Reads numerics without calling numeric.c for each.
 *
 * The layout is numeric's on-disk format, which pg_upgrade keeps stable. Only
 * the short header is read: the long one is for scales and weights that no
 * decimal has.
 */
#include "postgres.h"

#include "common/int.h"
#include "port/pg_bitutils.h"
#include "utils/fmgrprotos.h"

#include "aggregate/decimal.h"

#define HEADER_FORMAT_MASK 0xC000
#define HEADER_SHORT 0x8000
#define HEADER_NEGATIVE 0x2000
#define DIGITS_PER_GROUP 4
#define USUAL_GROUPS 3

const int64 powers_of_ten[] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	INT64CONST(10000000000),
	INT64CONST(100000000000),
	INT64CONST(1000000000000),
	INT64CONST(10000000000000),
	INT64CONST(100000000000000),
	INT64CONST(1000000000000000),
	INT64CONST(10000000000000000),
	INT64CONST(100000000000000000),
	INT64CONST(1000000000000000000),
};

/* What a group counts for, from three places past the last one. */
static const int64 place_values[2 * USUAL_GROUPS] = {0, 0, 0, 1, 10000, 100000000};

/*
 * Products with ten to the powers from -3 up, without a branch. Exact division is
 * a shift, and a product with the inverse of a power of five.
 */
typedef struct Scaling
{
	int shift;
	uint64 factor;
} Scaling;

#define LOWEST_EXPONENT (-3)

static const Scaling usual_scalings[] = {
	{3, UINT64CONST(0x1CAC083126E978D5)},
	{2, UINT64CONST(0x8F5C28F5C28F5C29)},
	{1, UINT64CONST(0xCCCCCCCCCCCCCCCD)},
	{0, 1},
	{0, 10},
	{0, 100},
	{0, 1000},
	{0, 10000},
	{0, 100000},
	{0, 1000000},
};

static inline int64
digit_group(const char *groups, uint32 number)
{
	int16 group;

	memcpy(&group, groups + sizeof(int16) * number, sizeof(group));
	return group;
}

static inline int64
scale_usual(int64 value, int exponent)
{
	const Scaling *scaling = &usual_scalings[exponent - LOWEST_EXPONENT];

	return (int64) (((uint64) value >> scaling->shift) * scaling->factor);
}

/* Negative if it is too large. */
static pg_noinline int64
read_any_magnitude(const char *groups, int ngroups, int exponent)
{
	int64 value = 0;

	if (exponent < LOWEST_EXPONENT || exponent >= (int) lengthof(powers_of_ten))
		return -1;
	for (int i = 1; i <= ngroups; i++)
		if (pg_mul_s64_overflow(value, 10000, &value) ||
			pg_add_s64_overflow(value, digit_group(groups, i), &value))
			return -1;
	if (exponent < 0)
		return scale_usual(value, exponent);
	return pg_mul_s64_overflow(value, powers_of_ten[exponent], &value) ? -1 : value;
}

static pg_attribute_always_inline bool
read_decimal(Datum numeric, int64 *mantissa, int *scale)
{
	static const ValueType varlena = {.length = -1};
	Image image = value_image(&varlena, numeric);
	uint32 ngroups = image.size / sizeof(int16) - 1;
	int header = (uint16) digit_group(image.data, 0);
	int64 value = 0;

	*scale = (header >> 7) & 0x3F;
	if (unlikely((header & HEADER_FORMAT_MASK) != HEADER_SHORT || *scale > MAX_DECIMAL_SCALE))
		return false;

	/* Below zero, the exponent counts the zeros that pad the last group. */
	int weight = (header & 0x3F) - (header & 0x40);
	int exponent = *scale + DIGITS_PER_GROUP * (weight + 1 - (int) ngroups);

	if (likely(ngroups <= USUAL_GROUPS &&
			   (uint32) (exponent - LOWEST_EXPONENT) < lengthof(usual_scalings)))
	{
		const int64 *places = &place_values[ngroups];

		/* The number of groups is hard to predict, so three are read as if there. */
		value = digit_group(image.data, Min(ngroups, 1)) * places[2] +
				digit_group(image.data, Min(ngroups, 2)) * places[1] +
				digit_group(image.data, ngroups) * places[0];
		value = scale_usual(value, exponent);
	}
	else if ((value = read_any_magnitude(image.data, (int) ngroups, exponent)) < 0)
		return false;
	*mantissa = (header & HEADER_NEGATIVE) ? -value : value;
	return true;
}

bool
decimal_from_numeric(Datum numeric, int64 *mantissa, int *scale)
{
	return read_decimal(numeric, mantissa, scale);
}

bool
vector_to_decimals(const Vector *numerics, int rows, Datum *restrict mantissas,
				   int8 *restrict scales)
{
	for (int i = 0; i < rows; i++)
	{
		int64 mantissa = 0;
		int scale = 0;

		if (!vector_is_null(numerics, i) && !read_decimal(numerics->values[i], &mantissa, &scale))
			return false;
		mantissas[i] = (Datum) mantissa;
		scales[i] = (int8) scale;
	}
	return true;
}

vectorized int
vector_common_scale(const Vector *vector, int rows)
{
	int8 differing = 0;

	if (vector->scales == NULL || rows == 0)
		return -1;
	for (int i = 0; i < rows; i++)
		differing = (int8) (differing | (vector->scales[i] ^ vector->scales[0]));
	return differing ? -1 : vector->scales[0];
}

vectorized int
vector_magnitude_bits(const Vector *vector, int rows)
{
	uint64 bits = 1;

	for (int i = 0; i < rows; i++)
		bits |= (int64) vector->values[i] < 0 ? -vector->values[i] : vector->values[i];
	return pg_leftmost_one_pos64(bits) + 1;
}

Numeric
decimal_to_numeric(int64 mantissa, int scale)
{
	return scale == 0 ? int64_to_numeric(mantissa) : int64_div_fast_to_numeric(mantissa, scale);
}

Datum
vector_numeric(const Vector *vector, int row)
{
	if (vector->scales == NULL)
		return vector->values[row];
	return NumericGetDatum(decimal_to_numeric((int64) vector->values[row], vector->scales[row]));
}
