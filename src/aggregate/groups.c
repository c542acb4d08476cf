/*
 * groups.c
 *	  GROUP BY on codes, in memory.
 *
 * Groups are numbered in order of arrival; their packed keys and each of their
 * lanes are arrays by that number. An index leads from a key to its number. It
 * starts as a hash table, and becomes an array with a cell per possible key
 * once enough rows have come to pay for clearing one.
 */
#include "postgres.h"

#include "aggregate/member_set.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/groups.h"
#include "aggregate/packed_keys.h"

#define MIN_SLOT_BITS 6
#define MAX_GROUPS_IN_MEMORY (1U << 30)
#define CELLS_PER_ROW_SEEN 16
#define PREFETCH_DISTANCE 16

struct Groups
{
	RowShape shape;
	Size memory_limit;
	MemoryContext context;
	StatePool pool;

	uint32 count;
	uint32 capacity;
	KeyPacking packing;
	uint64 *keys;
	int64 **states; /* by lane; NULL while the lane is absent */
	int present_lanes;

	uint32 limits[MAX_KEYS]; /* at least the cardinalities */
	double cell_count;		 /* their product */
	uint64 rows_seen;

	/* One of the two indexes, or neither until it is needed. Both hold group numbers plus one. */
	uint32 *cells;
	uint64 *slots; /* the high half is that of the key's hash */
	int slot_bits;

	/* Reading */
	uint32 *order;
	uint32 position;
	Batch *output;
	MemoryContext closed; /* its boxes that were open states; NULL until there are any */

	/* Scratch space for a batch */
	int scratch_rows;
	uint32 *scratch_codes;
	int64 *scratch_words;
	uint64 *scratch_keys;
};

static void *
allocate(const Groups *groups, Size size, int flags)
{
	return MemoryContextAllocExtended(groups->context, size, MCXT_ALLOC_HUGE | flags);
}

/* Frees an optional array, and returns its new value. */
static void *
release(void *array)
{
	if (array != NULL)
		pfree(array);
	return NULL;
}

static void
drop_index(Groups *groups)
{
	groups->cells = release(groups->cells);
	groups->slots = release(groups->slots);
}

Groups *
groups_create(const RowShape *shape, Size memory)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext groups", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Groups *groups = palloc0_object(Groups);

	groups->shape = *shape;
	groups->memory_limit = memory;
	groups->context = context;
	groups->pool.context = AllocSetContextCreate(context, "cubeext boxes", 0, 1024, 262144);
	groups->states = palloc0_array(int64 *, shape->nlanes);
	groups->keys = palloc(0);
	groups->output = batch_create(shape);
	groups->cell_count = 1;
	for (int k = 0; k < shape->nkeys; k++)
		groups->limits[k] = 1;
	packing_init(&groups->packing, shape->nkeys, groups->limits);
	MemoryContextSwitchTo(caller);
	return groups;
}

void
groups_destroy(Groups *groups)
{
	MemoryContextDelete(groups->context);
}

/* Small queries should not pay for allocating whole batches. */
static void
reserve_scratch(Groups *groups, int rows)
{
	const RowShape *shape = &groups->shape;

	if (rows <= groups->scratch_rows)
		return;
	rows = groups->scratch_rows = (int) pg_nextpower2_32(rows);
	release(groups->scratch_keys);

	/* A key has at most a word per code, whatever the cardinalities become. */
	Size key_words = (Size) rows * Max(1, (shape->nkeys + 1) / 2);

	groups->scratch_keys =
		allocate(groups,
				 sizeof(uint64) * key_words +
					 (Size) rows * (sizeof(int64) * shape->nlanes + sizeof(uint32) * shape->nkeys),
				 0);
	groups->scratch_words = (int64 *) (groups->scratch_keys + key_words);
	groups->scratch_codes = (uint32 *) (groups->scratch_words + (Size) rows * shape->nlanes);
}

static uint64 *
key_of(const Groups *groups, uint32 group)
{
	return groups->keys + (Size) group * groups->packing.nwords;
}

