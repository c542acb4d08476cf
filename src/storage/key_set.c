/*
 * key_set.c
 *	  Writes and searches key sets.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/pg_list.h"

#include "aggregate/batch.h"
#include "aggregate/radix_sort.h"
#include "storage/key_set.h"
#include "storage/store.h"

/* A set of orphans is what lets a lookup grow for nothing, so it may be larger. */
static const uint32 max_hashes[KEY_SET_KINDS] = {
	[KEYS_REFERENCED] = 32768, [KEYS_ORPHANED] = 262144};

static void
forget_hashes(KeySetBuilder *builder)
{
	if (builder->hashes != NULL)
		interner_destroy(builder->hashes);
	builder->hashes = NULL;
}

void
key_set_add(KeySetBuilder *builder, KeySetKind kind, const uint32 *hashes, int count)
{
	for (int first = 0; first < count && !builder->holds_all; first += BATCH_ROWS)
	{
		int rows = Min(count - first, BATCH_ROWS);
		Datum values[BATCH_ROWS];
		uint32 codes[BATCH_ROWS];

		if (builder->hashes == NULL)
			builder->hashes = interner_create(INT8OID);
		for (int i = 0; i < rows; i++)
			values[i] = hashes[first + i];
		interner_encode(builder->hashes, &(Vector){values}, rows, codes);
		builder->holds_all = builder->hashes->count > max_hashes[kind];
	}
	if (builder->holds_all)
		forget_hashes(builder);
}

void
key_set_add_stored(KeySetBuilder *builder, KeySetKind kind, Store *store, KeySet set)
{
	builder->holds_all |= set.holds_all != 0;
	if (builder->holds_all || set.hashes.size == 0)
		return;

	uint32 *hashes = store_get(store, set.hashes);

	key_set_add(builder, kind, hashes, (int) (set.hashes.size / sizeof(uint32)));
	pfree(hashes);
}

static int
compare_hashes(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
		   (*(const uint32 *) a < *(const uint32 *) b);
}

KeySet
key_set_write(KeySetBuilder *builder, Store *store)
{
	KeySet set = {.holds_all = builder->holds_all};

	if (!builder->holds_all && builder->hashes != NULL)
	{
		uint32 count = builder->hashes->count;
		uint32 *sorted = palloc_array(uint32, count);

		for (uint32 i = 0; i < count; i++)
			sorted[i] = (uint32) builder->hashes->values[i];
		sort_unique(sorted, count);
		set.hashes = store_put(store, sorted, sizeof(uint32) * count);
		pfree(sorted);
	}
	forget_hashes(builder);
	return set;
}

bool
key_set_has_any(Store *store, KeySet set, List *hashes)
{
	if (hashes == NIL || set.hashes.size == 0)
		return hashes != NIL && set.holds_all;

	uint32 *held = store_get(store, set.hashes);
	bool found = false;

	foreach_int(hash, hashes)
		found = found || bsearch(&hash, held, set.hashes.size / sizeof(uint32), sizeof(uint32),
								 compare_hashes) != NULL;
	pfree(held);
	return found;
}
