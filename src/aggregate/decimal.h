/*
 * decimal.h
 *	  Everyday numerics as a 64-bit mantissa and a display scale.
 */
#ifndef CUBEEXT_DECIMAL_H
#define CUBEEXT_DECIMAL_H

#include "utils/numeric.h"

#include "aggregate/value.h"

#define MAX_DECIMAL_SCALE 16

extern const int64 powers_of_ten[19];

/* False for NaN, the infinities, and values with too many digits. */
extern bool decimal_from_numeric(Datum numeric, int64 *mantissa, int *scale);
extern Numeric decimal_to_numeric(int64 mantissa, int scale);

/* One non-NULL row of a numeric vector, in whichever form the vector has it. */
static inline bool
vector_decimal(const Vector *vector, int row, int64 *mantissa, int *scale)
{
	if (vector->scales == NULL)
		return decimal_from_numeric(vector->values[row], mantissa, scale);
	*mantissa = (int64) vector->values[row];
	*scale = (uint8) vector->scales[row];
	return true;
}

/* Converts a whole vector, unless some value is no decimal. */
extern bool vector_to_decimals(const Vector *numerics, int rows, Datum *mantissas, int8 *scales);

/* The scale that all rows of a vector of decimals have, or -1. */
extern int vector_common_scale(const Vector *vector, int rows);

/* Every row's magnitude is below two to this power. */
extern int vector_magnitude_bits(const Vector *vector, int rows);

extern Datum vector_numeric(const Vector *vector, int row);

#endif
