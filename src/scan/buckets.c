/*
 * buckets.c
 *	  Halves each dictionary of buckets until the uses are constant on the parts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/params.h"
#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "guarded.h"
#include "lattice/range.h"
#include "scan/buckets.h"
#include "scan/cube_scan.h"
#include "scan/reading.h"
#include "scan/time_probe.h"
#include "scan/time_use.h"
#include "storage/dictionary.h"

#define MAX_CUT_BUCKETS 64

typedef struct Search
{
	Bucketing bucketing;
	List *bounds; /* probes for conditions that all rows must pass */
	const Dictionary *dictionary;
	CutBuckets *cut;
	List *probes;
	List *pieces;
	bool found_all;
} Search;

/* The values of the raw column in a bucket. Unless "exact", only a range that has them all. */
static Range
bucket_range(const Bucketing *bucketing, Position bucket, bool *exact)
{
	const pg_tz *zone = bucketing->zone;
	int64 length = (int64) span_length(bucketing->span);
	Range range = {bucket, bucket + length};

	*exact = true;
	if (length >= USECS_PER_DAY)
	{
		Range local =
			span_align(bucketing->span,
					   bucketing->is_date ? bucket * USECS_PER_DAY : zone_local_time(zone, bucket));

		range = (Range){zone_first_instant(zone, local.start, exact),
						zone_first_instant(zone, local.end, exact)};
	}
	else
	{
		ZoneChange change = zone_next_change(zone, range.start - length);

		*exact = change.instant >= range.end + length ||
				 ((change.offset_after - change.offset_before) % length == 0 &&
				  (change.instant - bucket) % length == 0);
	}
	return *exact ? range : (Range){range.start - USECS_PER_DAY, range.end + USECS_PER_DAY};
}

static Datum
bucket_at(const Search *search, uint32 code)
{
	bool isnull;

	return dictionary_value(search->dictionary, code, &isnull);
}

static bool
add_cut(CutBuckets *cut, Datum bucket, Range range)
{
	for (int i = 0; i < cut->count; i++)
		if (cut->values[i] == bucket)
			return true;
	if (cut->count == MAX_CUT_BUCKETS)
		return false;
	cut->values[cut->count++] = bucket;
	cut->ranges = ranges_add(cut->ranges, range);
	return true;
}

static bool
search_codes(Search *search, List *probes, uint32 first, uint32 end)
{
	bool exact;
	Range range = {
		bucket_range(&search->bucketing, (int64) bucket_at(search, first), &exact).start,
		bucket_range(&search->bucketing, (int64) bucket_at(search, end - 1), &exact).end};
	List *varying = NIL;

	CHECK_FOR_INTERRUPTS();
	if (time_probes_truth(search->bounds, range) == TRUE_NOWHERE)
		return true;
	foreach_ptr(TimeProbe, probe, probes)
		if (!time_probe_is_constant(probe, range))
			varying = lappend(varying, probe);
	if (varying == NIL)
		return true;
	if (end - first == 1)
		return exact && range_within(range, everyday_positions(TIMESTAMPOID)) &&
			   add_cut(search->cut, bucket_at(search, first), range);

	uint32 middle = first + (end - first) / 2;
	bool done =
		search_codes(search, varying, first, middle) && search_codes(search, varying, middle, end);

	list_free(varying);
	return done;
}

static void
search_column(void *argument)
{
	Search *search = argument;

	foreach_ptr(Piece, piece, search->pieces)
	{
		search->dictionary = piece_dictionary(piece, search->cut->column);

		/* NULL and the infinities are buckets of one value. */
		Range codes = dictionary_finite_codes(search->dictionary);

		if (!range_is_empty(codes) && !search_codes(search, search->probes, codes.start, codes.end))
			return;
	}
	search->found_all = true;
}

bool
buckets_find_cut(const Cube *cube, const ScanSpec *spec, List *uses, List *conditions,
				 ParamListInfo parameters, List *pieces, List **cuts)
{
	foreach_ptr(List, expressions, uses)
	{
		CutBuckets cut = {foreach_current_index(expressions)};
		Search search = {.cut = &cut, .pieces = pieces};
		bool may_overflow = false;
		TimeUse use;

		if (expressions == NIL)
			continue;

		int key = cube_find_identity(cube, spec->columns[cut.column].identity);

		if (!bucketing_of_key(cube, key, &search.bucketing))
			return false;
		foreach_ptr(Expr, expression, expressions)
		{
			if (!time_use_parse(expression, &use))
				return false;
			TimeProbe *probe = time_probe_create(&use, parameters);

			/* A plan is made in the hope that its parameters will cut nothing. */
			if (probe == NULL && parameters != NULL)
				return false;
			search.probes = probe ? lappend(search.probes, probe) : search.probes;
			may_overflow |= use.may_overflow;
		}
		cut.raw_column = search.bucketing.column;
		cut.values = palloc_array(Datum, MAX_CUT_BUCKETS);
		search.bounds = time_probes_for_bounds(conditions, cut.raw_column, parameters, false);
		/* The probes meet buckets that the query's conditions may keep its expressions from. */
		if (!may_overflow)
			search_column(&search);
		else if (!IsInParallelMode())
			run_guarded(search_column, &search);
		if (!search.found_all)
			return false;
		if (cut.count > 0)
			*cuts = lappend(*cuts, copy_of(&cut));
	}
	return true;
}
