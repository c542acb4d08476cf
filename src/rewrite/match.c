/*
 * match.c
 *	  Divides a query level between a CubeScan and what stays above it.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "catalog/cache.h"
#include "rewrite/match.h"

/* Their sizes are not known here. */
#define ROWS_FROM_SHARDS 1000

bool
match_miss(Match *match, MissKind kind, const char *text, void *node)
{
	match->misses = lappend(match->misses, copy_of(&((Miss){kind, text, node})));
	match->miss = *(Miss *) linitial(match->misses);
	return false;
}

void
refuse_volatile(Match *match, void *expression)
{
	if (contain_volatile_functions(expression))
		match_miss(match, MISS_CONSTRUCT, "a VOLATILE function", NULL);
}

/* The plain query could not group by it together with a key that needs sorting. */
static bool
has_unsortable_key(const Match *match)
{
	foreach_ptr(Var, var, match->request.vars)
	{
		ColumnKind kind =
			((ScanColumn *) list_nth(match->columns, foreach_current_index(var)))->kind;

		if ((kind == COLUMN_GROUPED || kind == COLUMN_EXPRESSION) &&
			!OidIsValid(lookup_type_cache(var->vartype, TYPECACHE_LT_OPR)->lt_opr))
			return true;
	}
	return false;
}

static bool
bind_query(Match *match)
{
	Query *query = match->query;
	List *having = split_having(match);
	Node *targets = translate_grouped(match, (Node *) query->targetList);

	match->header = palloc0_object(ScanSpec);
	match->layout = layout_create();
	bind_conditions(match);
	guard_subqueries(match);
	bind_group_keys(match);
	match->targets = (List *) (query_is_grouped(query) ? bind_result : bind_row)(match, targets);
	/* Even HAVING true makes one group of all rows. */
	match->having =
		query->havingQual ? bind_result(match, (Node *) make_ands_explicit(having)) : NULL;
	refuse_volatile(match,
					list_make2(match->group_sources, query_is_grouped(query) ? NULL : targets));
	if (!query_is_grouped(query) && query->hasWindowFuncs)
		match_miss(match, MISS_CONSTRUCT, "a window over the rows of the fact table", NULL);

	/* With no key at all, the scan would give a row even for no input. */
	if (match->rolls_up && count_keys(match) == 0)
		bind_key(match, (Expr *) makeBoolConst(true, false));
	if (match->columns == NIL)
		bind_aggregate(match, make_measure_call(MEASURE_COUNT, NULL));
	if (match->rolls_up && has_unsortable_key(match))
		match_miss(match, MISS_CONSTRUCT, "a key of a type that cannot be sorted", NULL);
	if (count_keys(match) > MAX_KEYS)
		match_miss(match, MISS_CONSTRUCT, "too many grouping keys", NULL);
	if (match->miss.kind == MISS_NONE)
		bind_order(match);
	return match->miss.kind == MISS_NONE;
}

/* A plan is made if the cube has anything to give; the executor decides again. */
static void
choose_cuboid(Match *match, bool thorough)
{
	const Cube *cube = match->cube;

	if (cube->oid == SUPPOSED_CUBE)
	{
		match_miss(match, MISS_GAP, "does not exist", NULL);
		return;
	}
	match->header->cube = cube->oid;
	match->header->model_identity = cube->model_identity;
	match->header->joins = match->joins;
	match->header->partial = match->rolls_up;
	match->header->sharded = cube->shards != NIL;
	layout_take_identities(match->layout, cube->layout);
	match->request.spec = scan_spec_create(match->header, match->columns, match->layout);

	ReadingRequest request = {
		cube, match->request.spec, match->layout, match->filters, match->request.bucket_uses,
		NULL, GetActiveSnapshot(), true,		  thorough};
	Reading opened = reading_open(&request);
	Reading reading = thorough ? reading_cut_buckets(&request, opened) : opened;

	match->gap_kind = reading.kind;
	match->partial_gap = reading.reason;
	if (reading.on_shards)
		match->request.scanned_rows = match->request.output_rows = ROWS_FROM_SHARDS;
	else if (reading.everything)
		match_miss(match, MISS_GAP, reading.reason, NULL);
	else
	{
		estimate_scan(match, &reading);
		match->cuboid_keys = reading_cuboid(&reading, cube, request.spec);
	}
	reading_close(&opened);
}

/*
 * Two findings call for another attempt. One is that the scan cannot finish the
 * aggregates. The other is a lookup's column that the cube lacks: the lookup
 * may still be joined above the scan, if its foreign key is stored. That is how
 * DERIVED dimensions are answered.
 */
Match *
match_cube(Match attempt, int fact_position, bool thorough)
{
	const Cube *cube = attempt.cube;
	const Star *star = attempt.star;
	const Match *first = NULL;

	for (;;)
	{
		Match *match = memcpy(palloc_object(Match), &attempt, sizeof(Match));

		if (cube->problem != NULL)
			match_miss(match, MISS_GAP, psprintf("cannot be used: %s", cube->problem->message),
					   NULL);
		else if (star->refusal != NULL)
			match_miss(match, MISS_CONSTRUCT, star->refusal, NULL);
		else if (match_joins(match, fact_position) && bind_query(match) &&
				 match->rolls_up >= match->needs_rollup)
			choose_cuboid(match, thorough);

		if (match->miss.kind == MISS_DIMENSION && ((Var *) match->miss.node)->varno > 1)
		{
			first = first ? first : match;
			attempt.excluded_lookups |= 1U << (((Var *) match->miss.node)->varno - 1);
		}
		else if (match->miss.kind == MISS_NONE && match->needs_rollup && !match->rolls_up)
			attempt.rolls_up = true;
		else
			return first != NULL &&
						   (match->miss.kind == MISS_DIMENSION || match->miss.kind == MISS_FILTER)
					   ? unconstify(Match *, first)
					   : match;
	}
}
