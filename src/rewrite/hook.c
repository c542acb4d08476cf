/*
 * hook.c
 *	  Visits every level of a query before it is planned, and offers each to the cubes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/extension.h"
#include "rewrite/match.h"
#include "settings.h"

typedef enum LevelKind
{
	TOP_LEVEL,
	IN_FROM,
	IN_EXPRESSION
} LevelKind;

typedef struct Rewrite
{
	bool require;
	bool wants_verdicts;
	bool under_aggregate;
	bool filtered_above;
	bool aggregate_reads_cte;
	List *verdicts;
	List *cubes_used;
	bool found_gap;
	Query *statement;
	Query *alternative; /* the statement before a rewrite that may not pay */
	int verdicts_in_both;
} Rewrite;

static planner_hook_type next_planner = NULL;

static void visit_level(Query *query, LevelKind kind, Rewrite *rewrite);

static bool
aggregates_rows(const Query *query)
{
	return query->commandType == CMD_SELECT && query->setOperations == NULL &&
		   (query->hasAggs || query->groupClause || query->groupingSets || query->havingQual ||
			query->distinctClause);
}

/* The cubes on the tables of a query and of the subqueries in its FROM. */
static List *
collect_cubes(const Query *query, List *cubes)
{
	check_stack_depth();
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_RELATION)
			cubes = list_concat_unique_oid(cubes, cubes_on_table(rte->relid));
		else if (rte->rtekind == RTE_SUBQUERY && !aggregates_rows(rte->subquery))
			cubes = collect_cubes(rte->subquery, cubes);
	return cubes;
}

/* Of a table that the query reads more than once, the first that could be the fact table. */
static int
find_fact_table(const Star *star, const Cube *cube)
{
	foreach_ptr(StarTable, table, star->tables)
		if (table->rte->rtekind == RTE_RELATION && table->rte->relid == cube->tables[0].relid)
			return foreach_current_index(table) + 1;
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

static Match *
choose_match(Query *query, List *cubes, Rewrite *rewrite)
{
	Star *star = star_flatten(query, false);
	List *matches = NIL;
	Match *best = NULL;

	foreach_oid(oid, cubes)
	{
		const Cube *cube = cube_get(oid);
		int position = cube ? find_fact_table(star, cube) : 0;

		if (cube == NULL || (position == 0 && star->refusal == NULL))
			continue;

		Match *match = match_cube((Match){cube, query, star, rewrite->filtered_above}, position,
								  rewrite->wants_verdicts);

		matches = lappend(matches, match);
		rewrite->found_gap |= match->miss.kind == MISS_GAP;
		if (match->miss.kind == MISS_NONE && is_cheaper(match, best))
			best = match;
	}
	foreach_ptr(Match, match, rewrite->wants_verdicts ? matches : NIL)
		rewrite->verdicts = lappend(rewrite->verdicts, match_verdict(match, match == best));
	return best;
}

static void
rewrite_level(Query *query, LevelKind kind, Rewrite *rewrite)
{
	List *cubes = extension_installed() && ActiveSnapshotSet() ? collect_cubes(query, NIL) : NIL;
	int earlier_verdicts = list_length(rewrite->verdicts);
	Match *best = cubes ? choose_match(query, cubes, rewrite) : NULL;

	if (best == NULL)
		return;
	if (!rewrite->require && rewrite->alternative == NULL && match_rivals_index(best))
	{
		rewrite->alternative = copyObject(rewrite->statement);
		rewrite->verdicts_in_both = earlier_verdicts;
	}
	match_apply(best);
	rewrite->cubes_used = lappend_oid(rewrite->cubes_used, best->cube->oid);

	/*
	 * The level may have no aggregates now, but must stay a level of its own,
	 * with the scan as its first table. In FROM, this flag prevents pull-up and
	 * still lets conditions down; in an expression, OFFSET 0 prevents a semijoin.
	 */
	query->hasForUpdate = kind == IN_FROM;
	if (kind == IN_EXPRESSION && query->limitOffset == NULL)
		query->limitOffset = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
												Int64GetDatum(0), false, true);
}

static void
refuse_fact_table(Oid table, const Rewrite *rewrite)
{
	List *cubes = extension_installed() ? cubes_on_table(table) : NIL;
	StringInfo reasons = makeStringInfo();
	const char *hint = NULL;

	if (cubes == NIL)
		return;
	foreach_ptr(Verdict, verdict, rewrite->verdicts)
		if (!verdict->used && list_member_oid(cubes, verdict->cube->oid))
		{
			appendStringInfo(reasons, "%sCube %s: %s.", reasons->len > 0 ? "\n" : "",
							 cube_name(verdict->cube->oid), verdict->reason);
			hint = hint ? hint : verdict->hint;
		}
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("no cube can answer the query, and cubeext.rewrite is \"require\""),
		reasons->len > 0
			? errdetail_internal("%s", reasons->data)
			: errdetail("The rows of \"%s\" pass through a subquery that cubes do not see into.",
						get_rel_name(table)),
		hint ? errhint("%s", hint) : 0);
}

