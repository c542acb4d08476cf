/*
 * log.c
 *	  Writes, lists and reads the tuples of a change log.
 *
 * Like a system catalog, the log is unlocked after each use. Otherwise VACUUM
 * could never shorten it while it is being written, and every query reads it all.
 */
#include "postgres.h"

#include "access/attnum.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tupdesc.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/buf.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/lockdefs.h"
#include "utils/rel.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "aggregate/batch.h"
#include "aggregate/packed_value.h"
#include "catalog/cube.h"
#include "catalog/registry.h"
#include "changes/log.h"

enum
{
	COLUMN_TOKEN,
	COLUMN_ROWS,
	COLUMN_BATCH, /* never toasted */
	COLUMN_LARGE_BATCH,
	COLUMNS
};

/* The first two columns, as they lie in a tuple. */
typedef struct EntryStart
{
	uint64 token;
	int32 rows;
} EntryStart;

#define MAX_PLAIN_BATCH (MaxHeapTupleSize - 64)
#define MAX_BYTES_PER_CALL (1024 * 1024)

Oid
log_create(Oid cube)
{
	TupleDesc columns = CreateTemplateTupleDesc(COLUMNS);

	TupleDescInitEntry(columns, COLUMN_TOKEN + 1, "token", INT8OID, -1, 0);
	TupleDescInitEntry(columns, COLUMN_ROWS + 1, "rows", INT4OID, -1, 0);
	TupleDescInitEntry(columns, COLUMN_BATCH + 1, "batch", BYTEAOID, -1, 0);
	TupleDescInitEntry(columns, COLUMN_LARGE_BATCH + 1, "large_batch", BYTEAOID, -1, 0);
	TupleDescAttr(columns, COLUMN_BATCH)->attstorage = TYPSTORAGE_PLAIN;
	TupleDescAttr(columns, COLUMN_LARGE_BATCH)->attstorage = TYPSTORAGE_EXTERNAL;
	return registry_create_log(cube, columns);
}

/* The batch starts with room for a varlena header. */
void
log_insert(Oid log, uint64 token, int rows, StringInfo batch, CommandId command)
{
	Relation relation = try_table_open(log, RowExclusiveLock);
	bool large = batch->len > MAX_PLAIN_BATCH;
	Datum values[COLUMNS] = {UInt64GetDatum(token), Int32GetDatum(rows),
							 PointerGetDatum(batch->data), PointerGetDatum(batch->data)};
	bool nulls[COLUMNS] = {[COLUMN_BATCH] = large, [COLUMN_LARGE_BATCH] = !large};

	if (relation == NULL)
		return;
	SET_VARSIZE(batch->data, batch->len);

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(relation), values, nulls);

	heap_insert(relation, tuple, command, 0, NULL);
	heap_freetuple(tuple);

	/* The lock on its TOAST table stays, and must not be held without this one. */
	table_close(relation, large ? NoLock : RowExclusiveLock);
}

void
log_note_end_of_watch(Oid log)
{
	StringInfo batch = makeStringInfo();

	batch->len = VARHDRSZ;
	log_insert(log, 0, 0, batch, GetCurrentCommandId(true));
}

void
log_entries_add(LogEntries *list, LogEntry entry)
{
	if (list->count == 0)
		list->entries = palloc_object(LogEntry);
	else if ((list->count & (list->count - 1)) == 0)
		list->entries = repalloc_huge(list->entries, sizeof(LogEntry) * 2 * list->count);
	list->entries[list->count++] = entry;
	list->ends_watch |= entry.rows == 0;
	if (entry.table >= 0)
		*(entry.table == 0 ? &list->fact_rows : &list->lookup_rows) += entry.rows;
}

