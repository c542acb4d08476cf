/*
 * decimal_rest.h
 *	  The part of a numeric sum that fits no lane: NaNs, infinities and values with many digits.
 *
 * It counts its inputs by kind and by scale, so that one can be taken out again.
 */
#ifndef CUBEEXT_DECIMAL_REST_H
#define CUBEEXT_DECIMAL_REST_H

#include "utils/numeric.h"

#include "aggregate/value.h"

extern Box *rest_of_value(Datum numeric);
extern const Box *rest_merge(void *argument, const Box *state, const Box *input);
extern const Box *rest_negate(const Box *rest);

/* How many inputs it has, and their largest scale. */
extern int64 rest_count(const Box *rest, int *scale);

/* Adds it to a sum that has the scale which the result should have. */
extern Numeric rest_add_to(const Box *rest, Numeric sum, int scale);

#endif
