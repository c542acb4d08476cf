/*
 * top_rows.c
 *	  Keeps the best scores so far in a heap. A group below them all is never finished.
 */
#include "postgres.h"

#include <math.h>

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "scan/top_rows.h"

/* Far more than rounding can move a score. */
#define SLACK 1e-12

struct TopRows
{
	const StateLayout *layout;
	Measure measure;
	double sign;	/* makes the first rows score highest */
	double if_null; /* before that */
	binaryheap *best;
	bool contends[BATCH_ROWS];
};

static int
lowest_first(Datum a, Datum b, void *argument)
{
	return (DatumGetFloat8(a) < DatumGetFloat8(b)) - (DatumGetFloat8(a) > DatumGetFloat8(b));
}

TopRows *
top_rows_create(const ScanSpec *spec, const StateLayout *layout, double wanted)
{
	const ScanOrder *order = &spec->order;

	if (wanted < 1 || wanted * sizeof(Datum) > Min(work_mem * 1024.0, MaxAllocSize) / 2)
		return NULL;
	return copy_of(
		&((TopRows){layout, spec->columns[order->column - 1].measure, order->descending ? 1 : -1,
					order->nulls_first == order->descending ? INFINITY : -INFINITY,
					binaryheap_allocate((int) wanted, lowest_first, NULL)}));
}

/* What a group must reach. */
static double
threshold(const TopRows *top)
{
	return top->best->bh_size < top->best->bh_space ? -INFINITY
													: DatumGetFloat8(binaryheap_first(top->best));
}

const bool *
top_rows_judge(TopRows *top, const Batch *batch)
{
	double scores[BATCH_ROWS];
	double lowest = threshold(top);

	measure_approximate(top->layout, top->measure, batch, top->if_null, scores);
	for (int i = 0; i < batch->rows; i++)
	{
		scores[i] *= top->sign;
		if (scores[i] <= lowest || isnan(scores[i]) || batch_row_count(batch, i) == 0)
			continue;
		if (top->best->bh_size < top->best->bh_space)
			binaryheap_add(top->best, Float8GetDatum(scores[i]));
		else
			binaryheap_replace_first(top->best, Float8GetDatum(scores[i]));
		lowest = threshold(top);
	}
	lowest *= lowest > 0 ? 1 - SLACK : 1 + SLACK;
	for (int i = 0; i < batch->rows; i++)
		top->contends[i] = !(scores[i] < lowest);
	return top->contends;
}
