/*
 * derive.c
 *	  Makes one cuboid's rows from an ancestor's, or from sorted pieces of it.
 */
#include "postgres.h"

#include "build/cuboids.h"
#include "storage/rollup.h"

/* Enough groups to fill blocks well, and few enough to stay in the processor's cache. */
#define RELEASE_ROWS (16 * BATCH_ROWS)

CuboidShape
cuboid_shape(const Participant *self, const CuboidWork *work, DimSet keys)
{
	CuboidShape shape = {keys & work->varying, layout_shape(self->cube->layout, 0)};

	foreach_member(key, shape.keys)
		shape.cardinalities[shape.rows.nkeys++] = work->cardinalities[key];
	return shape;
}

RunSource *
run_source(Store *store, RunRef run, DimSet stored, const CuboidShape *shape)
{
	RunSource *source = palloc_object(RunSource);
	int *keys = palloc_array(int, shape->rows.nkeys);

	foreach_member(key, shape->keys)
		keys[key_position(shape->keys, key)] = key_position(stored, key);
	*source = (RunSource){store, run, keys};
	return source;
}

RunSource *
split_source(const Participant *self, const CuboidWork *work, int number, const CuboidShape *shape)
{
	const Split *split = &work_splits(work)[number];
	RunSource *source = run_source(self->spill, split->run, work->all_keys, shape);
	RunRef *recodes = store_get(self->spill, split->recodes);

	for (int k = 0; k < shape->rows.nkeys; k++)
		recodes[k] = recodes[source->keys[k]];
	memmove(recodes + shape->rows.nkeys, recodes + dimset_size(work->all_keys),
			sizeof(RunRef) * shape->rows.nrosters);
	source->recodes = recodes;
	source->recode_store = self->spill;
	return source;
}

RunWriter *
task_writer(const Participant *self, const CuboidTask *task, const CuboidShape *shape)
{
	return run_writer_begin(task->in_segment ? self->segment : self->spill, &shape->rows,
							task->in_segment || task->optional);
}

static void
release(Rollup *rollup, RunWriter *writer)
{
	for (const Batch *batch; (batch = rollup_next(rollup)) != NULL;)
		run_writer_add(writer, batch);
}

/*
 * The keys before the first one that is rolled up still arrive in order. Each
 * time that they change, the groups so far are complete and can be written.
 */
void
derive_rows(Participant *self, const RunSource *source, DimSet source_keys,
			const CuboidShape *shape, RunWriter *writer)
{
	int first_lost = dimset_next(source_keys & ~shape->keys, 0);
	int sorted_keys =
		dimset_size(shape->keys & dimset_first(first_lost < 0 ? MAX_KEYS : first_lost));
	SourceReader *reader = source_reader_begin(source, &shape->rows, NULL, NULL);
	Rollup *rollup = rollup_create(&shape->rows, shape->cardinalities, self->memory);
	Batch *slice = batch_create(&shape->rows);
	uint32 last[MAX_KEYS] = {0};

	for (const Batch *block; (block = source_reader_next(reader)) != NULL;)
	{
		bool changed = batch_compare(block, block->rows - 1, last, sorted_keys) != 0;
		int cut = 0;

		if (first_lost < 0)
		{
			run_writer_add(writer, block);
			continue;
		}
		batch_row_keys(block, block->rows - 1, sorted_keys, last);
		if (changed && rollup_rows(rollup) >= RELEASE_ROWS)
		{
			cut = batch_lower_bound(block, last, sorted_keys);
			batch_slice(&shape->rows, block, 0, cut, slice);
			if (cut > 0)
				rollup_add(rollup, slice);
			release(rollup, writer);
		}
		batch_slice(&shape->rows, block, cut, block->rows, slice);
		rollup_add(rollup, slice);
	}
	source_reader_end(reader);
	release(rollup, writer);
	self->spills += rollup_spills(rollup);
	rollup_destroy(rollup);
}

void
merge_rows(const Participant *self, List *sources, const CuboidShape *shape, const uint32 *from,
		   const uint32 *to, RunWriter *writer)
{
	Store *spill = spill_open_private();
	Merge *merge = merge_begin(
		sources, &(MergeOptions){shape->rows, shape->cardinalities, self->memory, spill, from, to});

	for (const Batch *batch; (batch = merge_next(merge)) != NULL;)
		run_writer_add(writer, batch);
	merge_end(merge);
	spill_close(spill);
}
