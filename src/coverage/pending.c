/*
 * pending.c
 *	  Groups log entries as a build would, and reads the splits as they are.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/lmgr.h"
#include "storage/spin.h"
#include "utils/memutils.h"
#include "utils/snapshot.h"

#include "aggregate/measure.h"
#include "catalog/cache.h"
#include "catalog/cube.h"
#include "changes/log.h"
#include "coverage/pending.h"
#include "coverage/regions.h"
#include "source/grouper.h"

/* With less, a lookup of everyday size would be joined through temporary files. */
#define MIN_MEMORY ((Size) 32 * 1024 * 1024)

static PendingPart *
make_part(const Cube *cube, const Grouper *grouper, const Split *split, StateLayout *layout)
{
	Store *store = grouper->store;
	Segment *segment = palloc0_object(Segment);

	segment->nkeys = grouper->shape.nkeys;
	segment->layout = layout;
	segment->keys = palloc0_array(SegmentKey, segment_dictionaries(segment));
	segment->key_sets = store_get(store, split->key_sets);
	if (split->run.rows > 0)
	{
		const DictionaryRef *dictionaries = store_get(store, split->dictionaries);

		for (int key = 0; key < segment_dictionaries(segment); key++)
			segment->keys[key] = (SegmentKey){
				key < segment->nkeys ? cube->keys[grouper->order->keys[key]].identity : 0,
				dictionaries[key]};
		segment->cuboids = copy_of(&((Cuboid){dimset_first(segment->nkeys), split->run}));
		segment->ncuboids = 1;
	}
	segment_prepare(segment);

	/* A split stores even the keys that have one value. */
	segment->varying = dimset_first(segment->nkeys);
	return copy_of(&((PendingPart){split->range.start, split->summary, {store, segment}}));
}

List *
pending_group(const Cube *cube, Needs needs, List *regions, const LogEntries *entries,
			  Snapshot snapshot)
{
	SortOrder order = {0};
	Grouper grouper = {memory_open(), &order};
	StateLayout *layout = layout_copy(needs.layout);
	MemoryContext work = AllocSetContextCreate(CurrentMemoryContext, "cubeext pending changes",
											   ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	List *parts = NIL;

	SpinLockInit(&order.lock);
	grouper_begin(
		&grouper,
		&(SourceSpec){cube, needs.keys, needs.layout, snapshot, regions_slicing(regions), entries},
		Max((Size) work_mem * 1024, MIN_MEMORY));
	grouper_add_changes(&grouper);
	grouper_finish(&grouper, false);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < splits_count(grouper.splits); i++)
		parts =
			lappend(parts, make_part(cube, &grouper, (Split *) grouper.splits->data + i, layout));
	MemoryContextDelete(work);
	return parts;
}

bool
pending_lock_lookups(const Cube *cube, Needs needs, const LogEntries *entries)
{
	uint32 tables = needs.layout && entries->fact_rows > 0
						? source_tables(&(SourceSpec){cube, needs.keys, needs.layout})
						: 0;

	for (int64 i = 0; entries->lookup_rows > 0 && i < entries->count; i++)
		tables |= 1U << Max(entries->entries[i].table, 0);
	for (int t = 1; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, (tables >> t) & 1 ? cube->tables[t].leaves : NIL)
			if (!ConditionalLockRelationOid(leaf->relid, AccessShareLock))
				return false;

	/* Until now, one could be truncated. */
	const Cube *now = cube_get(cube->oid);

	return now != NULL && now->lookup_tokens == cube->lookup_tokens;
}
