/*
 * ctes.c
 *	  Turns CTEs into subqueries, so that an aggregate's star can be seen through them.
 *
 * Those that the planner would inline are simply inlined sooner. One that it
 * would materialize is copied only if it does no more than join, filter and
 * project. Each copy is a security barrier, which keeps conditions out as
 * materializing does.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "catalog/cache.h"
#include "catalog/extension.h"
#include "rewrite/match.h"

/* CTEs that each read the one before twice would otherwise grow exponentially. */
#define MAX_COPIED_ENTRIES 1024

typedef struct Contents
{
	int entries;
	bool fact_table;
	bool cte;
	bool materializable_copy;
	bool writes; /* or locks rows */
} Contents;

typedef struct Inlining
{
	Query *statement;
	Contents contents; /* of that, once a CTE is found */
	Query *original;
} Inlining;

typedef struct Substitution
{
	const CommonTableExpr *cte;
	bool materializable;
	int depth;
} Substitution;

static bool
survey(Node *node, Contents *contents)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, survey, contents);

	Query *query = (Query *) node;

	contents->entries += list_length(query->rtable);
	contents->writes |= query->commandType != CMD_SELECT || query->rowMarks != NIL;
	foreach_ptr(RangeTblEntry, rte, query->rtable)
	{
		contents->fact_table |= rte->rtekind == RTE_RELATION && cubes_on_table(rte->relid) != NIL;
		contents->cte |= rte->rtekind == RTE_CTE;
		contents->materializable_copy |= rte->rtekind == RTE_SUBQUERY && rte->ctename != NULL;
	}
	return query_tree_walker(query, survey, contents, 0);
}

static Contents
contents_of(Query *query)
{
	Contents contents = {0};

	survey((Node *) query, &contents);
	return contents;
}

bool
has_materializable_copy(Query *statement)
{
	return contents_of(statement).materializable_copy;
}

static bool
substitute(Node *node, Substitution *substitution)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, substitute, substitution);
	substitution->depth++;
	query_tree_walker((Query *) node, substitute, substitution, 0);
	foreach_ptr(RangeTblEntry, rte, ((Query *) node)->rtable)
	{
		if (rte->rtekind != RTE_CTE || (int) rte->ctelevelsup != substitution->depth ||
			strcmp(rte->ctename, substitution->cte->ctename) != 0)
			continue;
		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = copyObject((Query *) substitution->cte->ctequery);
		IncrementVarSublevelsUp((Node *) rte->subquery, substitution->depth, 1);
		rte->security_barrier = substitution->materializable;
		rte->ctename = substitution->materializable ? rte->ctename : NULL;
		rte->ctelevelsup = 0;
		rte->coltypes = rte->coltypmods = rte->colcollations = NIL;
	}
	substitution->depth--;
	return false;
}

/* Besides the fact table's rows, a plain import of one table, which may be a lookup. */
static bool
is_worth_copying(const CommonTableExpr *cte, Contents contents)
{
	Query *body = (Query *) cte->ctequery;

	return query_is_row_level(body) && !contents.cte &&
		   contents.entries * cte->cterefcount <= MAX_COPIED_ENTRIES &&
		   (star_cubes(body) != NIL || (contents.entries == 1 && body->jointree->quals == NULL));
}

static void
consider_cte(Inlining *inlining, Query *query, CommonTableExpr *cte)
{
	Contents contents = contents_of(castNode(Query, cte->ctequery));
	bool materializable = cte->ctematerialized == CTEMaterializeAlways ||
						  (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1);

	if (cte->cterefcount == 0 || cte->cterecursive || contents.writes ||
		contain_volatile_functions(cte->ctequery) ||
		((materializable || cte->cterefcount > 1) && !is_worth_copying(cte, contents)))
		return;
	if (materializable && inlining->original == NULL)
		inlining->original = copyObject(inlining->statement);
	query->cteList = list_delete_ptr(query->cteList, cte);
	substitute((Node *) query, &(Substitution){cte, materializable, -1});
}

static bool
inline_in(Node *node, Inlining *inlining)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, inline_in, inlining);

	Query *query = (Query *) node;

	check_stack_depth();
	if (query->cteList != NIL && inlining->contents.entries == 0 && extension_installed())
		inlining->contents = contents_of(inlining->statement);
	foreach_ptr(CommonTableExpr, cte,
				inlining->contents.fact_table ? list_copy(query->cteList) : NIL)
	{
		CHECK_FOR_INTERRUPTS();
		inline_in(cte->ctequery, inlining);
		consider_cte(inlining, query, cte);
	}
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_SUBQUERY)
			inline_in((Node *) rte->subquery, inlining);
	return query->hasSubLinks &&
		   query_tree_walker(query, inline_in, inlining, QTW_IGNORE_RC_SUBQUERIES);
}

Query *
inline_ctes(Query *statement)
{
	Inlining inlining = {statement};

	inline_in((Node *) statement, &inlining);
	return inlining.original;
}
