/*
 * queries.c
 *	  The rows of the views on the query log: queries, query_totals and query_days.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "insight/queries.h"
#include "insight/result.h"
#include "workload/blocks.h"
#include "workload/sample_query.h"
#include "workload/uses.h"

typedef struct RoleTally
{
	Oid role;
	Tally tally;
} RoleTally;

static int
longest_first(const ListCell *left, const ListCell *right)
{
	const LoggedQuery *a = lfirst(left);
	const LoggedQuery *b = lfirst(right);

	return (a->tally.total_ms < b->tally.total_ms) - (a->tally.total_ms > b->tally.total_ms);
}

List *
visible_queries(void)
{
	List *visible = NIL;

	extension_objects();
	foreach_ptr(LoggedQuery, query, query_log_read(MyDatabaseId, true))
		if (query->key.query_id != EVICTED_QUERIES && may_inspect(query->key.role))
			visible = lappend(visible, query);
	list_sort(visible, longest_first);
	return visible;
}

static Datum
array_of_words(Datum *words, int count, Oid type)
{
	return PointerGetDatum(
		construct_array(words, count, type, sizeof(Datum), true, TYPALIGN_DOUBLE));
}

static void
add_counts(ResultRows *rows, const Tally *tally)
{
	result_add(rows, Int64GetDatum(tally->calls));
	result_add(rows, Int64GetDatum(tally->hits));
	result_add(rows, Int64GetDatum(tally->calls - tally->hits));
	result_add(rows, Int64GetDatum(tally->failures));
}

static void
add_times(ResultRows *rows, const Tally *tally)
{
	static const double percentiles[] = {0.5, 0.9, 0.95};
	bool none = tally->timed == 0;
	Datum buckets[LATENCY_BUCKETS];

	result_add(rows, Float8GetDatum(tally->total_ms));
	result_add_nullable(rows, Float8GetDatum(tally->total_ms / (double) Max(tally->timed, 1)),
						none);
	result_add_nullable(rows, Float8GetDatum(tally->min_ms), none);
	result_add_nullable(rows, Float8GetDatum(tally->max_ms), none);
	for (Size i = 0; i < lengthof(percentiles); i++)
		result_add_nullable(
			rows, none ? 0 : Float8GetDatum(tally_percentile(tally, percentiles[i])), none);
	for (int i = 0; i < LATENCY_BUCKETS; i++)
		buckets[i] = Int64GetDatum(tally->histogram[i]);
	result_add(rows, array_of_words(buckets, LATENCY_BUCKETS, INT8OID));
}

static void
add_relation(ResultRows *rows, Oid relid)
{
	result_add_nullable(rows, ObjectIdGetDatum(relid),
						!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)));
}

static void
add_keys(ResultRows *rows, const Cube *cube, DimSet keys, bool known)
{
	if (known)
		result_add_texts(rows, cube_key_names(cube, keys));
	else
		result_add_text(rows, NULL);
}

/* Of a statement that has several levels, the first. */
static void
add_outcome(ResultRows *rows, const LoggedQuery *query)
{
	const QueryOutcome *outcome = &query->outcome;
	Oid oid = OidIsValid(outcome->cube) || outcome->nuses == 0 ? outcome->cube
															   : outcome->uses[0].use.cube;
	const Cube *cube =
		outcome->nuses > 0 && outcome->uses[0].use.cube == oid && outcome->uses[0].nkeys > 0
			? cube_get(oid)
			: NULL;
	CubeUse use = cube ? use_from_log(cube, query, 0).use : (CubeUse){0};

	add_relation(rows, oid);
	add_keys(rows, cube, use.cuboid, use.served);
	add_keys(rows, cube, use.filtered, cube != NULL);
	add_keys(rows, cube, use.grouped, cube != NULL);
	add_keys(rows, cube, use.cuboid & ~(use.filtered | use.grouped), use.served);
	result_add_text(rows, *outcome->reason ? outcome->reason : NULL);
	result_add_text(rows, *outcome->hint ? outcome->hint : NULL);
	add_relation(rows, outcome->fact_table);
}

