/*
 * job.c
 *	  Reads and writes cubeext.job_catalog.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/relations.h"
#include "jobs/job.h"
#include "settings.h"

/* No job has this id; its lock is for trimming the history. */
#define HISTORY_LOCK 0

const char *const job_state_names[] = {"queued", "running", "succeeded", "failed", "cancelled"};

enum
{
	COLUMN_ID,
	COLUMN_ROLE,
	COLUMN_CUBE_NAME,
	COLUMN_STATEMENT,
	COLUMN_SETTINGS,
	COLUMN_STATE,
	COLUMN_ATTEMPTS,
	COLUMN_PID,
	COLUMN_SUBMITTED_AT,
	COLUMN_STARTED_AT,
	COLUMN_FINISHED_AT,
	COLUMN_STEPS,
	COLUMN_SQLSTATE,
	COLUMN_ERROR,
	COLUMNS
};

static const char *
optional_string(Datum value)
{
	return value ? TextDatumGetCString(value) : NULL;
}

static Datum
optional_text(const char *string)
{
	return string ? CStringGetTextDatum(string) : 0;
}

/* A NULL deforms to zero. */
static Job *
read_job(Relation catalog, HeapTuple tuple)
{
	Job *job = palloc_object(Job);
	Datum values[COLUMNS];
	bool nulls[COLUMNS];

	heap_deform_tuple(tuple, RelationGetDescr(catalog), values, nulls);
	*job = (Job){
		.id = DatumGetInt64(values[COLUMN_ID]),
		.role = DatumGetObjectId(values[COLUMN_ROLE]),
		.cube_name = optional_string(values[COLUMN_CUBE_NAME]),
		.statement = optional_string(values[COLUMN_STATEMENT]),
		.settings = PointerGetDatum(PG_DETOAST_DATUM_COPY(values[COLUMN_SETTINGS])),
		.state = DatumGetInt32(values[COLUMN_STATE]),
		.attempts = DatumGetInt32(values[COLUMN_ATTEMPTS]),
		.pid = DatumGetInt32(values[COLUMN_PID]),
		.submitted_at = DatumGetTimestampTz(values[COLUMN_SUBMITTED_AT]),
		.started_at = DatumGetTimestampTz(values[COLUMN_STARTED_AT]),
		.finished_at = DatumGetTimestampTz(values[COLUMN_FINISHED_AT]),
		.steps = optional_string(values[COLUMN_STEPS]),
		.sqlstate = optional_string(values[COLUMN_SQLSTATE]),
		.error = optional_string(values[COLUMN_ERROR]),
		.tid = tuple->t_self,
		.written_by_us = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data)),
	};
	return job;
}

