/*
 * choice.c
 *	  Matches one level of a query against its fact table's cubes, and applies the best.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/relations.h"
#include "rewrite/levels.h"

/* Of a table that the query reads more than once, the first that could be the fact table. */
static int
find_fact_table(const Star *star, const Cube *cube)
{
	foreach_ptr(StarMember, table, star->tables)
		if (table->rte->rtekind == RTE_RELATION && table->rte->relid == cube->tables[0].relid)
			return table->position;
	return 0;
}

/* Reading the base tables costs most, then joins that stay above the scan, then rows in it. */
static bool
is_cheaper(const Match *match, const Match *best)
{
	if (best == NULL || (match->partial_gap == NULL) != (best->partial_gap == NULL))
		return best == NULL || match->partial_gap == NULL;
	if (list_length(match->others) != list_length(best->others))
		return list_length(match->others) < list_length(best->others);
	return match->request.scanned_rows < best->request.scanned_rows;
}

/* Under EXISTS, PostgreSQL evaluates neither outputs nor keys, unless they decide on the rows. */
static Query *
without_needless_outputs(Query *query, Interest interest)
{
	if (interest != ANY_ROW || query->hasAggs || query->groupingSets != NIL ||
		query->havingQual != NULL || query->hasWindowFuncs || query->hasTargetSRFs ||
		query->limitOffset != NULL)
		return query;
	query = copy_of(query);
	query->targetList = query->groupClause = query->windowClause = NIL;
	query->distinctClause = query->sortClause = NIL;
	query->hasDistinctOn = false;
	query->limitOption = LIMIT_OPTION_COUNT;
	return query;
}

static Match *
choose_match(Query *query, List *cubes, Rewrite *rewrite)
{
	Star *star = star_flatten(query, false);
	List *matches = NIL;
	Match *best = NULL;

	foreach_oid(oid, cubes)
	{
		const Cube *cube = cube_get(oid);

		cube = cube && cube->on_shards ? cube->on_shards : cube;

		int position = cube ? find_fact_table(star, cube) : 0;

		if (cube == NULL || (position == 0 && star->refusal == NULL))
			continue;

		Match *match =
			match_cube((Match){cube, query, star, rewrite->filtered_above, rewrite->outer_levels},
					   position, rewrite->thorough);

		matches = lappend(matches, match);
		rewrite->found_gap |= match->miss.kind == MISS_GAP;
		if (match->miss.kind == MISS_NONE && is_cheaper(match, best))
			best = match;
	}
	foreach_ptr(Match, match, matches)
		rewrite->outcome.verdicts = lappend(
			rewrite->outcome.verdicts, copy_of(&((Verdict){match->cube, match == best, match})));
	return best;
}

/* A subquery of IN or EXISTS could become a semijoin, and stop at its first row. */
static bool
may_not_pay(const Match *match, LevelKind kind)
{
	return (kind == IN_EXPRESSION && !aggregates_rows(match->query)) || match->may_lose;
}

void
retract_verdicts(Outcome *outcome, int first, const char *reason)
{
	foreach_ptr(Verdict, verdict, list_copy_tail(outcome->verdicts, first))
		if (verdict->used)
		{
			verdict->used = false;
			verdict->reason = reason;
			outcome->tables = lappend_oid(outcome->tables, verdict->cube->tables[0].relid);
		}
}

void
rewrite_level(Query *query, LevelKind kind, Interest interest, Rewrite *rewrite)
{
	List *cubes = rewrite->mode != REWRITE_OFF && extension_installed() && ActiveSnapshotSet()
					  ? star_cubes(query)
					  : NIL;
	int earlier_verdicts = list_length(rewrite->outcome.verdicts);
	Match *best =
		cubes ? choose_match(without_needless_outputs(query, interest), cubes, rewrite) : NULL;

	if (best == NULL)
		return;
	if (rewrite->mode != REWRITE_REQUIRE && best->must_lose)
	{
		retract_verdicts(&rewrite->outcome, earlier_verdicts,
						 "the cuboid would leave about as much work as the table has");
		return;
	}
	if (rewrite->mode != REWRITE_REQUIRE && rewrite->alternative == NULL && may_not_pay(best, kind))
	{
		rewrite->alternative = copyObject(rewrite->statement);
		rewrite->verdicts_in_both = earlier_verdicts;
	}
	match_apply(best);
	*query = *best->query;
	rewrite->cubes_used = lappend_oid(rewrite->cubes_used, best->cube->oid);

	/*
	 * The level may have no aggregates now, but must stay a level of its own,
	 * with the scan as its first table. In FROM, this flag prevents pull-up and
	 * still lets conditions down; in an expression, OFFSET 0 prevents a semijoin.
	 */
	query->hasForUpdate = kind == IN_FROM;
	if (kind == IN_EXPRESSION && query->limitOffset == NULL)
		query->limitOffset = (Node *) make_integer(INT8OID, 0);
}

void
refuse_fact_table(Oid table, const Outcome *outcome)
{
	List *cubes = extension_present() ? cubes_on_table(table) : NIL;
	StringInfo reasons = makeStringInfo();
	const char *hint = NULL;

	if (cubes == NIL)
		return;

	/* Its error says so, if the reason is a version that does not fit the library. */
	extension_objects();
	foreach_ptr(Verdict, verdict, outcome->verdicts)
		if (!verdict->used && list_member_oid(cubes, verdict->cube->oid))
		{
			appendStringInfo(reasons, "%sCube %s: %s.", reasons->len > 0 ? "\n" : "",
							 cube_name(verdict->cube->oid), verdict_explain(verdict)->reason);
			hint = hint ? hint : verdict->hint;
		}
	refuse_under_require(
		reasons->len > 0
			? reasons->data
			: psprintf("The rows of \"%s\" pass through a subquery that cubes do not see into.",
					   get_rel_name(table)),
		hint);
}
