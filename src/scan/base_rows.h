/*
 * base_rows.h
 *	  The part of a CubeScan's answer that comes from the base tables.
 */
#ifndef CUBEEXT_BASE_ROWS_H
#define CUBEEXT_BASE_ROWS_H

#include "scan/rosters.h"
#include "scan/totals.h"

typedef struct BaseRows BaseRows;

/* Runs the scan's plain query on whatever the reading leaves to it. */
extern BaseRows *base_rows_begin(const ReadingRequest *request, const Reading *reading,
								 Query *plain, Rosters *rosters);

/* Adds a batch of its groups. False at the end. */
extern bool base_rows_step(BaseRows *rows, Totals *totals, int64 *fact_rows);
extern void base_rows_end(BaseRows *rows);

#endif
