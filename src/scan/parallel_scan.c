/*
 * parallel_scan.c
 *	  The participants of a scan, and what passes between them.
 *
 * Each takes the tasks in order, and claims their stripes one at a time. It
 * writes a task's groups as a run, to a store in its own memory. When that is
 * full it claims no more, so the stripes that were done are always a task's
 * first, and the leader later reads the rest as if there had been no workers.
 * At its end, a worker sends its store to the leader as one message.
 *
 * The leader holds a lock on every layer, so the workers find them all.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "aggregate/groups.h"
#include "parallel_call.h"
#include "scan/parallel_scan.h"
#include "storage/merge.h"

#define QUEUE_BYTES 65536

/* A store must fit in one allocation, even if the last stripe has large sets. */
#define MAX_MEMORY (MaxAllocSize / 8)

typedef enum SharedKey
{
	KEY_SPEC = 1,
	KEY_TASKS,
	KEY_CLAIMS, /* by task: its next stripe */
	KEY_COUNTS, /* by worker, as is the next */
	KEY_QUEUES
} SharedKey;

typedef struct Participant
{
	ReadCounts *counts;
	Store *results; /* it ends with a RunRef for each task */
} Participant;

extern PGDLLEXPORT void cubeext_scan_worker(dsm_segment *segment, shm_toc *toc);

static bool
has_room(const Participant *self, const Groups *groups)
{
	return memory_bytes(self->results)->len + groups_memory(groups) <
		   Min((Size) work_mem * 1024, MAX_MEMORY);
}

static void
group_stripes(Participant *self, const ScanTask *task, pg_atomic_uint32 *claims, Groups *groups)
{
	FilteredRun *run = filtered_run_begin(&task->source);
	RunReader *reader = filtered_run_reader(run);
	const uint32 *keys[MAX_KEYS];
	uint32 stripe;

	while (has_room(self, groups) &&
		   (stripe = pg_atomic_fetch_add_u32(claims, 1)) < task->source.run->nstripes)
	{
		run_reader_restrict(reader, stripe, stripe + 1);
		for (int rows; (rows = filtered_run_advance(run, self->counts)) > 0;)
		{
			foreach_int(column, task->carried)
				keys[foreach_current_index(column)] = run_reader_key(reader, column);
			groups_add(groups, &(Batch){rows, keys, run_reader_lanes(reader)->lanes});
		}
	}
}

/* Gives a RunRef without rows if it found none. */
static RunRef
do_task(Participant *self, const ScanTask *task, pg_atomic_uint32 *claims)
{
	RowShape shape = task->source.projection.shape;
	uint32 cardinalities[MAX_KEYS];

	shape.nkeys = list_length(task->carried);
	foreach_int(column, task->carried)
		cardinalities[foreach_current_index(column)] =
			task->source.projection.cardinalities[column];

	Groups *groups = groups_create(&shape, (Size) work_mem * 1024);

	groups_set_cardinalities(groups, cardinalities);
	group_stripes(self, task, claims, groups);
	if (groups_count(groups) == 0)
		return (RunRef){0};

	RunWriter *writer = run_writer_begin(self->results, &shape, false);

	for (const Batch *batch; (batch = groups_next(groups)) != NULL;)
		run_writer_add(writer, batch);
	return run_writer_finish(writer);
}