PG_FUNCTION_INFO_V1(cubeext_list_queries);

Datum
cubeext_list_queries(PG_FUNCTION_ARGS)
{
	ResultRows *rows = result_begin(fcinfo);

	foreach_ptr(LoggedQuery, query, visible_queries())
	{
		SampleQuery sample = sample_query_read(query->sample, query->sample_size, query->key.role);

		result_add(rows, Int64GetDatum(query->key.query_id));
		result_add(rows, ObjectIdGetDatum(query->key.role));
		result_add_text(rows, sample.text);
		add_counts(rows, &query->tally);
		add_outcome(rows, query);
		add_times(rows, &query->tally);
		result_add(rows, TimestampTzGetDatum(query->tally.first_seen));
		result_add(rows, TimestampTzGetDatum(query->tally.last_seen));
		result_add(rows, BoolGetDatum(query_is_blocked(query->key.query_id)));
		result_add(rows, BoolGetDatum(sample.truncated));
		result_add_text(rows, sample.search_path);
		result_add_text(rows, sample.timezone);
		result_add_text(rows, sample.datestyle);
		result_add_texts(rows, sample.parameter_types);
		result_add_texts(rows, sample.parameters);
	}
	return (Datum) 0;
}

static List *
role_tallies(void)
{
	List *tallies = NIL;

	foreach_ptr(LoggedQuery, query, query_log_read(MyDatabaseId, false))
	{
		RoleTally *found = NULL;

		if (!may_inspect(query->key.role))
			continue;
		foreach_ptr(RoleTally, other, tallies)
			found = other->role == query->key.role ? other : found;
		if (found != NULL)
			tally_merge(&found->tally, &query->tally);
		else
			tallies = lappend(tallies, copy_of(&((RoleTally){query->key.role, query->tally})));
	}
	return tallies;
}

PG_FUNCTION_INFO_V1(cubeext_list_query_totals);

Datum
cubeext_list_query_totals(PG_FUNCTION_ARGS)
{
	ResultRows *rows = result_begin(fcinfo);
	List *tallies = role_tallies();
	RoleTally all = {InvalidOid};

	foreach_ptr(RoleTally, own, tallies)
		tally_merge(&all.tally, &own->tally);
	foreach_ptr(RoleTally, total, lappend(tallies, &all))
	{
		result_add_nullable(rows, ObjectIdGetDatum(total->role), total == &all);
		add_counts(rows, &total->tally);
		add_times(rows, &total->tally);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(cubeext_list_query_days);

Datum
cubeext_list_query_days(PG_FUNCTION_ARGS)
{
	ResultRows *rows = result_begin(fcinfo);
	int64 today = GetCurrentTimestamp() / USECS_PER_DAY;

	foreach_ptr(RoleTally, own, role_tallies())
		for (const DayCounts *counts = own->tally.days; counts < own->tally.days + TALLY_DAYS;
			 counts++)
		{
			if (counts->calls == 0 || counts->day <= today - TALLY_DAYS)
				continue;
			result_add(rows, DateADTGetDatum((DateADT) counts->day));
			result_add(rows, ObjectIdGetDatum(own->role));
			result_add(rows, Int64GetDatum(counts->calls));
			result_add(rows, Int64GetDatum(counts->hits));
		}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(cubeext_latency_bounds);

Datum
cubeext_latency_bounds(PG_FUNCTION_ARGS)
{
	Datum bounds[LATENCY_BUCKETS - 1];

	for (Size i = 0; i < lengthof(bounds); i++)
		bounds[i] = Float8GetDatum(latency_bound((int) i));
	return array_of_words(bounds, lengthof(bounds), FLOAT8OID);
}

PG_FUNCTION_INFO_V1(cubeext_reset_queries);

Datum
cubeext_reset_queries(PG_FUNCTION_ARGS)
{
	extension_objects();
	query_log_reset(MyDatabaseId);
	PG_RETURN_VOID();
}
