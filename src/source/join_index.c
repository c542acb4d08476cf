/*
 * join_index.c
 *	  An array for integer keys that lie close together, and a hash table for all others.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "aggregate/large_table.h"
#include "catalog/cube.h"
#include "source/join_index.h"

#define ARRAY_CELLS_PER_KEY 6
#define SMALL_ARRAY_CELLS 65536
#define USUAL_KEY_BYTES 32
#define FIRST_HASH 1
#define FULL_LOAD 0.8
#define SPARSE_LOAD 0.4
#define SPARSE_SHARE 8

/* Equality is that of images, or else the operator's; the arrays are by JoinSide. */
typedef struct KeyColumn
{
	ValueType own_type;
	bool by_image;
	Oid collation;
	FmgrInfo hash[2];
	FmgrInfo equals_own[2];
} KeyColumn;

/*
 * A slot has one word for each column of its key. That is the value itself, or
 * an image of up to seven bytes with its size and a set low bit, or else a
 * pointer to a copy.
 */
#define MAX_INLINE_BYTES 7

struct JoinIndex
{
	MemoryContext context;
	int ncolumns;
	KeyColumn columns[MAX_JOIN_KEYS];
	int partition_bits;
	Size memory;

	/* From the survey */
	uint64 surveyed;
	int64 lowest;
	int64 highest;

	uint32 *cells; /* by (key - lowest) >> partition_bits */

	/* Each slot is a hash's high half and an entry, followed by the key. */
	char *slots;
	Size slot_size;
	int slot_bits;
	uint32 count;
};

static void
prepare_column(KeyColumn *column, const JoinKey *key)
{
	Oid operator= key->condition->opno;
	RegProcedure hashes[2];
	Oid own_operator;

	column->own_type = value_type(exprType((Node *) key->own));
	column->by_image =
		operator_compares_images(key->condition->opfuncid, key->condition->inputcollid);
	column->collation = key->condition->inputcollid;
	if (column->by_image)
		return;
	if (!get_op_hash_functions(operator, & hashes[SIDE_FOREIGN], &hashes[SIDE_OWN]) ||
		!get_compatible_hash_operators(operator, NULL, &own_operator))
		elog(ERROR, "could not find hash functions for operator %u", operator);
	fmgr_info(hashes[SIDE_FOREIGN], &column->hash[SIDE_FOREIGN]);
	fmgr_info(hashes[SIDE_OWN], &column->hash[SIDE_OWN]);
	fmgr_info(get_opcode(operator), &column->equals_own[SIDE_FOREIGN]);
	fmgr_info(get_opcode(own_operator), &column->equals_own[SIDE_OWN]);
}

JoinIndex *
join_index_create(List *join_keys)
{
	JoinIndex *index = palloc0_object(JoinIndex);

	index->context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext join index", 0, 8192, 262144);
	index->lowest = PG_INT64_MAX;
	index->highest = PG_INT64_MIN;
	foreach_ptr(JoinKey, key, join_keys)
		prepare_column(&index->columns[index->ncolumns++], key);
	index->slot_size = sizeof(uint64) * (1 + index->ncolumns);
	return index;
}

bool
join_index_wants_survey(const JoinIndex *index)
{
	return index->ncolumns == 1 && index->columns[0].by_image &&
		   index->columns[0].own_type.by_value;
}

void
join_index_survey(JoinIndex *index, const JoinBatch *keys)
{
	for (int i = 0; i < keys->rows; i++)
		if (!vector_is_null(keys->columns[0], i))
		{
			index->lowest = Min(index->lowest, (int64) keys->columns[0]->values[i]);
			index->highest = Max(index->highest, (int64) keys->columns[0]->values[i]);
			index->surveyed++;
		}
}

bool
join_index_reset(JoinIndex *index, int partition_bits, Size memory)
{
	uint64 span = (uint64) (index->highest - index->lowest);

	MemoryContextReset(index->context);
	index->partition_bits = partition_bits;
	index->memory = memory;
	index->cells = NULL;
	index->count = 0;
	if (index->surveyed > 0 && span < Max(ARRAY_CELLS_PER_KEY * index->surveyed, SMALL_ARRAY_CELLS))
	{
		Size size = sizeof(uint32) * ((span >> partition_bits) + 1);

		index->cells = size <= memory ? large_table_allocate(index->context, size) : NULL;
		return index->cells != NULL;
	}
	index->slot_bits = 6;
	index->slots = large_table_allocate(index->context, index->slot_size << index->slot_bits);
	return true;
}

