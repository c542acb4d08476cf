/*
 * capture.c
 *	  The trigger function, and the batches that wait for the end of their statement.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/execdesc.h"
#include "executor/executor.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/relcache.h"
#include "utils/snapmgr.h"

#include "aggregate/batch.h"
#include "aggregate/packed_value.h"
#include "aggregate/value.h"
#include "catalog/cube.h"
#include "catalog/watch.h"
#include "changes/capture.h"
#include "changes/log.h"

/* Two such tuples fill a page, and the free space map still finds room for them. */
#define BATCH_BYTES 3900
#define BATCH_MAX_ROWS (BATCH_ROWS / 2)

typedef struct PendingBatch
{
	Oid log;
	Oid leaf;
	uint64 token;
	uint64 seal; /* which changes with the columns */
	SubTransactionId subtransaction;
	CommandId command;
	int rows;
	int header_size;
	StringInfoData data;
} PendingBatch;

struct Capture
{
	Watch watch;
	Oid leaf;
	int nlogged;
	int last_column;

	ValueType types[FLEXIBLE_ARRAY_MEMBER];
};

void (*capture_commit_hook)(void) = NULL;

/* In TopTransactionContext. */
static List *batches = NIL;
static bool has_logged = false;

static ExecutorFinish_hook_type next_finish_hook = NULL;

static void
write_batch(PendingBatch *batch)
{
	int rows = batch->rows;

	batch->rows = 0;
	if (rows > 0)
		log_insert(batch->log, batch->token, rows, &batch->data, batch->command);
	batch->data.len = batch->header_size;
	has_logged = true;
}

/* Inner subtransactions' batches come last. */
static void
end_batches(SubTransactionId subtransaction, bool write)
{
	while (batches != NIL && ((PendingBatch *) llast(batches))->subtransaction >= subtransaction)
	{
		PendingBatch *batch = llast(batches);

		if (write)
			write_batch(batch);
		batches = list_delete_last(batches);
		pfree(batch->data.data);
		pfree(batch);
	}
}

/* A parallel query may run in a trigger, and nothing can be written during it. */
void
capture_flush(void)
{
	if (batches != NIL && !IsInParallelMode())
		end_batches(GetCurrentSubTransactionId(), true);
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent,
				   void *argument)
{
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
		end_batches(subtransaction, event == SUBXACT_EVENT_PRE_COMMIT_SUB);
}

/* Logical replication applies rows without any statement that ends, and leaves no snapshot. */
static void
write_last_batches(void)
{
	if (batches == NIL)
		return;

	/* heap_insert() wants one for any table that may toast. */
	PushActiveSnapshot(GetTransactionSnapshot());
	end_batches(TopSubTransactionId, true);
	PopActiveSnapshot();
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		write_last_batches();
		return;
	}
	if (event == XACT_EVENT_COMMIT && has_logged && capture_commit_hook != NULL)
		capture_commit_hook();
	batches = NIL;
	has_logged = false;
}

static void
finish_executor(QueryDesc *query)
{
	next_finish_hook(query);

	/* Not after the queries of other triggers, such as a foreign key's check of each row. */
	if (!(query->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS))
		capture_flush();
}

void
capture_init(void)
{
	next_finish_hook = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_executor;
}

Oid
capture_lagging(const Cube *cube)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return InvalidOid;
	foreach_ptr(PendingBatch, batch, batches)
		if (batch->log == cube->log)
			return batch->leaf;
	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			if (AfterTriggerPendingOnRel(leaf->relid))
				return leaf->relid;
	return InvalidOid;
}

static PendingBatch *
start_batch(const Capture *capture)
{
	static bool registered = false;
	const Watch *watch = &capture->watch;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	PendingBatch *batch = copy_of(&((PendingBatch){watch->log, capture->leaf, watch->token,
												   watch->seal, GetCurrentSubTransactionId()}));

	if (!registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		registered = true;
	}
	initStringInfo(&batch->data);
	batch->data.len = VARHDRSZ;
	pack_word(&batch->data, capture->nlogged);
	for (int i = 0; i < capture->nlogged; i++)
		pack_word(&batch->data, watch->columns[i].number);
	batch->header_size = batch->data.len;
	batches = lappend(batches, batch);
	MemoryContextSwitchTo(caller);
	return batch;
}

static PendingBatch *
find_batch(const Capture *capture, CommandId command)
{
	const Watch *watch = &capture->watch;
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	PendingBatch *batch = NULL;

	for (int i = list_length(batches) - 1; batch == NULL && i >= 0; i--)
	{
		PendingBatch *other = list_nth(batches, i);

		if (other->token == watch->token && other->seal == watch->seal &&
			other->subtransaction == subtransaction)
			batch = other;
	}
	if (batch == NULL)
		batch = start_batch(capture);
	else if (batch->command != command)
		write_batch(batch);
	batch->command = command;
	return batch;
}

