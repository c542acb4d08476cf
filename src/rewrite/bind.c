/*
 * bind.c
 *	  Restates a query's expressions in terms of a CubeScan's columns.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "rewrite/match.h"
#include "scan/time_use.h"

typedef enum Place
{
	IN_SCAN,
	IN_ROW,
	IN_RESULT
} Place;

typedef struct Binding
{
	Match *match;
	Place place;
	Index sublevels;
} Binding;

static bool
needs_more_than_star(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup == 0 && ((Var *) node)->varno >= FIRST_OTHER_TABLE;
	if (IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		IsA(node, CurrentOfExpr))
		return true;
	if ((IsA(node, FuncExpr) && ((FuncExpr *) node)->funcretset) ||
		(IsA(node, OpExpr) && ((OpExpr *) node)->opretset))
		return true;
	return expression_tree_walker(node, needs_more_than_star, context);
}

bool
runs_in_scan(Node *expression)
{
	return !needs_more_than_star(expression, NULL);
}

Var *
bind_column(Match *match, ScanColumn column, Expr *source, const char *name)
{
	ScanRequest *request = &match->request;

	foreach_ptr(Expr, existing, match->sources)
		if (equal(existing, source))
		{
			int number = foreach_current_index(existing);

			if (column.kind == COLUMN_GROUPED)
				((ScanColumn *) list_nth(match->columns, number))->kind = COLUMN_GROUPED;
			return copyObject(list_nth_node(Var, request->vars, number));
		}

	Var *var = makeVar(1, (AttrNumber) (list_length(match->columns) + 1), exprType((Node *) source),
					   exprTypmod((Node *) source), exprCollation((Node *) source), 0);

	if (var->varattno > MaxHeapAttributeNumber)
		match_miss(match, MISS_CONSTRUCT, "too many columns", NULL);
	match->columns =
		lappend(match->columns, memcpy(palloc_object(ScanColumn), &column, sizeof(column)));
	match->sources = lappend(match->sources, source);
	request->vars = lappend(request->vars, var);
	request->names = lappend(request->names, makeString(pstrdup(name)));
	return copyObject(var);
}

static char *
key_name(const Cube *cube, int number)
{
	for (int t = 1; cube->keys[number].name == NULL && t < cube->ntables; t++)
		if (cube->tables[t].matched_key == number)
			return psprintf("%s matched", cube->tables[t].alias);
	return unconstify(char *, cube->keys[number].name);
}

/* The key that an expression is in this session, or -1. */
static int
find_dimension(const Cube *cube, const void *expression)
{
	int number = cube_find_key(cube, expression);

	return number >= 0 && cube->keys[number].needs_timezone &&
				   !timezone_is_current(cube->options.timezone)
			   ? -1
			   : number;
}

static Var *
bind_stored(Match *match, int number, Expr *source, ColumnKind kind)
{
	const CubeKey *key = &match->cube->keys[number];

	match->dimensions |= dimset_of(number);
	return bind_column(match, (ScanColumn){kind, key->identity, key->tables}, source,
					   key_name(match->cube, number));
}

/* The column for an expression that is one of the cube's keys, or NULL. */
static Var *
bind_dimension(Match *match, Expr *expression, ColumnKind kind)
{
	int number = find_dimension(match->cube, expression);

	if (number >= 0 && match->cube->keys[number].needs_timezone)
		match->request.timezone = match->cube->options.timezone;
	return number < 0 ? NULL : bind_stored(match, number, expression, kind);
}

static bool
has_dimension(Node *node, Cube *cube)
{
	return node != NULL &&
		   (find_dimension(cube, node) >= 0 || expression_tree_walker(node, has_dimension, cube));
}

/* The finest bucket that can stand for the raw column in this expression, or -1. */
static int
find_bucket(const Cube *cube, Expr *expression, Bucketing *finest)
{
	bool tests_null = IsA(expression, NullTest) && IsA(((NullTest *) expression)->arg, Var);
	TimeUse use = {.coarse = true,
				   .column = tests_null ? (Var *) ((NullTest *) expression)->arg : NULL};
	Bucketing bucketing;
	int found = -1;

	if ((!tests_null && (IsA(expression, Var) || !time_use_parse(expression, &use))) ||
		!is_time_type(use.column->vartype) ||
		has_dimension((Node *) expression, unconstify(Cube *, cube)))
		return -1;
	for (int key = 0; key < cube->ndimensions; key++)
		if (bucketing_of_key(cube, key, &bucketing) && bucketing_serves(&bucketing, &use) &&
			(found < 0 || span_length(bucketing.span) < span_length(finest->span)))
		{
			found = key;
			*finest = bucketing;
		}
	return found;
}

static Node *
replace_column(Node *node, Node *replacement)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varlevelsup == 0)
		return copyObject(replacement);
	return expression_tree_mutator(node, replace_column, replacement);
}

/* In another zone a key's text means something else, so it is wrapped in a node that no query has.
 */
static Expr *
stored_meaning(const Cube *cube, int key)
{
	if (find_dimension(cube, cube->keys[key].expression) == key)
		return cube->keys[key].expression;

	NamedArgExpr *wrapper = makeNode(NamedArgExpr);

	wrapper->arg = cube->keys[key].expression;
	return (Expr *) wrapper;
}