Size
join_index_memory(const JoinIndex *index)
{
	return MemoryContextMemAllocated(index->context, false);
}

static inline uint64
inline_image(Image image)
{
	const uint8 *bytes = (const uint8 *) image.data;
	uint64 word = image_word(image);

	/* That has the last four bytes in its low half; up to three more come first. */
	if (image.size >= 4)
		word = (uint64) (bytes[0] | bytes[1] << 8 | bytes[2] << 16) << 32 | (uint32) word;
	return word << 8 | image.size << 1 | 1;
}

static inline bool
is_inline(const KeyColumn *column, uint64 word)
{
	return column->by_image && (column->own_type.by_value || (word & 1) != 0);
}

/* The word for a value that needs no copy; for a longer image, an even hash. */
static inline uint64
key_word(const KeyColumn *column, Datum value)
{
	if (column->own_type.by_value || !column->by_image)
		return value;

	Image image = value_image(&column->own_type, value);

	return image.size <= MAX_INLINE_BYTES ? inline_image(image) : hash_word(image_word(image)) << 1;
}

static inline uint64
mix_key(uint64 hash, uint64 word)
{
	return hash_word(hash + word) | 1;
}

/* The high half picks a slot, and the low half a partition. Zero stands for a NULL key. */
void
join_index_hash(const JoinIndex *index, const JoinBatch *keys, uint64 *hashes)
{
	for (int i = 0; i < keys->rows; i++)
		hashes[i] = FIRST_HASH;
	for (int c = 0; c < index->ncolumns; c++)
	{
		KeyColumn *column = unconstify(KeyColumn *, &index->columns[c]);

		for (int i = 0; i < keys->rows; i++)
		{
			Datum value = keys->columns[c]->values[i];

			if (hashes[i] == 0 || vector_is_null(keys->columns[c], i))
				hashes[i] = 0;
			else if (column->by_image)
				hashes[i] = mix_key(hashes[i], key_word(column, value));
			else
				hashes[i] =
					mix_key(hashes[i], DatumGetUInt32(FunctionCall1Coll(&column->hash[keys->side],
																		column->collation, value)));
		}
	}
}

void
join_index_partitions(const JoinIndex *index, const JoinBatch *keys, uint32 *partitions)
{
	uint32 mask = (1U << index->partition_bits) - 1;
	uint64 hashes[BATCH_ROWS];

	if (index->cells != NULL)
	{
		for (int i = 0; i < keys->rows; i++)
			partitions[i] = vector_is_null(keys->columns[0], i)
								? NO_PARTITION
								: (keys->columns[0]->values[i] - index->lowest) & mask;
		return;
	}
	join_index_hash(index, keys, hashes);
	for (int i = 0; i < keys->rows; i++)
		partitions[i] = hashes[i] == 0 ? NO_PARTITION : (hashes[i] >> 16) & mask;
}

static inline uint64 *
slot_at(const JoinIndex *index, uint64 position)
{
	return (uint64 *) (index->slots +
					   index->slot_size * (position & ((UINT64CONST(1) << index->slot_bits) - 1)));
}

static inline bool
keys_equal(const JoinIndex *index, const uint64 *stored, const JoinBatch *keys, int row)
{
	for (int c = 0; c < index->ncolumns; c++)
	{
		KeyColumn *column = unconstify(KeyColumn *, &index->columns[c]);
		Datum value = keys->columns[c]->values[row];
		bool equal;

		if (!column->by_image)
			equal = DatumGetBool(FunctionCall2Coll(&column->equals_own[keys->side],
												   column->collation, value, stored[c]));
		else if (is_inline(column, stored[c]))
			equal = key_word(column, value) == stored[c];
		else
			equal = value_compare(&column->own_type, value, stored[c]) == 0;
		if (!equal)
			return false;
	}
	return true;
}

