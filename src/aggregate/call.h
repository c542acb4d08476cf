/*
 * call.h
 *	  What an aggregate call computes, and the calls that a cube stores for it.
 */
#ifndef CUBEEXT_CALL_H
#define CUBEEXT_CALL_H

#include "nodes/primnodes.h"

/* Segments store these numbers: only append. */
typedef enum MeasureFunction
{
	MEASURE_COUNT,
	MEASURE_SUM,
	MEASURE_AVG,
	MEASURE_MIN, /* also bool_and */
	MEASURE_MAX, /* also bool_or */
	MEASURE_DISTINCT,
	MEASURE_TRANSITION,
	MEASURE_PARTIAL,  /* the state of either of those two, for cubeext.roll_up() */
	MEASURE_VARIANCE, /* or a standard deviation; it is stored as two sums */
	MEASURE_UNSUPPORTED
} MeasureFunction;

/* Which built-in aggregate is called, whatever its modifiers and types. */
extern MeasureFunction aggregate_function(const Aggref *call);

/* Can its rows be taken in any order, and in parts? */
extern bool aggregate_combines(const Aggref *call);

/* How this very call can be computed. It must be normalized. */
extern MeasureFunction measure_function(const Aggref *call);

/* An equal call. Where the aggregate ignores NULLs, a CASE takes the place of its FILTER. */
extern Aggref *call_normalize(const Aggref *call);

/* The calls that are stored for a declared one, or NIL if it cannot be a measure. */
extern List *call_parts(const Aggref *call);

/* Is it as if the rows whose first argument is NULL were not there? */
extern bool call_ignores_nulls(const Aggref *call);

/* Is its result sure to be the same, up to rounding, however its states are combined? */
extern bool call_is_reproducible(const Aggref *call);

static inline Expr *
call_argument(const Aggref *call)
{
	return call->args == NIL ? NULL : linitial_node(TargetEntry, call->args)->expr;
}

/* The same call of another first argument, of the same type. */
extern Aggref *call_with_argument(const Aggref *call, Expr *argument);

extern Aggref *make_aggregate_call(Oid aggregate, Oid type, List *arguments);

/* A call of count, sum, min or max, with the result type that the parser would give it. */
extern Aggref *make_measure_call(MeasureFunction function, Expr *argument);

/* The same for sum, but of a real in double precision, as avg() and our own sums add it up. */
extern Aggref *make_wide_sum(Expr *argument);

#endif
