/*
 * levels.c
 *	  Visits every level of a statement, and offers those that aggregate to the cubes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"

#include "rewrite/levels.h"

static void visit_level(Query *query, LevelKind kind, Interest interest, Rewrite *rewrite);

/* Then the level is as good as a SELECT DISTINCT. */
static bool
ignores_duplicates(const Query *query, Interest interest)
{
	return interest != ALL_ROWS && query->setOperations == NULL && query->rowMarks == NIL &&
		   !query->hasWindowFuncs && query->limitOffset == NULL &&
		   (query->limitCount == NULL || interest == ANY_ROW);
}

static bool
has_own_where(const Query *query)
{
	return query->jointree != NULL && query->jointree->quals != NULL;
}

/* Of its own, or in a subquery of its FROM. */
static bool
has_where(const Query *query)
{
	check_stack_depth();
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_SUBQUERY && has_where(rte->subquery))
			return true;
	return has_own_where(query);
}

/* The verdicts from "first" on are this level's. */
static void
note_missing_filter(const Query *query, int first, Rewrite *rewrite)
{
	Oid strict_cube = InvalidOid;

	foreach_ptr(Verdict, verdict, list_copy_tail(rewrite->outcome.verdicts, first))
	{
		if (verdict->match->miss.kind == MISS_NONE)
			return;
		if (verdict->cube->options.require_filter)
			strict_cube = verdict->cube->oid;
	}
	if (OidIsValid(strict_cube) && !rewrite->where_above && !has_where(query))
		rewrite->outcome.requires_filter = strict_cube;
}

static void
note_tables_read(const Query *query, Rewrite *rewrite)
{
	Relids read = get_relids_in_jointree((Node *) query->jointree, false, false);

	for (int index = -1; (index = bms_next_member(read, index)) >= 0;)
	{
		const RangeTblEntry *rte = rt_fetch(index, query->rtable);

		rewrite->aggregate_reads_cte |= rte->rtekind == RTE_CTE;
		if (rte->rtekind != RTE_RELATION || index == query->resultRelation)
			continue;
		rewrite->outcome.tables = lappend_oid(rewrite->outcome.tables, rte->relid);
		if (rewrite->mode == REWRITE_REQUIRE)
			refuse_fact_table(rte->relid, &rewrite->outcome);
	}
}

static bool
visit_sublinks(Node *node, Rewrite *rewrite)
{
	SubLink *link = (SubLink *) node;

	if (node == NULL || !IsA(node, SubLink))
		return expression_tree_walker(node, visit_sublinks, rewrite);
	visit_level(castNode(Query, link->subselect), IN_EXPRESSION,
				link->subLinkType == EXISTS_SUBLINK ? ANY_ROW
				: link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK
					? DISTINCT_ROWS
					: ALL_ROWS,
				rewrite);
	return visit_sublinks(link->testexpr, rewrite);
}

/* The range table indexes of those operands whose duplicates a set operation drops. */
static Bitmapset *
distinct_operands(Node *node, bool distinct)
{
	const SetOperationStmt *operation = (SetOperationStmt *) node;

	check_stack_depth();
	if (node == NULL || IsA(node, RangeTblRef))
		return node && distinct ? bms_make_singleton(((RangeTblRef *) node)->rtindex) : NULL;
	distinct = !operation->all || (distinct && operation->op == SETOP_UNION);
	return bms_join(distinct_operands(operation->larg, distinct),
					distinct_operands(operation->rarg, distinct));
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
visit_level(Query *query, LevelKind kind, Interest interest, Rewrite *rewrite)
{
	Bitmapset *distinct = distinct_operands(query->setOperations, false);
	bool was_under_aggregate = rewrite->under_aggregate;
	List *outer_levels = rewrite->outer_levels;
	bool was_filtered = rewrite->filtered_above;
	bool had_where = rewrite->where_above;
	int earlier_verdicts = list_length(rewrite->outcome.verdicts);

	check_stack_depth();
	rewrite->filtered_above &= kind == IN_FROM;
	rewrite->where_above &= kind == IN_FROM;
	rewrite->under_aggregate |= aggregates_rows(query);
	if (aggregates_rows(query) || ignores_duplicates(query, interest))
		rewrite_level(query, kind, interest, rewrite);
	if (aggregates_rows(query))
		note_missing_filter(query, earlier_verdicts, rewrite);
	if (rewrite->under_aggregate)
		note_tables_read(query, rewrite);
	rewrite->where_above |= has_own_where(query);
	rewrite->outer_levels = lcons(query, list_copy(outer_levels));
	rewrite->filtered_above |=
		query->havingQual != NULL || query->commandType == CMD_MERGE ||
		(query->jointree != NULL && has_conditions((Node *) query->jointree));
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_SUBQUERY)
			visit_level(rte->subquery, IN_FROM,
						bms_is_member(foreach_current_index(rte) + 1, distinct) ? DISTINCT_ROWS
																				: ALL_ROWS,
						rewrite);
	if (query->hasSubLinks)
		query_tree_walker(query, visit_sublinks, rewrite, QTW_IGNORE_RC_SUBQUERIES);
	for (int i = list_length(query->cteList) - 1; i >= 0; i--)
	{
		/* It may be inlined under any of its readers. */
		rewrite->filtered_above = true;
		rewrite->under_aggregate |= rewrite->aggregate_reads_cte;
		visit_level(castNode(Query, list_nth_node(CommonTableExpr, query->cteList, i)->ctequery),
					IN_FROM, ALL_ROWS, rewrite);
	}
	rewrite->under_aggregate = was_under_aggregate;
	rewrite->outer_levels = outer_levels;
	rewrite->filtered_above = was_filtered;
	rewrite->where_above = had_where;
}

Query *
visit_statement(Query *query, Rewrite *rewrite)
{
	Query *with_ctes = rewrite->mode != REWRITE_OFF ? inline_ctes(query) : NULL;

	rewrite->statement = query;
	visit_level(query, TOP_LEVEL, ALL_ROWS, rewrite);
	return with_ctes;
}