static void
write_job(Job *job, bool is_new)
{
	Relation catalog = table_open(extension_relation("job_catalog"), RowExclusiveLock);
	bool nulls[COLUMNS] = {0};
	Datum values[COLUMNS] = {
		[COLUMN_ID] = Int64GetDatum(job->id),
		[COLUMN_ROLE] = ObjectIdGetDatum(job->role),
		[COLUMN_CUBE_NAME] = optional_text(job->cube_name),
		[COLUMN_STATEMENT] = optional_text(job->statement),
		[COLUMN_SETTINGS] = job->settings,
		[COLUMN_STATE] = Int32GetDatum(job->state),
		[COLUMN_ATTEMPTS] = Int32GetDatum(job->attempts),
		[COLUMN_PID] = Int32GetDatum(job->pid),
		[COLUMN_SUBMITTED_AT] = TimestampTzGetDatum(job->submitted_at),
		[COLUMN_STARTED_AT] = TimestampTzGetDatum(job->started_at),
		[COLUMN_FINISHED_AT] = TimestampTzGetDatum(job->finished_at),
		[COLUMN_STEPS] = optional_text(job->steps),
		[COLUMN_SQLSTATE] = optional_text(job->sqlstate),
		[COLUMN_ERROR] = optional_text(job->error),
	};

	for (int column = COLUMN_PID; column < COLUMNS; column++)
		nulls[column] = values[column] == 0;

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);

	if (is_new)
		CatalogTupleInsert(catalog, tuple);
	else
		CatalogTupleUpdate(catalog, &job->tid, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

void
job_insert(Job *job)
{
	job->id = nextval_internal(extension_relation("job_id"), false);
	write_job(job, true);
}

void
job_update(Job *job)
{
	write_job(job, false);
}

/* Visits the jobs from an id upward, until the visitor returns false. */
static void
scan_jobs(int64 from, bool (*visit)(Relation catalog, HeapTuple tuple, void *state), void *state)
{
	Relation catalog = table_open(extension_relation("job_catalog"), AccessShareLock);
	Relation index = index_open(extension_relation("job_catalog_id"), AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, COLUMN_ID + 1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(from));

	SysScanDesc scan = systable_beginscan_ordered(catalog, index, snapshot, 1, &key);

	while ((tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL &&
		   visit(catalog, tuple, state))
		CHECK_FOR_INTERRUPTS();
	systable_endscan_ordered(scan);
	UnregisterSnapshot(snapshot);
	index_close(index, AccessShareLock);
	table_close(catalog, AccessShareLock);
}

static bool
is_finished(Relation catalog, HeapTuple tuple)
{
	bool isnull;

	return DatumGetInt32(heap_getattr(tuple, COLUMN_STATE + 1, RelationGetDescr(catalog),
									  &isnull)) > JOB_RUNNING;
}

static bool
take_first(Relation catalog, HeapTuple tuple, void *job)
{
	*(Job **) job = read_job(catalog, tuple);
	return false;
}

Job *
job_find(int64 id)
{
	Job *job = NULL;

	scan_jobs(id, take_first, &job);
	return job != NULL && job->id == id ? job : NULL;
}

static bool
collect(Relation catalog, HeapTuple tuple, void *jobs)
{
	*(List **) jobs = lappend(*(List **) jobs, read_job(catalog, tuple));
	return true;
}

static bool
collect_unfinished(Relation catalog, HeapTuple tuple, void *jobs)
{
	return is_finished(catalog, tuple) || collect(catalog, tuple, jobs);
}

List *
jobs_unfinished(void)
{
	List *jobs = NIL;

	scan_jobs(0, collect_unfinished, &jobs);
	return jobs;
}

typedef struct FinishedJob
{
	ItemPointerData tid;
	TimestampTz finished_at;
} FinishedJob;

static bool
collect_finished(Relation catalog, HeapTuple tuple, void *jobs)
{
	FinishedJob *job = palloc_object(FinishedJob);
	bool unfinished;

	job->tid = tuple->t_self;
	job->finished_at = DatumGetTimestampTz(
		heap_getattr(tuple, COLUMN_FINISHED_AT + 1, RelationGetDescr(catalog), &unfinished));
	if (!unfinished)
		*(List **) jobs = lappend(*(List **) jobs, job);
	return true;
}

static int
latest_first(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((FinishedJob *) lfirst(b))->finished_at,
								  ((FinishedJob *) lfirst(a))->finished_at);
}

void
jobs_trim_history(void)
{
	LOCKTAG tag = job_lock_tag(HISTORY_LOCK);
	List *finished = NIL;

	LockAcquire(&tag, ExclusiveLock, false, false);
	scan_jobs(0, collect_finished, &finished);
	list_sort(finished, latest_first);

	Relation catalog = table_open(extension_relation("job_catalog"), RowExclusiveLock);

	foreach_ptr(FinishedJob, job, list_copy_tail(finished, setting_job_history))
		CatalogTupleDelete(catalog, &job->tid);
	table_close(catalog, RowExclusiveLock);
}

LOCKTAG
job_lock_tag(int64 id)
{
	LOCKTAG tag;

	/* SQL's advisory locks have 1 or 2 in the last field, so nobody can take this one. */
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id, 0xC0BE);
	return tag;
}

List *
jobs_all(void)
{
	List *jobs = NIL;

	scan_jobs(0, collect, &jobs);
	return jobs;
}
