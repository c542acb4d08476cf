/*
 * dictionaries.c
 *	  Merges the dictionaries of splits or layers into a segment's.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "build/splits.h"

#define RECODE_BLOCK_ROWS 512
#define RECODE_STRIPE_ROWS 8192

/* One source's dictionary, and the new codes for the values read from it. */
typedef struct DictionaryInput
{
	const Dictionary *dictionary;
	uint32 code;
	Datum value;
	bool isnull;
	RunWriter *recode;
	int64 pending[RECODE_BLOCK_ROWS];
} DictionaryInput;

static const Lane recode_lane = {LANE_ADD};

static int
compare_values(const ValueType *type, Datum a, bool a_null, Datum b, bool b_null)
{
	return a_null || b_null ? b_null - a_null : value_compare(type, a, b);
}

static int
compare_inputs(Datum a, Datum b, void *type)
{
	const DictionaryInput *left = (DictionaryInput *) DatumGetPointer(a);
	const DictionaryInput *right = (DictionaryInput *) DatumGetPointer(b);

	return compare_values(type, right->value, right->isnull, left->value, left->isnull);
}

/* Gives the input's current value its new code, and moves on. Returns false at the end. */
static bool
advance(DictionaryInput *input, uint32 new_code)
{
	int pending = (int) (input->code % RECODE_BLOCK_ROWS) + 1;
	bool more = ++input->code < dictionary_size(&input->dictionary->ref);
	const int64 *lane = input->pending;

	input->pending[pending - 1] = new_code;
	if (pending == RECODE_BLOCK_ROWS || !more)
		run_writer_add(input->recode, &(Batch){pending, NULL, &lane});
	if (input->code % RECODE_STRIPE_ROWS == 0)
		run_writer_flush(input->recode);
	if (more)
		input->value = dictionary_value(input->dictionary, input->code, &input->isnull);
	return more;
}

static void
merge_values(binaryheap *inputs, const ValueType *type, DictionaryWriter *writer)
{
	Datum last = 0;
	bool last_null = true;
	uint32 count = 0;

	while (!binaryheap_empty(inputs))
	{
		DictionaryInput *input = (DictionaryInput *) DatumGetPointer(binaryheap_first(inputs));

		CHECK_FOR_INTERRUPTS();
		if (count == 0 || compare_values(type, input->value, input->isnull, last, last_null) != 0)
		{
			if (++count > PG_INT32_MAX)
				ereport(
					ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg(
						"a dimension or a distinct count can have at most %d values in a segment",
						PG_INT32_MAX),
					errhint("Use a coarser dimension, or smaller segments."));
			if (!last_null && !type->by_value)
				pfree(DatumGetPointer(last));
			last_null = input->isnull;
			last = last_null ? 0 : value_copy(type, input->value);
			dictionary_writer_add(writer, last, last_null);
		}
		if (advance(input, count - 1))
			binaryheap_replace_first(inputs, PointerGetDatum(input));
		else
			binaryheap_remove_first(inputs);
	}
}

/* "recodes" has a row per source and a column per key. */
static DictionaryRef
merge_key(const Participant *self, const DictionarySource *sources, int count,
		  const Segment *segment, int key, RunRef *recodes)
{
	Oid type_oid = segment->keys[key].dictionary.type;
	ValueType type = value_type(type_oid);
	DictionaryInput *inputs = palloc_extended(sizeof(DictionaryInput) * count, MCXT_ALLOC_HUGE);
	binaryheap *heap = binaryheap_allocate(Max(1, count), compare_inputs, &type);
	DictionaryWriter *writer = dictionary_writer_begin(self->segment, type_oid);

	for (int s = 0; s < count; s++)
	{
		DictionaryInput *input = &inputs[s];

		input->dictionary = dictionary_open(sources[s].store, &sources[s].dictionaries[key], 0);
		input->code = 0;
		input->value = dictionary_value(input->dictionary, 0, &input->isnull);
		input->recode = run_writer_begin(self->spill, &(RowShape){0, 1, &recode_lane}, false);
		binaryheap_add(heap, PointerGetDatum(input));
	}
	merge_values(heap, &type, writer);

	DictionaryRef merged = dictionary_writer_finish(writer);

	for (int s = 0; s < count; s++)
	{
		RunRef recode = run_writer_finish(inputs[s].recode);

		/* A source that has every value has the right codes already. */
		recodes[s * segment_dictionaries(segment) + key] =
			recode.rows == merged.run.rows ? (RunRef){0} : recode;
	}
	return merged;
}

void
merge_dictionaries(Team *team, const DictionarySource *sources, int count, Segment *segment)
{
	const Participant *self = &team->leader;
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "cubeext dictionary merge",
												  ALLOCSET_DEFAULT_SIZES);

	int width = segment_dictionaries(segment);
	RunRef *recodes = palloc_array(RunRef, (Size) count * width);

	for (int key = 0; key < width; key++)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		segment->keys[key].dictionary = merge_key(self, sources, count, segment, key, recodes);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		progress_add(self->progress, key < segment->nkeys);
	}
	for (int s = 0; s < count; s++)
		*sources[s].recodes =
			store_put(self->spill, recodes + (Size) s * width, sizeof(RunRef) * width);
}
