/*
 * rollup.c
 *	  A group table that is written out as a sorted run whenever it is full.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "aggregate/groups.h"
#include "storage/merge.h"
#include "storage/rollup.h"

struct Rollup
{
	MemoryContext context;
	MergeOptions options;
	Groups *groups; /* NULL while merging */
	List *runs;
	uint64 spilled_rows;
	uint64 spills;
	Merge *merge;
};

Rollup *
rollup_create(const RowShape *shape, const uint32 *cardinalities, Size memory)
{
	Rollup *rollup = palloc0_object(Rollup);

	rollup->context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext rollup", ALLOCSET_SMALL_SIZES);
	rollup->options =
		(MergeOptions){.shape = *shape, .cardinalities = cardinalities, .memory = memory};
	return rollup;
}

static void
forget_all(Rollup *rollup)
{
	if (rollup->options.spill != NULL)
		spill_close(rollup->options.spill);
	MemoryContextReset(rollup->context);
	rollup->options.spill = NULL;
	rollup->groups = NULL;
	rollup->runs = NIL;
	rollup->spilled_rows = 0;
	rollup->merge = NULL;
}

void
rollup_destroy(Rollup *rollup)
{
	forget_all(rollup);
	MemoryContextDelete(rollup->context);
	pfree(rollup);
}

static void
spill(Rollup *rollup)
{
	MemoryContext caller = MemoryContextSwitchTo(rollup->context);
	RunSource *source = palloc0_object(RunSource);

	if (rollup->options.spill == NULL)
		rollup->options.spill = spill_open_private();

	RunWriter *writer = run_writer_begin(rollup->options.spill, &rollup->options.shape, false);

	for (const Batch *batch; (batch = groups_next(rollup->groups)) != NULL;)
		run_writer_add(writer, batch);
	groups_reset(rollup->groups);
	source->store = rollup->options.spill;
	source->run = run_writer_finish(writer);
	rollup->runs = lappend(rollup->runs, source);
	rollup->spilled_rows += source->run.rows;
	rollup->spills++;
	MemoryContextSwitchTo(caller);
}

void
rollup_add(Rollup *rollup, const Batch *batch)
{
	if (rollup->groups == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(rollup->context);

		rollup->groups = groups_create(&rollup->options.shape, rollup->options.memory);
		MemoryContextSwitchTo(caller);
	}
	if (groups_full(rollup->groups))
		spill(rollup);
	groups_set_cardinalities(rollup->groups, rollup->options.cardinalities);
	groups_add(rollup->groups, batch);
}

const Batch *
rollup_next(Rollup *rollup)
{
	const Batch *batch = NULL;

	if (rollup->runs == NIL)
	{
		if (rollup->groups != NULL && (batch = groups_next(rollup->groups)) == NULL)
			groups_reset(rollup->groups);
		return batch;
	}
	if (rollup->merge == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(rollup->context);

		spill(rollup);
		groups_destroy(rollup->groups);
		rollup->groups = NULL;
		rollup->merge = merge_begin(rollup->runs, &rollup->options);
		MemoryContextSwitchTo(caller);
	}
	if ((batch = merge_next(rollup->merge)) == NULL)
		forget_all(rollup);
	return batch;
}

uint64
rollup_rows(const Rollup *rollup)
{
	return rollup->spilled_rows + (rollup->groups ? groups_count(rollup->groups) : 0);
}

uint64
rollup_spills(const Rollup *rollup)
{
	return rollup->spills;
}
