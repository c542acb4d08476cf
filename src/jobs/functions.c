/*
 * functions.c
 *	  cubeext.submit(), wait() and cancel().
 */
#include "postgres.h"

#include <signal.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/relations.h"
#include "ddl/statement.h"
#include "jobs/job.h"
#include "launcher/launcher.h"

#define POLL_MS 10

/* What decides a statement's meaning, and the resources of its build. */
static const char *const inherited_settings[] = {
	"search_path",
	"TimeZone",
	"DateStyle",
	"IntervalStyle",
	"standard_conforming_strings",
	"maintenance_work_mem",
	"max_parallel_maintenance_workers",
	"min_parallel_table_scan_size",
	"temp_file_limit",
	"temp_tablespaces",
	"cubeext.max_cuboids",
	"cubeext.overlap_threshold",
};

static Datum
current_settings(void)
{
	Datum settings[lengthof(inherited_settings)];

	for (Size i = 0; i < lengthof(inherited_settings); i++)
		settings[i] = CStringGetTextDatum(psprintf(
			"%s=%s", inherited_settings[i], GetConfigOption(inherited_settings[i], false, false)));
	return PointerGetDatum(
		construct_array(settings, lengthof(settings), TEXTOID, -1, false, TYPALIGN_INT));
}

static void
note_cube_name(CubeStatement *statement, void *job)
{
	((Job *) job)->cube_name = statement->name->relname;
}

PG_FUNCTION_INFO_V1(cubeext_submit);

Datum
cubeext_submit(PG_FUNCTION_ARGS)
{
	Job job = {.role = GetUserId(),
			   .statement = text_to_cstring(PG_GETARG_TEXT_PP(0)),
			   .submitted_at = GetCurrentTimestamp()};

	PreventCommandIfReadOnly("cubeext.submit()");
	with_statement(job.statement, note_cube_name, &job);
	job.settings = current_settings();
	job_insert(&job);
	launcher_wake_at_commit(true);
	PG_RETURN_INT64(job.id);
}

static Job *
find_own_job(int64 id)
{
	Job *job = job_find(id);

	if (job == NULL || !has_privs_of_role(GetUserId(), job->role))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("job %lld does not exist, or belongs to another role", (long long) id),
				errhint("The view cubeext.jobs lists your jobs."));
	return job;
}

/* Frees what a round of polling has allocated, and waits for the next. */
static void
pause_polling(void)
{
	MemoryContextReset(CurrentMemoryContext);
	WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static MemoryContext
start_polling(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "cubeext polling", ALLOCSET_DEFAULT_SIZES));
}

/* Waits on the lock of a running job that this one is, or is queued behind. */
static void
wait_for_running(const Job *job)
{
	foreach_ptr(Job, other, jobs_unfinished())
		if (other->state == JOB_RUNNING && other->id <= job->id &&
			strcmp(other->cube_name, job->cube_name) == 0)
		{
			LOCKTAG tag = job_lock_tag(other->id);

			LockAcquire(&tag, ShareLock, false, false);
			LockRelease(&tag, ShareLock, false);
		}
}

PG_FUNCTION_INFO_V1(cubeext_wait);

Datum
cubeext_wait(PG_FUNCTION_ARGS)
{
	MemoryContext caller = start_polling();
	Job *job;

	while (!job_is_finished(job = find_own_job(PG_GETARG_INT64(0))))
	{
		if (job->written_by_us)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job %lld cannot start until this transaction commits", (long long) job->id),
				errhint("Call cubeext.wait() in a later transaction."));
		wait_for_running(job);
		pause_polling();
	}
	MemoryContextSwitchTo(caller);
	PG_RETURN_TEXT_P(cstring_to_text(job_state_names[job->state]));
}

/* Returns whether the job is left cancelled, once it has stopped. */
static bool
cancel_job(int64 id)
{
	LOCKTAG tag = job_lock_tag(id);
	bool signalled = false;

	for (Job *job; !job_is_finished(job = find_own_job(id)); pause_polling())
	{
		if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		{
			const PGPROC *worker = job->state == JOB_RUNNING ? BackendPidGetProc(job->pid) : NULL;

			if (!signalled && worker != NULL && !proc_is_regular_backend(worker) &&
				worker->databaseId == MyDatabaseId)
				signalled = kill(job->pid, SIGINT) == 0;
			continue;
		}
		if (job_is_finished(job = find_own_job(id)))
			break;
		job->state = JOB_CANCELLED;
		job->pid = 0;
		job->finished_at = GetCurrentTimestamp();
		job_update(job);
		launcher_wake_at_commit(false);
		return true;
	}
	return signalled && find_own_job(id)->state == JOB_CANCELLED;
}

PG_FUNCTION_INFO_V1(cubeext_cancel);

Datum
cubeext_cancel(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("cubeext.cancel()");

	MemoryContext caller = start_polling();
	bool cancelled = cancel_job(PG_GETARG_INT64(0));

	MemoryContextSwitchTo(caller);
	PG_RETURN_BOOL(cancelled);
}
