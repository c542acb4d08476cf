/*
 * conditions.c
 *	  Divides a level's conditions between the scan and what stays above it.
 *
 * A condition that might fail goes into the scan only if nothing that could
 * guard it stays above.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "guarded.h"
#include "rewrite/match.h"
#include "scan/code_expr.h"

/* What the cube's own WHERE says need not be checked again, nor could it be. */
static List *
apply_cube_filters(Match *match)
{
	List *unmet = list_difference(match->cube->filters, match->conditions);
	List *known = NIL;

	foreach_ptr(Node, condition, unmet ? match->conditions : NIL)
		if (runs_in_scan(match, condition))
			known = lappend(known, condition);
	if (unmet != NIL && !predicate_implied_by(unmet, (List *) fold_guarded((Node *) known), false))
		match_miss(match, MISS_FILTER, NULL, unmet);
	match->filters = list_intersection(match->conditions, match->cube->filters);
	return list_difference(match->conditions, match->cube->filters);
}

static bool
is_harmless(const Match *match, Node *condition)
{
	return runs_in_scan(match, condition) && condition_cannot_fail(condition);
}

/* The rows that a materialized CTE rejects never meet the conditions outside it. */
static List *
restore_fences(const Match *match, List *conditions)
{
	List *guards = NIL;
	List *result = NIL;
	List *fenced = match_fenced_conditions(match);

	foreach_ptr(Node, condition, conditions)
	{
		bool risky = !is_harmless(match, condition);

		result = lappend(result, guards != NIL && !condition_cannot_fail(condition)
									 ? make_choice(make_ands_explicit(list_copy(guards)),
												   (Expr *) condition, NULL)
									 : (Expr *) condition);
		if (risky && list_member(fenced, condition))
			guards = lappend(guards, condition);
	}
	return result;
}

static bool
gives_one_row_at_most(const Query *query)
{
	const Const *limit = (Const *) fold_guarded(query->limitCount);

	if (limit != NULL && IsA(limit, Const) && !limit->constisnull &&
		query->limitOption != LIMIT_OPTION_WITH_TIES && DatumGetInt64(limit->constvalue) <= 1)
		return true;
	return query->setOperations == NULL && !query->hasTargetSRFs && query->groupClause == NIL &&
		   query->groupingSets == NIL && (query->hasAggs || query->jointree->fromlist == NIL);
}

static bool
may_give_many_rows(Node *node, void *context)
{
	if (node != NULL && IsA(node, Query))
		return !gives_one_row_at_most((Query *) node);
	return expression_tree_walker(node, may_give_many_rows, context);
}

/* Only where the subquery is sure to be run: not under CASE, OR or COALESCE. */
static Node *
replace_subqueries(Node *node, ScanRequest *request)
{
	const SubLink *link = (SubLink *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, SubLink) && link->subLinkType == EXPR_SUBLINK &&
		!contain_vars_of_level(link->subselect, 1))
		return cube_scan_placeholder(request, (SubLink *) node);
	return IsA(node, List) || IsA(node, OpExpr) || IsA(node, FuncExpr) || IsA(node, RelabelType) ||
				   IsA(node, CoerceViaIO) || IsA(node, ScalarArrayOpExpr)
			   ? expression_tree_mutator(node, replace_subqueries, request)
			   : node;
}

/* The scan runs them even if no row gets that far, so one that may fail is a last resort. */
static Node *
with_placeholders(const Match *match, Node *condition, ScanRequest *request)
{
	if (!match->star->has_sublinks ||
		(may_give_many_rows(condition, NULL) && can_bind_row(match, condition, true)))
		return condition;
	return replace_subqueries(condition, request);
}

static List *
bind_above(Match *match, Node *conditions)
{
	refuse_volatile(match, conditions);
	return (List *) bind_row(match, conditions);
}

static void
bind_tree(Match *match, Node *item)
{
	check_stack_depth();
	if (IsA(item, JoinExpr))
	{
		bind_tree(match, ((JoinExpr *) item)->larg);
		bind_tree(match, ((JoinExpr *) item)->rarg);
		((JoinExpr *) item)->quals = (Node *) bind_above(match, ((JoinExpr *) item)->quals);
	}
	else if (IsA(item, FromExpr))
	{
		bind_tree(match, linitial(((FromExpr *) item)->fromlist));
		((FromExpr *) item)->quals = (Node *) bind_above(match, ((FromExpr *) item)->quals);
	}
}

/* Returns the conditions that stay above the scan. */
static List *
bind_filter(Match *match, List *conditions)
{
	bool all_in_scan = match->others == NIL && !match->filtered_above;
	ScanRequest trial = {0};
	List *bound = NIL;
	List *residual = NIL;

	foreach_ptr(Node, condition, conditions)
		all_in_scan &= runs_in_scan(match, with_placeholders(match, condition, &trial));
	for (int t = 1; t < match->cube->ntables; t++)
		if ((match->joins.inner >> t) & 1)
			bound = lappend(
				bound,
				bind_in_scan(match,
							 match->cube->keys[match->cube->tables[t].matched_key].expression));
	foreach_ptr(Node, condition, conditions)
	{
		Node *tried = with_placeholders(match, condition, &trial);
		bool on_segments =
			runs_in_scan(match, tried) && bounds_only_segments(match, (Expr *) tried);

		if (!on_segments && !all_in_scan && !is_harmless(match, tried))
		{
			residual = lappend(residual, condition);
			continue;
		}
		condition = with_placeholders(match, condition, &match->request);
		match->filters = lappend(match->filters, condition);
		match->header->bounds_segments |= on_segments;
		bound = on_segments ? bound : lappend(bound, bind_in_scan(match, (Expr *) condition));
	}
	match->request.filter = make_ands_explicit(bound);
	return residual;
}

void
bind_conditions(Match *match)
{
	List *conditions = apply_cube_filters(match);

	refuse_volatile(match, conditions);
	match->around->quals = (Node *) bind_filter(
		match, match->star->fenced ? restore_fences(match, conditions) : conditions);
	match->needs_rollup |= match->others != NIL || match->around->quals != NULL;
	bind_tree(match, (Node *) match->from);
	foreach_ptr(RangeTblEntry, rte, match->others)
		if (rte->lateral)
			*lateral_part(rte) = (Node *) bind_above(match, *lateral_part(rte));
}
