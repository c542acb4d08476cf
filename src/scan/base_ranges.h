/*
 * base_ranges.h
 *	  Ranges of the segment column, as the base tables see them.
 */
#ifndef CUBEEXT_BASE_RANGES_H
#define CUBEEXT_BASE_RANGES_H

#include "scan/reading.h"

/* The values that can pass the conditions on a lookup which is joined by the segment column. */
extern Range lookup_reach(const ReadingRequest *request);

/* Holds for the rows in some Ranges of the segment column, or in some CutBuckets. */
extern Expr *ranges_condition(const Cube *cube, List *gaps, List *cuts);

#endif
