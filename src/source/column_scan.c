/*
 * column_scan.c
 *	  Reads some columns of a table, a batch at a time.
 *
 * A heap is read a page at a time, and the pages stay pinned while the batch
 * points into them. Other access methods are read through a slot.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/sources.h"
#include "source/column_scan.h"
#include "source/deform.h"
#include "source/spool.h"

/* Fewer than the 32 buffers of a bulk read's ring, which pinned pages would defeat. */
#define MAX_PINS 24

/* The values of a batch are detoasted all at once, and copied once or twice more. */
#define MAX_DETOASTED_BYTES ((Size) 1024 * 1024)

struct ColumnScan
{
	MemoryContext context;
	Oid table;
	Snapshot snapshot;
	List *columns;
	int64 pages; /* of the leaves opened so far */
	BufferAccessStrategy strategy;
	pg_prng_state random;

	Relation leaf;
	int last_attribute;
	Column **by_attribute; /* from 0 */
	PageRange range;
	int rows;
	int rows_given; /* if fewer, the rest are the next batch */

	/* A heap */
	OffsetNumber next_offset;
	int npins;
	Buffer pins[MAX_PINS];

	/* If set, it is read instead */
	RowFeed feed;
	void *feed_argument;
	LogReader *log;

	StringInfoData spooled_row;

	/* Any other table */
	TableScanDesc generic;
	TupleTableSlot *slot;
	MemoryContext copies;
};

static bool
is_heap(Relation relation)
{
	return relation->rd_tableam == GetHeapamTableAmRoutine();
}

BlockNumber
column_scan_pages(Oid leaf)
{
	Relation relation = table_open(leaf, AccessShareLock);
	BlockNumber pages = is_heap(relation) ? RelationGetNumberOfBlocks(relation) : 1;

	table_close(relation, NoLock);
	return pages;
}

double
column_scan_estimate_rows(Oid leaf)
{
	Relation relation = table_open(leaf, AccessShareLock);
	BlockNumber pages;
	double rows;
	double all_visible;

	table_relation_estimate_size(relation, NULL, &pages, &rows, &all_visible);
	table_close(relation, NoLock);
	return rows;
}

ColumnScan *
column_scan_create(Oid table, Snapshot snapshot)
{
	ColumnScan *scan = palloc0_object(ColumnScan);

	scan->context = CurrentMemoryContext;
	scan->table = table;
	scan->snapshot = snapshot;

	initStringInfo(&scan->spooled_row);
	scan->by_attribute = palloc_array(Column *, MaxHeapAttributeNumber);
	scan->copies =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext column copies", 0, 65536, 1048576);
	pg_prng_seed(&scan->random, 1);
	return scan;
}

Vector *
column_scan_need(ColumnScan *scan, AttrNumber number)
{
	foreach_ptr(Column, column, scan->columns)
		if (column->number == number)
			return &column->vector;

	Column *column = palloc0_object(Column);

	column->number = number;
	column->type = value_type(number == TAG_COLUMN ? INT2OID : get_atttype(scan->table, number));
	column->vector.values = column->values;
	scan->columns = lappend(scan->columns, column);
	return &column->vector;
}

Vector *
column_scan_resolve(void *scan, const Var *column)
{
	return column_scan_need(scan, column->varattno);
}

Bitmapset *
column_scan_numbers(const ColumnScan *scan)
{
	Bitmapset *numbers = NULL;

	foreach_ptr(Column, column, scan->columns)
		numbers = bms_add_member(numbers, column->number);
	return numbers;
}

/*
 * An index can lack rows that snapshots from before its build see. CREATE INDEX
 * CONCURRENTLY waits those out, but not that of upkeep, which passes for autovacuum.
 */
bool
index_is_usable(Relation index)
{
	TransactionId since = HeapTupleHeaderGetXmin(index->rd_indextuple->t_data);

	if (!index->rd_index->indisvalid || RelationGetIndexPredicate(index) != NIL)
		return false;
	if (index->rd_index->indcheckxmin)
		return TransactionIdPrecedes(since, TransactionXmin);
	return TransactionIdIsCurrentTransactionId(since) ||
		   !XidInMVCCSnapshot(since, GetActiveSnapshot());
}

static void
release_batch(ColumnScan *scan)
{
	while (scan->npins > 0)
		ReleaseBuffer(scan->pins[--scan->npins]);
	MemoryContextReset(scan->copies);
	scan->rows = scan->rows_given = 0;
}

