/*
 * star.c
 *	  Flattens a FROM clause.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "aggregate/formula.h"
#include "catalog/cache.h"
#include "catalog/cube.h"
#include "catalog/star.h"

/* Subqueries that each use a column of the next one twice grow exponentially. */
#define MAX_EXPANSIONS 50000

/* What became of the range table entries of one query level. */
typedef struct StarScope
{
	Query *query;
	int depth;
	int *tables; /* by range table index: a position, or 0 */
	struct StarScope **children;
	bool is_model;
	bool nullable;
	Expr *marker; /* true for its rows, and not for those that an outer join makes up */
} StarScope;

typedef struct Translation
{
	Star *star;
	StarScope *scope;
	Index sublevels; /* how deep in SubLinks the mutator is */
} Translation;

static StarScope *flatten_query(Star *star, Query *query, const StarScope *parent,
								StarGroup *group);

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

bool
follows_nulls(Node *expression)
{
	return contain_var_clause(expression) && !contain_nonstrict_functions(expression);
}

static Node *
translate_output(Star *star, StarScope *scope, AttrNumber column)
{
	Node *output = (Node *) get_tle_by_resno(scope->query->targetList, column)->expr;

	if (++star->expansions > MAX_EXPANSIONS)
	{
		star->refusal = "subqueries whose expressions are too large when written out";
		return (Node *) makeNullConst(exprType(output), exprTypmod(output), exprCollation(output));
	}

	Node *result = translate_in(star, scope, output);

	if (!scope->nullable || follows_nulls(output))
		return result;
	if (scope->marker != NULL)
		return (Node *) make_choice(copyObject(scope->marker), (Expr *) result, NULL);
	star->refusal = "an expression in a subquery on the nullable side of an outer join";
	return result;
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

	if (var->varattno <= 0 || (child == NULL && entry_alias(rte, var->varattno) == NULL))
	{
		translation->star->refusal = "a whole-row reference";
		return (Node *) makeNullConst(var->vartype, var->vartypmod, var->varcollid);
	}
	if (child != NULL)
		result = translate_output(translation->star, child, var->varattno);
	else
		result = translate_in(translation->star, scope, entry_alias(rte, var->varattno));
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

static Query *
translate_subquery(Query *query, const Translation *outer)
{
	Translation inner = {outer->star, outer->scope, outer->sublevels + 1};

	query = query_tree_mutator(query, translate_node, &inner, 0);
	query->hasSubLinks |= inner.star->has_sublinks;
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_CTE && rte->ctelevelsup > inner.sublevels)
			rte->ctelevelsup -= inner.scope->depth;
	return query;
}

static Node *
translate_node(Node *node, Translation *translation)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return translate_var((Var *) node, translation);
	if (IsA(node, Query))
		return (Node *) translate_subquery((Query *) node, translation);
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

RangeTblEntry *
star_translate_entry(Star *star, const StarMember *table)
{
	RangeTblEntry *rte = entry_move(table->rte, table->scope->query, &star->checks);

	if (rte->lateral)
		*lateral_part(rte) = translate_in(star, table->scope, *lateral_part(rte));
	else if (table->scope->depth > 0 && (rte->rtekind != RTE_RELATION || rte->tablesample))
	{
		rte = copyObject(rte);
		IncrementVarSublevelsUp_rtable(list_make1(rte), -table->scope->depth, 1);
	}
	return rte;
}

