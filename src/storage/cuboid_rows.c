/*
 * cuboid_rows.c
 *	  A cuboid's rows as Datums, for looking at and checking. Queries use scan/.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/segment.h"

struct CuboidRows
{
	MemoryContext context;
	const Segment *segment;
	RunReader *reader;
	const Batch *block;
	int row;
	int positions[MAX_KEYS];
	uint32 cardinalities[MAX_KEYS];
	const Dictionary *dictionaries[MAX_KEYS];
};

CuboidRows *
cuboid_rows_begin(Segment *segment, Store *store, int cuboid)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext cuboid rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	CuboidRows *rows = palloc0_object(CuboidRows);
	DimSet keys = segment->cuboids[cuboid].keys;
	RunProjection projection = {layout_shape(segment->layout, segment->nkeys), rows->positions,
								NULL, rows->cardinalities};

	rows->context = context;
	rows->segment = segment;
	for (int key = 0; key < segment->nkeys; key++)
	{
		rows->positions[key] = key_position(keys & segment->varying, key);
		rows->cardinalities[key] = dictionary_size(&segment->keys[key].dictionary);
		if (dimset_has(keys, key))
			rows->dictionaries[key] =
				segment_dictionary(segment, store, key, (Size) work_mem * 1024 / dimset_size(keys));
	}
	rows->reader = run_reader_begin(store, segment_run(segment, store, cuboid), &projection);
	MemoryContextSwitchTo(caller);
	return rows;
}

bool
cuboid_rows_next(CuboidRows *rows)
{
	if (rows->block != NULL && ++rows->row < rows->block->rows)
		return true;
	rows->block = run_reader_next(rows->reader);
	rows->row = 0;
	return rows->block != NULL;
}

/* A key that the cuboid lacks is NULL, as in a GROUPING SETS total. */
Datum
cuboid_rows_key(CuboidRows *rows, int key, bool *isnull)
{
	*isnull = rows->dictionaries[key] == NULL;
	return *isnull ? (Datum) 0
				   : dictionary_value(rows->dictionaries[key], rows->block->keys[key][rows->row],
									  isnull);
}

Datum
cuboid_rows_measure(CuboidRows *rows, Measure measure, bool *isnull)
{
	return measure_finish(rows->segment->layout, measure, rows->block, rows->row, isnull);
}

void
cuboid_rows_end(CuboidRows *rows)
{
	MemoryContextDelete(rows->context);
}