/* The slot that has the row's key, or the free one where it belongs. */
static inline uint64 *
find_slot(const JoinIndex *index, const JoinBatch *keys, int row, uint64 hash)
{
	for (uint64 position = hash >> (64 - index->slot_bits);; position++)
	{
		uint64 *slot = slot_at(index, position);

		if (*slot == 0 ||
			((*slot ^ hash) <= PG_UINT32_MAX && keys_equal(index, slot + 1, keys, row)))
			return slot;
	}
}

static void
grow(JoinIndex *index)
{
	char *old = index->slots;
	Size old_size = index->slot_size << index->slot_bits++;

	index->slots = large_table_allocate(index->context, index->slot_size << index->slot_bits);
	for (const char *slot = old; slot < old + old_size; slot += index->slot_size)
	{
		uint64 position = *(const uint64 *) slot >> (64 - index->slot_bits);

		CHECK_FOR_INTERRUPTS();
		if (*(const uint64 *) slot == 0)
			continue;
		while (*slot_at(index, position) != 0)
			position++;
		memcpy(slot_at(index, position), slot, index->slot_size);
	}
	large_table_free(old);
}

/* Collisions cost time, so a table stays sparse while memory is plenty. */
static bool
is_crowded(const JoinIndex *index)
{
	bool has_room = (index->slot_size << index->slot_bits) <= index->memory / SPARSE_SHARE;

	return index->count >
		   (has_room ? SPARSE_LOAD : FULL_LOAD) * (double) (UINT64CONST(1) << index->slot_bits);
}

static void
fill_slot(JoinIndex *index, uint64 *slot, const JoinBatch *keys, int row)
{
	MemoryContext caller = MemoryContextSwitchTo(index->context);
	uint64 *stored = slot + 1;

	for (int c = 0; c < index->ncolumns; c++)
	{
		const KeyColumn *column = &index->columns[c];

		stored[c] = key_word(column, keys->columns[c]->values[row]);
		if (!is_inline(column, stored[c]))
			stored[c] = value_copy(&column->own_type, keys->columns[c]->values[row]);
	}
	MemoryContextSwitchTo(caller);
	index->count++;
	if (is_crowded(index))
		grow(index);
}

static void
hash_and_prefetch(const JoinIndex *index, const JoinBatch *keys, uint64 *hashes)
{
	join_index_hash(index, keys, hashes);
	for (int i = 0; i < keys->rows; i++)
		__builtin_prefetch(slot_at(index, hashes[i] >> (64 - index->slot_bits)));
}

/* Which of two entries for one key stays; zero if they clash. */
static inline uint32
prevailing(uint32 old, uint32 new)
{
	return old == 0 || (old & WEAK_ENTRY) ? new : (new &WEAK_ENTRY) ? old : 0;
}

int
join_index_insert(JoinIndex *index, const JoinBatch *keys, const uint32 *entries)
{
	uint64 hashes[BATCH_ROWS];

	if (index->cells != NULL)
	{
		for (int i = 0; i < keys->rows; i++)
		{
			uint64 offset = keys->columns[0]->values[i] - index->lowest;

			if (offset > (uint64) (index->highest - index->lowest))
				ereport(
					ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("a lookup's join key changed while it was being read"),
					errhint(
						"Check that the functions in the join condition really are IMMUTABLE."));

			uint32 *cell = &index->cells[offset >> index->partition_bits];

			*cell = prevailing(*cell, entries[i]);
			if (*cell == 0)
				return i;
		}
		return -1;
	}
	hash_and_prefetch(index, keys, hashes);
	for (int i = 0; i < keys->rows; i++)
	{
		uint64 *slot = find_slot(index, keys, i, hashes[i]);
		bool is_new = *slot == 0;
		uint32 entry = prevailing((uint32) *slot, entries[i]);

		if (entry == 0)
			return i;
		*slot = (hashes[i] & ~(uint64) PG_UINT32_MAX) | entry;
		if (is_new)
			fill_slot(index, slot, keys, i);
	}
	return -1;
}

static void
probe_cells(const JoinIndex *index, const Vector *keys, int rows, uint32 *restrict entries)
{
	const uint32 *cells = index->cells;
	uint64 lowest = index->lowest;
	uint64 span = (uint64) index->highest - lowest;
	int shift = index->partition_bits;

	for (int i = 0; i < rows; i++)
	{
		uint64 offset = keys->values[i] - lowest;

		entries[i] = offset <= span ? cells[offset >> shift] & ~WEAK_ENTRY : 0;
	}
	for (int i = 0; keys->nulls != NULL && i < rows; i++)
		entries[i] = keys->nulls[i] ? 0 : entries[i];
}