/* The executor checks that the expression is constant on each bucket. */
static Node *
bind_on_bucket(Binding *binding, Expr *expression)
{
	Match *match = binding->match;
	List **uses = &match->request.bucket_uses;
	TimeUse use;
	Bucketing bucketing;
	int key = find_bucket(match->cube, expression, &bucketing);

	if (key < 0)
		return NULL;
	/* As a key it would be out from under whatever guards it. */
	if (binding->place != IN_SCAN)
		return time_use_parse(expression, &use) && use.operand_may_fail
				   ? NULL
				   : (Node *) bind_key(match, expression);

	Var *column = bind_stored(match, key, stored_meaning(match->cube, key), COLUMN_FILTERED);

	while (list_length(*uses) < column->varattno)
		*uses = lappend(*uses, NIL);
	if (!IsA(expression, NullTest))
		lfirst(list_nth_cell(*uses, column->varattno - 1)) =
			list_append_unique(list_nth(*uses, column->varattno - 1), expression);
	return replace_column((Node *) expression,
						  (Node *) bucketing_representative(&bucketing, (Expr *) column));
}

bool
bounds_only_segments(const Match *match, Expr *condition)
{
	const Var *column = match->cube->segment_column;
	Bucketing bucketing;
	TimeUse use;

	return column != NULL && IsA(condition, OpExpr) && time_use_parse(condition, &use) &&
		   use.operand != NULL && IsA(use.monotone, Var) && use.column->varno == 1 &&
		   use.column->varattno == column->varattno &&
		   !has_dimension((Node *) condition, unconstify(Cube *, match->cube)) &&
		   find_bucket(match->cube, condition, &bucketing) < 0;
}

static Node *
bind_var(Binding *binding, Var *var)
{
	Match *match = binding->match;
	Var *result = copyObject(var);

	if (var->varlevelsup != binding->sublevels)
		return (Node *) result;
	if (var->varno >= FIRST_OTHER_TABLE)
	{
		result->varnosyn = result->varno = var->varno - FIRST_OTHER_TABLE + 2;
		return (Node *) result;
	}
	result->varlevelsup = 0;

	Var *column = bind_dimension(match, (Expr *) result,
								 binding->place == IN_SCAN ? COLUMN_FILTERED : COLUMN_GROUPED);

	if (column == NULL)
	{
		match_miss(match, MISS_DIMENSION, NULL, result);
		return (Node *) result;
	}

	/* A column that is not a key, but depends on one, or a key in a subquery's expression. */
	match->needs_rollup |=
		binding->place == IN_RESULT && !list_member(match->group_sources, result);
	column->varlevelsup = binding->sublevels;
	return (Node *) column;
}

/* What the whole expression stands for here, or NULL to look at its parts. */
static Node *
bind_whole(Binding *binding, Node *node)
{
	Match *match = binding->match;

	if (binding->place != IN_RESULT)
	{
		Var *column = bind_dimension(match, (Expr *) node,
									 binding->place == IN_SCAN ? COLUMN_FILTERED : COLUMN_GROUPED);

		return column ? (Node *) column : bind_on_bucket(binding, (Expr *) node);
	}
	if (IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == 0)
		return bind_aggregate(match, (Aggref *) node);
	match->needs_rollup |= IsA(node, GroupingFunc);

	/* A constant means the same as a key that equals it, and some nodes need theirs to stay. */
	foreach_ptr(Node, key, IsA(node, Const) ? NIL : match->group_sources)
		if (equal(key, node))
			return copyObject((Node *) list_nth(match->group_results, foreach_current_index(key)));
	return NULL;
}

static Node *
bind_node(Node *node, Binding *binding)
{
	if (node == NULL)
		return NULL;
	CHECK_FOR_INTERRUPTS();

	Node *whole = binding->sublevels == 0 ? bind_whole(binding, node) : NULL;

	if (whole != NULL)
		return whole;
	if (IsA(node, Var))
		return bind_var(binding, (Var *) node);
	if (IsA(node, Query))
		return (Node *) query_tree_mutator(
			(Query *) node, bind_node,
			&(Binding){binding->match, binding->place, binding->sublevels + 1}, 0);
	if (binding->sublevels > 0 &&
		((IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == binding->sublevels) ||
		 (IsA(node, GroupingFunc) && ((GroupingFunc *) node)->agglevelsup == binding->sublevels)))
		match_miss(binding->match, MISS_CONSTRUCT, "an aggregate inside a subquery's expression",
				   NULL);
	return expression_tree_mutator(node, bind_node, binding);
}

Expr *
bind_in_scan(Match *match, Expr *expression)
{
	return (Expr *) bind_node((Node *) expression, &(Binding){match, IN_SCAN, 0});
}

Expr *
bind_key(Match *match, Expr *expression)
{
	Var *column = bind_dimension(match, expression, COLUMN_GROUPED);

	if (column != NULL)
		return (Expr *) column;
	if (!list_member(match->sources, expression))
		match->request.keys = lappend(match->request.keys, bind_in_scan(match, expression));
	return (Expr *) bind_column(match, (ScanColumn){COLUMN_EXPRESSION}, expression, "key");
}

Node *
bind_row(Match *match, Node *expression)
{
	return bind_node(expression, &(Binding){match, IN_ROW, 0});
}

Node *
bind_result(Match *match, Node *expression)
{
	return bind_node(expression, &(Binding){match, IN_RESULT, 0});
}