/* The size of the batch of groups that starts at "first". */
static int
batch_at(const Groups *groups, uint32 first)
{
	CHECK_FOR_INTERRUPTS();
	return (int) Min(groups->count - first, BATCH_ROWS);
}

static uint32 *
scratch_column(const Groups *groups, int key)
{
	return groups->scratch_codes + (Size) key * groups->scratch_rows;
}

/* Unpacks keys into scratch columns, and returns those. */
static const uint32 **
unpack_all(Groups *groups, const uint64 *packed, int rows)
{
	for (int k = 0; k < groups->shape.nkeys; k++)
	{
		groups->output->keys[k] = zero_codes;
		if (groups->packing.bits[k] == 0)
			continue;
		unpack_key(&groups->packing, k, packed, rows, scratch_column(groups, k));
		groups->output->keys[k] = scratch_column(groups, k);
	}
	return groups->output->keys;
}

/* Packs all keys again under the current limits. "order" and "recodes" may both be NULL. */
static void
repack(Groups *groups, const int *order, uint32 *const *recodes)
{
	int nkeys = groups->shape.nkeys;
	KeyPacking packing;

	drop_index(groups);
	packing_init(&packing, nkeys, groups->limits);
	reserve_scratch(groups, batch_at(groups, 0));

	uint64 *keys = allocate(groups, sizeof(uint64) * packing.nwords * groups->capacity, 0);

	for (uint32 first = 0; first < groups->count; first += BATCH_ROWS)
	{
		int rows = batch_at(groups, first);

		for (int k = 0; k < nkeys; k++)
		{
			uint32 *codes = scratch_column(groups, k);

			groups->output->keys[k] = codes;
			if (packing.bits[k] == 0)
				continue;
			unpack_key(&groups->packing, order ? order[k] : k, key_of(groups, first), rows, codes);
			if (recodes != NULL)
				gather_codes(codes, recodes[k], codes, rows);
		}
		pack_keys(&packing, groups->output->keys, rows, keys + (Size) first * packing.nwords);
	}
	pfree(groups->keys);
	groups->keys = keys;
	groups->packing = packing;
	groups->cell_count = 1;
	for (int k = 0; k < nkeys; k++)
		groups->cell_count = Min(groups->cell_count * groups->limits[k], 1e18);
}

void
groups_set_cardinalities(Groups *groups, const uint32 *cardinalities)
{
	bool changed = false;

	for (int k = 0; k < groups->shape.nkeys; k++)
	{
		uint32 limit = Max(cardinalities[k], 1);

		if (groups->count > 0 && limit <= groups->limits[k])
			continue;
		/* Repacking is slow with many groups, so then leave room to grow. */
		if (groups->count > 16 * BATCH_ROWS)
			limit = Max(limit, Min((uint64) groups->limits[k] * 2, PG_INT32_MAX));
		changed |= limit != groups->limits[k];
		groups->limits[k] = limit;
	}
	if (changed)
		repack(groups, NULL, NULL);
}

void
groups_recode(Groups *groups, const int *order, uint32 *const *recodes, const uint32 *cardinalities)
{
	memcpy(groups->limits, cardinalities, sizeof(uint32) * groups->shape.nkeys);
	repack(groups, order, recodes);
}

vectorized static void
locate_cells(const Groups *groups, const uint32 *const *keys, int rows, uint32 *restrict cells)
{
	memset(cells, 0, sizeof(uint32) * rows);
	for (int k = 0; k < groups->shape.nkeys; k++)
	{
		const uint32 *restrict codes = keys[k];
		uint32 radix = groups->limits[k];

		if (radix > 1)
			for (int i = 0; i < rows; i++)
				cells[i] = cells[i] * radix + codes[i];
	}
}

