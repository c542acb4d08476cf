/*
 * sample_internal.h
 *	  Shared by sample.c, which collects a sample, and sample_estimates.c, which uses it.
 */
#ifndef CUBEEXT_SAMPLE_INTERNAL_H
#define CUBEEXT_SAMPLE_INTERNAL_H

#include "lib/stringinfo.h"

#include "build/sample.h"

typedef struct SampleRow
{
	uint64 hash;
	uint64 fact_rows;
	uint32 split;  /* one of those that have the row */
	uint32 splits; /* how many do */
	uint32 values[FLEXIBLE_ARRAY_MEMBER];
} SampleRow;

typedef struct SampleTotals
{
	uint64 threshold; /* rows with a larger hash are left out */

	/* Of the batches whose lanes were encoded to see their size */
	double measured_rows;
	double measured_fact_rows;
	double measured_bytes;
	double measured_sums; /* values in lanes that grow with the size of a group */
} SampleTotals;

struct Sample
{
	DimSet keys;
	RowShape shape;
	int capacity;
	Size row_size;
	StringInfoData rows;
	SampleTotals totals;
	uint64 batches;

	/* Set by sample_finish() */
	int used_rows;
	double fraction; /* of the population that those rows are */
	uint32 *weights; /* set if the population is the fact rows, not the base cuboid's */
	double fact_rows;
	double base_overlap;
	uint32 *columns[MAX_KEYS + 1]; /* by key; the last is the split */
	double cardinalities[MAX_KEYS];
	DimSet implied[MAX_KEYS];
};

static inline int
sample_count(const Sample *sample)
{
	return sample->rows.len / (int) sample->row_size;
}

static inline SampleRow *
sample_row(const Sample *sample, int number)
{
	return (SampleRow *) (sample->rows.data + sample->row_size * number);
}

/* Keys are hashed together as a weighted sum, so their order does not matter. */
static inline uint64
key_multiplier(int key)
{
	return hash_word(key) | 1;
}

/* Sorts the rows by hash, merges duplicates and keeps no more than the capacity. */
extern void sample_compact(Sample *sample);

#endif
