/*
 * box_targets.c
 *	  Mutated states of measures, through each function that takes a stored one.
 *
 * Any of those may be the first to see a box, so a case picks one.
 */
#include "postgres.h"

#include <roaring/roaring.h>

#include "nodes/execnodes.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

#include "aggregate/decimal_rest.h"
#include "aggregate/member_set.h"
#include "fuzz.h"

#define ROSTER_SIZE (1 << 18)

extern Datum cubeext_sketch_add(PG_FUNCTION_ARGS);
extern Datum cubeext_sketch_combine(PG_FUNCTION_ARGS);
extern Datum cubeext_sketch_serialize(PG_FUNCTION_ARGS);
extern Datum cubeext_sketch_deserialize(PG_FUNCTION_ARGS);
extern Datum cubeext_sketch_estimate(PG_FUNCTION_ARGS);

/* An array, or a bitmap with any of Roaring's three kinds of container. */
static const Box *
random_set(StatePool *pool)
{
	uint32 first = random_below(2) ? FIRST_CODED_MEMBER : 0;
	int64 state = 0;

	for (uint32 parts = 1 + random_below(5); parts > 0; parts--)
	{
		uint32 member = random_below(4) << 16 | random_below(2) << 15;
		int stride = random_size(64);

		for (int n = random_size(8000); n > 0; n--, member += 1 + random_below(stride))
			state = member_set_methods.absorb(NULL, state,
											  member_as_input(first + member % ROSTER_SIZE), pool);
	}
	return member_set_methods.close(NULL, state, pool);
}

static void
recode(const Box *set)
{
	static const Lane lane = {LANE_BOX, .has_roster = true};
	static uint32 codes[ROSTER_SIZE];
	MemberRecoder *recoder = member_recoder_create(&(RowShape){0, 1, &lane, 1});
	const int64 *sets = &(int64){(int64) set};

	member_recoder_set(recoder, 0, codes, ROSTER_SIZE);
	member_recoder_apply(recoder, &(Batch){1, NULL, &sets});
}

/* It would take a table of four billion rows to get here through SQL. */
static void
count_every_integer(StatePool *pool)
{
	roaring_bitmap_t *others = roaring_bitmap_from_range(0, PG_UINT32_MAX, 1);
	Size size = (sizeof(uint32) + roaring_bitmap_portable_size_in_bytes(others)) | 1;
	Box *box = palloc0(sizeof(Box) + size);

	box->size = size;
	*(uint32 *) box->data = PG_UINT32_MAX;
	roaring_bitmap_portable_serialize(others, box->data + sizeof(uint32));
	roaring_bitmap_free(others);

	int64 state =
		member_set_methods.absorb(NULL, member_as_input(PG_UINT32_MAX), (int64) box, pool);

	if (member_set_count(member_set_methods.close(NULL, state, pool)) != INT64CONST(1) << 32)
		elog(ERROR, "the set of all integers is miscounted");
}

void
fuzz_member_set(void)
{
	StatePool pool = {CurrentMemoryContext};
	const Box *sound = random_set(&pool);
	const Box *sets[] = {mutated_box(sound->data, sound->size), sound};
	uint32 use = random_below(4);
	int64 state = 0;

	if (random_below(100) == 0)
		count_every_integer(&pool);
	else if (use == 2)
		member_set_count(sets[0]);
	else if (use == 3)
		recode(sets[0]);
	else
	{
		state = member_set_methods.absorb(NULL, state, (int64) sets[use], &pool);
		state = member_set_methods.absorb(NULL, state, (int64) sets[1 - use], &pool);
		member_set_count(member_set_methods.close(NULL, state, &pool));
	}
}

static const Box *
random_rest(void)
{
	static const char *const numbers[] = {"NaN",
										  "Infinity",
										  "-Infinity",
										  "0.00",
										  "-1e-70",
										  "1e300",
										  "12345678901234567890.123456789"};
	const Box *rest = NULL;

	for (uint32 n = 1 + random_below(4); n > 0; n--)
	{
		const Box *next = rest_of_value(DirectFunctionCall3(
			numeric_in, CStringGetDatum(numbers[random_below(lengthof(numbers))]), InvalidOid,
			Int32GetDatum(-1)));

		next = random_below(4) == 0 ? rest_negate(next) : next;
		rest = rest ? rest_merge(NULL, rest, next) : next;
	}
	return rest;
}

void
fuzz_decimal_rest(void)
{
	const Box *sound = random_rest();
	const Box *rest = mutated_box(sound->data, sound->size);
	uint32 use = random_below(4);
	int scale = 0;

	if (use == 0)
		rest = rest_negate(rest);
	else if (use < 3)
		rest = rest_merge(NULL, use == 1 ? rest : sound, use == 1 ? sound : rest);
	rest_count(rest, &scale);
	DirectFunctionCall1(numeric_out,
						NumericGetDatum(rest_add_to(rest, int64_to_numeric(7), scale)));
}

/* Calls a support function as an aggregate of bigints would. A state of zero is NULL. */
static Datum
call_in_aggregate(PGFunction function, Datum state, Datum input, int precision)
{
	static FmgrInfo hash = {hashint8extended, F_HASHINT8EXTENDED};
	ExprContext memory = {.ecxt_per_tuple_memory = CurrentMemoryContext};
	AggState node = {.ss.ps.type = T_AggState, .curaggcontext = &memory};
	FmgrInfo info = {.fn_extra = &hash};

	LOCAL_FCINFO(call, 3);
	InitFunctionCallInfoData(*call, &info, 3, InvalidOid, (Node *) &node, NULL);
	call->args[0] = (NullableDatum){state, state == 0};
	call->args[1] = (NullableDatum){input};
	call->args[2] = (NullableDatum){Int32GetDatum(precision)};
	return function(call);
}

void
fuzz_sketch(void)
{
	int precision = 4 + (int) random_below(11);
	Datum sketch = 0;

	for (int n = random_size(1000); n > 0; n--)
		sketch = call_in_aggregate(cubeext_sketch_add, sketch, random_word(), precision);

	bytea *sound = (bytea *) DirectFunctionCall1(cubeext_sketch_serialize, sketch);
	Box *box = mutated_box(VARDATA(sound), VARSIZE(sound) - VARHDRSZ);
	bytea *bytes = (bytea *) (box->data - VARHDRSZ);
	Size size = box->size;

	SET_VARSIZE(bytes, VARHDRSZ + size);

	Datum other = DirectFunctionCall1(cubeext_sketch_deserialize, PointerGetDatum(bytes));

	/* Two precisions are an error of the user's, which damage can only imitate. */
	if (size < sizeof(uint32) || memcmp(VARDATA(bytes), VARDATA(sound), sizeof(uint32)) != 0)
		sketch = 0;
	sketch = call_in_aggregate(cubeext_sketch_combine, sketch, other, 0);
	DirectFunctionCall1(cubeext_sketch_estimate, sketch);
	DirectFunctionCall1(cubeext_sketch_serialize, sketch);
}
