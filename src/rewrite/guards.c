/*
 * guards.c
 *	  Finds the errors that a rewrite would uncover, because the planner moves
 *	  expressions from one level to another.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "rewrite/match.h"
#include "scan/code_expr.h"
#include "scan/time_use.h"

static bool
tree_may_fail(Node *tree)
{
	const JoinExpr *join = (JoinExpr *) tree;

	check_stack_depth();
	if (tree == NULL || IsA(tree, RangeTblRef))
		return false;
	if (IsA(tree, JoinExpr))
		return !condition_cannot_fail(join->quals) || tree_may_fail(join->larg) ||
			   tree_may_fail(join->rarg);
	foreach_ptr(Node, item, castNode(FromExpr, tree)->fromlist)
		if (tree_may_fail(item))
			return true;
	return !condition_cannot_fail(((FromExpr *) tree)->quals);
}

/* A HAVING without aggregates is as good as a WHERE. */
static bool
conditions_may_fail(const Query *query, Node *tree)
{
	foreach_ptr(Node, condition, make_ands_implicit((Expr *) query->havingQual))
		if (!contain_aggs_of_level(condition, 0) && !condition_cannot_fail(condition))
			return true;
	return tree_may_fail(tree);
}

static bool columns_may_fail(Node *node, List *levels);

static bool
output_may_fail(Node *output, List *levels)
{
	return checkExprHasSubLink(output) ||
		   (!condition_cannot_fail(output) && operand_may_fail(output)) ||
		   columns_may_fail(output, levels);
}

/* Follows columns into the subqueries that may be pulled up. The node is of the first level. */
static bool
columns_may_fail(Node *node, List *levels)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, columns_may_fail, levels);
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();

	const Var *column = (Var *) node;

	levels = list_copy_tail(levels, (int) column->varlevelsup);

	RangeTblEntry *rte = rt_fetch(column->varno, linitial_node(Query, levels)->rtable);
	Query *subquery = rte->subquery;

	if (rte->rtekind == RTE_VALUES && list_length(rte->values_lists) == 1 && column->varattno > 0)
		return output_may_fail(list_nth(linitial(rte->values_lists), column->varattno - 1), levels);
	if (rte->rtekind != RTE_SUBQUERY)
		return column->varattno > 0 ? columns_may_fail(entry_alias(rte, column->varattno), levels)
									: rte->rtekind == RTE_JOIN;
	if (!query_is_row_level(subquery) && subquery->jointree->fromlist != NIL)
		return false;
	return column->varattno <= 0 ||
		   output_may_fail((Node *) get_tle_by_resno(subquery->targetList, column->varattno)->expr,
						   lcons(subquery, levels));
}

bool
outer_column_may_fail(const Match *match, Var *column)
{
	return columns_may_fail((Node *) column, lcons(match->query, list_copy(match->outer_levels)));
}

/*
 * What the scan rejects, no condition above it sees. A condition in the scan's
 * own group is put behind the CTE's there, but not behind an outer join.
 */
bool
breaks_fence(Match *match, const StarMember *fact, List *fenced)
{
	bool may_stay_above = false;

	foreach_ptr(Node, condition, fenced)
		may_stay_above |= !runs_in_scan(match, condition) || !condition_cannot_fail(condition);
	foreach_ptr(StarMember, table, match->star->fenced_tables)
	{
		if (match->varnos[table->position] < FIRST_OTHER_TABLE)
			continue;
		if ((table->join != JOIN_INNER || table->group != fact->group) &&
			!condition_cannot_fail((Node *) list_difference(match->conditions, fenced)))
			return true;
		may_stay_above = true;
	}
	if (!may_stay_above)
		return false;
	foreach_ptr(Query, outer, match->filtered_above ? match->outer_levels : NIL)
		if (conditions_may_fail(outer, (Node *) outer->jointree))
			return true;
	return conditions_may_fail(match->query, (Node *) match->from);
}

void
guard_subqueries(Match *match)
{
	foreach_ptr(Node, condition, match->request.subqueries ? match->conditions : NIL)
		if (!contain_vars_of_level(condition, 0) &&
			(has_parameters(condition) || checkExprHasSubLink(condition)))
		{
			match->around->quals =
				(Node *) list_append_unique((List *) match->around->quals, copyObject(condition));
			match->needs_rollup = true;
		}
}
