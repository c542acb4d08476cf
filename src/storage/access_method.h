/*
 * access_method.h
 *	  The table access method of segments.
 */
#ifndef CUBEEXT_ACCESS_METHOD_H
#define CUBEEXT_ACCESS_METHOD_H

#include "access/tableam.h"

#define ACCESS_METHOD_NAME "cubeext"

extern bool is_segment_relation(Relation relation);

/* segment_scan.c: SELECT from a segment. Its first attribute lists the row's cuboid. */
extern TableScanDesc segment_scan_begin(Relation relation, Snapshot snapshot, int nkeys,
										struct ScanKeyData *keys, ParallelTableScanDesc parallel,
										uint32 flags);
extern void segment_scan_end(TableScanDesc base);
extern void segment_scan_rescan(TableScanDesc base, struct ScanKeyData *keys, bool set_params,
								bool allow_strategy, bool allow_sync, bool allow_pagemode);
extern bool segment_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot);

#endif