static CommandId
deleting_command(const TupleTableSlot *row)
{
	HeapTuple tuple = TTS_IS_BUFFERTUPLE(row) ? ((const HeapTupleTableSlot *) row)->tuple : NULL;

	return tuple ? HeapTupleHeaderGetCmax(tuple->t_data) : GetCurrentCommandId(true);
}

static void
add_row(const Capture *capture, PendingBatch *batch, int tag, const TupleTableSlot *row)
{
	StringInfo data = &batch->data;
	int start = data->len;

	pack_word(data, tag);
	for (int i = 0; i < capture->nlogged; i++)
	{
		const ValueType *type = &capture->types[i];
		int index = capture->watch.columns[i].in_leaf - 1;
		Datum value = row->tts_values[index];

		/* A deleted row's toasted values go with it. */
		if (unlikely(type->length == -1 && !row->tts_isnull[index] &&
					 VARATT_IS_EXTERNAL(DatumGetPointer(value))))
			value =
				PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(value)));
		pack_value(data, type, value_normalize(type, value), row->tts_isnull[index]);
	}
	if (++batch->rows == BATCH_MAX_ROWS ||
		batch->data.len + (batch->data.len - start) > BATCH_BYTES)
		write_batch(batch);
}

static bool
column_changed(const Capture *capture, int i, const TupleTableSlot *old, const TupleTableSlot *new)
{
	int index = capture->watch.columns[i].in_leaf - 1;

	if (old->tts_isnull[index] || new->tts_isnull[index])
		return old->tts_isnull[index] != new->tts_isnull[index];

	/* The first test spares detoasting a value that the update has left alone. */
	return !datumIsEqual(old->tts_values[index], new->tts_values[index], capture->types[i].by_value,
						 capture->types[i].length) &&
		   value_compare(&capture->types[i], old->tts_values[index], new->tts_values[index]) != 0;
}

/* The logged columns come first, so a lookup's others count only if its key stays. */
static void
add_update(const Capture *capture, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = 0; i < capture->watch.ncolumns; i++)
	{
		if (!column_changed(capture, i, old, new))
			continue;

		PendingBatch *batch = find_batch(capture, deleting_command(old));
		bool logged = capture->watch.columns[i].logged;

		add_row(capture, batch, logged ? TAG_DELETE : capture->watch.columns[i].number, old);
		if (logged)
		{
			add_row(capture, batch, TAG_INSERT, new);
			return;
		}
	}
}

Capture *
capture_prepare(Watch watch, Relation leaf)
{
	Capture *capture = palloc0(sizeof(Capture) + sizeof(ValueType) * watch.ncolumns);

	/* A column that the cube no longer reads may have been dropped; new rows have NULL there. */
	capture->watch = watch;
	capture->leaf = RelationGetRelid(leaf);
	for (int i = 0; i < watch.ncolumns; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(leaf), watch.columns[i].in_leaf - 1);

		capture->types[i] = (ValueType){column->atttypid, column->attlen, column->attbyval};
		capture->nlogged += watch.columns[i].logged;
		capture->last_column = Max(capture->last_column, column->attnum);
	}
	return capture;
}

void
capture_insert(const Capture *capture, TupleTableSlot *row)
{
	slot_getsomeattrs(row, capture->last_column);
	add_row(capture, find_batch(capture, GetActiveSnapshot()->curcid), TAG_INSERT, row);
}

PG_FUNCTION_INFO_V1(cubeext_capture_change);

Datum
cubeext_capture_change(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !event->tg_trigger->tgisinternal)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("only CREATE CUBE may use cubeext.capture_change()"));

	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		fcinfo->flinfo->fn_extra =
			capture_prepare(watch_from_arguments(event->tg_trigger->tgargs), event->tg_relation);
		MemoryContextSwitchTo(caller);
	}

	const Capture *capture = fcinfo->flinfo->fn_extra;

	if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event))
	{
		capture_truncate(&capture->watch, event->tg_relation);
		if (capture_commit_hook != NULL)
			capture_commit_hook();
		return PointerGetDatum(NULL);
	}
	slot_getsomeattrs(event->tg_trigslot, capture->last_column);
	if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
	{
		slot_getsomeattrs(event->tg_newslot, capture->last_column);
		add_update(capture, event->tg_trigslot, event->tg_newslot);
	}
	else
		add_row(capture, find_batch(capture, deleting_command(event->tg_trigslot)), TAG_DELETE,
				event->tg_trigslot);
	return PointerGetDatum(NULL);
}