/* Enters every group in its cell, or takes every group out. */
static void
set_cells(Groups *groups, bool enter)
{
	reserve_scratch(groups, batch_at(groups, 0));
	for (uint32 first = 0; first < groups->count; first += BATCH_ROWS)
	{
		int rows = batch_at(groups, first);
		uint32 cells[BATCH_ROWS];

		locate_cells(groups, unpack_all(groups, key_of(groups, first), rows), rows, cells);
		for (int i = 0; i < rows; i++)
			groups->cells[cells[i]] = enter ? first + i + 1 : 0;
	}
}

static pg_attribute_always_inline uint64
hash_key(const uint64 *key, int nwords)
{
	uint64 hash = 0;

	for (int w = 0; w < nwords; w++)
		hash = hash_word(hash ^ key[w]);
	return hash & ~(uint64) PG_UINT32_MAX;
}

static void
build_slots(Groups *groups, uint32 entries)
{
	uint64 *old = groups->slots;
	uint64 old_count = old ? UINT64CONST(1) << groups->slot_bits : groups->count;
	int bits = Max(MIN_SLOT_BITS, pg_ceil_log2_32(entries) + 1);
	uint64 *slots = allocate(groups, sizeof(uint64) << bits, MCXT_ALLOC_ZERO);

	for (uint64 i = 0; i < old_count; i++)
	{
		uint64 slot = old ? old[i] : hash_key(key_of(groups, i), groups->packing.nwords) | (i + 1);
		uint64 at = slot >> (64 - bits);

		if (i % (64 * BATCH_ROWS) == 0)
			CHECK_FOR_INTERRUPTS();
		if (slot == 0)
			continue;
		while (slots[at] != 0)
			at = (at + 1) & ((UINT64CONST(1) << bits) - 1);
		slots[at] = slot;
	}
	release(old);
	groups->slots = slots;
	groups->slot_bits = bits;
}

/* Makes room for "rows" more groups, and chooses the index. */
static void
prepare(Groups *groups, int rows)
{
	uint32 needed = (uint32) Min(groups->count + rows, groups->cell_count);

	reserve_scratch(groups, rows);
	if (needed > groups->capacity)
	{
		groups->capacity = Max(needed, groups->capacity + groups->capacity / 2);
		groups->keys =
			repalloc_huge(groups->keys, sizeof(uint64) * groups->packing.nwords * groups->capacity);
		for (int l = 0; l < groups->shape.nlanes; l++)
			if (groups->states[l] != NULL)
				groups->states[l] =
					repalloc_huge(groups->states[l], sizeof(int64) * groups->capacity);
	}

	groups->rows_seen += rows;
	if (groups->cells != NULL)
		return;
	if (groups->cell_count <= (double) groups->rows_seen * CELLS_PER_ROW_SEEN &&
		groups->cell_count * sizeof(uint32) <= Min(groups->memory_limit / 3, MAX_GROUPS_IN_MEMORY))
	{
		drop_index(groups);
		groups->cells =
			allocate(groups, sizeof(uint32) * (Size) groups->cell_count, MCXT_ALLOC_ZERO);
		set_cells(groups, true);
	}
	else if (groups->slots == NULL || needed > (UINT64CONST(5) << groups->slot_bits) / 8)
		build_slots(groups, needed);
}

static void
find_in_cells(Groups *groups, const uint32 *const *keys, int rows, uint32 *ids)
{
	uint32 *cells = groups->cells;
	uint32 positions[BATCH_ROWS];
	bool any_new = false;

	locate_cells(groups, keys, rows, positions);
	for (int i = 0; i < rows; i++)
	{
		ids[i] = cells[positions[i]] - 1;
		any_new |= ids[i] == PG_UINT32_MAX;
	}
	if (!any_new)
		return;

	/* Whether a row is new is too hard to predict, so this loop has no branch. */
	uint32 new_rows[BATCH_ROWS];
	uint32 count = groups->count;

	for (int i = 0; i < rows; i++)
	{
		uint32 cell = cells[positions[i]];
		uint32 is_new = cell == 0;

		new_rows[count - groups->count] = i;
		count += is_new;
		cell |= count & -is_new;
		cells[positions[i]] = cell;
		ids[i] = cell - 1;
	}

	int nnew = (int) (count - groups->count);

	for (int k = 0; k < groups->shape.nkeys; k++)
	{
		groups->output->keys[k] = scratch_column(groups, k);
		if (groups->packing.bits[k] > 0)
			gather_codes(scratch_column(groups, k), keys[k], new_rows, nnew);
	}
	pack_keys(&groups->packing, groups->output->keys, nnew, key_of(groups, groups->count));
	groups->count = count;
}

