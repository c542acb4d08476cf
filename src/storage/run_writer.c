/*
 * run_writer.c
 *	  Writes a run, holding one stripe in memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/encoding.h"
#include "storage/run.h"

#define STRIPE_BYTES (1024 * 1024)
#define BLOCK_BOX_BYTES (256 * 1024)

struct RunWriter
{
	MemoryContext context;
	Store *store;
	RowShape shape;
	Compressor *compressors; /* by column, or NULL */
	Batch *slice;

	/* The stripe being filled */
	StringInfoData data;
	StringInfoData index;
	Zone *zones;
	uint32 nblocks;
	uint64 rows;

	/* The directory */
	StringInfoData stripes;
	StringInfoData stripe_zones;
	uint64 written_rows;
	uint64 written_bytes;
	uint32 present_lanes;
};

RunWriter *
run_writer_begin(Store *store, const RowShape *shape, bool compress)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext run writer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RunWriter *writer = palloc0_object(RunWriter);

	writer->context = context;
	writer->store = store;
	writer->shape = *shape;
	writer->compressors = compress ? palloc0_array(Compressor, shape->nkeys + shape->nlanes) : NULL;
	writer->slice = batch_create(shape);
	writer->zones = palloc_array(Zone, shape->nkeys);
	initStringInfo(&writer->data);
	initStringInfo(&writer->index);
	initStringInfo(&writer->stripes);
	initStringInfo(&writer->stripe_zones);
	MemoryContextSwitchTo(caller);
	return writer;
}

static void
add_stripe(RunWriter *writer, Stripe stripe, const Zone *zones)
{
	appendBinaryStringInfo(&writer->stripes, (char *) &stripe, sizeof(stripe));
	appendBinaryStringInfo(&writer->stripe_zones, (const char *) zones,
						   (int) sizeof(Zone) * writer->shape.nkeys);
	writer->written_bytes += stripe.data_size + stripe.index.size;
}

void
run_writer_flush(RunWriter *writer)
{
	if (writer->nblocks == 0)
		return;

	Stripe stripe = {.first_row = writer->written_rows,
					 .data_size = writer->data.len,
					 .nblocks = writer->nblocks};

	appendBinaryStringInfo(&writer->data, writer->index.data, writer->index.len);
	stripe.index.address =
		writer->store->append(writer->store, writer->data.data, writer->data.len) +
		stripe.data_size;
	stripe.index.size = writer->index.len;
	stripe.index.checksum = store_checksum(writer->index.data, writer->index.len);
	add_stripe(writer, stripe, writer->zones);

	writer->written_rows += writer->rows;
	writer->rows = writer->nblocks = 0;
	resetStringInfo(&writer->data);
	resetStringInfo(&writer->index);
}

vectorized static Zone
measure_zone(const uint32 *codes, int rows)
{
	uint32 low = PG_UINT32_MAX;
	uint32 high = 0;
	uint64 residues = 0;

	for (int i = 0; i < rows; i++)
	{
		low = Min(low, codes[i]);
		high = Max(high, codes[i]);
		residues |= UINT64CONST(1) << (uint64) (codes[i] % 64);
	}
	return (Zone){low, high, residues};
}

static void
write_zones(RunWriter *writer, const Batch *batch)
{
	for (int k = 0; k < writer->shape.nkeys; k++)
	{
		Zone zone = measure_zone(batch->keys[k], batch->rows);
		Zone *total = &writer->zones[k];

		appendBinaryStringInfo(&writer->index, (char *) &zone, sizeof(zone));
		if (writer->nblocks > 0)
			zone = (Zone){Min(zone.low, total->low), Max(zone.high, total->high),
						  zone.residues | total->residues};
		*total = zone;
	}
}

