/*
 * mutation.c
 *	  Seeded mutations, and the SQL function that runs cases.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "fuzz.h"

#define SOUND_CASE_INTERVAL 16
#define HEADER_BYTES 32

typedef void (*Target)(void);

static const struct
{
	const char *name;
	Target run;
} targets[] = {{"chunk", fuzz_chunk},
			   {"run", fuzz_run},
			   {"dictionary", fuzz_dictionary},
			   {"member_set", fuzz_member_set},
			   {"decimal_rest", fuzz_decimal_rest},
			   {"sketch", fuzz_sketch}};

static pg_prng_state generator;
static bool is_sound_case;

uint64
random_word(void)
{
	return pg_prng_uint64(&generator);
}

uint32
random_below(uint32 limit)
{
	return random_word() % limit;
}

/* From 1 to "most", and mostly small, since headers are then more of the bytes. */
int
random_size(int most)
{
	int limit = most >> random_below(10);

	return 1 + (int) random_below(Max(limit, 1));
}

static void
mutate_once(char *data, Size size)
{
	Size at = random_below(random_below(2) ? size : Min(size, HEADER_BYTES));
	Size width = 1 << random_below(4);
	uint64 word = 0;

	at -= random_below(2) ? at % width : 0;
	width = Min(width, size - at);
	memcpy(&word, data + at, width);

	uint64 choices[] = {0,
						PG_UINT64_MAX,
						random_word(),
						random_below(70),
						word + 1,
						word - 1,
						word ^ UINT64CONST(1) << random_below(8 * width),
						(UINT64CONST(1) << random_below(8 * width)) - random_below(2)};

	memcpy(data + at, &choices[random_below(lengthof(choices))], width);
}

void
mutate_in_place(char *data, Size size)
{
	for (uint32 n = 1 + random_below(3); n > 0 && size > 0 && !is_sound_case; n--)
		mutate_once(data, size);
}

void
mutate(StringInfo bytes)
{
	uint32 choice = is_sound_case ? 0 : random_below(8);

	if (choice == 1 && bytes->len > 0)
		bytes->len -= random_size(bytes->len);
	for (int n = choice == 2 ? random_size(64) : 0; n > 0; n--)
		appendStringInfoChar(bytes, (char) random_word());
	if (choice > 2 || random_below(2))
		mutate_in_place(bytes->data, bytes->len);
}

Box *
mutated_box(const void *data, Size size)
{
	StringInfo bytes = makeStringInfo();

	appendBinaryStringInfo(bytes, data, (int) size);
	mutate(bytes);
	return exact_box(bytes->data, bytes->len);
}

/* Returns whether it reported damage. Targets hold only memory, so no subtransaction is needed. */
static bool
run_case(Target target, int64 seed)
{
	MemoryContext context = exact_context();
	MemoryContext caller = MemoryContextSwitchTo(context);
	volatile bool refused = false;

	pg_prng_seed(&generator, seed);
	is_sound_case = seed % SOUND_CASE_INTERVAL == 0;
	PG_TRY();
	{
		target();
	}
	PG_CATCH();
	{
		if (is_sound_case || geterrcode() != ERRCODE_DATA_CORRUPTED)
			PG_RE_THROW();
		FlushErrorState();
		refused = true;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return refused;
}

static Target
find_target(const char *name)
{
	for (Size i = 0; i < lengthof(targets); i++)
		if (strcmp(targets[i].name, name) == 0)
			return targets[i].run;
	elog(ERROR, "there is no target \"%s\"", name);
}

PG_FUNCTION_INFO_V1(cubeext_fuzz);

/* fuzz(target text, seed bigint) says whether the case was refused as damaged. */
Datum
cubeext_fuzz(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		run_case(find_target(text_to_cstring(PG_GETARG_TEXT_PP(0))), PG_GETARG_INT64(1)));
}
