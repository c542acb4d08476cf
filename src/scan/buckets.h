/*
 * buckets.h
 *	  Finds the time buckets on which a query's uses of the raw column are not constant.
 *
 * In all others, any value of the column can stand for the bucket's rows.
 */
#ifndef CUBEEXT_BUCKETS_H
#define CUBEEXT_BUCKETS_H

#include "nodes/params.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

#include "catalog/cube.h"
#include "scan/cube_scan.h"

/* Those of one of the scan's columns. */
typedef struct CutBuckets
{
	int column;
	Var *raw_column;
	Datum *values;
	int count;
	List *ranges; /* of the raw column; they have exactly these buckets' rows */
} CutBuckets;

/*
 * "uses" has, for each of the scan's columns, the expressions that it stands in
 * for. Adds CutBuckets to "cuts". False if they are too many, or too odd.
 */
extern bool buckets_find_cut(const Cube *cube, const ScanSpec *spec, List *uses, List *conditions,
							 ParamListInfo parameters, List *pieces, List **cuts);

#endif
