/*
 * log.h
 *	  A cube's change log: a heap whose tuples each hold a batch of changed rows.
 *
 * A batch is the count and the numbers of its columns, and then for each row a
 * tag and those columns, all as packed values. A fact row has every column
 * that the cube reads. A lookup's has only its key.
 */
#ifndef CUBEEXT_LOG_H
#define CUBEEXT_LOG_H

#include "access/attnum.h"
#include "lib/stringinfo.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "catalog/cube.h"

/* Any other tag is the number of a lookup's column that was updated. */
#define TAG_INSERT 0
#define TAG_DELETE (-1)

/* Stands for the tag where columns are asked for by number. */
#define TAG_COLUMN InvalidAttrNumber

/* A tuple of the log. */
typedef struct LogEntry
{
	ItemPointerData tid;
	int16 table; /* of the model, or -1 if the leaf was since truncated or has left it */
	TransactionId xmin;
	int32 rows;
} LogEntry;

typedef struct LogEntries
{
	int64 count;
	LogEntry *entries; /* in order of tid */
	int64 fact_rows;
	int64 lookup_rows;
	bool ends_watch;
	Oid file; /* the tids hold only within it */
} LogEntries;

/* log.c */
extern Oid log_create(Oid cube);
extern void log_insert(Oid log, uint64 token, int rows, StringInfo batch, CommandId command);

/*
 * Call when a watch ends. It leaves an entry of no rows, which a snapshot sees as
 * soon as the commit; the invalidation comes a moment later.
 */
extern void log_note_end_of_watch(Oid log);

/* What a snapshot sees. False if the log is gone, or has more rows than "limit". */
extern bool log_list(const Cube *cube, Snapshot snapshot, int64 limit, LogEntries *entries);
/* Listing locks the log, if it finds anything. A reader need not keep that until it commits. */
extern void log_release(const Cube *cube, const LogEntries *entries);
extern void log_entries_add(LogEntries *list, LogEntry entry);
extern void log_delete(const Cube *cube, const LogEntries *entries);

/* Reads the rows of one table's entries. */
typedef struct LogReader LogReader;

extern LogReader *log_reader_begin(const Cube *cube, const LogEntries *entries, int table);
extern void log_reader_end(LogReader *reader);

/* Says where a column goes. An error is raised for a batch that lacks it. */
extern void log_reader_bind(LogReader *reader, AttrNumber number, const ValueType *type,
							Datum *values, bool *nulls);

/* Fills up to BATCH_ROWS, allocating in the current context. Returns how many, or 0 at the end. */
extern int log_reader_next(LogReader *reader);

#endif
