/*
 * grouping.c
 *	  GROUP BY, HAVING, and an ORDER BY with LIMIT that the scan can help with.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/typcache.h"

#include "catalog/extension.h"
#include "rewrite/match.h"
#include "scan/code_expr.h"

static bool
has_correlated_subquery(Node *node, void *context)
{
	if (node != NULL && IsA(node, Query))
		return contain_vars_of_level(node, 1);
	return expression_tree_walker(node, has_correlated_subquery, context);
}

/*
 * Grouping sets tell a key from other expressions by its spelling, and make just
 * that NULL in the totals. Flattening loses spellings, so each key is wrapped.
 * In the form of a cast, the call has its second argument for a type modifier.
 */
static Node *
wrap_key(Node *key, int number)
{
	return (Node *) makeFuncExpr(
		extension_function("grouping_key"), exprType(key),
		list_make3(key, make_integer(INT4OID, exprTypmod(key)), make_integer(INT4OID, number)),
		exprCollation(key), exprCollation(key), COERCE_EXPLICIT_CAST);
}

PG_FUNCTION_INFO_V1(cubeext_grouping_key);

Datum
cubeext_grouping_key(PG_FUNCTION_ARGS)
{
	return PG_GETARG_DATUM(0);
}

static Node *
wrap_keys(Node *node, List *keys)
{
	if (node == NULL || IsA(node, Aggref))
		return node;
	foreach_ptr(Node, key, keys)
		if (equal(key, node))
			return wrap_key(node, foreach_current_index(key));
	return expression_tree_mutator(node, wrap_keys, keys);
}

static List *
written_keys(Query *query)
{
	List *keys = get_sortgrouplist_exprs(query->groupClause, query->targetList);

	return query->groupingSets ? (List *) flatten_aliases(query, (Node *) keys) : keys;
}

Node *
translate_grouped(Match *match, Node *expression)
{
	Query *query = match->query;

	if (query->groupingSets == NIL)
		return match_translate(match, expression);
	if (has_correlated_subquery(expression, NULL))
		match_miss(match, MISS_CONSTRUCT, "a correlated subquery above grouping sets", NULL);
	return match_translate(match,
						   wrap_keys(flatten_aliases(query, expression), written_keys(query)));
}

/* Does it have a subquery that is not run just once, beforehand? */
static bool
has_subplan(Node *node, void *context)
{
	const SubLink *link = (SubLink *) node;

	if (node != NULL && IsA(node, SubLink) &&
		(link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK ||
		 has_correlated_subquery(link->subselect, NULL)))
		return true;
	return expression_tree_walker(node, has_subplan, context);
}

/* As PostgreSQL does, treat a HAVING without aggregates as a WHERE: it may guard a key. */
List *
split_having(Match *match)
{
	const Query *query = match->query;
	List *having = NIL;

	foreach_ptr(Node, condition,
				make_ands_implicit((Expr *) translate_grouped(match, query->havingQual)))
		if (query->groupClause != NIL && query->groupingSets == NIL && !match->nullable &&
			!contain_aggs_of_level(condition, 0) && !has_subplan(condition, NULL) &&
			!contain_volatile_functions(condition))
			match->conditions = lappend(match->conditions, condition);
		else
			having = lappend(having, condition);
	return having;
}

static Node *
bind_group_key(Match *match, Node *key)
{
	bool unguarded = match->others == NIL && match->around->quals == NULL && !match->filtered_above;
	bool in_scan =
		runs_in_scan(match, key) && (!match->nullable || follows_nulls(key)) &&
		(unguarded || condition_cannot_fail(key) || cube_find_key(match->cube, key) >= 0);

	/* The scan groups by image; where equality is looser, PostgreSQL regroups. */
	match->needs_rollup |= !in_scan || !image_decides_equality(key);
	return in_scan ? (Node *) bind_key(match, (Expr *) key) : bind_row(match, key);
}

/* A key takes its equality from ORDER BY ... USING, if that has it too. */
static bool
has_default_equality(const SortGroupClause *clause, const Node *key)
{
	return clause->eqop == lookup_type_cache(exprType(key), TYPECACHE_EQ_OPR)->eq_opr;
}

void
bind_group_keys(Match *match)
{
	Query *query = match->query;
	List *keys = NIL;

	foreach_ptr(Node, written, written_keys(query))
	{
		Node *key = match_translate(match, written);
		Node *result = bind_group_key(match, key);

		match->needs_rollup |= !has_default_equality(
			list_nth(query->groupClause, foreach_current_index(written)), key);
		if (query->groupingSets != NIL)
		{
			/* What PostgreSQL makes of these depends on how it plans the query. */
			if (!contain_vars_of_level(written, 0) || list_member(keys, key) ||
				checkExprHasSubLink(key))
				match_miss(
					match, MISS_CONSTRUCT,
					"grouping sets over a constant, a subquery, or one column under two names",
					NULL);
			keys = lappend(keys, key);
			key = wrap_key(key, foreach_current_index(written));
			result = wrap_key(result, foreach_current_index(written));
		}
		match->group_sources = lappend(match->group_sources, key);
		match->group_results = lappend(match->group_results, result);
	}
	match->needs_rollup |= query->groupingSets != NIL || !query_is_grouped(query);
}

void
bind_order(Match *match)
{
	const Query *query = match->query;

	if (query->sortClause == NIL || query->limitCount == NULL || match->needs_rollup ||
		match->rolls_up || match->having != NULL || query->distinctClause != NIL ||
		query->hasWindowFuncs || query->hasTargetSRFs || query->groupClause == NIL)
		return;

	SortGroupClause *first = linitial(query->sortClause);
	Expr *key = (Expr *) get_sortgroupclause_expr(first, match->targets);
	const TypeCacheEntry *type =
		lookup_type_cache(exprType((Node *) key), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	List *limit = query->limitOffset ? list_make2(query->limitCount, query->limitOffset)
									 : list_make1(query->limitCount);

	while (lossless_cast_input(key) != NULL)
		key = lossless_cast_input(key);

	const Var *column = (Var *) key;
	const ScanColumn *scanned = IsA(key, Var) && column->varlevelsup == 0
									? list_nth(match->columns, column->varattno - 1)
									: NULL;

	if (scanned == NULL || scanned->kind != COLUMN_MEASURE ||
		!measure_approximates(match->layout, scanned->measure) ||
		(first->sortop != type->lt_opr && first->sortop != type->gt_opr) ||
		!runs_in_scan(match, (Node *) limit) || contain_volatile_functions((Node *) limit))
		return;
	match->header->order =
		(ScanOrder){column->varattno, first->sortop == type->gt_opr, first->nulls_first};
	match->request.limit = copyObject(limit);
}