static int16
table_of_token(const Cube *cube, uint64 token)
{
	for (int t = 0; token != 0 && t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			if (leaf->token == token)
				return (int16) t;
	return -1;
}

bool
log_list(const Cube *cube, Snapshot snapshot, int64 limit, LogEntries *entries)
{
	Relation relation = try_table_open(cube->log, AccessShareLock);
	uint64 token = 0;
	int16 table = -1;

	*entries = (LogEntries){0};
	if (relation == NULL)
		return false;
	entries->file = relation->rd_rel->relfilenode;

	TableScanDesc scan = table_beginscan_strat(relation, snapshot, 0, NULL, false, false);

	for (HeapTuple tuple; entries->fact_rows + entries->lookup_rows <= limit &&
						  (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL;)
	{
		const EntryStart *start = (EntryStart *) GETSTRUCT(tuple);

		if (start->token != token)
			table = table_of_token(cube, token = start->token);
		log_entries_add(entries, (LogEntry){tuple->t_self, table,
											HeapTupleHeaderGetRawXmin(tuple->t_data), start->rows});
	}
	table_endscan(scan);

	/* VACUUM FULL must not move the entries until they have been read. */
	table_close(relation, entries->count > 0 ? NoLock : AccessShareLock);
	return entries->fact_rows + entries->lookup_rows <= limit;
}

void
log_release(const Cube *cube, const LogEntries *entries)
{
	if (entries->count > 0)
		UnlockRelationOid(cube->log, AccessShareLock);
}

void
log_delete(const Cube *cube, const LogEntries *entries)
{
	Relation relation = table_open(cube->log, RowExclusiveLock);

	for (int64 i = 0; i < entries->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		simple_heap_delete(relation, &entries->entries[i].tid);
	}
	table_close(relation, NoLock);
}

typedef struct BoundColumn
{
	AttrNumber number;
	Datum *values;
	bool *nulls;
	uint32 kinds; /* that its values may be packed as */
} BoundColumn;

struct LogReader
{
	Relation relation;
	const LogEntry *next;
	const LogEntry *end;
	int table;
	List *columns;
	Buffer buffer;

	/* The batch being read */
	StringInfoData batch;

	int nstored;
	BoundColumn stored[MaxHeapAttributeNumber + 1];
	Datum unwanted_values[BATCH_ROWS];
	bool unwanted_nulls[BATCH_ROWS];
};

LogReader *
log_reader_begin(const Cube *cube, const LogEntries *entries, int table)
{
	LogReader *reader = palloc_object(LogReader);

	reader->relation = table_open(cube->log, AccessShareLock);
	reader->next = entries->entries;
	reader->end = entries->entries + entries->count;
	reader->table = table;
	reader->columns = NIL;
	reader->buffer = InvalidBuffer;
	return reader;
}

void
log_reader_end(LogReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	table_close(reader->relation, AccessShareLock);
}

void
log_reader_bind(LogReader *reader, AttrNumber number, const ValueType *type, Datum *values,
				bool *nulls)
{
	reader->columns = lappend(reader->columns,
							  copy_of(&((BoundColumn){number, values, nulls, packed_kinds(type)})));
}

static void
check_batch(const LogReader *reader, bool sound)
{
	if (unlikely(!sound))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("change log \"%s\" is damaged", RelationGetRelationName(reader->relation)),
				errhint("Rebuild its cube with REFRESH CUBE ... FULL."));
}

static void
read_column_list(LogReader *reader)
{
	int found = 0;
	bool isnull;
	int64 count = (int64) unpack_value(&reader->batch, &isnull);

	check_batch(reader, count >= 0 && count <= MaxHeapAttributeNumber);
	reader->nstored = (int) count + 1;
	for (int i = 0; i < reader->nstored; i++)
	{
		AttrNumber number =
			(AttrNumber) (i == 0 ? TAG_COLUMN : unpack_value(&reader->batch, &isnull));

		reader->stored[i] =
			(BoundColumn){number, reader->unwanted_values, reader->unwanted_nulls, PG_UINT32_MAX};
		foreach_ptr(BoundColumn, column, reader->columns)
			if (column->number == number)
			{
				reader->stored[i] = *column;
				found++;
			}
	}
	if (found != list_length(reader->columns))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("some changes were logged before the cube read all of its present columns"));
}

/* A pin keeps tuples from being moved, but only once a pruning that had begun is over. */
static Page
pin_page(LogReader *reader, BlockNumber block)
{
	if (!BufferIsValid(reader->buffer) || BufferGetBlockNumber(reader->buffer) != block)
	{
		reader->buffer = ReleaseAndReadBuffer(reader->buffer, reader->relation, block);
		LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
		LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
	}
	return BufferGetPage(reader->buffer);
}

/* The snapshot that listed the entry keeps it from being pruned. */
static void
open_entry(LogReader *reader, const LogEntry *entry)
{
	HeapTupleData tuple = {.t_self = entry->tid};
	bool isnull;
	Page page = pin_page(reader, ItemPointerGetBlockNumber(&tuple.t_self));
	ItemId item = PageGetItemId(page, ItemPointerGetOffsetNumber(&tuple.t_self));

	check_batch(reader, ItemIdIsNormal(item));
	tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
	tuple.t_len = ItemIdGetLength(item);

	Datum value =
		heap_getattr(&tuple, COLUMN_BATCH + 1, RelationGetDescr(reader->relation), &isnull);

	if (isnull)
		value = heap_getattr(&tuple, COLUMN_LARGE_BATCH + 1, RelationGetDescr(reader->relation),
							 &isnull);
	check_batch(reader, !isnull);

	Image image = value_image(&(ValueType){.length = -1}, value);

	reader->batch = (StringInfoData){
		memcpy(palloc(image.size + PACKING_SLACK), image.data, image.size), (int) image.size};

	read_column_list(reader);
}

int
log_reader_next(LogReader *reader)
{
	Size bytes = 0;
	int rows = 0;

	CHECK_FOR_INTERRUPTS();
	for (; reader->next < reader->end && bytes < MAX_BYTES_PER_CALL; reader->next++)
	{
		if (reader->next->table != reader->table)
			continue;
		check_batch(reader, reader->next->rows <= BATCH_ROWS);
		if (rows + reader->next->rows > BATCH_ROWS)
			break;
		open_entry(reader, reader->next);
		for (int i = 0; i < reader->next->rows; i++, rows++)
			for (const BoundColumn *column = reader->stored;
				 column < reader->stored + reader->nstored; column++)
			{
				check_batch(reader, reader->batch.cursor < reader->batch.len &&
										((column->kinds >> packed_kind(&reader->batch)) & 1));
				column->values[rows] = unpack_value(&reader->batch, &column->nulls[rows]);
			}
		check_batch(reader, reader->batch.cursor == reader->batch.len);
		bytes += reader->batch.len;
	}
	return rows;
}