static Store *
participate(List *tasks, pg_atomic_uint32 *claims, ReadCounts *counts)
{
	Participant self = {counts, memory_open()};
	RunRef *runs = palloc_array(RunRef, list_length(tasks));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext scan task", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	foreach_ptr(ScanTask, task, tasks)
	{
		int number = foreach_current_index(task);

		runs[number] = do_task(&self, task, &claims[number]);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	self.results->append(self.results, (char *) runs, sizeof(RunRef) * list_length(tasks));
	return self.results;
}

/* Gives each task its run from a participant's store. */
static void
take_results(List *tasks, Store *results)
{
	uint64 address = memory_bytes(results)->len - sizeof(RunRef) * list_length(tasks);

	foreach_ptr(ScanTask, task, tasks)
	{
		int ncolumns = task->source.projection.shape.nkeys;
		RunRef run;

		results->read(results, address, sizeof(run), (char *) &run);
		address += sizeof(run);
		if (run.rows == 0)
			continue;

		int *keys = memset(palloc_array(int, ncolumns), -1, sizeof(int) * ncolumns);

		foreach_int(column, task->carried)
			keys[column] = foreach_current_index(column);
		task->grouped = lappend(task->grouped, copy_of(&((RunSource){results, run, keys})));
	}
}

static shm_mq *
queue_of(shm_toc *toc, int worker)
{
	return (shm_mq *) ((char *) shm_toc_lookup(toc, KEY_QUEUES, false) +
					   (Size) worker * QUEUE_BYTES);
}

void
cubeext_scan_worker(dsm_segment *segment, shm_toc *toc)
{
	ReadCounts *counts =
		(ReadCounts *) shm_toc_lookup(toc, KEY_COUNTS, false) + ParallelWorkerNumber;
	shm_mq *queue = queue_of(toc, ParallelWorkerNumber);

	parallel_worker_begin(toc);
	shm_mq_set_sender(queue, MyProc);

	shm_mq_handle *leader = shm_mq_attach(queue, segment, NULL);
	List *tasks = scan_tasks_restore(shm_toc_lookup(toc, KEY_SPEC, false),
									 shm_toc_lookup(toc, KEY_TASKS, false));
	const StringInfoData *results =
		memory_bytes(participate(tasks, shm_toc_lookup(toc, KEY_CLAIMS, false), counts));

	parallel_worker_end(toc);
	foreach_ptr(ScanTask, task, tasks)
		table_close(task->source.store->relation, NoLock);

	/* This fails only if the leader has, and then nobody wants them. */
	(void) shm_mq_send(leader, results->len, results->data, false, true);
}

static ParallelContext *
launch(const ScanSpec *spec, List *tasks, int workers)
{
	StringInfo saved = scan_tasks_save(tasks);
	SharedPart parts[] = {{KEY_SPEC, spec, VARSIZE(spec)},
						  {KEY_TASKS, saved->data, saved->len},
						  {KEY_CLAIMS, NULL, sizeof(pg_atomic_uint32) * list_length(tasks)},
						  {KEY_COUNTS, NULL, sizeof(ReadCounts) * workers},
						  {KEY_QUEUES, NULL, (Size) QUEUE_BYTES * workers}};
	ParallelContext *context =
		parallel_call_begin("cubeext_scan_worker", workers, parts, lengthof(parts));
	pg_atomic_uint32 *claims = shm_toc_lookup(context->toc, KEY_CLAIMS, false);

	for (int i = 0; i < list_length(tasks); i++)
		pg_atomic_init_u32(&claims[i], 0);
	for (int i = 0; i < workers; i++)
		shm_mq_set_receiver(shm_mq_create(queue_of(context->toc, i), QUEUE_BYTES), MyProc);
	LaunchParallelWorkers(context);
	return context;
}

/* NULL if the worker has failed. */
static Store *
receive_results(ParallelContext *context, int worker)
{
	shm_mq_handle *queue = shm_mq_attach(queue_of(context->toc, worker), context->seg,
										 context->worker[worker].bgwhandle);
	Store *results = NULL;
	Size size;
	void *data;

	if (shm_mq_receive(queue, &size, &data, false) == SHM_MQ_SUCCESS)
	{
		results = memory_open();
		results->append(results, data, size);
	}
	shm_mq_detach(queue);
	return results;
}

static void
collect(ParallelContext *context, List *tasks, ReadCounts *counts)
{
	const ReadCounts *read = shm_toc_lookup(context->toc, KEY_COUNTS, false);
	List *stores = NIL;

	for (int i = 0; i < context->nworkers_launched; i++)
		stores = lappend(stores, receive_results(context, i));
	parallel_call_wait(context);
	foreach_ptr(Store, results, stores)
	{
		if (results == NULL)
			elog(ERROR, "a worker of a cube scan sent no results");
		take_results(tasks, results);
		counts->blocks += read[foreach_current_index(results)].blocks;
		counts->rows += read[foreach_current_index(results)].rows;
	}
}

int
parallel_scan_run(const ScanSpec *spec, List *tasks, int workers, ReadCounts *counts)
{
	ParallelContext *context = launch(spec, tasks, workers);
	pg_atomic_uint32 *claims = shm_toc_lookup(context->toc, KEY_CLAIMS, false);
	int launched = context->nworkers_launched;

	if (launched > 0 && parallel_leader_participation)
		take_results(tasks, participate(tasks, claims, counts));
	collect(context, tasks, counts);
	foreach_ptr(ScanTask, task, tasks)
		task->first_stripe = pg_atomic_read_u32(&claims[foreach_current_index(task)]);
	parallel_call_end(context);
	return launched;
}