static void
write_block(RunWriter *writer, const Batch *batch)
{
	StringInfo data = &writer->data;
	BlockHeader header = {batch->rows, data->len};
	int nkeys = writer->shape.nkeys;
	uint32 present_lanes = 0;

	CHECK_FOR_INTERRUPTS();
	appendBinaryStringInfo(&writer->index, (char *) &header, sizeof(header));
	write_zones(writer, batch);
	for (int column = 0; column < nkeys + writer->shape.nlanes; column++)
	{
		int start = data->len;

		if (column < nkeys)
			encode_codes(data, batch->keys[column], batch->rows);
		else
			present_lanes += encode_lane(data, writer->shape.lanes[column - nkeys].op,
										 batch->lanes[column - nkeys], batch->rows);
		if (writer->compressors != NULL)
			compress_chunk(data, start, &writer->compressors[column]);

		ChunkEnd end = {data->len - header.offset,
						store_checksum(data->data + start, data->len - start)};

		appendBinaryStringInfo(&writer->index, (char *) &end, sizeof(end));
	}
	writer->present_lanes = Max(writer->present_lanes, present_lanes);
	writer->rows += batch->rows;
	if (++writer->nblocks == STRIPE_BLOCKS || data->len >= STRIPE_BYTES)
		run_writer_flush(writer);
}

/* Where the block that starts at a row should end. */
static int
block_end(const RunWriter *writer, const Batch *batch, int first)
{
	int end = batch->rows;

	for (int l = 0; l < writer->shape.nlanes; l++)
	{
		uint64 bytes = 0;

		if (writer->shape.lanes[l].op != LANE_BOX || batch->lanes[l] == NULL)
			continue;
		for (int row = first; row < end; row++)
		{
			bytes += batch->lanes[l][row] ? ((const Box *) batch->lanes[l][row])->size : 0;
			if (bytes > BLOCK_BOX_BYTES)
				end = row + 1;
		}
	}
	return end;
}

void
run_writer_add(RunWriter *writer, const Batch *batch)
{
	for (int first = 0; first < batch->rows; first += writer->slice->rows)
	{
		batch_slice(&writer->shape, batch, first, block_end(writer, batch, first), writer->slice);
		write_block(writer, writer->slice);
	}
}

void
run_writer_append(RunWriter *writer, Store *source, RunRef ref)
{
	Run *run = run_load(source, ref);

	Assert((int) run->nkeys == writer->shape.nkeys && (int) run->nlanes == writer->shape.nlanes);
	run_writer_flush(writer);
	for (uint32 i = 0; i < run->nstripes; i++)
	{
		Stripe stripe = run->stripes[i];
		int size = (int) (stripe.data_size + stripe.index.size);

		CHECK_FOR_INTERRUPTS();
		if (source != writer->store)
		{
			enlargeStringInfo(&writer->data, size);
			source->read(source, stripe.index.address - stripe.data_size, size, writer->data.data);
			stripe.index.address =
				writer->store->append(writer->store, writer->data.data, size) + stripe.data_size;
		}
		stripe.first_row += writer->written_rows;
		add_stripe(writer, stripe, run_stripe_zones(run, i));
	}
	writer->written_rows += run->rows;
	writer->present_lanes = Max(writer->present_lanes, run->present_lanes);
	pfree(run);
}

RunRef
run_writer_finish(RunWriter *writer)
{
	run_writer_flush(writer);

	StringInfo directory = &writer->data;
	Run run = {writer->written_rows,
			   writer->written_bytes + sizeof(Run) + writer->stripes.len + writer->stripe_zones.len,
			   writer->shape.nkeys,
			   writer->shape.nlanes,
			   writer->stripes.len / sizeof(Stripe),
			   writer->present_lanes};

	appendBinaryStringInfo(directory, (char *) &run, sizeof(run));
	appendBinaryStringInfo(directory, writer->stripes.data, writer->stripes.len);
	appendBinaryStringInfo(directory, writer->stripe_zones.data, writer->stripe_zones.len);

	RunRef ref = {store_put(writer->store, directory->data, directory->len), run.rows, run.bytes};

	MemoryContextDelete(writer->context);
	return ref;
}

RunRef
run_copy(Store *from, RunRef ref, Store *to)
{
	Run *run = run_load(from, ref);
	RunWriter *writer =
		run_writer_begin(to, &(RowShape){(int) run->nkeys, (int) run->nlanes}, false);

	pfree(run);
	run_writer_append(writer, from, ref);
	return run_writer_finish(writer);
}
