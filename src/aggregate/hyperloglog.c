/*
 * hyperloglog.c
 *	  cubeext.approx_count_distinct(value [, precision]).
 *
 * The result depends only on the set of values, so it is the same from a cube.
 * The estimator is the improved one of Otmar Ertl, "New cardinality estimation
 * algorithms for HyperLogLog sketches" (2017), which needs no table of biases.
 *
 * A sketch starts as a list of entries, each a register's number and a rank.
 * Serialized, it is its precision and then either those or all the registers.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

#include "aggregate/radix_sort.h"
#include "aggregate/value.h"

#define MIN_PRECISION 4
#define MAX_PRECISION 18
#define DEFAULT_PRECISION 14
#define RANK_BITS 8
#define MAX_RANK (64 - MIN_PRECISION + 1)

typedef struct Sketch
{
	MemoryContext context;
	uint32 precision;
	uint32 count;
	uint32 capacity;
	uint32 *entries;
	uint8 *registers; /* once set, the entries are gone */
} Sketch;

static inline uint32
register_count(const Sketch *sketch)
{
	return 1U << sketch->precision;
}

static void
raise_register(uint8 *registers, uint32 entry)
{
	registers[entry >> RANK_BITS] = Max(registers[entry >> RANK_BITS], (uint8) entry);
}

static void
make_dense(Sketch *sketch)
{
	if (sketch->registers != NULL)
		return;
	sketch->registers = MemoryContextAllocZero(sketch->context, register_count(sketch));
	for (uint32 i = 0; i < sketch->count; i++)
		raise_register(sketch->registers, sketch->entries[i]);
	pfree(sketch->entries);
}

static void
add_entry(Sketch *sketch, uint32 entry)
{
	if (sketch->registers == NULL && sketch->count == sketch->capacity)
	{
		sketch->capacity *= 2;
		if (sizeof(uint32) * sketch->capacity >= register_count(sketch))
			make_dense(sketch);
		else
			sketch->entries = repalloc_array(sketch->entries, uint32, sketch->capacity);
	}
	if (sketch->registers != NULL)
		raise_register(sketch->registers, entry);
	else
		sketch->entries[sketch->count++] = entry;
}

/* Leaves a sparse sketch with one entry for each register in use. */
static void
tidy(Sketch *sketch)
{
	uint32 kept = 0;

	sketch->count = sort_unique(sketch->entries, sketch->count);
	for (uint32 i = 0; i < sketch->count; i++)
		if (i + 1 == sketch->count ||
			sketch->entries[i] >> RANK_BITS != sketch->entries[i + 1] >> RANK_BITS)
			sketch->entries[kept++] = sketch->entries[i];
	sketch->count = kept;
}

/* The call's state, which is created if it is NULL. */
static Sketch *
get_sketch(FunctionCallInfo fcinfo, int32 precision)
{
	Sketch *sketch = PG_ARGISNULL(0) ? NULL : (Sketch *) PG_GETARG_POINTER(0);
	MemoryContext context;

	if (precision < MIN_PRECISION || precision > MAX_PRECISION ||
		(sketch != NULL && sketch->precision != (uint32) precision))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the precision must be from %d to %d, and the same for all rows",
					   MIN_PRECISION, MAX_PRECISION));
	if (sketch != NULL)
		return sketch;
	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "a support function of approx_count_distinct() was called on its own");
	sketch = MemoryContextAlloc(context, sizeof(Sketch));
	*sketch = (Sketch){context, precision, 0, 2, MemoryContextAlloc(context, 2 * sizeof(uint32))};
	return sketch;
}

static FmgrInfo *
hash_function(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);
		TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC_FINFO);

		if (!OidIsValid(entry->hash_extended_proc))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
					errmsg("could not identify an extended hash function for type %s",
						   format_type_be(type)));
		fcinfo->flinfo->fn_extra = &entry->hash_extended_proc_finfo;
	}
	return fcinfo->flinfo->fn_extra;
}

/* The hash of a bigint folds its halves together, so that 1 and 2^32 would collide. */
static uint64
hash_value(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = hash_function(fcinfo);
	Datum value = PG_GETARG_DATUM(1);

	if (function->fn_addr == hashint8extended || function->fn_addr == timestamp_hash_extended ||
		function->fn_addr == time_hash_extended)
		return hash_word(hash_word(value));
	return hash_word(
		DatumGetUInt64(FunctionCall2Coll(function, PG_GET_COLLATION(), value, Int64GetDatum(0))));
}

PG_FUNCTION_INFO_V1(cubeext_sketch_add);

