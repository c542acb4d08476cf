/*
 * sample.c
 *	  Collects a sample of the base cuboid.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "aggregate/measure.h"
#include "aggregate/packed_keys.h"
#include "build/sample_internal.h"
#include "storage/encoding.h"

/* Encoding every batch, only to measure it, would be a waste. */
#define MEASURE_EVERY 32

Sample *
sample_create(DimSet keys, const RowShape *shape, int capacity)
{
	Sample *sample = palloc0_object(Sample);

	sample->keys = keys;
	sample->shape = *shape;
	sample->capacity = capacity;
	sample->row_size = MAXALIGN(sizeof(SampleRow) + sizeof(uint32) * dimset_size(keys));
	sample->totals.threshold = PG_UINT64_MAX;
	initStringInfo(&sample->rows);
	return sample;
}

void
sample_destroy(Sample *sample)
{
	for (int key = 0; key <= MAX_KEYS; key++)
		if (sample->columns[key] != NULL)
			pfree(sample->columns[key]);
	pfree(sample->rows.data);
	pfree(sample);
}

static uint32 *
order_by_hash(const Sample *sample)
{
	KeyPacking one_word = {.nwords = 1, .word_bits = {64}};
	uint64 *hashes = palloc_array(uint64, sample_count(sample));

	for (int i = 0; i < sample_count(sample); i++)
		hashes[i] = sample_row(sample, i)->hash;

	uint32 *order = sort_packed_keys(&one_word, hashes, sample_count(sample));

	pfree(hashes);
	return order;
}

void
sample_compact(Sample *sample)
{
	uint32 *order = order_by_hash(sample);
	char *kept = palloc(sample->row_size * Min(sample_count(sample), sample->capacity));
	SampleRow *last = NULL;
	int count = 0;

	for (int i = 0; i < sample_count(sample); i++)
	{
		const SampleRow *row = sample_row(sample, (int) order[i]);

		if (row->hash > sample->totals.threshold)
			break;
		if (last != NULL && last->hash == row->hash)
		{
			/* Any of the row's splits will do, as long as none is favoured. */
			if (hash_word(row->hash + row->split) < hash_word(row->hash + last->split))
				last->split = row->split;
			last->splits += row->splits;
			last->fact_rows += row->fact_rows;
		}
		else if (last != NULL && count == sample->capacity)
			sample->totals.threshold = last->hash;
		else
			last = memcpy(kept + sample->row_size * count++, row, sample->row_size);
	}
	resetStringInfo(&sample->rows);
	appendBinaryStringInfo(&sample->rows, kept, count * (int) sample->row_size);
	pfree(kept);
	pfree(order);
}

static void
measure_lanes(Sample *sample, const Batch *batch)
{
	StringInfoData encoded;

	initStringInfo(&encoded);
	for (int l = 0; l < sample->shape.nlanes; l++)
	{
		resetStringInfo(&encoded);
		if (encode_lane(&encoded, sample->shape.lanes[l].op, batch->lanes[l], batch->rows) &&
			sample->shape.lanes[l].op == LANE_ADD)
			sample->totals.measured_sums += batch->rows;
		sample->totals.measured_bytes += encoded.len;
	}
	sample->totals.measured_rows += batch->rows;
	for (int i = 0; i < batch->rows; i++)
		sample->totals.measured_fact_rows += (double) Abs(batch_row_count(batch, i));
	pfree(encoded.data);
}

void
sample_add(Sample *sample, const Batch *batch, const int *order, uint32 *const *hashes,
		   uint32 split)
{
	uint64 sums[BATCH_ROWS] = {0};
	int nkeys = sample->shape.nkeys;

	if (sample->batches++ % MEASURE_EVERY == 0)
		measure_lanes(sample, batch);
	for (int k = 0; k < nkeys; k++)
	{
		uint64 multiplier = key_multiplier(order[k]);

		for (int i = 0; i < batch->rows; i++)
			sums[i] += multiplier * (hashes ? hashes[k][batch->keys[k][i]] : batch->keys[k][i]);
	}
	for (int i = 0; i < batch->rows; i++)
	{
		uint64 hash = hash_word(sums[i]);

		if (hash > sample->totals.threshold)
			continue;
		enlargeStringInfo(&sample->rows, (int) sample->row_size);

		SampleRow *row = memset(sample_row(sample, sample_count(sample)), 0, sample->row_size);

		*row = (SampleRow){hash, Abs(batch_row_count(batch, i)), split, 1};
		for (int k = 0; k < nkeys; k++)
			row->values[dimset_size(sample->keys & dimset_first(order[k]))] =
				hashes ? hashes[k][batch->keys[k][i]] : batch->keys[k][i];
		sample->rows.len += (int) sample->row_size;
	}
	if (sample_count(sample) > sample->capacity + sample->capacity / 2)
		sample_compact(sample);
}

Extent
sample_save(Sample *sample, Store *store)
{
	sample_compact(sample);
	appendBinaryStringInfo(&sample->rows, (char *) &sample->totals, sizeof(SampleTotals));
	return store_put(store, sample->rows.data, sample->rows.len);
}

void
sample_merge(Sample *sample, Store *store, Extent saved)
{
	char *rows = store_get(store, saved);
	const SampleTotals *totals = (SampleTotals *) (rows + saved.size - sizeof(SampleTotals));

	appendBinaryStringInfo(&sample->rows, rows, (int) (saved.size - sizeof(SampleTotals)));
	sample->totals.threshold = Min(sample->totals.threshold, totals->threshold);
	sample->totals.measured_rows += totals->measured_rows;
	sample->totals.measured_fact_rows += totals->measured_fact_rows;
	sample->totals.measured_bytes += totals->measured_bytes;
	sample->totals.measured_sums += totals->measured_sums;
	pfree(rows);
	sample_compact(sample);
}