static pg_attribute_always_inline void
find_in_slots(Groups *groups, int nwords, int rows, uint32 *ids)
{
	uint64 *slots = groups->slots;
	uint64 *keys = groups->keys;
	const uint64 *key = groups->scratch_keys;
	int shift = 64 - groups->slot_bits;
	uint64 mask = (UINT64CONST(1) << groups->slot_bits) - 1;
	uint32 count = groups->count;
	uint64 hashes[BATCH_ROWS];

	for (int i = 0; i < rows; i++)
		hashes[i] = hash_key(key + (Size) i * nwords, nwords);
	for (int i = 0; i < rows; i++, key += nwords)
	{
		uint64 at = hashes[i] >> shift;

		if (i + PREFETCH_DISTANCE < rows)
			__builtin_prefetch(&slots[hashes[i + PREFETCH_DISTANCE] >> shift]);
		while (slots[at] != 0 && ((slots[at] ^ hashes[i]) > PG_UINT32_MAX ||
								  memcmp(keys + (Size) ((uint32) slots[at] - 1) * nwords, key,
										 sizeof(uint64) * nwords) != 0))
			at = (at + 1) & mask;
		if (slots[at] == 0)
		{
			memcpy(keys + (Size) count * nwords, key, sizeof(uint64) * nwords);
			slots[at] = hashes[i] | ++count;
		}
		ids[i] = (uint32) slots[at] - 1;
	}
	groups->count = count;
}

void
groups_find(Groups *groups, const uint32 *const *keys, int rows, uint32 *ids)
{
	Assert(groups->order == NULL && rows <= BATCH_ROWS);
	if (rows == 0)
		return;
	prepare(groups, rows);
	if (groups->cells != NULL)
	{
		find_in_cells(groups, keys, rows, ids);
		return;
	}

	/* A constant width turns the copies and comparisons into single instructions. */
	pack_keys(&groups->packing, keys, rows, groups->scratch_keys);
	if (groups->packing.nwords == 1)
		find_in_slots(groups, 1, rows, ids);
	else if (groups->packing.nwords == 2)
		find_in_slots(groups, 2, rows, ids);
	else
		find_in_slots(groups, groups->packing.nwords, rows, ids);
}

vectorized void
groups_add(Groups *groups, const Batch *batch)
{
	uint32 old_count = groups->count;
	uint32 ids[BATCH_ROWS];

	groups_find(groups, batch->keys, batch->rows, ids);
	for (int l = 0; l < groups->shape.nlanes; l++)
	{
		const Lane *lane = &groups->shape.lanes[l];
		int64 identity = lane_identity(lane->op);
		int64 *states = groups->states[l];
		uint32 first_new = old_count;
		uint32 count = groups->count;

		if (states == NULL)
		{
			if (batch->lanes[l] == NULL)
				continue;
			states = groups->states[l] = allocate(groups, sizeof(int64) * groups->capacity, 0);
			groups->present_lanes++;
			first_new = 0;
		}
		for (uint32 group = first_new; group < count; group++)
			states[group] = identity;
		if (batch->lanes[l] != NULL)
			lane_combine(lane, states, ids, batch->lanes[l], batch->rows, &groups->pool);
	}
}

uint32
groups_count(const Groups *groups)
{
	return groups->count;
}