/*
 * Finds for each row the first slot that is free or has its hash. The rows that
 * must go on wait for the next round, since a branch could not be predicted.
 */
static void
find_candidates(const JoinIndex *index, uint64 *hashes, int rows, const uint64 **restrict found)
{
	int shift = 64 - index->slot_bits;
	uint16 waiting[BATCH_ROWS];

	for (int i = 0; i < rows; i++)
		waiting[i] = i;
	for (uint64 step = 0; rows > 0; step++)
	{
		int still_waiting = 0;

		for (int w = 0; w < rows; w++)
		{
			int i = waiting[w];
			const uint64 *slot = slot_at(index, (hashes[i] >> shift) + step);

			found[i] = slot;
			waiting[still_waiting] = i;
			still_waiting += (*slot != 0) & ((*slot ^ hashes[i]) > PG_UINT32_MAX);
		}
		rows = still_waiting;
	}
}

/* The usual text key: one column, and short enough to be inline. False if some are not. */
static bool
probe_short_strings(const JoinIndex *index, const JoinBatch *keys, uint32 *restrict entries)
{
	const Datum *values = keys->columns[0]->values;
	const uint64 *slots = (const uint64 *) index->slots;
	int shift = 64 - index->slot_bits;
	int rows = keys->rows;
	uint64 words[BATCH_ROWS];
	uint64 hashes[BATCH_ROWS];
	const uint64 *found[BATCH_ROWS];

	for (int i = 0; i < rows; i++)
	{
		const char *key = DatumGetPointer(values[i]);

		if (unlikely(!VARATT_IS_1B(key) || VARSIZE_1B(key) - 1U > MAX_INLINE_BYTES))
			return false;
		words[i] = inline_image((Image){VARDATA_1B(key), VARSIZE_1B(key) - 1});
		hashes[i] = mix_key(FIRST_HASH, words[i]);
		__builtin_prefetch(&slots[2 * (hashes[i] >> shift)]);
	}
	find_candidates(index, hashes, rows, found);
	for (int i = 0; i < rows; i++)
	{
		const uint64 *slot = found[i];

		if (unlikely(slot[1] != words[i] && slot[0] != 0))
			slot = find_slot(index, keys, i, hashes[i]);
		entries[i] = (uint32) *slot & ~WEAK_ENTRY;
	}
	return true;
}

static void
probe_slots(const JoinIndex *index, const JoinBatch *keys, uint32 *restrict entries)
{
	uint64 hashes[BATCH_ROWS];
	const uint64 *found[BATCH_ROWS];

	hash_and_prefetch(index, keys, hashes);
	find_candidates(index, hashes, keys->rows, found);

	/* The copies of the keys miss the cache too. */
	for (int c = 0; c < index->ncolumns; c++)
		for (int i = 0; !index->columns[c].own_type.by_value && i < keys->rows; i++)
			if (!is_inline(&index->columns[c], found[i][1 + c]))
			{
				__builtin_prefetch(DatumGetPointer(found[i][1 + c]));
				__builtin_prefetch(DatumGetPointer(found[i][1 + c]) + USUAL_KEY_BYTES);
			}
	for (int i = 0; i < keys->rows; i++)
	{
		const uint64 *slot = found[i];

		if (hashes[i] != 0 && *slot != 0 && unlikely(!keys_equal(index, slot + 1, keys, i)))
			slot = find_slot(index, keys, i, hashes[i]);
		entries[i] = hashes[i] == 0 ? 0 : (uint32) *slot & ~WEAK_ENTRY;
	}
}

void
join_index_probe(const JoinIndex *index, const JoinBatch *keys, uint32 *entries)
{
	bool is_one_string = index->ncolumns == 1 && index->columns[0].by_image &&
						 index->columns[0].own_type.length == -1 && keys->columns[0]->nulls == NULL;

	if (index->cells != NULL)
		probe_cells(index, keys->columns[0], keys->rows, entries);
	else if (!is_one_string || !probe_short_strings(index, keys, entries))
		probe_slots(index, keys, entries);
}