void
column_scan_stop(ColumnScan *scan)
{
	release_batch(scan);
	if (scan->generic != NULL)
	{
		ExecDropSingleTupleTableSlot(scan->slot);
		table_endscan(scan->generic);
	}
	if (scan->leaf != NULL)
		table_close(scan->leaf, NoLock);
	if (scan->log != NULL)
		log_reader_end(scan->log);
	scan->generic = NULL;
	scan->leaf = NULL;
	scan->feed = NULL;
	scan->log = NULL;
}

static void
open_leaf(ColumnScan *scan, Oid leaf)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	scan->leaf = table_open(leaf, AccessShareLock);
	scan->last_attribute = 0;
	memset(scan->by_attribute, 0, sizeof(Column *) * RelationGetDescr(scan->leaf)->natts);
	foreach_ptr(Column, column, scan->columns)
	{
		AttrNumber number = number_in_leaf(scan->table, column->number, leaf);

		scan->by_attribute[number - 1] = column;
		scan->last_attribute = Max(scan->last_attribute, number);
	}
	/* As in any scan, only a large table is kept from filling the cache. */
	if (is_heap(scan->leaf) && scan->strategy == NULL &&
		(scan->pages += RelationGetNumberOfBlocks(scan->leaf)) > NBuffers / 4)
		scan->strategy = GetAccessStrategy(BAS_BULKREAD);
	if (!is_heap(scan->leaf))
	{
		scan->generic = table_beginscan(scan->leaf, scan->snapshot, 0, NULL);
		scan->slot = table_slot_create(scan->leaf, NULL);
	}
	MemoryContextSwitchTo(caller);
}

void
column_scan_start(ColumnScan *scan, PageRange range)
{
	if (scan->leaf == NULL || RelationGetRelid(scan->leaf) != range.leaf || scan->generic != NULL)
	{
		column_scan_stop(scan);
		open_leaf(scan, range.leaf);
	}
	scan->range = range;
	scan->next_offset = FirstOffsetNumber;
}

void
column_scan_spool(ColumnScan *scan, int row, BufFile **file)
{
	spool_write(file, scan->columns, row, &scan->spooled_row);
}

void
column_scan_feed(ColumnScan *scan, RowFeed feed, void *argument)
{
	column_scan_stop(scan);
	scan->feed = feed;
	scan->feed_argument = argument;
}

void
column_scan_replay(ColumnScan *scan, BufFile *file)
{
	spool_rewind(file);
	column_scan_feed(scan, spool_read, file);
}

static int
feed_from_log(void *reader, List *columns)
{
	return log_reader_next(reader);
}

void
column_scan_start_log(ColumnScan *scan, LogReader *reader)
{
	column_scan_feed(scan, feed_from_log, reader);
	scan->log = reader;
	foreach_ptr(Column, column, scan->columns)
		log_reader_bind(reader, column->number, &column->type, column->values, column->nulls);
}

static inline bool
sampled_out(ColumnScan *scan)
{
	return unlikely(scan->range.row_fraction > 0) &&
		   pg_prng_double(&scan->random) >= scan->range.row_fraction;
}

/* Finds the visible tuples of the next page, or as many of them as fit in the batch. */
static void
collect_page(ColumnScan *scan, TupleSet *found)
{
	Buffer buffer =
		ReadBufferExtended(scan->leaf, MAIN_FORKNUM, scan->range.first, RBM_NORMAL, scan->strategy);
	Page page = BufferGetPage(buffer);
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(scan->leaf)};
	OffsetNumber offset = scan->next_offset;
	int rows = 0;

	scan->pins[scan->npins++] = buffer;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	check_snapshot_age(scan->snapshot, scan->leaf, page);

	bool all_visible = PageIsAllVisible(page) && !scan->snapshot->takenDuringRecovery;
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);

	for (; offset <= last && scan->rows + rows < BATCH_ROWS; offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item) || sampled_out(scan))
			continue;
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		tuple.t_len = ItemIdGetLength(item);
		__builtin_prefetch(tuple.t_data);
		__builtin_prefetch((char *) tuple.t_data + 64);
		if (!all_visible)
		{
			ItemPointerSet(&tuple.t_self, scan->range.first, offset);
			if (!HeapTupleSatisfiesVisibility(&tuple, scan->snapshot, buffer))
				continue;
		}
		found->tuples[rows++] = tuple.t_data;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (rows == 0)
		ReleaseBuffer(scan->pins[--scan->npins]);
	found->count = rows;
	scan->next_offset = offset > last ? FirstOffsetNumber : offset;
	scan->range.first += offset > last;
}

