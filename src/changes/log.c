/*
 * log.c
 *	  A cube's change log: one row for each transaction that wrote to its tables.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "changes/capture.h"

typedef struct NotedChange
{
	Oid log;
	SubTransactionId subtransaction;
} NotedChange;

/* The rows that this transaction has added, in TopTransactionContext. */
static List *noted = NIL;
static LocalTransactionId noted_in = InvalidLocalTransactionId;

static NotedChange *
find_note(Oid log)
{
	if (noted_in != MyLocalTransactionId)
		noted = NIL;
	noted_in = MyLocalTransactionId;
	foreach_ptr(NotedChange, note, noted)
		if (note->log == log)
			return note;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	NotedChange *note = palloc_object(NotedChange);

	*note = (NotedChange){log, InvalidSubTransactionId};
	noted = lappend(noted, note);
	MemoryContextSwitchTo(caller);
	return note;
}

void
log_note_change(Oid log, Oid source)
{
	NotedChange *note = find_note(log);

	if (SubTransactionIsActive(note->subtransaction))
		return;

	Relation relation = try_table_open(log, RowExclusiveLock);
	Datum value = ObjectIdGetDatum(source);
	bool isnull = false;

	if (relation == NULL)
		return;

	/* The first command ID, so that each of our snapshots that sees the write sees this row. */
	heap_insert(relation, heap_form_tuple(RelationGetDescr(relation), &value, &isnull),
				FirstCommandId, 0, NULL);
	table_close(relation, NoLock);
	note->subtransaction = GetCurrentSubTransactionId();
}

static int64
scan_log(Oid log, Snapshot snapshot, int64 limit, bool delete)
{
	Relation relation = try_table_open(log, delete ? RowExclusiveLock : AccessShareLock);
	int64 count = 0;

	if (relation == NULL)
		return 1;

	TableScanDesc scan = table_beginscan_strat(relation, snapshot, 0, NULL, false, false);

	for (HeapTuple tuple;
		 count < limit && (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL; count++)
		if (delete)
			simple_heap_delete(relation, &tuple->t_self);
	table_endscan(scan);
	table_close(relation, NoLock);
	return count;
}

int64
log_count(Oid log, Snapshot snapshot, int64 limit)
{
	return scan_log(log, snapshot, limit, false);
}

void
log_clear(Oid log, Snapshot snapshot)
{
	scan_log(log, snapshot, PG_INT64_MAX, true);
	find_note(log)->subtransaction = InvalidSubTransactionId;
}
