/*
 * run_source.c
 *	  Reads a run through a change of keys and codes.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "storage/merge.h"

struct SourceReader
{
	MemoryContext context;
	RunReader *run;
	RowShape shape;
	const int *keys;
	const uint32 *from;
	const uint32 *to;
	uint32 **recodes;
	MemberRecoder *members;
	Batch *batch;
};

uint32 *
recode_load(Store *store, RunRef ref)
{
	static const Lane lane = {LANE_ADD};
	uint32 *recode = palloc_extended(sizeof(uint32) * ref.rows, MCXT_ALLOC_HUGE);
	RunReader *reader =
		run_reader_begin(store, run_load(store, ref), &(RunProjection){.shape = {0, 1, &lane}});
	uint32 count = 0;

	for (const Batch *block; (block = run_reader_next(reader)) != NULL;)
		for (int i = 0; i < block->rows; i++)
			recode[count++] = block->lanes[0] ? (uint32) block->lanes[0][i] : 0;
	run_reader_end(reader);
	return recode;
}

MemberRecoder *
recode_load_rosters(Store *store, const RunRef *recodes, const RowShape *shape)
{
	MemberRecoder *recoder = member_recoder_create(shape);

	for (int r = 0; r < shape->nrosters; r++)
		if (recodes[r].rows > 0)
			member_recoder_set(recoder, r, recode_load(store, recodes[r]),
							   (uint32) recodes[r].rows);
	return recoder;
}

/* Compares a bound with the lowest or the highest key that the zones allow. */
static int
compare_zones(const SourceReader *reader, const Zone *zones, bool highest, const uint32 *bound)
{
	for (int k = 0; k < reader->shape.nkeys; k++)
	{
		int column = reader->keys ? reader->keys[k] : k;
		uint32 code = column < 0 ? 0 : highest ? zones[column].high : zones[column].low;

		if (reader->recodes[k] != NULL)
			code = reader->recodes[k][code];
		if (code != bound[k])
			return code < bound[k] ? -1 : 1;
	}
	return 0;
}

static bool
zones_in_range(void *argument, const Zone *zones)
{
	const SourceReader *reader = argument;

	return (reader->from == NULL || compare_zones(reader, zones, true, reader->from) >= 0) &&
		   (reader->to == NULL || compare_zones(reader, zones, false, reader->to) < 0);
}

SourceReader *
source_reader_begin(const RunSource *source, const RowShape *shape, const uint32 *from,
					const uint32 *to)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext run source", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SourceReader *reader = palloc_object(SourceReader);
	RunProjection projection = {*shape, source->keys, source->lanes, NULL, zones_in_range, reader};

	*reader = (SourceReader){
		.context = context, .shape = *shape, .keys = source->keys, .from = from, .to = to};
	reader->batch = batch_create(shape);
	reader->recodes = palloc0_array(uint32 *, shape->nkeys);
	for (int k = 0; source->recodes != NULL && k < shape->nkeys; k++)
		if (source->recodes[k].rows > 0)
			reader->recodes[k] = recode_load(source->recode_store, source->recodes[k]);
	if (source->recodes != NULL)
		reader->members =
			recode_load_rosters(source->recode_store, source->recodes + shape->nkeys, shape);
	reader->run =
		run_reader_begin(source->store, run_load(source->store, source->run), &projection);
	MemoryContextSwitchTo(caller);
	return reader;
}

const Batch *
source_reader_next(SourceReader *reader)
{
	int nkeys = reader->shape.nkeys;

	for (const Batch *block; (block = run_reader_next(reader->run)) != NULL;)
	{
		/* A key that is recoded is stored, so its codes are the reader's to overwrite. */
		for (int k = 0; k < nkeys; k++)
			if (reader->recodes[k] != NULL)
				gather_codes((uint32 *) block->keys[k], reader->recodes[k], block->keys[k],
							 block->rows);

		int first = reader->from ? batch_lower_bound(block, reader->from, nkeys) : 0;
		int end = reader->to ? batch_lower_bound(block, reader->to, nkeys) : block->rows;

		batch_slice(&reader->shape, block, first, end, reader->batch);
		member_recoder_apply(reader->members, reader->batch);
		if (first < end)
			return reader->batch;
	}
	return NULL;
}

void
source_reader_peek(SourceReader *reader, uint64 row, uint32 *codes)
{
	uint64 first_row;
	const Batch *block = run_reader_seek(reader->run, row, &first_row);

	batch_row_keys(block, (int) (row - first_row), reader->shape.nkeys, codes);
	for (int k = 0; k < reader->shape.nkeys; k++)
		if (reader->recodes[k] != NULL)
			codes[k] = reader->recodes[k][codes[k]];
}

void
source_reader_end(SourceReader *reader)
{
	MemoryContextDelete(reader->context);
}

Size
source_reader_memory(const RunSource *source, const RowShape *shape)
{
	Size stored_row = source->run.bytes / (source->run.rows + 1);
	Size memory = BATCH_ROWS * (sizeof(uint32) * shape->nkeys + 4 * stored_row) +
				  source->run.directory.size + 32768;

	for (int k = 0; source->recodes != NULL && k < shape->nkeys + shape->nrosters; k++)
		memory += sizeof(uint32) * source->recodes[k].rows;
	return memory;
}
