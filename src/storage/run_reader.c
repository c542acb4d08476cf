/*
 * run_reader.c
 *	  Reads the blocks of a run, skipping by zone and decoding on demand.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/encoding.h"
#include "storage/run.h"

/* An estimate looks at the blocks of about this many stripes. */
#define SAMPLED_STRIPES 8

/* Chunks of numbers are shorter. */
#define MAX_PREFETCHED_BYTES (2 * BLCKSZ)

/* Adjacent chunks of the current block, which are read from a file in one piece. */
typedef struct Span
{
	int first_column;
	int last_column;
	const char *data; /* NULL until read */
} Span;

struct RunReader
{
	MemoryContext context;
	MemoryContext block_context;
	Store *store;
	const Run *run;
	RunProjection projection;
	Size entry_size;

	uint32 next_stripe;
	uint32 end_stripe;
	const Stripe *stripe; /* NULL before the first */
	char *index;
	uint32 next_block;

	const BlockHeader *block;
	bool in_sequence; /* the block before it was read too */
	Span key_span;
	Span lane_span;
	Batch *batch; /* a NULL key is not decoded yet */
	uint32 *kept; /* which of the block's rows the batch has; NULL for all */

	/* By lane. Freeing these with each block would have the kernel fault them in again. */
	StringInfo *box_storage;
};

Run *
run_load(Store *store, RunRef ref)
{
	Run *run = store_get(store, ref.directory);

	store_check(store,
				ref.directory.size >= sizeof(Run) && run->nkeys <= PG_UINT8_MAX &&
					run->nlanes <= PG_UINT16_MAX &&
					ref.directory.size ==
						sizeof(Run) + (sizeof(Stripe) + sizeof(Zone) * run->nkeys) * run->nstripes,
				"A directory has the wrong size.");
	return run;
}

static int
key_column(const RunReader *reader, int key)
{
	return reader->projection.keys ? reader->projection.keys[key] : key;
}

static int
lane_column(const RunReader *reader, int lane)
{
	int stored = reader->projection.lanes ? reader->projection.lanes[lane] : lane;

	return stored < 0 ? -1 : (int) reader->run->nkeys + stored;
}

static void
widen_span(const RunReader *reader, Span *span, int column, uint32 limit)
{
	if (column < 0)
		return;
	store_check(reader->store, (uint32) column < limit, "A column is missing.");
	span->first_column = Min(span->first_column, column);
	span->last_column = Max(span->last_column, column);
}

RunReader *
run_reader_begin(Store *store, const Run *run, const RunProjection *projection)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext run reader", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RunReader *reader = palloc0_object(RunReader);
	const RowShape *shape = &projection->shape;

	/*
	 * The first block of this context outlives a reset, and usually holds all that
	 * a block needs.
	 */
	Size block_bytes =
		Min(run->rows, BATCH_ROWS) *
			(4 + 5 * shape->nkeys + 12 * Min(run->present_lanes, shape->nlanes) + 16) +
		1024;

	reader->context = context;
	reader->block_context =
		AllocSetContextCreate(context, "cubeext block", MAXALIGN(block_bytes), 65536, 1048576);
	reader->store = store;
	reader->run = run;
	reader->end_stripe = run->nstripes;
	reader->projection = *projection;
	reader->entry_size = run_index_entry_size(run->nkeys, run->nlanes);
	reader->batch = batch_create(shape);
	reader->box_storage = palloc_array(StringInfo, shape->nlanes);
	for (int l = 0; l < shape->nlanes; l++)
		reader->box_storage[l] = shape->lanes[l].op == LANE_BOX ? makeStringInfo() : NULL;
	reader->key_span = reader->lane_span = (Span){PG_INT32_MAX, -1, NULL};
	for (int k = 0; k < shape->nkeys; k++)
		widen_span(reader, &reader->key_span, key_column(reader, k), run->nkeys);
	for (int l = 0; l < shape->nlanes; l++)
		widen_span(reader, &reader->lane_span, lane_column(reader, l), run->nkeys + run->nlanes);
	MemoryContextSwitchTo(caller);
	return reader;
}

void
run_reader_end(RunReader *reader)
{
	MemoryContextDelete(reader->context);
}

static void
enter_stripe(RunReader *reader, uint32 number)
{
	const Stripe *stripe = &reader->run->stripes[number];

	reader->next_stripe = number + 1;
	reader->next_block = 0;
	if (stripe == reader->stripe)
		return;
	store_check(reader->store,
				stripe->nblocks > 0 && stripe->index.size == stripe->nblocks * reader->entry_size,
				"A stripe's index has the wrong size.");

	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	char *index = store_get(reader->store, stripe->index);

	MemoryContextSwitchTo(caller);
	if (reader->index != NULL)
		pfree(reader->index);
	reader->index = index;
	reader->stripe = stripe;
}

