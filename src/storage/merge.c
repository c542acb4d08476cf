/*
 * merge.c
 *	  Merges sorted runs a block at a time.
 *
 * Rather than compare row with row, the merge adds whole blocks to a small
 * group table, always from the input that is furthest behind. Groups below
 * that input's last key can get no more rows; they are passed on, and the rest
 * move to a second table, with which the merge continues.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "aggregate/groups.h"
#include "storage/merge.h"

/* A round passes on this many blocks per input, and carries over about half a block per input. */
#define ROUND_BLOCKS_PER_INPUT 4
#define MIN_ROUND_BLOCKS 32
#define MAX_INPUTS 64

typedef struct MergeInput
{
	SourceReader *reader;
	uint32 last[FLEXIBLE_ARRAY_MEMBER]; /* the keys of the last row read */
} MergeInput;

struct Merge
{
	MemoryContext context;
	RowShape shape;
	binaryheap *inputs; /* the one furthest behind is first */
	uint32 round_groups;
	Groups *current;
	Groups *carried;
	bool draining;
	Batch *slice;
};

static int
compare_inputs(Datum a, Datum b, void *argument)
{
	const uint32 *left = ((MergeInput *) DatumGetPointer(a))->last;
	const uint32 *right = ((MergeInput *) DatumGetPointer(b))->last;

	for (int k = 0; k < ((Merge *) argument)->shape.nkeys; k++)
		if (left[k] != right[k])
			return left[k] < right[k] ? 1 : -1;
	return 0;
}

static Merge *
open_merge(List *sources, const MergeOptions *options)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext merge", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Merge *merge = palloc0_object(Merge);

	merge->context = context;
	merge->shape = options->shape;
	merge->slice = batch_create(&options->shape);
	merge->round_groups =
		BATCH_ROWS * Max(MIN_ROUND_BLOCKS, ROUND_BLOCKS_PER_INPUT * list_length(sources));
	merge->current = groups_create(&options->shape, options->memory / 3);
	merge->carried = groups_create(&options->shape, options->memory / 3);
	groups_set_cardinalities(merge->current, options->cardinalities);
	groups_set_cardinalities(merge->carried, options->cardinalities);
	merge->inputs = binaryheap_allocate(Max(1, list_length(sources)), compare_inputs, merge);
	foreach_ptr(RunSource, source, sources)
	{
		MergeInput *input = palloc0(sizeof(MergeInput) + sizeof(uint32) * options->shape.nkeys);

		input->reader = source_reader_begin(source, &options->shape, options->from, options->to);
		binaryheap_add(merge->inputs, PointerGetDatum(input));
	}
	MemoryContextSwitchTo(caller);
	return merge;
}

/* How many of the leading sources can be open at once; never fewer than two. */
static int
fan_in(List *sources, const MergeOptions *options)
{
	Size memory = 0;
	int count = 0;

	foreach_ptr(RunSource, source, sources)
	{
		memory += source_reader_memory(source, &options->shape);
		if (count >= MAX_INPUTS || (count >= 2 && memory > options->memory / 3))
			break;
		count++;
	}
	return count;
}

Merge *
merge_begin(List *sources, const MergeOptions *options)
{
	sources = list_copy(sources);
	for (int count; (count = fan_in(sources, options)) < list_length(sources);)
	{
		/* Merge no more than it takes for the rest to fit in one pass. */
		count = Min(count, list_length(sources) - count + 1);

		Merge *merge = open_merge(list_copy_head(sources, count), options);
		RunWriter *writer = run_writer_begin(options->spill, &options->shape, false);
		RunSource *merged = palloc0_object(RunSource);

		for (const Batch *batch; (batch = merge_next(merge)) != NULL;)
			run_writer_add(writer, batch);
		merge_end(merge);
		merged->store = options->spill;
		merged->run = run_writer_finish(writer);
		sources = lappend(list_delete_first_n(sources, count), merged);
	}
	return open_merge(sources, options);
}

static MergeInput *
furthest_behind(const Merge *merge)
{
	return binaryheap_empty(merge->inputs)
			   ? NULL
			   : (MergeInput *) DatumGetPointer(binaryheap_first(merge->inputs));
}

/* Reads at least one block, so that every round makes progress. */
static void
fill_round(Merge *merge)
{
	for (MergeInput *input; (input = furthest_behind(merge)) != NULL;)
	{
		const Batch *block = source_reader_next(input->reader);

		if (block == NULL)
		{
			binaryheap_remove_first(merge->inputs);
			source_reader_end(input->reader);
			continue;
		}
		groups_add(merge->current, block);
		batch_row_keys(block, block->rows - 1, merge->shape.nkeys, input->last);
		binaryheap_replace_first(merge->inputs, PointerGetDatum(input));
		if (groups_count(merge->current) >= merge->round_groups ||
			(groups_full(merge->current) &&
			 groups_count(merge->current) >= (uint32) (merge->inputs->bh_size + 1) * BATCH_ROWS))
			return;
	}
}

const Batch *
merge_next(Merge *merge)
{
	for (;;)
	{
		if (!merge->draining)
			fill_round(merge);
		merge->draining = true;

		const Batch *batch = groups_next(merge->current);
		const MergeInput *behind = furthest_behind(merge);

		if (behind == NULL)
			return batch;
		if (batch == NULL)
		{
			Groups *drained = merge->current;

			groups_reset(drained);
			merge->current = merge->carried;
			merge->carried = drained;
			merge->draining = false;
			continue;
		}

		int finished = batch_lower_bound(batch, behind->last, merge->shape.nkeys);

		batch_slice(&merge->shape, batch, finished, batch->rows, merge->slice);
		if (finished < batch->rows)
			groups_add(merge->carried, merge->slice);
		batch_slice(&merge->shape, batch, 0, finished, merge->slice);
		if (finished > 0)
			return merge->slice;
	}
}

void
merge_end(Merge *merge)
{
	MemoryContextDelete(merge->context);
}
