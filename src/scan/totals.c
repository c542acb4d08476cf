/*
 * totals.c
 *	  A roll-up whose keys' codes grow as values come.
 */
#include "postgres.h"

#include "access/tupdesc.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "aggregate/batch.h"
#include "aggregate/interner.h"
#include "aggregate/measure.h"
#include "scan/cube_scan.h"
#include "scan/totals.h"

uint32
key_space_encode(KeySpace *space, Datum value, bool isnull)
{
	const Dictionary *dictionary = space->dictionary;
	uint32 code = dictionary == NULL		 ? NO_CODE
				  : !isnull					 ? dictionary_find(dictionary, value)
				  : dictionary->ref.has_null ? 0
											 : NO_CODE;

	if (code != NO_CODE)
		return code;
	if (space->others == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(space->context);

		space->others = interner_create(space->type);
		MemoryContextSwitchTo(caller);
	}
	return space->size + interner_encode_one(space->others, value, isnull);
}

Totals *
totals_create(const ScanSpec *spec, const StateLayout *layout, TupleDesc slot, List *columns,
			  List *expressions)
{
	Totals *totals = palloc0_object(Totals);
	RowShape shape = layout_shape(layout, list_length(columns));
	int next = 0;

	totals->layout = layout;
	totals->keys = palloc_array(TotalsKey, shape.nkeys);
	foreach_int(column, columns)
		totals->keys[totals->nkeys++] = (TotalsKey){
			column,
			spec->columns[column].kind == COLUMN_EXPRESSION ? list_nth(expressions, next++) : NULL,
			{.type = TupleDescAttr(slot, column)->atttypid, .context = CurrentMemoryContext}};
	totals->rollup = rollup_create(&shape, totals->cardinalities, (Size) work_mem * 1024);
	return totals;
}

static uint64
paged_bytes(const KeySpace *space)
{
	return space->dictionary != NULL && space->dictionary->values == NULL
			   ? space->dictionary->ref.value_bytes
			   : 0;
}

/* A dictionary too large to cache is best read in order, so its key goes first. */
void
totals_adopt_codes(Totals *totals, const KeySpace *spaces)
{
	for (int k = 0; k < totals->nkeys; k++)
	{
		TotalsKey key = totals->keys[k];

		if (key.expression != NULL)
			continue;
		key.space.dictionary = spaces[key.column].dictionary;
		key.space.size = spaces[key.column].size;

		totals->keys[k] = key;
		if (paged_bytes(&key.space) > paged_bytes(&totals->keys[0].space))
		{
			totals->keys[k] = totals->keys[0];
			totals->keys[0] = key;
		}
	}
	totals->has_codes = true;
}

void
totals_add(Totals *totals, const Batch *batch)
{
	if (totals->passes_through)
	{
		totals->passing = batch;
		return;
	}
	for (int k = 0; k < totals->nkeys; k++)
		totals->cardinalities[k] = key_space_size(&totals->keys[k].space);
	rollup_add(totals->rollup, batch);
}

const Batch *
totals_next(Totals *totals)
{
	const Batch *passing = totals->passing;

	totals->passing = NULL;
	return totals->passes_through ? passing : rollup_next(totals->rollup);
}

Size
totals_value_memory(const Totals *totals)
{
	Size memory = 0;

	for (int k = 0; k < totals->nkeys; k++)
		memory += totals->keys[k].space.others ? interner_memory(totals->keys[k].space.others) : 0;
	return memory;
}

void
totals_forget_values(Totals *totals)
{
	for (int k = 0; k < totals->nkeys; k++)
		if (totals->keys[k].space.others != NULL)
			interner_reset(totals->keys[k].space.others);
}
