/*
 * column_scan.h
 *	  Reads some columns of a table, a batch at a time.
 */
#ifndef CUBEEXT_COLUMN_SCAN_H
#define CUBEEXT_COLUMN_SCAN_H

#include "storage/block.h"
#include "storage/buffile.h"
#include "utils/snapshot.h"

#include "aggregate/batch.h"

/* Pages [first, end) of a leaf. */
typedef struct PageRange
{
	Oid leaf;
	BlockNumber first;
	BlockNumber end;
	double row_fraction; /* if above zero, only a random share of the rows is read */
} PageRange;

typedef struct ColumnScan ColumnScan;

/* A table of another access method than heap counts as one page. */
extern BlockNumber column_scan_pages(Oid leaf);
extern double column_scan_estimate_rows(Oid leaf);

extern ColumnScan *column_scan_create(Oid table, Snapshot snapshot);

/* Where each batch will have a column of the table. Ask before the first range. */
extern Vector *column_scan_need(ColumnScan *scan, AttrNumber number);

extern void column_scan_start(ColumnScan *scan, PageRange range);

/* Sets a row of the batch aside, and later reads such rows in place of a range. */
extern void column_scan_spool(ColumnScan *scan, int row, BufFile **file);
extern void column_scan_replay(ColumnScan *scan, BufFile *file);

/* Returns the batch's rows, or 0 at the end of the range. Values last until the next call. */
extern int column_scan_next(ColumnScan *scan);
extern void column_scan_keep(ColumnScan *scan, const uint32 *rows, int count);

/* Releases the leaf. The scan can be started again. */
extern void column_scan_stop(ColumnScan *scan);

#endif
