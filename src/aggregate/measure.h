/*
 * measure.h
 *	  SQL aggregates in terms of accumulators.
 */
#ifndef CUBEEXT_MEASURE_H
#define CUBEEXT_MEASURE_H

#include "aggregate/accumulator.h"

#define MAX_MEASURES 256

/* Segments store these numbers: only append. */
typedef enum MeasureFunction
{
	MEASURE_COUNT,
	MEASURE_SUM,
	MEASURE_AVG,
	MEASURE_MIN,
	MEASURE_MAX,
	MEASURE_UNSUPPORTED
} MeasureFunction;

/* Stored in segments and plans. The accumulators are numbers in a StateLayout, or -1. */
typedef struct Measure
{
	int32 function;
	int16 value;
	int16 nulls;
	Oid type; /* of the result */
} Measure;

/* The accumulators of a group, and their lanes. The first counts the rows. */
typedef struct StateLayout
{
	List *accumulators;
	int nlanes;
	Lane *lanes;
} StateLayout;

/* Which built-in aggregate is called, whatever the call's modifiers. */
extern MeasureFunction aggregate_function(const Aggref *call);

/* The same, but MEASURE_UNSUPPORTED unless accumulators can compute this very call. */
extern MeasureFunction measure_function(const Aggref *call);

/* A call of the built-in aggregate, with the result type that the parser would give it. */
extern Aggref *make_measure_call(MeasureFunction function, Expr *argument);

/* The same for sum, but of a real in double precision, as avg() and our own sums add it up. */
extern Aggref *make_wide_sum(Expr *argument);

extern StateLayout *layout_create(void);

/* Adds whichever accumulators a supported call needs and the layout lacks. */
extern Measure layout_add_measure(StateLayout *layout, const Aggref *call);
extern void layout_add_accumulator(StateLayout *layout, const AccumulatorSpec *spec,
								   Expr *argument);

/* One with the same accumulators, but without their arguments. */
extern StateLayout *layout_copy(const StateLayout *layout);

extern bool layout_subtracts(const StateLayout *layout);

/* Turns loaded rows into their deletion. An accumulator that does not subtract gets nothing. */
extern void layout_negate(const StateLayout *layout, Batch *batch);

extern const Accumulator *layout_find_identity(const StateLayout *layout,
											   const AccumulatorSpec *spec);

/* The accumulator that computes the same as another layout's, or NULL. */
extern const Accumulator *layout_find(const StateLayout *layout, const Accumulator *wanted);

static inline Accumulator *
layout_accumulator(const StateLayout *layout, int number)
{
	return list_nth(layout->accumulators, number);
}

static inline RowShape
layout_shape(const StateLayout *layout, int nkeys)
{
	return (RowShape){nkeys, layout->nlanes, layout->lanes};
}

/* How many fact rows a row stands for. */
static inline int64
batch_row_count(const Batch *batch, int row)
{
	return batch->lanes[0] ? batch->lanes[0][row] : 0;
}

/* The aggregate's result for one row. It may point into the batch. */
extern Datum measure_finish(const StateLayout *layout, Measure measure, const Batch *batch, int row,
							bool *isnull);

#endif
