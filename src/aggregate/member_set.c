/*
 * member_set.c
 *	  Unions of member sets.
 *
 * A box has the members in ascending order, or else their count and a Roaring
 * bitmap in its portable format, padded to an odd size. An open set collects
 * members in a buffer, and moves them to a bitmap only once they are many.
 */
#include "postgres.h"

#include <roaring/roaring.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "aggregate/member_set.h"
#include "aggregate/radix_sort.h"

#define MIN_BUFFER 8
#define MAX_BUFFER 8192
#define SHORT_BUFFER 48

/* From this size, a union turns its containers into plain bits rather than merge sorted arrays. */
#define CROWDED_CONTAINER_BYTES 512

/* A bitmap takes two bytes for a member, and this many for each 65,536 that it has some of. */
#define CONTAINER_BYTES 8
#define MIN_BITMAP_MEMBERS 32

/* In memory a container also has two chunks of malloc's, and a place in three arrays. */
#define CONTAINER_OVERHEAD 80

/* A union's memory over its inputs' stored size, at worst: arrays double, or turn into bitsets. */
#define UNION_GROWTH 6

/* malloc asks the system for more than it is asked for. */
#define MALLOC_SLACK (256 * 1024)

/* From the specification of Roaring's portable format. */
#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define MIN_CONTAINERS_WITH_OFFSETS 4
#define MAX_ARRAY_MEMBERS 4096
#define BITSET_BYTES 8192

/* CRoaring uses malloc, so each bitmap is tied to a memory context. */
typedef struct HeldBitmap
{
	MemoryContextCallback callback;
	roaring_bitmap_t *bitmap;
	Size bytes; /* if it were stored */
} HeldBitmap;

typedef struct OpenSet
{
	HeldBitmap *held; /* or NULL */
	uint32 count;
	uint32 capacity;
	uint32 buffer[FLEXIBLE_ARRAY_MEMBER];
} OpenSet;

typedef struct Members
{
	uint32 *members;
	Size count;
} Members;

static void
free_bitmap(void *argument)
{
	HeldBitmap *held = argument;

	if (held->bitmap != NULL)
		roaring_bitmap_free(held->bitmap);
	held->bitmap = NULL;
}

static HeldBitmap *
hold_nothing(void)
{
	HeldBitmap *held = palloc0_object(HeldBitmap);

	held->callback = (MemoryContextCallback){free_bitmap, held};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &held->callback);
	return held;
}

pg_noreturn static void
report_damage(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a cube has a damaged distinct count"),
			errhint("Rebuild it with REFRESH CUBE ... FULL."));
}

static bool
is_bitmap(const Box *set)
{
	if (unlikely(set->size > 0 && set->size < sizeof(uint32)))
		report_damage();
	return set->size % 2 == 1;
}

static const uint8 *
take(Image *rest, Size size)
{
	if (size > rest->size)
		report_damage();
	rest->data += size;
	rest->size -= size;
	return (const uint8 *) rest->data - size;
}

static uint32
take_word(Image *rest)
{
	uint32 word;

	memcpy(&word, take(rest, sizeof(word)), sizeof(word));
	return word;
}

/* In the machine's byte order, as CRoaring reads it. */
static inline uint16
short_at(const uint8 *bytes, Size i)
{
	uint16 value;

	memcpy(&value, bytes + sizeof(value) * i, sizeof(value));
	return value;
}

static bool
runs_are_sound(Image *rest, uint32 members)
{
	Size nruns = short_at(take(rest, 2), 0);
	const uint8 *runs = take(rest, 4 * nruns);
	uint32 end = 0;

	for (Size i = 0; i < nruns; i++)
	{
		uint32 start = short_at(runs, 2 * i);
		uint32 length = short_at(runs, 2 * i + 1) + 1;

		if (start < end)
			return false;
		end = start + length;
		members -= length;
	}
	return members == 0 && end <= PG_UINT16_MAX + 1;
}

vectorized static bool
array_is_sound(const uint8 *array, uint32 members)
{
	uint16 disorder = 0;

	for (Size i = 1; i < members; i++)
		disorder |= short_at(array, i) <= short_at(array, i - 1);
	return disorder == 0;
}

vectorized static bool
bitset_is_sound(const uint8 *bitset, uint32 members)
{
	for (Size at = 0; at < BITSET_BYTES; at += sizeof(uint64))
	{
		uint64 word;

		memcpy(&word, bitset + at, sizeof(word));
		members -= __builtin_popcountll(word);
	}
	return members == 0;
}

