/*
 * star.c
 *	  Flattens a FROM clause.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/star.h"

/* What became of the range table entries of one query level. */
typedef struct StarScope
{
	Query *query;
	int depth;
	int *tables; /* by range table index: a position, or 0 */
	struct StarScope **children;
	bool expand_views;
} StarScope;

typedef struct Translation
{
	Star *star;
	StarScope *scope;
	Index sublevels; /* how deep in SubLinks the mutator is */
} Translation;

static StarScope *flatten_query(Star *star, Query *query, const StarScope *parent, bool nullable);

Query *
read_view_query(Oid view)
{
	HeapTuple rule =
		SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName));
	bool isnull;

	if (!HeapTupleIsValid(rule))
		return NULL;

	char *actions =
		TextDatumGetCString(SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &isnull));

	ReleaseSysCache(rule);
	return linitial_node(Query, (List *) stringToNode(actions));
}

static Node *translate_node(Node *node, Translation *translation);

static Node *
translate_in(Star *star, StarScope *scope, Node *node)
{
	return translate_node(node, &(Translation){star, scope, 0});
}

static Node *
translate_var(const Var *var, Translation *translation)
{
	StarScope *scope = translation->scope;

	if (var->varlevelsup != translation->sublevels)
	{
		Var *copy = copyObject(unconstify(Var *, var));

		if (var->varlevelsup > translation->sublevels)
			copy->varlevelsup -= scope->depth;
		return (Node *) copy;
	}
	if (scope->tables[var->varno] != 0)
	{
		Var *copy = makeVar(scope->tables[var->varno], var->varattno, var->vartype, var->vartypmod,
							var->varcollid, var->varlevelsup);

		copy->location = var->location;
		return (Node *) copy;
	}

	StarScope *child = scope->children[var->varno];
	RangeTblEntry *rte = rt_fetch(var->varno, scope->query->rtable);
	Node *result;

	if (var->varattno <= 0 || (child == NULL && rte->rtekind != RTE_JOIN))
	{
		translation->star->refusal = "a whole-row reference";
		return (Node *) makeNullConst(var->vartype, var->vartypmod, var->varcollid);
	}
	if (child != NULL)
		result =
			translate_in(translation->star, child,
						 (Node *) get_tle_by_resno(child->query->targetList, var->varattno)->expr);
	else
		result =
			translate_in(translation->star, scope, list_nth(rte->joinaliasvars, var->varattno - 1));
	if (translation->sublevels > 0)
		IncrementVarSublevelsUp(result, (int) translation->sublevels, 0);
	return result;
}

/*
 * An IN list on a varchar casts a whole array, but reads back from a dump, or
 * from ALTER CUBE, as an array of casts. Both must compare equal.
 */
static Node *
cast_each_element(ArrayCoerceExpr *cast)
{
	ArrayExpr *array = (ArrayExpr *) cast->arg;

	if (!IsA(array, ArrayExpr) || array->multidims || !IsA(cast->elemexpr, RelabelType) ||
		!IsA(((RelabelType *) cast->elemexpr)->arg, CaseTestExpr) || cast->resulttypmod != -1)
		return (Node *) cast;
	foreach_ptr(Expr, element, array->elements)
	{
		RelabelType *relabel = copyObject((RelabelType *) cast->elemexpr);

		relabel->arg = element;
		relabel->resultcollid = cast->resultcollid;
		lfirst(list_nth_cell(array->elements, foreach_current_index(element))) = relabel;
	}
	array->array_typeid = cast->resulttype;
	array->element_typeid = exprType((Node *) cast->elemexpr);
	array->array_collid = cast->resultcollid;
	return (Node *) array;
}

static Node *
translate_node(Node *node, Translation *translation)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return translate_var((Var *) node, translation);
	if (IsA(node, Query))
	{
		Translation inner = {translation->star, translation->scope, translation->sublevels + 1};

		return (Node *) query_tree_mutator((Query *) node, translate_node, &inner, 0);
	}
	CHECK_FOR_INTERRUPTS();
	node = expression_tree_mutator(node, translate_node, translation);

	/* An outer query's aggregate comes up with the Vars in it. */
	Index *levelsup = IsA(node, Aggref)			? &((Aggref *) node)->agglevelsup
					  : IsA(node, GroupingFunc) ? &((GroupingFunc *) node)->agglevelsup
												: NULL;

	if (levelsup != NULL && *levelsup > translation->sublevels)
		*levelsup -= translation->scope->depth;
	return IsA(node, ArrayCoerceExpr) ? cast_each_element((ArrayCoerceExpr *) node) : node;
}

Node *
star_translate(Star *star, Node *expression)
{
	return translate_in(star, star->scope, expression);
}