Oid
star_checked_as(const StarMember *table)
{
	return *entry_checked_as(table->rte, table->scope->query);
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

static List *
append_translated(Star *star, StarScope *scope, List *conjuncts, Node *condition)
{
	return star->refusal ? NIL : append_conjuncts(conjuncts, translate_in(star, scope, condition));
}

bool
query_is_row_level(const Query *query)
{
	return query->commandType == CMD_SELECT && !query->hasAggs && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && !query->hasForUpdate && !query->groupClause &&
		   !query->groupingSets && !query->havingQual && !query->distinctClause &&
		   !query->limitCount && !query->limitOffset && !query->setOperations && !query->cteList &&
		   !query->rowMarks && query->jointree->fromlist != NIL &&
		   !contain_volatile_functions((Node *) query->targetList);
}

List *
star_cubes(const Query *query)
{
	List *cubes = NIL;

	check_stack_depth();
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (rte->rtekind == RTE_RELATION)
			cubes = list_concat_unique_oid(cubes, cubes_on_table(rte->relid));
		else if (rte->rtekind == RTE_SUBQUERY && query_is_row_level(rte->subquery))
			cubes = list_concat_unique_oid(cubes, star_cubes(rte->subquery));
	return cubes;
}

static bool
dissolves(const Star *star, const StarScope *scope, const Query *subquery, const StarGroup *group)
{
	/* DISTINCT ON keeps the first row, in whatever order they come. */
	if (!query_is_row_level(subquery) ||
		(subquery->sortClause && star->scope->query->hasDistinctOn))
		return false;
	foreach_ptr(TargetEntry, entry, group->nullable ? subquery->targetList : NIL)
		if (!follows_nulls((Node *) entry->expr))
			return !scope->is_model && star_cubes(subquery) != NIL;
	return true;
}

static StarMember *
add_member(StarGroup *group, JoinType join)
{
	group->members = lappend(group->members, copy_of(&((StarMember){group, join})));
	return llast(group->members);
}

static StarGroup *
add_group(StarGroup *group, JoinType join, bool nullable)
{
	StarMember *member = add_member(group, join);

	return member->nested =
			   copy_of(&((StarGroup){.member = member, .nullable = nullable || group->nullable}));
}

/* An inlined CTE keeps its name, and is a barrier if it would have been materialized. */
static void
flatten_entry(Star *star, StarScope *scope, int index, StarGroup *group)
{
	RangeTblEntry *rte = rt_fetch(index, scope->query->rtable);
	bool opaque = rte->lateral || (rte->security_barrier && rte->ctename == NULL);
	Query *subquery = rte->rtekind == RTE_SUBQUERY && !opaque ? rte->subquery : NULL;
	int earlier_conditions = list_length(group->conditions);
	int earlier_tables = list_length(star->tables);

	if (scope->is_model && rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_VIEW)
		subquery = read_view_query(rte->relid);
	if (subquery != NULL && dissolves(star, scope, subquery, group))
	{
		scope->children[index] = flatten_query(star, subquery, scope, group);
		star->sorted |= subquery->sortClause != NIL;
		if (rte->security_barrier)
			star->fenced =
				list_concat(star->fenced, list_copy_tail(group->conditions, earlier_conditions));
		if (rte->security_barrier && list_length(star->tables) > earlier_tables + 1)
			star->fenced_tables =
				list_concat(star->fenced_tables, list_copy_tail(star->tables, earlier_tables));
		return;
	}

	StarMember *table = add_member(group, JOIN_INNER);

	star->tables = lappend(star->tables, table);
	table->rte = rte;
	table->scope = scope;
	table->position = scope->tables[index] = list_length(star->tables);
}

/* A group of one table becomes that table, with its conditions in the ON. */
static void
finish_left_join(Star *star, StarScope *scope, StarGroup *right, Node *on)
{
	StarMember *member = right->member;
	StarMember *only = list_length(right->members) == 1 ? linitial(right->members) : NULL;

	if (only != NULL && only->rte != NULL)
	{
		only->group = member->group;
		only->join = JOIN_LEFT;
		only->on = right->conditions;
		llast(member->group->members) = only;
		member = only;
	}
	member->on = append_translated(star, scope, member->on, on);
}

static void
flatten_item(Star *star, StarScope *scope, Node *item, StarGroup *group)
{
	check_stack_depth();
	if (IsA(item, RangeTblRef))
	{
		flatten_entry(star, scope, ((RangeTblRef *) item)->rtindex, group);
		return;
	}

	JoinExpr *join = castNode(JoinExpr, item);
	Node *first = join->jointype == JOIN_RIGHT ? join->rarg : join->larg;
	Node *second = join->jointype == JOIN_RIGHT ? join->larg : join->rarg;

	if (join->jointype == JOIN_FULL)
	{
		StarGroup *pair = add_group(group, JOIN_INNER, false);

		flatten_item(star, scope, first, add_group(pair, JOIN_INNER, true));
		flatten_item(star, scope, second, add_group(pair, JOIN_FULL, true));
		((StarMember *) llast(pair->members))->on =
			append_translated(star, scope, NIL, join->quals);
		return;
	}
	flatten_item(star, scope, first, group);
	if (join->jointype != JOIN_INNER)
		group = add_group(group, JOIN_LEFT, true);
	flatten_item(star, scope, second, group);
	if (join->jointype != JOIN_INNER)
		finish_left_join(star, scope, group, join->quals);
	else
		group->conditions = append_translated(star, scope, group->conditions, join->quals);
}

/* The tables that a group joins without outer joins are missing all together, or not at all. */
static Expr *
find_marker(List *members)
{
	foreach_ptr(StarMember, member, members)
		if (member->join == JOIN_INNER && member->rte != NULL &&
			member->rte->rtekind == RTE_RELATION)
			return make_null_test((Expr *) makeVar(member->position, TableOidAttributeNumber,
												   OIDOID, -1, InvalidOid, 0),
								  IS_NOT_NULL);
	return NULL;
}

static StarScope *
flatten_query(Star *star, Query *query, const StarScope *parent, StarGroup *group)
{
	int entries = list_length(query->rtable) + 1;
	StarScope *scope = copy_of(
		&((StarScope){query, parent->depth + 1, palloc0_array(int, entries),
					  palloc0_array(StarScope *, entries), parent->is_model, group->nullable}));

	star->scope = star->scope ? star->scope : scope;
	star->has_sublinks |= query->hasSubLinks;
	foreach_ptr(RangeTblEntry, rte, query->rtable)
		if (entry_names_relation(rte))
		{
			RangeTblEntry *relation = entry_move(rte, query, &star->checks);

			relation->rtekind = RTE_RELATION;
			relation->rellockmode = Max(relation->rellockmode, AccessShareLock);
			relation->subquery = NULL;
			relation->tablesample = NULL;
			relation->lateral = false;
			star->relations = lappend(star->relations, relation);
		}
	foreach_ptr(Node, item, query->jointree->fromlist)
		flatten_item(star, scope, item, group);
	group->conditions = append_translated(star, scope, group->conditions, query->jointree->quals);
	scope->marker = group->nullable ? find_marker(group->members) : NULL;
	return scope;
}

Star *
star_flatten(Query *query, bool is_model)
{
	Star *star = palloc0_object(Star);

	flatten_query(star, query, &(StarScope){.depth = -1, .is_model = is_model}, &star->root);
	return star;
}