void
column_copy_from_slot(Column *column, int row, TupleTableSlot *slot, AttrNumber number)
{
	Datum value = slot_getattr(slot, number, &column->nulls[row]);

	column->values[row] =
		column->nulls[row] ? 0
						   : value_normalize(&column->type, datumCopy(value, column->type.by_value,
																	  column->type.length));
}

static void
copy_from_slot(ColumnScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->copies);

	for (int index = 0; index < scan->last_attribute; index++)
		if (scan->by_attribute[index] != NULL)
			column_copy_from_slot(scan->by_attribute[index], scan->rows, scan->slot,
								  (AttrNumber) (index + 1));
	scan->rows++;
	MemoryContextSwitchTo(caller);
}

static void
read_page(ColumnScan *scan)
{
	TupleSet found;

	collect_page(scan, &found);
	deform_tuples(&found, RelationGetDescr(scan->leaf), scan->by_attribute, scan->last_attribute,
				  scan->rows);
	scan->rows += found.count;
}

static void
read_batch(ColumnScan *scan)
{
	bool copied = scan->generic != NULL || scan->feed != NULL;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	release_batch(scan);
	foreach_ptr(Column, column, scan->columns)
	{
		column->vector = (Vector){column->values};
		column->may_be_toasted = column->type.length == -1 && copied;
	}
	if (scan->feed != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scan->copies);
		scan->rows = scan->feed(scan->feed_argument, scan->columns);
	}
	while (scan->leaf != NULL && scan->range.first < scan->range.end && scan->rows < BATCH_ROWS &&
		   scan->npins < MAX_PINS)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->generic == NULL)
			read_page(scan);
		else if (!table_scan_getnextslot(scan->generic, ForwardScanDirection, scan->slot))
			scan->range.first = scan->range.end;
		else if (!sampled_out(scan))
			copy_from_slot(scan);
	}
	foreach_ptr(Column, column, copied ? scan->columns : NIL)
		column->vector.nulls = memchr(column->nulls, true, scan->rows) ? column->nulls : NULL;
	MemoryContextSwitchTo(caller);
}

static int
rows_that_fit(const ColumnScan *scan)
{
	int rows = scan->rows;

	foreach_ptr(Column, column, scan->columns)
	{
		Size bytes = 0;

		for (int i = 0; column->may_be_toasted && i < rows; i++)
		{
			bytes += vector_is_null(&column->vector, i)
						 ? 0
						 : toast_raw_datum_size(column->vector.values[i]);
			if (bytes > MAX_DETOASTED_BYTES)
				rows = i + 1;
		}
	}
	return rows;
}

int
column_scan_next(ColumnScan *scan)
{
	scan->rows -= scan->rows_given;
	foreach_ptr(Column, column, scan->columns)
	{
		column->vector.values += scan->rows_given;
		column->vector.nulls =
			column->vector.nulls ? column->vector.nulls + scan->rows_given : NULL;
	}
	if (scan->rows == 0)
		read_batch(scan);
	return scan->rows_given = rows_that_fit(scan);
}

void
column_scan_limit(ColumnScan *scan, int rows)
{
	scan->rows_given = rows;
}

void
column_scan_reorder(ColumnScan *scan, const uint32 *order, int rows)
{
	foreach_ptr(Column, column, scan->columns)
	{
		int64 values[BATCH_ROWS];
		bool nulls[BATCH_ROWS];

		memcpy(values, column->vector.values, sizeof(Datum) * rows);
		gather_words((int64 *) column->vector.values, values, order, rows);
		if (column->vector.nulls == NULL)
			continue;
		memcpy(nulls, column->vector.nulls, rows);
		for (int i = 0; i < rows; i++)
			column->vector.nulls[i] = nulls[order[i]];
	}
}

void
column_scan_keep(ColumnScan *scan, const uint32 *rows, int count)
{
	foreach_ptr(Column, column, scan->columns)
		vector_keep(&column->vector, rows, count);
}
