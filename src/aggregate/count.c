/*
 * count.c
 *	  Counts of rows and of NULLs.
 *
 * count(x) is their difference. Counting the NULLs rather than the values
 * leaves the lane absent for a column that has none.
 */
#include "postgres.h"

#include "aggregate/accumulator.h"

static void
load_rows(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	static int64 ones[BATCH_ROWS];

	if (ones[0] == 0)
		for (int i = 0; i < BATCH_ROWS; i++)
			ones[i] = 1;
	lanes[0] = ones;
}

static void
load_nulls(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	if (input->nulls == NULL || memchr(input->nulls, true, rows) == NULL)
		return;

	int64 *counts = palloc_array(int64, rows);

	for (int i = 0; i < rows; i++)
		counts[i] = input->nulls[i];
	lanes[0] = counts;
}

static Datum
finish_count(const Accumulator *accumulator, const int64 *state, int64 inputs)
{
	return Int64GetDatum(state[0]);
}

static void
load_counts(const Accumulator *accumulator, const Vector *totals, const int64 *inputs, int rows,
			const int64 **lanes)
{
	lanes[0] = (const int64 *) totals->values;
}

const AccumulatorKind rows_accumulator = {
	1, {LANE_ADD}, load_rows, finish_count, .subtracts = true, .load_totals = load_counts};
const AccumulatorKind nulls_accumulator = {
	1, {LANE_ADD}, load_nulls, finish_count, .subtracts = true, .load_totals = load_counts};
