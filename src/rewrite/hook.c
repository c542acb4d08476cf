/*
 * hook.c
 *	  Rewrites a statement before it is planned, and keeps the plain plan where that is cheaper.
 */
#include "postgres.h"

#include "optimizer/planner.h"
#include "portability/instr_time.h"

#include "catalog/extension.h"
#include "rewrite/levels.h"
#include "rewrite/note.h"

static planner_hook_type next_planner = NULL;

static int64 last_planned = 0;
static instr_time planning_time;

static PlannedStmt *
plan_rewritten(Query *query, const char *text, int options, ParamListInfo parameters,
			   Rewrite *rewrite)
{
	Query *with_ctes = visit_statement(query, rewrite);

	if (with_ctes != NULL && rewrite->cubes_used == NIL)
		query = with_ctes;
	else if (with_ctes != NULL && rewrite->mode != REWRITE_REQUIRE &&
			 has_materializable_copy(query))
	{
		rewrite->alternative = with_ctes;
		rewrite->verdicts_in_both = 0;
	}

	PlannedStmt *plan = next_planner(query, text, options, parameters);
	PlannedStmt *other =
		rewrite->alternative ? next_planner(rewrite->alternative, text, options, parameters) : NULL;

	if (other != NULL && other->planTree->total_cost < plan->planTree->total_cost)
	{
		plan = other;
		retract_verdicts(&rewrite->outcome, rewrite->verdicts_in_both,
						 "PostgreSQL expects the base tables to be cheaper than the cuboid");
	}
	plan->relationOids = list_concat(plan->relationOids, rewrite->cubes_used);

	/* A gap may close with a later snapshot, and no invalidation would say so. */
	plan->transientPlan |= rewrite->found_gap;
	return plan;
}

/* Most statements of a busy server get no further than this. */
static bool
may_aggregate(const Query *query)
{
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_SUBQUERY)
			return true;
	return aggregates_rows(query) || query->hasSubLinks || query->cteList != NIL;
}

static PlannedStmt *
plan_with_note(Query *query, const char *text, int options, ParamListInfo parameters,
			   int64 query_id)
{
	Rewrite rewrite = {setting_rewrite, setting_rewrite == REWRITE_REQUIRE, .outcome = {query_id}};

	if (rewrite.mode == REWRITE_ON && shortcut_is_known(query_id))
	{
		PlannedStmt *plain = next_planner(copyObject(query), text, options, parameters);

		if (shortcut_take(query_id, plain))
			return plain;
	}

	PlannedStmt *plan = plan_rewritten(query, text, options, parameters, &rewrite);

	if (extension_installed())
		note_attach(plan, &rewrite.outcome);
	if (rewrite.alternative != NULL)
		shortcut_remember(plan);
	return plan;
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	instr_time started;

	if (!may_aggregate(query) || planning_plain_query(query) || !extension_present())
		return next_planner(query, text, options, parameters);
	INSTR_TIME_SET_CURRENT(started);

	int64 query_id = query_fingerprint(query);
	PlannedStmt *plan = plan_with_note(query, text, options, parameters, query_id);

	last_planned = query_id;
	INSTR_TIME_SET_CURRENT(planning_time);
	INSTR_TIME_SUBTRACT(planning_time, started);
	return plan;
}

double
take_planning_time(int64 query_id)
{
	bool is_last = query_id == last_planned;

	last_planned = 0;
	return is_last ? INSTR_TIME_GET_MILLISEC(planning_time) : 0;
}

PlannedStmt *
rewrite_explain(Query *query, const char *text, List **verdicts)
{
	Rewrite rewrite = {REWRITE_ON, .thorough = true};
	PlannedStmt *plan = plan_rewritten(query, text, 0, NULL, &rewrite);

	foreach_ptr(Verdict, verdict, rewrite.outcome.verdicts)
		*verdicts = lappend(*verdicts, verdict_explain(verdict));
	return plan;
}

Outcome
rewrite_outcome(Query *query)
{
	Rewrite rewrite = {REWRITE_ON};

	visit_statement(query, &rewrite);
	return rewrite.outcome;
}

void
rewrite_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_query;
}