static void
check_required(const Query *query, Rewrite *rewrite)
{
	Relids read = get_relids_in_jointree((Node *) query->jointree, false);

	for (int index = -1; (index = bms_next_member(read, index)) >= 0;)
	{
		const RangeTblEntry *rte = rt_fetch(index, query->rtable);

		rewrite->aggregate_reads_cte |= rte->rtekind == RTE_CTE;
		if (rte->rtekind == RTE_RELATION && index != query->resultRelation)
			refuse_fact_table(rte->relid, rewrite);
	}
}

static bool
visit_sublinks(Node *node, Rewrite *rewrite)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, visit_sublinks, rewrite);
	visit_level((Query *) node, IN_EXPRESSION, rewrite);
	return false;
}

static bool
has_conditions(Node *node)
{
	if (IsA(node, JoinExpr))
		return ((JoinExpr *) node)->quals != NULL || has_conditions(((JoinExpr *) node)->larg) ||
			   has_conditions(((JoinExpr *) node)->rarg);
	foreach_ptr(Node, item, IsA(node, FromExpr) ? ((FromExpr *) node)->fromlist : NIL)
		if (has_conditions(item))
			return true;
	return IsA(node, FromExpr) && ((FromExpr *) node)->quals != NULL;
}

static void
visit_level(Query *query, LevelKind kind, Rewrite *rewrite)
{
	bool was_under_aggregate = rewrite->under_aggregate;
	bool was_filtered = rewrite->filtered_above;

	check_stack_depth();
	rewrite->filtered_above &= kind == IN_FROM;
	if (aggregates_rows(query))
	{
		rewrite->under_aggregate = true;
		rewrite_level(query, kind, rewrite);
	}
	if (rewrite->require && rewrite->under_aggregate)
		check_required(query, rewrite);
	rewrite->filtered_above |=
		query->havingQual != NULL || query->commandType == CMD_MERGE ||
		(query->jointree != NULL && has_conditions((Node *) query->jointree));
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_SUBQUERY)
			visit_level(rte->subquery, IN_FROM, rewrite);
	if (query->hasSubLinks)
		query_tree_walker(query, visit_sublinks, rewrite, QTW_IGNORE_RC_SUBQUERIES);
	for (int i = list_length(query->cteList) - 1; i >= 0; i--)
	{
		/* It may be inlined under any of its readers. */
		rewrite->filtered_above = true;
		rewrite->under_aggregate |= rewrite->aggregate_reads_cte;
		visit_level(castNode(Query, list_nth_node(CommonTableExpr, query->cteList, i)->ctequery),
					IN_FROM, rewrite);
	}
	rewrite->under_aggregate = was_under_aggregate;
	rewrite->filtered_above = was_filtered;
}

static void
retract_verdicts(const Rewrite *rewrite)
{
	foreach_ptr(Verdict, verdict, list_copy_tail(rewrite->verdicts, rewrite->verdicts_in_both))
		if (verdict->used)
			*verdict = (Verdict){verdict->cube, false, verdict->cuboid,
								 "an index of the fact table is cheaper than the cuboid"};
}

static PlannedStmt *
plan_rewritten(Query *query, const char *text, int options, ParamListInfo parameters,
			   Rewrite *rewrite)
{
	rewrite->statement = query;
	visit_level(query, TOP_LEVEL, rewrite);

	PlannedStmt *plan = next_planner(query, text, options, parameters);
	PlannedStmt *other =
		rewrite->alternative ? next_planner(rewrite->alternative, text, options, parameters) : NULL;

	if (other != NULL && other->planTree->total_cost < plan->planTree->total_cost)
	{
		plan = other;
		retract_verdicts(rewrite);
	}
	plan->relationOids = list_concat(plan->relationOids, rewrite->cubes_used);

	/* A gap may close with a later snapshot, and no invalidation would say so. */
	plan->transientPlan |= rewrite->found_gap;
	return plan;
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool require = setting_rewrite == REWRITE_REQUIRE;

	if (setting_rewrite == REWRITE_OFF || planning_plain_query(query))
		return next_planner(query, text, options, parameters);
	return plan_rewritten(query, text, options, parameters,
						  &(Rewrite){.require = require, .wants_verdicts = require});
}

PlannedStmt *
rewrite_explain(Query *query, const char *text, List **verdicts)
{
	Rewrite rewrite = {.wants_verdicts = true};
	PlannedStmt *plan = plan_rewritten(query, text, 0, NULL, &rewrite);

	*verdicts = list_concat(*verdicts, rewrite.verdicts);
	return plan;
}

void
rewrite_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
}
