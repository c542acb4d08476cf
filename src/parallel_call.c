/*
 * parallel_call.c
 *	  A parallel context, from its shared memory to its workers' accounts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/instrument.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"

#include "parallel_call.h"

/* No caller's key is this large. */
#define KEY_STATEMENT (UINT64CONST(1) << 32)
#define KEY_USAGE (KEY_STATEMENT + 1)

typedef struct WorkerUsage
{
	BufferUsage buffers;
	WalUsage wal;
} WorkerUsage;

static void
share(ParallelContext *context, uint64 key, const void *data, Size size)
{
	void *space = shm_toc_allocate(context->toc, size);

	shm_toc_insert(context->toc, key, data ? memcpy(space, data, size) : memset(space, 0, size));
}

ParallelContext *
parallel_call_begin(const char *function, int workers, const SharedPart *parts, int nparts)
{
	const char *statement = debug_query_string ? debug_query_string : "";

	EnterParallelMode();

	ParallelContext *context = CreateParallelContext("cubeext", function, workers);

	for (int i = 0; i < nparts; i++)
		shm_toc_estimate_chunk(&context->estimator, parts[i].size);
	shm_toc_estimate_chunk(&context->estimator, strlen(statement) + 1);
	shm_toc_estimate_chunk(&context->estimator, sizeof(WorkerUsage) * workers);
	shm_toc_estimate_keys(&context->estimator, nparts + 2);
	InitializeParallelDSM(context);
	for (int i = 0; i < nparts; i++)
		share(context, parts[i].key, parts[i].data, parts[i].size);
	share(context, KEY_STATEMENT, statement, strlen(statement) + 1);
	share(context, KEY_USAGE, NULL, sizeof(WorkerUsage) * workers);
	return context;
}

void
parallel_call_wait(ParallelContext *context)
{
	WorkerUsage *usage = shm_toc_lookup(context->toc, KEY_USAGE, false);

	WaitForParallelWorkersToFinish(context);
	for (int i = 0; i < context->nworkers_launched; i++)
		InstrAccumParallelQuery(&usage[i].buffers, &usage[i].wal);
}

void
parallel_call_end(ParallelContext *context)
{
	DestroyParallelContext(context);
	ExitParallelMode();
}

void
parallel_worker_begin(shm_toc *toc)
{
	debug_query_string = shm_toc_lookup(toc, KEY_STATEMENT, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	InstrStartParallelQuery();
}

void
parallel_worker_end(shm_toc *toc)
{
	WorkerUsage *usage =
		(WorkerUsage *) shm_toc_lookup(toc, KEY_USAGE, false) + ParallelWorkerNumber;

	InstrEndParallelQuery(&usage->buffers, &usage->wal);
}
