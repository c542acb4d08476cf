/*
 * storage_targets.c
 *	  Mutated chunks, runs and dictionaries.
 *
 * Checksums would stop nearly every mutation, so they always match in a ForgedStore.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "fuzz.h"
#include "storage/dictionary.h"
#include "storage/encoding.h"

typedef struct ForgedStore
{
	Store store;
	StringInfoData bytes;
	MemoryContextCallback callback;
} ForgedStore;

static bool forging = false;

extern typeof(store_checksum) __real_store_checksum, __wrap_store_checksum;
extern typeof(store_get) __real_store_get, __wrap_store_get;

static const char *
stored_bytes(Store *store, uint64 address, Size size)
{
	StringInfo bytes = &((ForgedStore *) store)->bytes;

	store_check(store, address <= (Size) bytes->len && size <= bytes->len - address,
				"An address is out of range.");
	return bytes->data + address;
}

uint32
__wrap_store_checksum(const char *data, Size size)
{
	uint32 checksum = __real_store_checksum(data, size);

	return forging ? 0 : checksum;
}

void *
__wrap_store_get(Store *store, Extent extent)
{
	if (forging)
		extent.checksum =
			__real_store_checksum(stored_bytes(store, extent.address, extent.size), extent.size);
	return __real_store_get(store, extent);
}

static uint64
append_bytes(Store *store, const char *data, Size size)
{
	StringInfo bytes = &((ForgedStore *) store)->bytes;

	appendBinaryStringInfo(bytes, data, (int) size);
	return bytes->len - size;
}

static void
read_bytes(Store *store, uint64 address, Size size, char *data)
{
	memcpy(data, stored_bytes(store, address, size), size);
}

static void
stop_forging(void *argument)
{
	forging = false;
}

static Store *
open_forged_store(void)
{
	ForgedStore *forged = copy_of(&((ForgedStore){{append_bytes, read_bytes}}));

	initStringInfo(&forged->bytes);
	forged->callback.func = stop_forging;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &forged->callback);
	forging = true;
	return &forged->store;
}

/* Mutates the directory, a stripe's index, its blocks, or anything. */
static void
mutate_run(Store *store, RunRef ref)
{
	StringInfo bytes = &((ForgedStore *) store)->bytes;
	const Run *run = run_load(store, ref);
	const Stripe *stripe = &run->stripes[random_below(run->nstripes)];
	Extent places[] = {ref.directory,
					   stripe->index,
					   {stripe->index.address - stripe->data_size, stripe->data_size},
					   {0, bytes->len}};
	Extent place = places[random_below(lengthof(places))];

	mutate_in_place(bytes->data + place.address, place.size);
}

/* Of any width, with runs, gaps and powers of ten, so that every encoding occurs. */
static int64 *
random_words(int rows)
{
	int64 *words = palloc_array(int64, rows);
	int shift = (int) random_below(64);
	uint64 step = random_below(2) ? 1 : 1000;
	int run_length = random_size(BATCH_ROWS);
	bool gaps = random_below(4) == 0;

	for (int i = 0; i < rows; i++)
		words[i] = i > 0 && random_below(run_length) > 0 ? words[i - 1]
				   : gaps && random_below(4) == 0		 ? PG_INT64_MIN
												  : (int64) ((random_word() >> shift) * step);
	return words;
}

static uint32 *
random_codes(int rows)
{
	const int64 *words = random_words(rows);
	uint32 *codes = palloc_array(uint32, rows);

	for (int i = 0; i < rows; i++)
		codes[i] = (uint32) words[i];
	return codes;
}

static int64 *
random_boxes(int rows)
{
	static const char text[] = "the bytes of a box, which zstd can shorten";
	int64 *boxes = palloc0_array(int64, rows);

	for (int i = 0; i < rows; i++)
		if (i == 0 || random_below(4) == 0)
			boxes[i] = (int64) exact_box(text, random_below(sizeof(text)));
	return boxes;
}

/* Lets the sanitizer see whether every box is all there. */
static void
touch_boxes(const int64 *boxes, int rows)
{
	for (int i = 0; boxes != NULL && i < rows; i++)
		if (boxes[i] != 0)
			pfree(box_copy((const Box *) boxes[i]));
}