static const BlockHeader *
block_header(const RunReader *reader, uint32 number)
{
	return (const BlockHeader *) (reader->index + number * reader->entry_size);
}

static bool
zones_pass(const RunReader *reader, const Zone *zones)
{
	return reader->projection.test == NULL ||
		   reader->projection.test(reader->projection.test_argument, zones);
}

void
run_reader_restrict(RunReader *reader, uint32 first_stripe, uint32 end_stripe)
{
	reader->next_block = PG_UINT32_MAX;
	reader->next_stripe = first_stripe;
	reader->end_stripe = end_stripe;
}

static double
rows_passing_in(RunReader *reader, uint32 stripe)
{
	double rows = 0;

	enter_stripe(reader, stripe);
	for (uint32 number = 0; number < reader->stripe->nblocks; number++)
	{
		const BlockHeader *block = block_header(reader, number);

		rows += zones_pass(reader, (const Zone *) (block + 1)) ? block->rows : 0;
	}
	return rows;
}

double
run_reader_estimate(RunReader *reader)
{
	const Run *run = reader->run;
	uint32 *passing = palloc_array(uint32, run->nstripes);
	uint32 npassing = 0;
	double rows = 0;

	for (uint32 stripe = 0; stripe < run->nstripes; stripe++)
		if (zones_pass(reader, run_stripe_zones(run, stripe)))
			passing[npassing++] = stripe;

	uint32 nsampled = Min(npassing, SAMPLED_STRIPES);

	for (Size i = 0; i < nsampled; i++)
		rows += rows_passing_in(reader, passing[(2 * i + 1) * npassing / nsampled / 2]);
	run_reader_restrict(reader, 0, run->nstripes);
	pfree(passing);
	return rows * npassing / Max(nsampled, 1);
}

static int
enter_block(RunReader *reader, const BlockHeader *block)
{
	CHECK_FOR_INTERRUPTS();
	store_check(reader->store, block->rows > 0 && block->rows <= BATCH_ROWS,
				"A block has a bad row count.");
	MemoryContextReset(reader->block_context);
	reader->in_sequence = reader->block != NULL &&
						  (const char *) reader->block + reader->entry_size == (const char *) block;
	reader->block = block;
	reader->kept = NULL;
	reader->key_span.data = reader->lane_span.data = NULL;
	memset(reader->batch->keys, 0, sizeof(uint32 *) * reader->projection.shape.nkeys);
	return reader->batch->rows = (int) block->rows;
}

int
run_reader_advance(RunReader *reader)
{
	for (;;)
	{
		while (reader->stripe != NULL && reader->next_block < reader->stripe->nblocks)
		{
			const BlockHeader *block = block_header(reader, reader->next_block++);

			if (zones_pass(reader, (const Zone *) (block + 1)))
				return enter_block(reader, block);
		}
		while (reader->next_stripe < reader->end_stripe &&
			   !zones_pass(reader, run_stripe_zones(reader->run, reader->next_stripe)))
			reader->next_stripe++;
		if (reader->next_stripe >= reader->end_stripe)
			return 0;
		CHECK_FOR_INTERRUPTS();
		enter_stripe(reader, reader->next_stripe);
	}
}

void
run_reader_keep(RunReader *reader, const uint32 *rows, int count)
{
	Batch *batch = reader->batch;

	if (count == batch->rows)
		return;
	if (reader->kept != NULL)
		gather_codes(reader->kept, reader->kept, rows, count);
	else
		reader->kept = memcpy(MemoryContextAlloc(reader->block_context, sizeof(uint32) * count),
							  rows, sizeof(uint32) * count);
	for (int k = 0; k < reader->projection.shape.nkeys; k++)
		if (batch->keys[k] != NULL && batch->keys[k] != zero_codes)
			gather_codes(unconstify(uint32 *, batch->keys[k]), batch->keys[k], rows, count);
	batch->rows = count;
}

static uint64
block_address(const RunReader *reader, const BlockHeader *block)
{
	return reader->stripe->index.address - reader->stripe->data_size + block->offset;
}

static const ChunkEnd *
chunk_ends(const RunReader *reader, const BlockHeader *block)
{
	return (const ChunkEnd *) ((const Zone *) (block + 1) + reader->run->nkeys);
}

static const char *
read_bytes(const RunReader *reader, uint32 start, uint32 end)
{
	char *data = palloc(end - start + READ_SLACK);

	reader->store->read(reader->store, block_address(reader, reader->block) + start, end - start,
						data);
	return data;
}

