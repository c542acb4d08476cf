/*
 * apply.c
 *	  Puts a CubeScan in place of a query's star.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"

#include "rewrite/match.h"

/* The query that the scan equals. */
static Query *
make_plain_query(const Match *match)
{
	Query *plain = model_query(match->cube, match->joins, match->filters);

	foreach_ptr(ScanColumn, column, match->columns)
		if (column->kind != COLUMN_FILTERED)
			(column->kind == COLUMN_MEASURE ? query_add_output : query_add_key)(
				plain, list_nth(match->sources, foreach_current_index(column)));
	query_group_by_images(plain);
	return plain;
}

static Node *
add_table(Query *query, RangeTblEntry *rte)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	query->rtable = lappend(query->rtable, rte);
	reference->rtindex = list_length(query->rtable);
	return (Node *) reference;
}

static Node *
make_from(Match *match)
{
	Query *query = match->query;
	List *references = NIL;

	query->rtable = NIL;

	Node *from = add_table(query, cube_scan_entry(&match->request));

	foreach_ptr(OtherTable, other, match->others)
	{
		references = lappend(references, add_table(query, other->source->rte));
		if (other->source->depth > 0)
			IncrementVarSublevelsUp_rtable(list_make1(other->source->rte), -other->source->depth,
										   1);
	}
	foreach_ptr(OtherTable, other, match->others)
		from = query_add_join(query, from, list_nth(references, foreach_current_index(other)),
							  other->source->nullable ? JOIN_LEFT : JOIN_INNER, other->on);

	/* These are not scanned, but they bring their locks, privilege checks and invalidations. */
	query->rtable = list_concat_unique_ptr(query->rtable, match->star->relations);
	return from;
}

void
match_apply(Match *match)
{
	Query *query = match->query;
	Node *where = match->residual ? (Node *) make_ands_explicit(match->residual) : NULL;

	match->request.plain = make_plain_query(match);
	query->targetList = match->targets;
	query->havingQual = match->having;
	if (!match->rolls_up)
	{
		where = match->having;
		query->havingQual = NULL;
		query->groupClause = NIL;
		query->hasAggs = false;
	}
	query->jointree = makeFromExpr(list_make1(make_from(match)), where);
}