void
fuzz_chunk(void)
{
	StringInfo bytes = makeStringInfo();
	int rows = random_size(BATCH_ROWS);
	uint32 kind = random_below(3);
	int64 *words = kind == 2 ? random_boxes(rows) : random_words(rows);

	if (kind == 0)
		encode_codes(bytes, random_codes(rows), rows);
	else if (!encode_lane(bytes, kind == 2 ? LANE_BOX : LANE_MAX, words, rows))
		return;

	/* Few mutations of compressed bytes get through zstd, so most come before. */
	bool mutate_first = random_below(4) > 0;

	if (mutate_first)
		mutate(bytes);
	if (!mutate_first || random_below(4) == 0)
		compress_chunk(bytes, 0, &(Compressor){0});
	if (!mutate_first)
		mutate(bytes);
	enlargeStringInfo(bytes, READ_SLACK);

	Chunk chunk = {open_forged_store(), exact_copy(bytes->data, bytes->len + READ_SLACK),
				   bytes->len};

	if (kind == 0)
		decode_codes(chunk, rows, exact_copy(words, sizeof(uint32) * rows));
	else if (kind == 2)
		decode_boxes(chunk, rows, words, makeStringInfo());
	else
		decode_words(chunk, rows, words);
	touch_boxes(kind == 2 ? words : NULL, rows);
}

static bool
test_zones(void *argument, const Zone *zones)
{
	return (zones[0].residues | zones[1].residues) & 1;
}

void
fuzz_run(void)
{
	static const Lane lanes[] = {{LANE_ADD}, {LANE_BOX}, {LANE_MAX}};
	RunProjection projection = {{2, lengthof(lanes), lanes}};
	Store *store = open_forged_store();
	RunWriter *writer = run_writer_begin(store, &projection.shape, random_below(4) == 0);

	for (uint32 blocks = 1 + random_below(4); blocks > 0; blocks--)
	{
		int rows = random_size(BATCH_ROWS);
		const uint32 *keys[] = {random_codes(rows), random_codes(rows)};
		const int64 *words[] = {random_words(rows), random_boxes(rows), NULL};

		run_writer_add(writer, &(Batch){rows, keys, words});
		if (random_below(2))
			run_writer_flush(writer);
	}

	RunRef ref = run_writer_finish(writer);
	uint64 first_row;

	mutate_run(store, ref);
	projection.test = random_below(4) == 0 ? test_zones : NULL;

	RunReader *reader = run_reader_begin(store, run_load(store, ref), &projection);

	if (projection.test == NULL && random_below(2))
		run_reader_seek(reader, random_below(ref.rows), &first_row);
	for (const Batch *batch; (batch = run_reader_next(reader)) != NULL;)
		touch_boxes(batch->lanes[1], batch->rows);
}

static Datum
numbered_value(Oid type, int number)
{
	if (type == INT8OID)
		return Int64GetDatum(number);
	return type == TEXTOID ? CStringGetTextDatum(psprintf("value %05d", number))
						   : CStringGetDatum(psprintf("%016d", number));
}

void
fuzz_dictionary(void)
{
	static const Oid types[] = {INT8OID, TEXTOID, UUIDOID};
	Oid type = types[random_below(lengthof(types))];
	Store *store = open_forged_store();
	DictionaryWriter *writer = dictionary_writer_begin(store, type);
	int count = random_size(700);
	bool isnull;

	for (int i = 0; i < count; i++)
		dictionary_writer_add(writer, numbered_value(type, i), i == 0 && random_below(2));

	DictionaryRef ref = dictionary_writer_finish(writer);

	mutate_run(store, ref.run);

	Dictionary *dictionary =
		random_below(2) ? dictionary_load(store, &ref) : dictionary_open(store, &ref, 1024);

	dictionary_find(dictionary, numbered_value(type, (int) random_below(count)));
	for (int code = 0; code < count; code++)
	{
		Datum value = dictionary_value(dictionary, code, &isnull);

		if (!isnull)
			value_copy(&dictionary->type, value);
	}
}
