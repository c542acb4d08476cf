/*
 * cuboids.c
 *	  The layered and the fast algorithm.
 *
 * Participants claim tasks in order, so a task's ancestors are all done or
 * running. Under the layered algorithm it waits for the running ones, since
 * one of them may turn out to be the smallest.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "build/cuboids.h"

/* The smallest of the runs of a task's ancestors, or -1. "runs" is NULL for the tasks' own. */
static int
smallest_ancestor(const CuboidWork *work, int task, const RunRef *runs)
{
	uint64 fewest = PG_UINT64_MAX;
	int best = -1;

	for (int i = 0; i < task; i++)
	{
		uint64 rows = runs ? runs[i].rows : work->tasks[i].run.rows;

		if (dimset_within(work->tasks[task].keys & work->varying, work->tasks[i].keys) &&
			rows <= fewest)
		{
			fewest = rows;
			best = i;
		}
	}
	return best;
}

static void
wait_for_ancestors(CuboidWork *work, int task)
{
	for (int i = 0; i < task; i++)
	{
		if (!dimset_within(work->tasks[task].keys & work->varying, work->tasks[i].keys))
			continue;
		for (;;)
		{
			SpinLockAcquire(&work->lock);

			bool done = work->tasks[i].done;

			SpinLockRelease(&work->lock);
			if (done)
				break;
			ConditionVariableSleep(&work->task_done, PG_WAIT_EXTENSION);
		}
	}
	ConditionVariableCancelSleep();
}

static void
derive_layered(Participant *self, CuboidWork *work, int task, const CuboidShape *shape,
			   RunWriter *writer)
{
	wait_for_ancestors(work, task);

	int ancestor = smallest_ancestor(work, task, NULL);
	const CuboidTask *parent = &work->tasks[Max(ancestor, 0)];
	DimSet parent_keys = parent->keys & work->varying;

	if (work->ninputs > 0 && (ancestor < 0 || inputs_rows(work, shape->keys) < parent->run.rows))
		combine_inputs(self, work, shape, writer);
	else
		derive_rows(self,
					run_source(parent->in_segment ? self->segment : self->spill, parent->run,
							   parent_keys, shape),
					parent_keys, shape, writer);
}

static void
merge_fast(const Participant *self, const CuboidWork *work, int task, const CuboidShape *shape,
		   RunWriter *writer)
{
	List *sources = NIL;

	for (int split = 0; split < work->nsplits; split++)
		sources = lappend(sources, run_source(self->spill, work_split_runs(work, split)[task],
											  shape->keys, shape));
	merge_rows(self, sources, shape, NULL, NULL, writer);
}

void
cuboids_phase(Participant *self, void *shared)
{
	CuboidWork *work = shared;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext task", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(context);
	for (int number; (number = (int) pg_atomic_fetch_add_u32(&work->next, 1)) < work->ntasks;)
	{
		CuboidTask *task = &work->tasks[number];
		CuboidShape shape = cuboid_shape(self, work, task->keys);
		RunWriter *writer = task_writer(self, task, &shape);

		if (work->fast)
			merge_fast(self, work, number, &shape, writer);
		else
			derive_layered(self, work, number, &shape, writer);
		task->run = run_writer_finish(writer);
		SpinLockAcquire(&work->lock);
		task->done = true;
		SpinLockRelease(&work->lock);
		ConditionVariableBroadcast(&work->task_done);
		progress_add(self->progress, 1);
		MemoryContextReset(context);
	}
}

void
split_cuboids_phase(Participant *self, void *shared)
{
	CuboidWork *work = shared;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext task", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(context);
	for (int split; (split = (int) pg_atomic_fetch_add_u32(&work->next, 1)) < work->nsplits;)
	{
		RunRef *runs = work_split_runs(work, split);

		runs[0] = work_splits(work)[split].run;
		for (int task = 1; task < work->ntasks; task++)
		{
			CuboidShape shape = cuboid_shape(self, work, work->tasks[task].keys);
			RunWriter *writer = run_writer_begin(self->spill, &shape.rows, false);
			int parent = smallest_ancestor(work, task, runs);
			DimSet parent_keys = work->tasks[parent].keys & work->varying;

			derive_rows(self,
						parent == 0 ? split_source(self, work, split, &shape)
									: run_source(self->spill, runs[parent], parent_keys, &shape),
						parent_keys, &shape, writer);
			runs[task] = run_writer_finish(writer);
			progress_add(self->progress, 1);
			MemoryContextReset(context);
		}
	}
}

void
build_cuboids(Team *team, CuboidWork *work)
{
	Size size = work_size(work->ntasks, work->nsplits, work->ninputs, work->fast);
	int first = work->ninputs > 0 ? 0 : 1;

	pg_atomic_init_u32(&work->next, 0);
	SpinLockInit(&work->lock);
	ConditionVariableInit(&work->task_done);
	if (work->fast)
	{
		progress_enter_phase(PHASE_SPLITS, (double) work->nsplits * work->ntasks);
		team_run(team, PHASE_SPLITS, work, size, work->serial ? 1 : work->nsplits);
	}
	if (first == 1 && (!work->fast || work->tasks[0].in_segment || work->tasks[0].optional))
		build_base_cuboid(team, work);
	pg_atomic_write_u32(&work->next, first);
	progress_enter_phase(PHASE_CUBOIDS, work->ntasks - first);
	team_run(team, PHASE_CUBOIDS, work, size, work->serial ? 1 : work->ntasks - first);
}