/*
 * CRoaring checks only lengths, and overruns its buffers later if the contents are
 * wrong. Returns the number of containers.
 */
static Size
check_bitmap(const Box *set)
{
	Image rest = {set->data + sizeof(uint32), set->size - sizeof(uint32)};
	uint32 cookie = take_word(&rest);
	bool has_runs = (uint16) cookie == COOKIE_WITH_RUNS;
	Size count = has_runs ? (cookie >> 16) + 1 : take_word(&rest);
	const uint8 *is_run = take(&rest, has_runs ? (count + 7) / 8 : 0);
	const uint8 *headers = take(&rest, 4 * count);
	bool sound = has_runs || cookie == COOKIE_WITHOUT_RUNS;
	int64 total = 0;

	take(&rest, !has_runs || count >= MIN_CONTAINERS_WITH_OFFSETS ? 4 * count : 0);
	for (Size i = 0; sound && i < count; i++)
	{
		uint32 members = short_at(headers, 2 * i + 1) + 1;

		if (i > 0 && short_at(headers, 2 * i) <= short_at(headers, 2 * i - 2))
			sound = false;
		else if (has_runs && (is_run[i / 8] >> i % 8 & 1))
			sound = runs_are_sound(&rest, members);
		else if (members <= MAX_ARRAY_MEMBERS)
			sound = array_is_sound(take(&rest, sizeof(uint16) * members), members);
		else
			sound = bitset_is_sound(take(&rest, BITSET_BYTES), members);
		total += members;
	}
	if (!sound || total != member_set_count(set))
		report_damage();
	return count;
}

static Size
held_containers(const HeldBitmap *held)
{
	return held->bitmap ? held->bitmap->high_low_container.size : 0;
}

static Size
held_memory(const HeldBitmap *held)
{
	return held->bytes + held_containers(held) * CONTAINER_OVERHEAD;
}

static bool
is_crowded(const HeldBitmap *held)
{
	return held->bytes >= held_containers(held) * CROWDED_CONTAINER_BYTES;
}

pg_noreturn static void
report_no_memory(void)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
			errdetail("Failed on the set of a distinct count."));
}

/*
 * Most of CRoaring crashes if malloc fails, and old versions take no other
 * allocator. So this goes before whatever allocates, and tries for the most that
 * may be needed. The slack is enough to convert containers one at a time.
 */
static void
require_memory(Size bytes)
{
	void *volatile trial = malloc(bytes + MALLOC_SLACK);

	if (trial == NULL)
		report_no_memory();
	free(trial);
}

/* For making a bitmap of this stored size, and then for unite(). */
static void
require_memory_to_add(const HeldBitmap *held, Size containers, Size bytes)
{
	Size own = held_containers(held);
	Size growth =
		is_crowded(held) ? Min(containers, own) * BITSET_BYTES : UNION_GROWTH * held->bytes;

	require_memory(growth + UNION_GROWTH * bytes + (own + 2 * containers) * CONTAINER_OVERHEAD);
}

/* Takes the bitmap over. Returns the change in memory. Any but the first calls for repair(). */
static int64
unite(HeldBitmap *held, roaring_bitmap_t *bitmap)
{
	Size before = held_memory(held);

	if (bitmap == NULL)
		report_no_memory();
	if (held->bitmap == NULL)
		held->bitmap = bitmap;
	else
	{
		roaring_bitmap_lazy_or_inplace(held->bitmap, bitmap, is_crowded(held));
		roaring_bitmap_free(bitmap);
	}
	held->bytes = roaring_bitmap_portable_size_in_bytes(held->bitmap);
	return (int64) (held_memory(held) - before);
}

static void
repair(HeldBitmap *held)
{
	require_memory(0);
	roaring_bitmap_repair_after_lazy(held->bitmap);
}

static int64
unite_box(HeldBitmap *held, const Box *set)
{
	require_memory_to_add(held, check_bitmap(set), set->size);
	return unite(held, roaring_bitmap_portable_deserialize_safe(set->data + sizeof(uint32),
																set->size - sizeof(uint32)));
}

static Size
count_containers(const uint32 *sorted, Size count)
{
	Size containers = 1;

	for (Size i = 1; i < count; i++)
		containers += (sorted[i] ^ sorted[i - 1]) > PG_UINT16_MAX;
	return containers;
}

