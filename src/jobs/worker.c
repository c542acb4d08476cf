/*
 * worker.c
 *	  A background worker: runs one job, or else a round of upkeep.
 *
 * A job's statement and its success are one transaction, so after a crash it
 * has either happened or is run again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/team.h"
#include "catalog/extension.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "jobs/job.h"
#include "jobs/upkeep.h"
#include "launcher/launcher.h"
#include "maintain/maintain.h"

/* A job that keeps taking the server down must not be run for ever. */
#define MAX_ATTEMPTS 5
#define BUSY_JOB_RETRY_MS 500

#define NOTIFY_CHANNEL "cubeext"

extern PGDLLEXPORT void cubeext_worker_main(Datum database);

void
worker_begin(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(TopMemoryContext);
}

void
worker_commit(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
}

static void
wake_launcher(int code, Datum argument)
{
	/* The job's lock goes only after this. */
	launcher_wake(code == 0 ? 0 : BUSY_JOB_RETRY_MS);
}

/* Takes the oldest job that nobody runs, and that no earlier job on the same cube precedes. */
static Job *
claim_job(void)
{
	List *busy_cubes = NIL;
	Job *claimed = NULL;

	foreach_ptr(Job, job, jobs_unfinished())
	{
		LOCKTAG tag = job_lock_tag(job->id);
		String *cube = makeString(unconstify(char *, job->cube_name));

		if (list_member(busy_cubes, cube))
			continue;
		busy_cubes = lappend(busy_cubes, cube);
		if (claimed != NULL && job->state == JOB_QUEUED)
			launcher_wake(0);
		else if (claimed == NULL &&
				 LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL)
			claimed = job_find(job->id);
		else if (job->state == JOB_QUEUED || BackendPidGetProc(job->pid) == NULL)
			launcher_wake(BUSY_JOB_RETRY_MS);
	}
	return claimed;
}

static char *
steps_as_json(void)
{
	StringInfo out = makeStringInfo();

	foreach_ptr(BuildStep, step, last_build_steps)
		appendStringInfo(
			out, "%s{\"step\": \"%s\", \"worker\": %d, \"started_at\": \"%s\", \"seconds\": %.6f}",
			out->len > 0 ? ", " : "", build_phase_names[step->phase], step->participant,
			JsonEncodeDateTime(NULL, TimestampTzGetDatum(step->started), TIMESTAMPTZOID, NULL),
			(double) (step->finished - step->started) / USECS_PER_SEC);
	return psprintf("[%s]", out->data);
}

static void
finish_job(int64 id, JobState state, const ErrorData *error)
{
	Job *job = job_find(id);

	job->state = state;
	job->pid = 0;
	job->finished_at = GetCurrentTimestamp();
	job->steps = error ? NULL : steps_as_json();
	job->sqlstate = error ? unpack_sql_state(error->sqlerrcode) : NULL;
	job->error = error ? error->message : NULL;
	job_update(job);

	/* Anyone may listen, so the message, which may quote data, stays in cubeext.jobs. */
	if (state == JOB_FAILED)
		Async_Notify(NOTIFY_CHANNEL,
					 psprintf("{\"job\": %lld, \"state\": \"failed\", \"sqlstate\": \"%s\"}",
							  (long long) id, job->sqlstate));
}

static void
execute_job(const Job *job)
{
	Oid superuser;
	int security;

	if (job->attempts > MAX_ATTEMPTS)
		ereport(ERROR, errcode(ERRCODE_CRASH_SHUTDOWN),
				errmsg("the job was interrupted %d times", MAX_ATTEMPTS));

	/* They were the submitter's own values, so none needs a privilege. */
	ProcessGUCArray(DatumGetArrayTypeP(job->settings), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SET);
	GetUserNameFromId(job->role, false);
	GetUserIdAndSecContext(&superuser, &security);
	SetUserIdAndSecContext(job->role,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	statement_execute(statement_parse(job->statement));
	SetUserIdAndSecContext(superuser, security);
}

static void
describe_job(void *job)
{
	errcontext("cubeext job %lld", (long long) ((Job *) job)->id);
}

static void
run_job(Job *job)
{
	job->state = JOB_RUNNING;
	job->attempts++;
	job->pid = MyProcPid;
	job->started_at = GetCurrentTimestamp();
	job_update(job);
	progress_job = job->id;
	debug_query_string = job->statement;
	pgstat_report_activity(STATE_RUNNING, job->statement);
	PG_TRY();
	{
		ErrorContextCallback callback = {error_context_stack, describe_job, job};

		error_context_stack = &callback;
		worker_commit();
		worker_begin();
		execute_job(job);
		finish_job(job->id, JOB_SUCCEEDED, NULL);
		worker_commit();
		HOLD_CANCEL_INTERRUPTS();
	}
	PG_CATCH();
	{
		HOLD_CANCEL_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);

		ErrorData *error = CopyErrorData();

		EmitErrorReport();
		FlushErrorState();
		AbortCurrentTransaction();
		worker_begin();
		finish_job(job->id,
				   error->sqlerrcode == ERRCODE_QUERY_CANCELED ? JOB_CANCELLED : JOB_FAILED, error);
		worker_commit();
	}
	PG_END_TRY();
	worker_begin();
}

void
cubeext_worker_main(Datum database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
	worker_begin();

	Job *job = extension_installed() ? claim_job() : NULL;

	/* Whatever becomes of this job, others may be waiting for it. */
	if (job != NULL)
		before_shmem_exit(wake_launcher, (Datum) 0);
	if (job != NULL && !job_is_finished(job))
		run_job(job);
	if (extension_installed())
		jobs_trim_history();
	worker_commit();
	if (job == NULL)
		upkeep_run();
}
