/*
 * base_rows.h
 *	  The part of a CubeScan's answer that comes from the base tables.
 */
#ifndef CUBEEXT_BASE_ROWS_H
#define CUBEEXT_BASE_ROWS_H

#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

#include "catalog/cube.h"
#include "lattice/range.h"
#include "scan/reading.h"
#include "scan/totals.h"

/* The values of the segment column that can pass the conditions on a lookup which is joined by it.
 */
extern Range lookup_reach(const ReadingRequest *request);

/* Holds for the rows in some Ranges of the segment column, or in some CutBuckets. */
extern Expr *ranges_condition(const Cube *cube, List *gaps, List *cuts);

typedef struct BaseRows BaseRows;

/* Runs the scan's plain query on the reading's gaps and cut buckets. */
extern BaseRows *base_rows_begin(const ReadingRequest *request, const Reading *reading,
								 Query *plain);

/* Adds a batch of its groups. False at the end. */
extern bool base_rows_step(BaseRows *rows, Totals *totals, int64 *fact_rows);
extern void base_rows_end(BaseRows *rows);

#endif
