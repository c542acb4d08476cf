/*
 * apply.c
 *	  Puts a CubeScan in place of a query's star.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"

#include "catalog/model_query.h"
#include "rewrite/match.h"

/* The query that the scan equals. */
static Query *
make_plain_query(const Match *match)
{
	Query *plain = model_query(match->cube, match->joins, match->filters);

	/* That chooses the user mappings for shards. */
	*entry_checked_as(linitial(plain->rtable), plain) = match->checked_as;
	foreach_ptr(ScanColumn, column, match->columns)
		if (column->kind != COLUMN_FILTERED)
			(column->kind == COLUMN_MEASURE ? query_add_output : query_add_key)(
				plain, list_nth(match->sources, foreach_current_index(column)));
	query_group_by_images(plain);
	return plain;
}

/* Gives each join its range table entry, and turns lists of conditions into expressions. */
static Node *
finish_tree(Query *query, Node *item)
{
	JoinExpr *join = (JoinExpr *) item;
	FromExpr *from = (FromExpr *) item;

	if (IsA(item, RangeTblRef))
		return item;
	if (IsA(item, JoinExpr))
	{
		Node *left = finish_tree(query, join->larg);

		return query_add_join(query, left, finish_tree(query, join->rarg), join->jointype,
							  (List *) join->quals);
	}
	return (Node *) makeFromExpr(list_make1(finish_tree(query, linitial(from->fromlist))),
								 from->quals ? (Node *) make_ands_explicit((List *) from->quals)
											 : NULL);
}

/* As a semijoin, a subquery would no longer guard the other conditions. The OR is folded later. */
static Node *
having_as_where(Node *having)
{
	return checkExprHasSubLink(having)
			   ? (Node *) make_orclause(list_make2(having, makeBoolConst(false, false)))
			   : having;
}

void
match_apply(Match *match)
{
	Query *query = match->query;

	match->request.plain = make_plain_query(match);
	query->rtable = lcons(cube_scan_entry(&match->request), match->others);
	query->jointree = (FromExpr *) finish_tree(query, (Node *) match->from);

	/* These are not scanned, but they bring their locks, privilege checks and invalidations. */
	query->rtable = list_concat(query->rtable, match->star->relations);
	query_set_checks(query, match->star->checks);
	query->hasSubLinks = match->star->has_sublinks;
	query->targetList = match->targets;
	query->havingQual = match->having;
	if (!match->rolls_up)
	{
		query->jointree->quals = having_as_where(match->having);
		query->havingQual = NULL;
		query->groupClause = NIL;
		query->hasAggs = false;
	}
	query_note_nullability(query);
}
