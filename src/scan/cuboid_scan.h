/*
 * cuboid_scan.h
 *	  Filters and groups one cuboid, on codes.
 */
#ifndef CUBEEXT_CUBOID_SCAN_H
#define CUBEEXT_CUBOID_SCAN_H

#include "scan/code_expr.h"

typedef struct ScanCounts
{
	int64 segments;
	int64 blocks_read;
	int64 rows_scanned;
	int64 rows_skipped;
	int64 spills;
} ScanCounts;

/* Where a scan's rows are. */
typedef struct CuboidChoice
{
	Store *store;
	Segment *segment;
	int cuboid;
	StateLayout *layout; /* the scan's */
	int *keys;			 /* the segment's key for each column, or -1 */
	int *lanes;			 /* and its lane for each of the layout's */
} CuboidChoice;

/* False if the segment lacks a dimension, a measure or a cuboid that the scan needs. */
extern bool cuboid_choose(const ScanSpec *spec, Store *store, Segment *segment,
						  CuboidChoice *choice);

typedef struct CuboidScan CuboidScan;

/* Allocates in the current context, which must last until the end. */
extern CuboidScan *cuboid_scan_begin(Evaluator *evaluator, const ScanSpec *spec, List *conditions,
									 List *keys, const CuboidChoice *choice, ScanCounts *counts);

/* Fills the node's scan slot, or returns false. */
extern bool cuboid_scan_next(CuboidScan *scan);
extern void cuboid_scan_end(CuboidScan *scan);

#endif