static int64
unite_members(HeldBitmap *held, const uint32 *sorted, Size count)
{
	require_memory_to_add(held, count_containers(sorted, count), sizeof(uint16) * count);
	return unite(held, roaring_bitmap_of_ptr(count, sorted));
}

static const Box *
write_bitmap(HeldBitmap *held)
{
	uint32 count = (uint32) roaring_bitmap_get_cardinality(held->bitmap);

	roaring_bitmap_run_optimize(held->bitmap);

	Size size = (sizeof(count) + roaring_bitmap_portable_size_in_bytes(held->bitmap)) | 1;
	Box *box = palloc(sizeof(Box) + size);

	box->size = size;
	box->data[size - 1] = 0;
	memcpy(box->data, &count, sizeof(count));
	require_memory(0);
	roaring_bitmap_portable_serialize(held->bitmap, box->data + sizeof(count));
	free_bitmap(held);
	return box;
}

int64
member_set_count(const Box *set)
{
	if (set == NULL)
		return 0;
	if (!is_bitmap(set))
		return (int64) (set->size / sizeof(uint32));

	/* No bitmap is empty, so zero is the count of a full one, wrapped round. */
	return (int64) (*(const uint32 *) set->data - 1) + 1;
}

/* In whichever form is smaller. Reorders the members. */
static const Box *
write_members(uint32 *members, Size count)
{
	count = sort_unique(members, (uint32) count);
	if (count >= MIN_BITMAP_MEMBERS &&
		count_containers(members, count) * CONTAINER_BYTES < count * sizeof(uint16))
	{
		HeldBitmap *held = hold_nothing();

		unite_members(held, members, count);
		return write_bitmap(held);
	}

	Box *box = palloc(sizeof(Box) + sizeof(uint32) * count);

	box->size = sizeof(uint32) * count;
	memcpy(box->data, members, box->size);
	return box;
}

/* The buffer must be sorted. */
static void
empty_buffer(OpenSet *set, StatePool *pool)
{
	set->held = set->held ? set->held : hold_nothing();
	pool->malloced += unite_members(set->held, set->buffer, set->count);
	set->count = 0;
}

static pg_noinline OpenSet *
make_room(OpenSet *set, StatePool *pool)
{
	/* Sorting a short buffer again and again would save little. */
	if (set->capacity > SHORT_BUFFER)
		set->count = sort_unique(set->buffer, set->count);
	if (set->count <= set->capacity / 4)
		return set;
	if (set->capacity >= MAX_BUFFER)
	{
		empty_buffer(set, pool);
		return set;
	}

	/* Whole chunks are powers of two. */
	Size size = 2 * pg_nextpower2_size_t(sizeof(OpenSet) + sizeof(uint32) * set->capacity);

	set = repalloc(set, size);
	set->capacity = (size - sizeof(OpenSet)) / sizeof(uint32);
	return set;
}

static inline OpenSet *
add_member(OpenSet *set, uint32 member, StatePool *pool)
{
	if (unlikely(set->count == set->capacity))
		set = make_room(set, pool);
	set->buffer[set->count++] = member;
	return set;
}

static uint32
input_member(int64 input)
{
	return (uint32) (input >> WORD_TAG_BITS);
}

static int64
absorb(void *argument, int64 state, int64 input, StatePool *pool)
{
	OpenSet *set = word_pointer(state);
	const Box *box = (const Box *) input;

	/* A single member needs no memory. */
	if (word_tag(input) == WORD_INPUT && (state == 0 || state == input))
		return input;
	if (word_tag(state) != WORD_OPEN)
	{
		set = palloc(sizeof(OpenSet) + sizeof(uint32) * MIN_BUFFER);
		*set = (OpenSet){NULL, state != 0, MIN_BUFFER};
		set->buffer[0] = input_member(state);
	}
	if (word_tag(input) == WORD_INPUT)
		set = add_member(set, input_member(input), pool);
	else if (is_bitmap(box))
	{
		CHECK_FOR_INTERRUPTS();
		set->held = set->held ? set->held : hold_nothing();
		pool->malloced += unite_box(set->held, box);
	}
	else
		for (Size i = 0; i < box->size / sizeof(uint32); i++)
			set = add_member(set, ((const uint32 *) box->data)[i], pool);
	return (int64) set | WORD_OPEN;
}

static const Box *
close_set(void *argument, int64 state, StatePool *pool)
{
	OpenSet *set = word_pointer(state);

	if (word_tag(state) == WORD_INPUT)
		return write_members(&(uint32){input_member(state)}, 1);
	if (set->held == NULL)
		return write_members(set->buffer, set->count);
	set->count = sort_unique(set->buffer, set->count);
	empty_buffer(set, pool);
	repair(set->held);
	pool->malloced -= held_memory(set->held);
	return write_bitmap(set->held);
}

