/*
 * range.h
 *	  Ranges of a cube's segment column.
 *
 * A position is the column's value as an integer. NULL has a position of its
 * own, before all others, so that every fact row lies on one line.
 */
#ifndef CUBEEXT_RANGE_H
#define CUBEEXT_RANGE_H

#include "catalog/pg_type.h"
#include "nodes/pg_list.h"

typedef int128 Position;

#define NULL_POSITION ((Position) PG_INT64_MIN - 1)
#define FIRST_POSITION ((Position) PG_INT64_MIN)
#define END_POSITION ((Position) PG_INT64_MAX + 1)

/* From the start up to, but not including, the end. */
typedef struct Range
{
	Position start;
	Position end;
} Range;

#define ALL_POSITIONS ((Range){NULL_POSITION, END_POSITION})
#define ALL_VALUES ((Range){FIRST_POSITION, END_POSITION})
#define NO_POSITIONS ((Range){END_POSITION, NULL_POSITION})

static inline bool
range_is_empty(Range range)
{
	return range.start >= range.end;
}

static inline bool
range_has(Range range, Position position)
{
	return range.start <= position && position < range.end;
}

static inline bool
range_within(Range part, Range whole)
{
	return whole.start <= part.start && part.end <= whole.end;
}

static inline bool
ranges_equal(Range a, Range b)
{
	return a.start == b.start && a.end == b.end;
}

static inline Range
range_common(Range a, Range b)
{
	return (Range){Max(a.start, b.start), Min(a.end, b.end)};
}

static inline bool
ranges_overlap(Range a, Range b)
{
	return !range_is_empty(range_common(a, b));
}

/* The smallest range that has both. */
static inline Range
range_hull(Range a, Range b)
{
	return (Range){Min(a.start, b.start), Max(a.end, b.end)};
}

static inline Range
range_of(Position position)
{
	return (Range){position, position + 1};
}

/* These lists of Range are in order, and their members neither overlap nor touch. */
extern List *ranges_add(List *ranges, Range range);

extern bool is_position_type(Oid type);

static inline bool
is_time_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* The positions of a type's values, without the infinities. */
extern Range finite_positions(Oid type);

/* The type's first value at or after a position. False if that bounds nothing. */
extern bool position_as_bound(Oid type, Position position, Datum *value);

#endif
