/*
 * column_scan.c
 *	  Reads some columns of a table, a batch at a time.
 *
 * For a heap, the visible tuples of a few pinned pages are collected, and then
 * deformed a column at a time. Columns that are not wanted cost nothing unless
 * their width varies. Other access methods are read through a slot.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "source/column_scan.h"

/* Fewer than the 32 buffers of a bulk read's ring, which pinned pages would defeat. */
#define MAX_PINS 24

typedef struct Column
{
	Vector vector;
	AttrNumber number; /* in the table; a partition's may differ */
	Datum values[BATCH_ROWS];
	bool nulls[BATCH_ROWS];
} Column;

struct ColumnScan
{
	MemoryContext context;
	Oid table;
	Snapshot snapshot;
	List *columns;
	BufferAccessStrategy strategy;
	pg_prng_state random;

	Relation leaf;
	int last_attribute;
	Column **by_attribute; /* from 0 */
	PageRange range;
	int rows;

	/* A heap */
	OffsetNumber next_offset;
	int npins;
	Buffer pins[MAX_PINS];
	HeapTupleHeader tuples[BATCH_ROWS];
	const char *cursors[BATCH_ROWS];
	int fewest_attributes;
	uint8 never_null[BITMAPLEN(MaxHeapAttributeNumber)];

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
	scan->strategy = GetAccessStrategy(BAS_BULKREAD);
	scan->by_attribute = palloc_array(Column *, MaxHeapAttributeNumber);
	scan->copies = AllocSetContextCreate(CurrentMemoryContext, "cubeext column copies",
										 ALLOCSET_DEFAULT_SIZES);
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
	column->vector.values = column->values;
	scan->columns = lappend(scan->columns, column);
	return &column->vector;
}

static void
release_batch(ColumnScan *scan)
{
	while (scan->npins > 0)
		ReleaseBuffer(scan->pins[--scan->npins]);
	MemoryContextReset(scan->copies);
	scan->rows = 0;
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
	scan->generic = NULL;
	scan->leaf = NULL;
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
		AttrNumber number = get_attnum(leaf, get_attname(scan->table, column->number, false));

		if (number <= 0)
			elog(ERROR, "column %d of table %u is missing from its leaf %u", column->number,
				 scan->table, leaf);
		scan->by_attribute[number - 1] = column;
		scan->last_attribute = Max(scan->last_attribute, number);
	}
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

static inline bool
sampled_out(ColumnScan *scan)
{
	return unlikely(scan->range.row_fraction > 0) &&
		   pg_prng_double(&scan->random) >= scan->range.row_fraction;
}

/* Adds the visible tuples of the next page, or as many of them as fit. */
static void
collect_page(ColumnScan *scan)
{
	Buffer buffer =
		ReadBufferExtended(scan->leaf, MAIN_FORKNUM, scan->range.first, RBM_NORMAL, scan->strategy);
	Page page = BufferGetPage(buffer);
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(scan->leaf)};
	OffsetNumber offset = scan->next_offset;
	int rows = scan->rows;

	scan->pins[scan->npins++] = buffer;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	bool all_visible = PageIsAllVisible(page) && !scan->snapshot->takenDuringRecovery;
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (; offset <= last && rows < BATCH_ROWS; offset++)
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
		scan->tuples[rows++] = tuple.t_data;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (rows == scan->rows)
		ReleaseBuffer(scan->pins[--scan->npins]);
	scan->rows = rows;
	scan->next_offset = offset > last ? FirstOffsetNumber : offset;
	scan->range.first += offset > last;
}

/* Finds where each tuple's data start, and which attributes every tuple has. */
static void
read_headers(ColumnScan *scan)
{
	int fewest = MaxHeapAttributeNumber;

	memset(scan->never_null, 0xFF, BITMAPLEN(scan->last_attribute));
	for (int i = 0; i < scan->rows; i++)
	{
		HeapTupleHeader tuple = scan->tuples[i];
		int attributes = HeapTupleHeaderGetNatts(tuple);

		scan->cursors[i] = (char *) tuple + tuple->t_hoff;
		fewest = Min(fewest, attributes);
		if (tuple->t_infomask & HEAP_HASNULL)
			for (int byte = 0; byte < BITMAPLEN(Min(attributes, scan->last_attribute)); byte++)
				scan->never_null[byte] &= tuple->t_bits[byte];
	}
	scan->fewest_attributes = fewest;
}

static pg_attribute_always_inline Datum
fetch(const char *data, bool by_value, int length)
{
	if (!by_value)
		return PointerGetDatum(data);
	if (length == 4)
		return (Datum) * (const int32 *) data;
	return length == 8	 ? *(const Datum *) data
		   : length == 2 ? (Datum) * (const int16 *) data
						 : (Datum) * (const int8 *) data;
}

