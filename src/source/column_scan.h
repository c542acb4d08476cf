/*
 * column_scan.h
 *	  Reads some columns of a table, a batch at a time.
 */
#ifndef CUBEEXT_COLUMN_SCAN_H
#define CUBEEXT_COLUMN_SCAN_H

#include "access/attnum.h"
#include "executor/tuptable.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
#include "storage/block.h"
#include "storage/buffile.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "aggregate/batch.h"
#include "changes/log.h"
#include "source/deform.h"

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

extern Vector *column_scan_resolve(void *scan, const Var *column);

/* The numbers of the columns that have been asked for. */
extern Bitmapset *column_scan_numbers(const ColumnScan *scan);

extern void column_scan_start(ColumnScan *scan, PageRange range);

/* In place of a range. The scan ends the reader. */
extern void column_scan_start_log(ColumnScan *scan, LogReader *reader);

/*
 * Fills the values and the nulls of some Columns, allocating in the current
 * context. Returns the rows.
 */
typedef int (*RowFeed)(void *argument, List *columns);

extern void column_scan_feed(ColumnScan *scan, RowFeed feed, void *argument);
extern void column_copy_from_slot(Column *column, int row, TupleTableSlot *slot, AttrNumber number);

/* Does the index have an entry for every row that a snapshot of this transaction can see? */
extern bool index_is_usable(Relation index);

/* Sets a row of the batch aside, and later reads such rows in place of a range. */
extern void column_scan_spool(ColumnScan *scan, int row, BufFile **file);
extern void column_scan_replay(ColumnScan *scan, BufFile *file);

/* Returns the batch's rows, or 0 at the end of the range. Values last until the next call. */
extern int column_scan_next(ColumnScan *scan);
extern void column_scan_keep(ColumnScan *scan, const uint32 *rows, int count);

/* Sorts the batch's rows, and leaves all but the first so many for the next batch. */
extern void column_scan_reorder(ColumnScan *scan, const uint32 *order, int rows);
extern void column_scan_limit(ColumnScan *scan, int rows);

/* Releases the leaf. The scan can be started again. */
extern void column_scan_stop(ColumnScan *scan);

#endif
