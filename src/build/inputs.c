/*
 * inputs.c
 *	  Reads the layers that a new one is combined from, in the new one's keys and codes.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/memutils.h"

#include "aggregate/batch.h"
#include "build/cuboids.h"
#include "build/team.h"
#include "catalog/registry.h"
#include "lattice/dimset.h"
#include "storage/rollup.h"
#include "storage/run.h"
#include "storage/segment.h"

struct InputReader
{
	MemoryContext context;
	OpenSegment open;
	RunReader *run;
	int nkeys;
	int positions[MAX_KEYS];
	uint32 cardinalities[MAX_KEYS];
	uint32 *recodes[MAX_KEYS]; /* NULL where the codes stay */
	uint32 *codes[MAX_KEYS];
	const uint32 *columns[MAX_KEYS];
	MemberRecoder *members;
	Batch batch;
};

static OpenSegment
open_input(const LayerInput *input, DimSet keys, int *cuboid)
{
	Store *store = pages_open(table_open(input->relation, AccessShareLock));
	Segment *segment = segment_get(store);
	DimSet wanted = 0;

	foreach_member(key, keys)
		wanted |= dimset_of(input->keys[key]);
	*cuboid = segment_find_cuboid(segment, wanted);
	return (OpenSegment){store, segment};
}

InputReader *
input_reader_begin(const Participant *self, const LayerInput *input, DimSet keys)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext layer input", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	InputReader *reader = palloc0_object(InputReader);
	const RunRef *recodes = store_get(self->spill, input->recodes);
	int cuboid;

	reader->context = context;
	reader->open = open_input(input, keys, &cuboid);

	Segment *segment = reader->open.segment;

	foreach_member(key, keys)
	{
		int k = reader->nkeys++;

		reader->positions[k] =
			key_position(segment->cuboids[cuboid].keys & segment->varying, input->keys[key]);
		reader->cardinalities[k] = dictionary_size(&segment->keys[input->keys[key]].dictionary);
		reader->recodes[k] = recodes[key].rows > 0 ? recode_load(self->spill, recodes[key]) : NULL;
		reader->codes[k] = recodes[key].rows > 0 ? palloc_array(uint32, BATCH_ROWS) : NULL;
	}

	RowShape shape = layout_shape(self->cube->layout, reader->nkeys);

	reader->members =
		recode_load_rosters(self->spill, recodes + dimset_size(cube_base_keys(self->cube)), &shape);
	reader->run = run_reader_begin(
		reader->open.store, segment_run(segment, reader->open.store, cuboid),
		&(RunProjection){shape, reader->positions, store_get(self->spill, input->lanes),
						 reader->cardinalities});
	MemoryContextSwitchTo(caller);
	return reader;
}

const Batch *
input_reader_next(InputReader *reader)
{
	const Batch *block = run_reader_next(reader->run);

	if (block == NULL)
		return NULL;
	for (int k = 0; k < reader->nkeys; k++)
	{
		reader->columns[k] = reader->recodes[k] ? reader->codes[k] : block->keys[k];
		if (reader->recodes[k] != NULL)
			gather_codes(reader->codes[k], reader->recodes[k], block->keys[k], block->rows);
	}
	reader->batch = (Batch){block->rows, reader->columns, block->lanes};
	member_recoder_apply(reader->members, &reader->batch);
	return &reader->batch;
}

void
input_reader_end(InputReader *reader)
{
	registry_close_segment(reader->open);
	MemoryContextDelete(reader->context);
}

uint64
inputs_rows(const CuboidWork *work, DimSet keys)
{
	uint64 rows = 0;

	for (int i = 0; i < work->ninputs; i++)
	{
		int cuboid;
		OpenSegment open = open_input(&work_inputs(work)[i], keys, &cuboid);

		rows += open.segment->cuboids[cuboid].run.rows;
		registry_close_segment(open);
	}
	return rows;
}

/* The batch is a roll-up's own, so it can be changed in place. */
static void
drop_empty_groups(const RowShape *shape, Batch *batch)
{
	uint32 kept[BATCH_ROWS];
	int count = 0;

	for (int i = 0; i < batch->rows; i++)
	{
		kept[count] = i;
		count += batch_row_count(batch, i) != 0;
	}
	for (int k = 0; count < batch->rows && k < shape->nkeys; k++)
		gather_codes(unconstify(uint32 *, batch->keys[k]), batch->keys[k], kept, count);
	for (int l = 0; count < batch->rows && l < shape->nlanes; l++)
		if (batch->lanes[l] != NULL)
			gather_words(unconstify(int64 *, batch->lanes[l]), batch->lanes[l], kept, count);
	batch->rows = count;
}

void
combine_inputs(Participant *self, const CuboidWork *work, const CuboidShape *shape,
			   RunWriter *writer)
{
	Rollup *rollup = rollup_create(&shape->rows, shape->cardinalities, self->memory);

	for (int i = 0; i < work->ninputs; i++)
	{
		InputReader *reader = input_reader_begin(self, &work_inputs(work)[i], shape->keys);

		for (const Batch *batch; (batch = input_reader_next(reader)) != NULL;)
			rollup_add(rollup, batch);
		input_reader_end(reader);
	}
	for (const Batch *groups; (groups = rollup_next(rollup)) != NULL;)
	{
		Batch batch = *groups;

		if (work->drops_empty_groups)
			drop_empty_groups(&shape->rows, &batch);
		run_writer_add(writer, &batch);
	}
	self->spills += rollup_spills(rollup);
	rollup_destroy(rollup);
}
