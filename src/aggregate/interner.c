/*
 * interner.c
 *	  An open-addressing table from images to codes.
 *
 * A slot holds values of up to eight bytes itself, so the usual probe touches
 * one cache line and follows no pointer; simplehash cannot do that.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "aggregate/batch.h"
#include "aggregate/interner.h"
#include "aggregate/large_table.h"

#define INITIAL_SLOT_BITS 6
#define CACHED_SLOT_BITS 15
#define PREFETCH_ROWS 64
#define RECENT_BITS 10
#define RECENT_MAX_VALUES 256

typedef struct InternerSlot
{
	uint64 word;
	uint32 size;
	uint32 entry; /* the code plus one; zero in a free slot */
} InternerSlot;

/* A short varlena as it lies in a tuple, header included, and its code. */
typedef struct RecentValue
{
	uint64 head;
	uint64 tail;
	uint32 code;
} RecentValue;

static inline uint64
slot_home(const Interner *interner, uint64 word)
{
	return hash_word(word) >> (64 - interner->slot_bits);
}

static inline uint64
slot_count(const Interner *interner)
{
	return UINT64CONST(1) << interner->slot_bits;
}

static void
allocate_slots(Interner *interner, int bits)
{
	interner->slot_bits = bits;
	interner->slots = large_table_allocate(interner->context, sizeof(InternerSlot) << bits);
}

Interner *
interner_create(Oid type)
{
	Interner *interner = palloc_object(Interner);

	interner->type = value_type(type);
	interner->context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext interner", 0, 4096, 262144);
	interner_reset(interner);
	return interner;
}

void
interner_reset(Interner *interner)
{
	MemoryContextReset(interner->context);
	interner->count = 0;
	interner->null_code = NO_CODE;
	interner->recent = NULL;
	allocate_slots(interner, INITIAL_SLOT_BITS);
	interner->values =
		MemoryContextAlloc(interner->context, sizeof(Datum) * slot_count(interner) / 2);
}

void
interner_destroy(Interner *interner)
{
	MemoryContextDelete(interner->context);
	pfree(interner);
}

Size
interner_memory(const Interner *interner)
{
	return MemoryContextMemAllocated(interner->context, false);
}

static void
grow(Interner *interner)
{
	InternerSlot *old = interner->slots;
	uint64 old_count = slot_count(interner);

	allocate_slots(interner, interner->slot_bits + 1);
	interner->values = repalloc_huge(interner->values, sizeof(Datum) * old_count);
	for (uint64 i = 0; i < old_count; i++)
	{
		if (old[i].entry == 0)
			continue;

		uint64 at = slot_home(interner, old[i].word);

		while (interner->slots[at].entry != 0)
			at = (at + 1) & (slot_count(interner) - 1);
		interner->slots[at] = old[i];
	}
	large_table_free(old);
}

static uint32
append_value(Interner *interner, Datum value)
{
	uint32 code = interner->count++;

	interner->values[code] = value;
	if (interner->count == slot_count(interner) / 2)
		grow(interner);
	return code;
}

static pg_noinline uint32
insert(Interner *interner, InternerSlot *slot, uint64 word, uint32 size, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(interner->context);

	value = value_copy(&interner->type, value);
	MemoryContextSwitchTo(caller);
	*slot = (InternerSlot){word, size, interner->count + 1};
	return append_value(interner, value);
}

/* What a value is looked up by. */
typedef struct Probe
{
	Image image;
	uint64 word;
} Probe;

static pg_attribute_always_inline Probe
make_probe(const Interner *interner, Datum value, bool by_value)
{
	Image image = by_value ? (Image){NULL, 0} : value_image(&interner->type, value);

	return (Probe){image, by_value ? value : image_word(image)};
}

static pg_attribute_always_inline uint32
encode_probe(Interner *interner, Datum value, Probe probe)
{
	Image image = probe.image;
	uint64 word = probe.word;

	for (uint64 at = slot_home(interner, word);; at = (at + 1) & (slot_count(interner) - 1))
	{
		InternerSlot *slot = &interner->slots[at];

		if (unlikely(slot->entry == 0))
			return insert(interner, slot, word, image.size, value);
		if (slot->word == word && slot->size == image.size &&
			(image.size <= 8 ||
			 images_equal(image, value_image(&interner->type, interner->values[slot->entry - 1]))))
			return slot->entry - 1;
	}
}

static pg_attribute_always_inline uint32
encode(Interner *interner, Datum value, bool by_value)
{
	return encode_probe(interner, value, make_probe(interner, value, by_value));
}

uint32
interner_encode_one(Interner *interner, Datum value, bool isnull)
{
	if (!isnull)
		return encode(interner, value_normalize(&interner->type, value), interner->type.by_value);
	if (interner->null_code == NO_CODE)
		interner->null_code = append_value(interner, (Datum) 0);
	return interner->null_code;
}

uint32
interner_find(const Interner *interner, Datum word)
{
	uint64 at = slot_home(interner, word);

	while (interner->slots[at].entry != 0 && interner->slots[at].word != word)
		at = (at + 1) & (slot_count(interner) - 1);
	return interner->slots[at].entry - 1;
}