Bitmapset *
star_tables_of(Node *expression)
{
	Bitmapset *tables = NULL;

	foreach_ptr(Var, var, pull_vars_of_level(expression, 0))
		tables = bms_add_member(tables, var->varno);
	return tables;
}

static List *
append_conjuncts(List *conjuncts, Node *condition)
{
	if (!is_andclause(condition))
		return condition ? lappend(conjuncts, condition) : conjuncts;
	foreach_ptr(Node, part, ((BoolExpr *) condition)->args)
		conjuncts = append_conjuncts(conjuncts, part);
	return conjuncts;
}

/* A nullable item is one table, and the last so far; its conditions go to its ON. */
static void
add_conditions(Star *star, StarScope *scope, Node *condition, bool nullable)
{
	if (star->refusal != NULL)
		return;

	List **conjuncts = nullable ? &((StarTable *) llast(star->tables))->on : &star->conditions;

	*conjuncts = append_conjuncts(*conjuncts, translate_in(star, scope, condition));
}

/* Does the subquery only join, filter and project? */
static bool
dissolves(const Query *query, bool nullable)
{
	if (query->hasAggs || query->hasWindowFuncs || query->hasTargetSRFs || query->hasSubLinks ||
		query->hasForUpdate || query->groupClause || query->groupingSets || query->havingQual ||
		query->distinctClause || query->sortClause || query->limitCount || query->limitOffset ||
		query->setOperations || query->cteList || query->rowMarks ||
		query->jointree->fromlist == NIL || contain_volatile_functions((Node *) query->targetList))
		return false;
	if (!nullable)
		return true;

	/* Moved above the outer join, an expression would not be NULL where the row is missing. */
	foreach_ptr(TargetEntry, entry, query->targetList)
		if (!IsA(entry->expr, Var) || ((Var *) entry->expr)->varlevelsup != 0)
			return false;
	return list_length(query->jointree->fromlist) == 1 &&
		   IsA(linitial(query->jointree->fromlist), RangeTblRef);
}

static void
flatten_entry(Star *star, StarScope *scope, int index, bool nullable)
{
	RangeTblEntry *rte = rt_fetch(index, scope->query->rtable);
	Query *subquery = rte->rtekind == RTE_SUBQUERY && !rte->security_barrier ? rte->subquery : NULL;

	if (scope->expand_views && rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_VIEW)
		subquery = read_view_query(rte->relid);
	if (rte->lateral)
		star->refusal = "a LATERAL item";
	else if (subquery != NULL && dissolves(subquery, nullable))
	{
		scope->children[index] = flatten_query(star, subquery, scope, nullable);
		star->dissolved = true;
	}
	else
	{
		StarTable *table = palloc_object(StarTable);

		*table = (StarTable){rte, scope->depth, nullable, NIL};
		star->tables = lappend(star->tables, table);
		scope->tables[index] = list_length(star->tables);
	}
}

static void
flatten_item(Star *star, StarScope *scope, Node *item, bool nullable)
{
	check_stack_depth();
	if (star->refusal != NULL)
		return;
	if (IsA(item, RangeTblRef))
	{
		flatten_entry(star, scope, ((RangeTblRef *) item)->rtindex, nullable);
		return;
	}

	JoinExpr *join = castNode(JoinExpr, item);
	bool right = join->jointype == JOIN_RIGHT;

	if (nullable || join->jointype == JOIN_FULL)
		star->refusal = nullable ? "a join on the nullable side of an outer join" : "a FULL JOIN";
	flatten_item(star, scope, right ? join->rarg : join->larg, false);
	flatten_item(star, scope, right ? join->larg : join->rarg, join->jointype != JOIN_INNER);
	add_conditions(star, scope, join->quals, join->jointype != JOIN_INNER);
}

static void
flatten_scope(Star *star, StarScope *scope, bool nullable)
{
	Query *query = scope->query;

	scope->tables = palloc0_array(int, list_length(query->rtable) + 1);
	scope->children = palloc0_array(StarScope *, list_length(query->rtable) + 1);
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_RELATION)
			star->relations = lappend(star->relations, rte);
	foreach_ptr(Node, item, query->jointree->fromlist)
		flatten_item(star, scope, item, nullable);
	add_conditions(star, scope, query->jointree->quals, nullable);
}

static StarScope *
flatten_query(Star *star, Query *query, const StarScope *parent, bool nullable)
{
	StarScope *scope = palloc_object(StarScope);

	*scope = (StarScope){
		.query = query, .depth = parent->depth + 1, .expand_views = parent->expand_views};
	flatten_scope(star, scope, nullable);
	return scope;
}

Star *
star_flatten(Query *query, bool expand_views)
{
	Star *star = palloc0_object(Star);

	star->scope =
		flatten_query(star, query, &(StarScope){.depth = -1, .expand_views = expand_views}, false);
	return star;
}