/* Counts what sorting will need too. A hash table is taken at its average load. */
Size
groups_memory(const Groups *groups)
{
	Size per_group =
		sizeof(uint64) * (groups->packing.nwords + groups->present_lanes) + SORT_BYTES_PER_KEY;
	Size index = groups->cells ? sizeof(uint32) * (Size) groups->cell_count
							   : sizeof(uint64) * 5 / 2 * groups->count;

	return per_group * groups->count + index +
		   MemoryContextMemAllocated(groups->pool.context, true) + groups->pool.malloced;
}

bool
groups_full(const Groups *groups)
{
	return groups_memory(groups) > groups->memory_limit || groups->count > MAX_GROUPS_IN_MEMORY;
}

void
groups_mark_codes(const Groups *groups, int key, uint32 cardinality, bool *used)
{
	uint32 lowest_unused = 0;

	for (uint32 first = 0; first < groups->count && lowest_unused < cardinality;
		 first += BATCH_ROWS)
	{
		int rows = batch_at(groups, first);
		uint32 codes[BATCH_ROWS];

		unpack_key(&groups->packing, key, key_of(groups, first), rows, codes);
		for (int i = 0; i < rows; i++)
			used[codes[i]] = true;
		while (lowest_unused < cardinality && used[lowest_unused])
			lowest_unused++;
	}
}

void
groups_mark_members(const Groups *groups, int roster, bool *used)
{
	const int64 *states = groups->states[roster_lane(&groups->shape, roster)];

	for (uint32 group = 0; states != NULL && group < groups->count; group++)
		member_set_mark(states[group], used);
}

/* A word at a time keeps the loop short, and so more cache misses in flight. */
static void
gather_wide_keys(uint64 *restrict out, const uint64 *keys, Size nwords, const uint32 *ids, int rows)
{
	for (Size w = 0; w < nwords; w++)
		for (int i = 0; i < rows; i++)
			out[i * nwords + w] = keys[ids[i] * nwords + w];
}

static void
close_states(Groups *groups, int lane, int64 *words, int rows)
{
	if (groups->closed == NULL)
		groups->closed =
			AllocSetContextCreate(groups->context, "cubeext closed states", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(groups->closed);

	lane_close(&groups->shape.lanes[lane], words, rows, &groups->pool);
	MemoryContextSwitchTo(caller);
}

const Batch *
groups_next(Groups *groups)
{
	int nwords = groups->packing.nwords;
	int rows = batch_at(groups, groups->position);

	if (rows == 0)
		return NULL;
	if (groups->order == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(groups->context);

		groups->order = sort_packed_keys(&groups->packing, groups->keys, groups->count);
		MemoryContextSwitchTo(caller);
		reserve_scratch(groups, rows);
	}

	const uint32 *ids = groups->order + groups->position;

	if (nwords == 1)
		gather_words((int64 *) groups->scratch_keys, (int64 *) groups->keys, ids, rows);
	else
		gather_wide_keys(groups->scratch_keys, groups->keys, nwords, ids, rows);
	unpack_all(groups, groups->scratch_keys, rows);
	if (groups->closed != NULL)
		MemoryContextReset(groups->closed);
	for (int l = 0; l < groups->shape.nlanes; l++)
	{
		int64 *words = groups->scratch_words + (Size) l * groups->scratch_rows;

		groups->output->lanes[l] = groups->states[l] ? words : NULL;
		if (groups->states[l] == NULL)
			continue;
		gather_words(words, groups->states[l], ids, rows);
		if (groups->shape.lanes[l].open != NULL)
			close_states(groups, l, words, rows);
	}
	groups->position += rows;
	groups->output->rows = rows;
	return groups->output;
}

void
groups_reset(Groups *groups)
{
	if (groups->cells != NULL && groups->cell_count > 32.0 * groups->count)
		set_cells(groups, false);
	else if (groups->cells != NULL)
		memset(groups->cells, 0, sizeof(uint32) * (Size) groups->cell_count);
	else if (groups->slots != NULL)
		memset(groups->slots, 0, sizeof(uint64) << groups->slot_bits);
	groups->order = release(groups->order);
	groups->count = groups->position = 0;
	MemoryContextReset(groups->pool.context);
	groups->pool.malloced = 0;
}