/* The next block will likely be asked for the same column, which can arrive meanwhile. */
static void
prefetch_next_chunk(const RunReader *reader, int column)
{
	if (!reader->in_sequence || reader->store->relation == NULL ||
		reader->next_block >= reader->stripe->nblocks)
		return;

	const BlockHeader *block = block_header(reader, reader->next_block);
	const ChunkEnd *ends = chunk_ends(reader, block);
	uint32 start = column > 0 ? ends[column - 1].end : 0;
	uint32 size = ends[column].end - start;

	if (size <= MAX_PREFETCHED_BYTES &&
		(uint64) block->offset + start + size <= reader->stripe->data_size)
		pages_prefetch(reader->store, block_address(reader, block) + start, size);
}

/* Call in the block's context. */
static Chunk
read_chunk(RunReader *reader, Span *span, int column)
{
	const ChunkEnd *ends = chunk_ends(reader, reader->block);
	uint32 span_start = span->first_column > 0 ? ends[span->first_column - 1].end : 0;
	uint32 span_end = ends[span->last_column].end;
	uint32 start = column > 0 ? ends[column - 1].end : 0;
	uint32 end = ends[column].end;
	Chunk chunk = {reader->store, NULL, end - start, reader->kept,
				   reader->kept ? reader->batch->rows : 0};

	store_check(reader->store,
				span_start <= start && start <= end && end <= span_end &&
					span_end < MaxAllocSize - READ_SLACK &&
					(uint64) reader->block->offset + span_end <= reader->stripe->data_size,
				"A column lies outside its block.");
	if (chunk.size == 0)
		return chunk;
	if (reader->store->relation == NULL && span->data == NULL)
		span->data = read_bytes(reader, span_start, span_end);
	chunk.data = span->data ? span->data + (start - span_start) : read_bytes(reader, start, end);
	prefetch_next_chunk(reader, column);
	store_check(reader->store, store_checksum(chunk.data, chunk.size) == ends[column].checksum,
				"A column's checksum does not match.");
	return chunk;
}

vectorized static uint32
highest_code(const uint32 *codes, int rows)
{
	uint32 highest = 0;

	for (int i = 0; i < rows; i++)
		highest = Max(highest, codes[i]);
	return highest;
}

const uint32 *
run_reader_key(RunReader *reader, int key)
{
	Batch *batch = reader->batch;
	const uint32 *cardinalities = reader->projection.cardinalities;
	int rows = (int) reader->block->rows;

	if (batch->keys[key] != NULL)
		return batch->keys[key];
	if (key_column(reader, key) < 0)
		return batch->keys[key] = zero_codes;

	MemoryContext caller = MemoryContextSwitchTo(reader->block_context);
	uint32 *codes = palloc_array(uint32, rows);

	decode_codes(read_chunk(reader, &reader->key_span, key_column(reader, key)), rows, codes);
	store_check(reader->store,
				cardinalities == NULL || highest_code(codes, batch->rows) < cardinalities[key],
				"A code is in no dictionary.");
	MemoryContextSwitchTo(caller);
	return batch->keys[key] = codes;
}

const Batch *
run_reader_lanes(RunReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->block_context);
	const RowShape *shape = &reader->projection.shape;
	Batch *batch = reader->batch;
	int rows = (int) reader->block->rows;

	for (int l = 0; l < shape->nlanes; l++)
	{
		int column = lane_column(reader, l);
		Chunk chunk = column < 0 ? (Chunk){0} : read_chunk(reader, &reader->lane_span, column);
		int64 *words = chunk.size > 0 ? palloc_array(int64, rows) : NULL;

		if (words != NULL && shape->lanes[l].op == LANE_BOX)
			decode_boxes(chunk, rows, words, reader->box_storage[l]);
		else if (words != NULL)
			decode_words(chunk, rows, words);
		batch->lanes[l] = words;
	}
	MemoryContextSwitchTo(caller);
	return batch;
}

const Batch *
run_reader_next(RunReader *reader)
{
	if (run_reader_advance(reader) == 0)
		return NULL;
	for (int k = 0; k < reader->projection.shape.nkeys; k++)
		run_reader_key(reader, k);
	return run_reader_lanes(reader);
}

const Batch *
run_reader_seek(RunReader *reader, uint64 row, uint64 *first_row)
{
	const Run *run = reader->run;
	uint32 low = 0;
	uint32 high = run->nstripes;

	store_check(reader->store, row < run->rows && high > 0, "A row is missing.");
	while (high - low > 1)
	{
		uint32 middle = (low + high) / 2;

		if (run->stripes[middle].first_row <= row)
			low = middle;
		else
			high = middle;
	}
	enter_stripe(reader, low);
	*first_row = reader->stripe->first_row;
	while (reader->next_block < reader->stripe->nblocks &&
		   *first_row + block_header(reader, reader->next_block)->rows <= row)
		*first_row += block_header(reader, reader->next_block++)->rows;
	store_check(reader->store, *first_row <= row && reader->next_block < reader->stripe->nblocks,
				"A row is missing.");
	return run_reader_next(reader);
}