static inline uint64
two_loads(const char *first, const char *second)
{
	uint32 halves[2];

	memcpy(&halves[0], first, sizeof(uint32));
	memcpy(&halves[1], second, sizeof(uint32));
	return (uint64) halves[0] << 32 | halves[1];
}

/*
 * The usual text dimension has a few short values, in no order. Four
 * overlapping loads cover 4 to 16 bytes without a branch on the length, which
 * the processor could not predict.
 */
static void
encode_short_strings(Interner *interner, const Datum *values, int rows, uint32 *codes)
{
	if (interner->recent == NULL)
		interner->recent =
			MemoryContextAllocZero(interner->context, sizeof(RecentValue) << RECENT_BITS);

	RecentValue *recent = interner->recent;

	for (int i = 0; i < rows; i++)
	{
		const char *data = DatumGetPointer(values[i]);
		Size size = VARSIZE_1B(data);

		if (unlikely(!VARATT_IS_1B(data) || size - 4 > 12))
		{
			codes[i] = encode(interner, values[i], false);
			continue;
		}

		uint64 head = two_loads(data, data + size / 8 * 4);
		uint64 tail = two_loads(data + size - 4, data + size - 4 - size / 8 * 4);
		RecentValue *entry = &recent[hash_word(head + 3 * tail) >> (64 - RECENT_BITS)];

		if (unlikely(entry->head != head || entry->tail != tail))
			*entry = (RecentValue){head, tail, encode(interner, values[i], false)};
		codes[i] = entry->code;
	}
}

/* In a large table a slot, its pointer and the value each miss the cache, so the misses overlap. */
static void
encode_prefetched(Interner *interner, const Datum *values, int rows, uint32 *codes)
{
	Probe probes[PREFETCH_ROWS];
	uint32 entries[PREFETCH_ROWS];

	for (int i = 0; i < rows; i++)
	{
		probes[i] = make_probe(interner, values[i], interner->type.by_value);
		__builtin_prefetch(&interner->slots[slot_home(interner, probes[i].word)]);
	}
	for (int i = 0; i < rows; i++)
	{
		entries[i] = probes[i].image.size > 8
						 ? interner->slots[slot_home(interner, probes[i].word)].entry
						 : 0;
		__builtin_prefetch(&interner->values[Max(entries[i], 1) - 1]);
	}
	for (int i = 0; i < rows; i++)
		if (entries[i] != 0)
			__builtin_prefetch(DatumGetPointer(interner->values[entries[i] - 1]));
	for (int i = 0; i < rows; i++)
		codes[i] = encode_probe(interner, values[i], probes[i]);
}

static void
encode_values(Interner *interner, const Datum *values, int rows, uint32 *codes)
{
	if (interner->slot_bits > CACHED_SLOT_BITS)
		for (int i = 0; i < rows; i += PREFETCH_ROWS)
			encode_prefetched(interner, values + i, Min(rows - i, PREFETCH_ROWS), codes + i);
	else if (interner->type.by_value)
		for (int i = 0; i < rows; i++)
			codes[i] = encode(interner, values[i], true);
	else if (interner->type.length == -1 && interner->count <= RECENT_MAX_VALUES &&
			 rows > RECENT_MAX_VALUES)
		encode_short_strings(interner, values, rows, codes);
	else
		for (int i = 0; i < rows; i++)
			codes[i] = encode(interner, values[i], false);
}

/* NULL must have its code already. */
static void
encode_between_nulls(Interner *interner, const Vector *vector, int rows, uint32 *codes)
{
	Datum values[BATCH_ROWS];
	uint32 value_codes[BATCH_ROWS + 1];
	int count = 0;

	Assert(rows <= BATCH_ROWS);
	for (int i = 0; i < rows; i++)
	{
		values[count] = value_normalize(&interner->type, vector->values[i]);
		count += !vector->nulls[i];
	}
	if (count > 0)
		encode_values(interner, values, count, value_codes);
	value_codes[count] = interner->null_code;
	for (int i = 0, next = 0; i < rows; next += !vector->nulls[i++])
		codes[i] = value_codes[vector->nulls[i] ? count : next];
}

void
interner_encode(Interner *interner, const Vector *vector, int rows, uint32 *codes)
{
	if (vector->nulls == NULL)
		encode_values(interner, vector->values, rows, codes);
	else if (interner->null_code != NO_CODE)
		encode_between_nulls(interner, vector, rows, codes);
	else
		for (int i = 0; i < rows; i++)
			codes[i] = interner_encode_one(interner, vector->values[i], vector->nulls[i]);
}

static inline int
compare_codes(const uint32 *a, const uint32 *b, const Interner *interner)
{
	if (*a == interner->null_code || *b == interner->null_code)
		return (*b == interner->null_code) - (*a == interner->null_code);
	return value_compare(&interner->type, interner->values[*a], interner->values[*b]);
}

#define ST_SORT sort_codes
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b, interner) compare_codes(a, b, interner)
#define ST_COMPARE_ARG_TYPE const Interner
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
interner_sort(const Interner *interner, uint32 *codes, uint32 count)
{
	sort_codes(codes, count, interner);
}
