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
#include "utils/fmgrprotos.h"

#include "aggregate/decimal.h"

#define HEADER_FORMAT_MASK 0xC000
#define HEADER_SHORT 0x8000
#define HEADER_NEGATIVE 0x2000
#define DIGITS_PER_GROUP 4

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

/* Drops the zeros that pad the last group. Constant divisors become multiplications. */
static inline int64
drop_padding(int64 value, int zeros)
{
	return zeros == 1 ? value / 10 : zeros == 2 ? value / 100 : value / 1000;
}

bool
decimal_from_numeric(Datum numeric, int64 *mantissa, int *scale)
{
	static const ValueType varlena = {.length = -1};
	Image image = value_image(&varlena, numeric);
	int ngroups = (int) (image.size / sizeof(int16)) - 1;
	int64 value = 0;
	uint16 header;

	memcpy(&header, image.data, sizeof(header));
	*scale = (header >> 7) & 0x3F;
	if ((header & HEADER_FORMAT_MASK) != HEADER_SHORT || *scale > MAX_DECIMAL_SCALE)
		return false;

	int weight = (header & 0x3F) - (header & 0x40);
	int exponent = *scale + DIGITS_PER_GROUP * (weight + 1 - ngroups);

	for (int i = 1; i <= ngroups; i++)
	{
		int16 group;

		memcpy(&group, image.data + sizeof(int16) * i, sizeof(group));
		if (pg_mul_s64_overflow(value, 10000, &value) || pg_add_s64_overflow(value, group, &value))
			return false;
	}
	if (exponent < 0)
		value = drop_padding(value, -exponent);
	else if (ngroups > 0 && (exponent >= (int) lengthof(powers_of_ten) ||
							 pg_mul_s64_overflow(value, powers_of_ten[exponent], &value)))
		return false;
	*mantissa = (header & HEADER_NEGATIVE) ? -value : value;
	return true;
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