const OpenMethods member_set_methods = {absorb, close_set};

static bool
mark_member(uint32 member, void *used)
{
	if (member >= FIRST_CODED_MEMBER)
		((bool *) used)[member - FIRST_CODED_MEMBER] = true;
	return true;
}

void
member_set_mark(int64 state, bool *used)
{
	OpenSet *set = word_pointer(state);

	Assert(state == 0 || word_tag(state) != WORD_BOX);
	if (word_tag(state) == WORD_INPUT)
		mark_member(input_member(state), used);
	if (word_tag(state) != WORD_OPEN)
		return;
	for (uint32 i = 0; i < set->count; i++)
		mark_member(set->buffer[i], used);
	if (set->held != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		repair(set->held);
		roaring_iterate(set->held->bitmap, mark_member, used);
	}
}

int
roster_lane(const RowShape *shape, int roster)
{
	int lane = 0;

	while (!shape->lanes[lane].has_roster || roster-- > 0)
		lane++;
	return lane;
}

typedef struct RosterRecode
{
	int lane;
	const uint32 *codes;
	uint32 count;
} RosterRecode;

struct MemberRecoder
{
	MemoryContext boxes;
	int nrosters;
	RosterRecode rosters[FLEXIBLE_ARRAY_MEMBER];
};

MemberRecoder *
member_recoder_create(const RowShape *shape)
{
	if (shape->nrosters == 0)
		return NULL;

	MemberRecoder *recoder = palloc(sizeof(MemberRecoder) + sizeof(RosterRecode) * shape->nrosters);

	recoder->boxes =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext recoded sets", ALLOCSET_DEFAULT_SIZES);
	recoder->nrosters = shape->nrosters;
	for (int r = 0; r < shape->nrosters; r++)
		recoder->rosters[r] = (RosterRecode){roster_lane(shape, r)};
	return recoder;
}

void
member_recoder_set(MemberRecoder *recoder, int roster, const uint32 *codes, uint32 count)
{
	recoder->rosters[roster].codes = codes;
	recoder->rosters[roster].count = count;
}

void
member_recoder_destroy(MemberRecoder *recoder)
{
	if (recoder != NULL)
		MemoryContextDelete(recoder->boxes);
}

static Members
read_members(const Box *set)
{
	Members read = {NULL, (Size) member_set_count(set)};

	/* The count of a bitmap is not to be trusted before it is read. */
	HeldBitmap *held = is_bitmap(set) ? hold_nothing() : NULL;

	if (held != NULL)
		unite_box(held, set);
	read.members = palloc_extended(sizeof(uint32) * read.count, MCXT_ALLOC_HUGE);
	if (held == NULL)
	{
		memcpy(read.members, set->data, sizeof(uint32) * read.count);
		return read;
	}
	roaring_bitmap_to_uint32_array(held->bitmap, read.members);
	free_bitmap(held);
	CHECK_FOR_INTERRUPTS();
	return read;
}

static const Box *
recode_set(const Box *set, const RosterRecode *recode)
{
	Members read = read_members(set);

	for (uint32 *member = read.members; member < read.members + read.count; member++)
	{
		if (*member < FIRST_CODED_MEMBER)
			continue;
		if (unlikely(*member - FIRST_CODED_MEMBER >= recode->count))
			report_damage();
		*member = FIRST_CODED_MEMBER + recode->codes[*member - FIRST_CODED_MEMBER];
	}
	set = write_members(read.members, read.count);
	pfree(read.members);
	return set;
}

void
member_recoder_apply(MemberRecoder *recoder, const Batch *batch)
{
	if (recoder == NULL)
		return;
	MemoryContextReset(recoder->boxes);

	MemoryContext caller = MemoryContextSwitchTo(recoder->boxes);

	for (const RosterRecode *recode = recoder->rosters;
		 recode < recoder->rosters + recoder->nrosters; recode++)
	{
		int64 *sets = recode->codes ? unconstify(int64 *, batch->lanes[recode->lane]) : NULL;

		for (int i = 0; sets != NULL && i < batch->rows; i++)
			if (sets[i] != 0)
				sets[i] = (int64) recode_set((const Box *) sets[i], recode);
	}
	MemoryContextSwitchTo(caller);
}