Datum
cubeext_sketch_add(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(1))
	{
		fcinfo->isnull = PG_ARGISNULL(0);
		return PG_GETARG_DATUM(0);
	}

	Sketch *sketch = get_sketch(fcinfo, PG_NARGS() < 3	  ? DEFAULT_PRECISION
										: PG_ARGISNULL(2) ? 0
														  : PG_GETARG_INT32(2));
	uint64 hash = hash_value(fcinfo);
	uint64 rest = hash << sketch->precision;
	uint32 rank = rest == 0 ? 65 - sketch->precision : 64 - pg_leftmost_one_pos64(rest);

	add_entry(sketch, (uint32) (hash >> (64 - sketch->precision)) << RANK_BITS | rank);
	PG_RETURN_POINTER(sketch);
}

vectorized static void
raise_registers(uint8 *restrict registers, const uint8 *restrict others, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
		registers[i] = Max(registers[i], others[i]);
}

PG_FUNCTION_INFO_V1(cubeext_sketch_combine);

Datum
cubeext_sketch_combine(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(1))
	{
		fcinfo->isnull = PG_ARGISNULL(0);
		return PG_GETARG_DATUM(0);
	}

	const Sketch *other = (Sketch *) PG_GETARG_POINTER(1);
	Sketch *sketch = get_sketch(fcinfo, (int32) other->precision);

	if (other->registers != NULL)
	{
		make_dense(sketch);
		raise_registers(sketch->registers, other->registers, register_count(sketch));
	}
	for (uint32 i = 0; other->registers == NULL && i < other->count; i++)
		add_entry(sketch, other->entries[i]);
	PG_RETURN_POINTER(sketch);
}

PG_FUNCTION_INFO_V1(cubeext_sketch_serialize);

Datum
cubeext_sketch_serialize(PG_FUNCTION_ARGS)
{
	Sketch *sketch = (Sketch *) PG_GETARG_POINTER(0);

	if (sketch->registers == NULL)
		tidy(sketch);

	Size size = sketch->registers ? register_count(sketch) : sizeof(uint32) * sketch->count;
	bytea *result = palloc(VARHDRSZ + sizeof(uint32) + size);

	SET_VARSIZE(result, VARHDRSZ + sizeof(uint32) + size);
	memcpy(VARDATA(result), &sketch->precision, sizeof(uint32));
	memcpy(VARDATA(result) + sizeof(uint32),
		   sketch->registers ? (void *) sketch->registers : sketch->entries, size);
	PG_RETURN_BYTEA_P(result);
}

static void
check_stored(bool sound)
{
	if (!sound)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a cube has a damaged approximate distinct count"),
				errhint("Rebuild it with REFRESH CUBE ... FULL."));
}

PG_FUNCTION_INFO_V1(cubeext_sketch_deserialize);

/* The result points into the argument, and is only fit for combining. */
Datum
cubeext_sketch_deserialize(PG_FUNCTION_ARGS)
{
	bytea *bytes = PG_GETARG_BYTEA_P(0);
	uint32 *words = (uint32 *) VARDATA(bytes);

	check_stored(VARSIZE(bytes) >= VARHDRSZ + sizeof(uint32) && words[0] >= MIN_PRECISION &&
				 words[0] <= MAX_PRECISION);

	Size size = VARSIZE(bytes) - VARHDRSZ - sizeof(uint32);
	Sketch *sketch = copy_of(&((Sketch){NULL, words[0], size / sizeof(uint32), 0, words + 1}));

	if (size == register_count(sketch))
		sketch->registers = (uint8 *) sketch->entries;
	else
		for (uint32 i = 0; i < sketch->count; i++)
			check_stored(sketch->entries[i] >> RANK_BITS < register_count(sketch));
	PG_RETURN_POINTER(sketch);
}

/* Makes up for the registers that are still zero, given their share. */
static double
sigma(double share)
{
	double sum = share;
	double weight = 1;

	for (double before = -1; sum != before; weight *= 2)
	{
		before = sum;
		share *= share;
		sum += share * weight;
	}
	return sum;
}

PG_FUNCTION_INFO_V1(cubeext_sketch_estimate);

/* With 64-bit hashes no register saturates, so the paper's correction for that is left out. */
Datum
cubeext_sketch_estimate(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_INT64(0);

	Sketch *sketch = (Sketch *) PG_GETARG_POINTER(0);
	double registers = register_count(sketch);
	uint32 by_rank[1 << RANK_BITS] = {0};
	double sum = 0;

	if (sketch->registers == NULL)
	{
		tidy(sketch);
		by_rank[0] = register_count(sketch) - sketch->count;
		for (uint32 i = 0; i < sketch->count; i++)
			by_rank[(uint8) sketch->entries[i]]++;
	}
	for (uint32 i = 0; sketch->registers != NULL && i < register_count(sketch); i++)
		by_rank[sketch->registers[i]]++;
	for (int rank = MAX_RANK; rank > 0; rank--)
		sum = (sum + by_rank[rank]) / 2;
	sum += registers * sigma(by_rank[0] / registers);
	PG_RETURN_INT64(llround(registers * registers / (2 * M_LN2 * sum)));
}
