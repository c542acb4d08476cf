/*
 * rollup.h
 *	  GROUP BY on codes that spills what does not fit in memory.
 */
#ifndef CUBEEXT_ROLLUP_H
#define CUBEEXT_ROLLUP_H

#include "aggregate/batch.h"

typedef struct Rollup Rollup;

/* The cardinalities are read again at each rollup_add(), and may grow. */
extern Rollup *rollup_create(const RowShape *shape, const uint32 *cardinalities, Size memory);
extern void rollup_destroy(Rollup *rollup);
extern void rollup_add(Rollup *rollup, const Batch *batch);

/* The next groups in key order. After returning NULL it is empty, and takes rows again. */
extern const Batch *rollup_next(Rollup *rollup);

/* At least as many as it holds groups. */
extern uint64 rollup_rows(const Rollup *rollup);

/* How many runs it has ever spilled. */
extern uint64 rollup_spills(const Rollup *rollup);

#endif