static void
fetch_fixed(const ColumnScan *scan, Form_pg_attribute attribute, Size offset,
			Datum *restrict values)
{
	const char *const *restrict cursors = scan->cursors;
	int rows = scan->rows;
	bool by_value = attribute->attbyval;
	int length = attribute->attlen;

	for (int i = 0; i < rows; i++)
		values[i] = fetch(cursors[i] + offset, by_value, length);
}

/* Moves each cursor past an attribute whose place or width differs between tuples. */
static pg_attribute_always_inline void
step_over(ColumnScan *scan, int index, Size offset, Size alignment, Column *column,
		  bool maybe_absent)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(scan->leaf), index);
	int length = maybe_absent ? attribute->attlen : -1;
	bool by_value = maybe_absent && attribute->attbyval;
	int rows = scan->rows;

	for (int i = 0; i < rows; i++)
	{
		const char *data = scan->cursors[i] + offset;
		HeapTupleHeader tuple = scan->tuples[i];
		Datum value = 0;
		bool isnull = false;

		if (maybe_absent && index >= HeapTupleHeaderGetNatts(tuple))
			value = getmissingattr(RelationGetDescr(scan->leaf), index + 1, &isnull);
		else if (maybe_absent && (tuple->t_infomask & HEAP_HASNULL) &&
				 att_isnull(index, tuple->t_bits))
			isnull = true;
		else
		{
			if (length != -1 || !VARATT_NOT_PAD_BYTE(data))
				data = (const char *) TYPEALIGN(alignment, data);
			value = fetch(data, by_value, length);
			data += length == -1 ? VARSIZE_ANY(data) : (Size) length;
		}
		scan->cursors[i] = data;
		if (column != NULL)
			column->values[i] = value;
		if (column != NULL && maybe_absent)
			column->nulls[i] = isnull;
	}
}

static void
deform(ColumnScan *scan)
{
	/* The next attribute is this far past every cursor, and all cursors are aligned this well. */
	Size offset = 0;
	Size aligned = MAXIMUM_ALIGNOF;

	read_headers(scan);
	for (int index = 0; index < scan->last_attribute; index++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(scan->leaf), index);
		Size alignment = att_align_nominal(1, attribute->attalign);
		bool maybe_absent = index >= scan->fewest_attributes || att_isnull(index, scan->never_null);
		Column *column = scan->by_attribute[index];

		if (column != NULL)
			column->vector.nulls = maybe_absent ? column->nulls : NULL;
		if (maybe_absent || attribute->attlen == -1)
		{
			if (maybe_absent)
				step_over(scan, index, offset, alignment, column, true);
			else
				step_over(scan, index, offset, alignment, column, false);
			offset = 0;
			aligned = 1;
			continue;
		}
		if (alignment > aligned)
		{
			for (int i = 0; i < scan->rows; i++)
				scan->cursors[i] = (const char *) TYPEALIGN(alignment, scan->cursors[i] + offset);
			offset = 0;
			aligned = alignment;
		}
		offset = TYPEALIGN(alignment, offset);
		if (column != NULL)
			fetch_fixed(scan, attribute, offset, column->values);
		offset += attribute->attlen;
	}
}

static void
copy_from_slot(ColumnScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->copies);

	slot_getsomeattrs(scan->slot, scan->last_attribute);
	for (int index = 0; index < scan->last_attribute; index++)
	{
		Form_pg_attribute attribute = TupleDescAttr(scan->slot->tts_tupleDescriptor, index);
		ValueType type = {attribute->atttypid, attribute->attlen, attribute->attbyval};
		Column *column = scan->by_attribute[index];
		bool isnull = scan->slot->tts_isnull[index];

		if (column == NULL)
			continue;
		column->vector.nulls = column->nulls;
		column->nulls[scan->rows] = isnull;
		column->values[scan->rows] =
			isnull ? 0 : value_normalize(&type, value_copy(&type, scan->slot->tts_values[index]));
	}
	scan->rows++;
	MemoryContextSwitchTo(caller);
}

int
column_scan_next(ColumnScan *scan)
{
	release_batch(scan);
	while (scan->leaf != NULL && scan->range.first < scan->range.end && scan->rows < BATCH_ROWS &&
		   scan->npins < MAX_PINS)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);

		CHECK_FOR_INTERRUPTS();
		if (scan->generic == NULL)
			collect_page(scan);
		else if (!table_scan_getnextslot(scan->generic, ForwardScanDirection, scan->slot))
			scan->range.first = scan->range.end;
		else if (!sampled_out(scan))
			copy_from_slot(scan);
		MemoryContextSwitchTo(caller);
	}
	if (scan->generic == NULL && scan->rows > 0)
		deform(scan);
	return scan->rows;
}

void
column_scan_keep(ColumnScan *scan, const uint32 *rows, int count)
{
	foreach_ptr(Column, column, scan->columns)
		vector_keep(&column->vector, rows, count);
}
