/*
 * bind.c
 *	  Restates a query's expressions in terms of a CubeScan's columns.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "catalog/shards.h"
#include "rewrite/match.h"
#include "scan/code_expr.h"
#include "scan/time_use.h"

/* Beyond this many keys, conditions above the scan read their dimensions instead. */
#define MAX_CONDITION_KEYS 8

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
needs_more_than_star(Node *node, Match *match)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup == 0 ? ((Var *) node)->varno >= FIRST_OTHER_TABLE
												: outer_column_may_fail(match, (Var *) node);
	if (IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		IsA(node, CurrentOfExpr))
		return true;
	if ((IsA(node, FuncExpr) && ((FuncExpr *) node)->funcretset) ||
		(IsA(node, OpExpr) && ((OpExpr *) node)->opretset))
		return true;
	return expression_tree_walker(node, needs_more_than_star, match);
}

bool
runs_in_scan(const Match *match, Node *expression)
{
	return !needs_more_than_star(expression, unconstify(Match *, match)) &&
		   (match->cube->shards == NIL || is_shippable(expression));
}

Var *
bind_column(Match *match, ScanColumn column, Expr *source, const char *name)
{
	ScanRequest *request = &match->request;

	foreach_ptr(Expr, existing, match->sources)
		if (equal(existing, source))
		{
			int number = foreach_current_index(existing);
			ScanColumn *bound = list_nth(match->columns, number);

			if (column.kind == COLUMN_GROUPED)
				bound->kind = COLUMN_GROUPED;
			bound->only_stands_in &= column.only_stands_in;
			return copyObject(list_nth_node(Var, request->vars, number));
		}

	Var *var = makeVar(1, (AttrNumber) (list_length(match->columns) + 1), exprType((Node *) source),
					   exprTypmod((Node *) source), exprCollation((Node *) source), 0);

	if (var->varattno > MaxHeapAttributeNumber)
		match_miss(match, MISS_CONSTRUCT, "too many columns", NULL);
	match->columns = lappend(match->columns, copy_of(&column));
	match->sources = lappend(match->sources, source);
	request->vars = lappend(request->vars, var);
	request->names = lappend(request->names, makeString(pstrdup(name)));
	return copyObject(var);
}

int
count_keys(const Match *match)
{
	int count = 0;

	foreach_ptr(ScanColumn, column, match->columns)
		count += column->kind == COLUMN_GROUPED || column->kind == COLUMN_EXPRESSION;
	return count;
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
bind_stored(Match *match, int number, Expr *source, ScanColumn column)
{
	const CubeKey *key = &match->cube->keys[number];

	match->dimensions |= dimset_of(number);
	column.identity = key->identity;
	column.tables = key->tables;
	column.key = number;
	return bind_column(match, column, source, key_name(match->cube, number));
}

/* The column for an expression that is one of the cube's keys, or NULL. */
static Var *
bind_dimension(Match *match, Expr *expression, ColumnKind kind)
{
	int number = find_dimension(match->cube, expression);

	if (number >= 0 && match->cube->keys[number].needs_timezone)
		match->request.timezone = match->cube->options.timezone;
	return number < 0 ? NULL : bind_stored(match, number, expression, (ScanColumn){kind});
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

/* In another zone a key's text means something else, so it gets a wrapper that no query has. */
static Expr *
stored_meaning(const Cube *cube, int key)
{
	if (find_dimension(cube, cube->keys[key].expression) == key)
		return cube->keys[key].expression;

	NamedArgExpr *wrapper = makeNode(NamedArgExpr);

	wrapper->arg = cube->keys[key].expression;
	return (Expr *) wrapper;
}

/* As a key it would be out from under whatever guards it. */
static bool
may_be_guarded(Expr *expression)
{
	TimeUse use;

	return time_use_parse(expression, &use) && use.operand_may_fail;
}

/* The executor checks that the expression is constant on each bucket. */
static Node *
bind_on_bucket(Binding *binding, Expr *expression)
{
	Match *match = binding->match;
	List **uses = &match->request.bucket_uses;
	Bucketing bucketing;
	int key = find_bucket(match->cube, expression, &bucketing);

	if (key < 0)
		return NULL;
	if (binding->place != IN_SCAN)
		return may_be_guarded(expression) || !runs_in_scan(match, (Node *) expression)
				   ? NULL
				   : (Node *) bind_key(match, expression);

	Var *column = bind_stored(match, key, stored_meaning(match->cube, key),
							  (ScanColumn){COLUMN_FILTERED, .only_stands_in = true});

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

	return column != NULL && time_use_parse_bound(condition, column, &use) &&
		   IsA(use.monotone, Var) &&
		   !has_dimension((Node *) condition, unconstify(Cube *, match->cube)) &&
		   find_bucket(match->cube, condition, &bucketing) < 0;
}

static Expr *
bind_computed_key(Match *match, Expr *expression)
{
	if (!list_member(match->sources, expression))
		match->request.keys = lappend(match->request.keys, bind_in_scan(match, expression));
	return (Expr *) bind_column(match, (ScanColumn){COLUMN_EXPRESSION}, expression, "key");
}

static Expr *
matched_key(const Cube *cube, int table)
{
	return cube->keys[cube->tables[table].matched_key].expression;
}

/* The key for the other side of a join that the cube has in place of this column, or -1. */
static int
find_twin(const Cube *cube, const Var *column, int *table)
{
	for (*table = 1; *table < cube->ntables; (*table)++)
		foreach_ptr(JoinKey, key, cube->tables[*table].join_keys)
			if (equal(key->twin, column) &&
				(column->varno == *table + 1 || list_length(cube->tables[*table].join_keys) == 1))
				return find_dimension(cube, key->used);
	return -1;
}

/*
 * Without an inner join, the two sides differ for the rows that match nothing.
 * A lookup's key is NULL there. A foreign key is lost, so the scan checks that there are none.
 */
static Expr *
bind_twin(Match *match, Var *column, ColumnKind kind)
{
	const Cube *cube = match->cube;
	int table;
	int key = find_twin(cube, column, &table);

	if (key < 0)
		return NULL;
	if (column->varno == table + 1 && kind == COLUMN_GROUPED)
		return bind_computed_key(match, (Expr *) column);
	if (column->varno == table + 1)
		return make_choice((Expr *) bind_dimension(match, matched_key(cube, table), kind),
						   (Expr *) bind_dimension(match, cube->keys[key].expression, kind), NULL);
	match->header->keys_from_lookups |= 1U << table;
	return (Expr *) bind_stored(match, key, (Expr *) column, (ScanColumn){kind});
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

	ColumnKind kind = binding->place == IN_SCAN ? COLUMN_FILTERED : COLUMN_GROUPED;
	Expr *column = (Expr *) bind_dimension(match, (Expr *) result, kind);

	column = column ? column : bind_twin(match, result, kind);
	if (column == NULL)
	{
		match_miss(match, MISS_DIMENSION, NULL, result);
		return (Node *) result;
	}

	/* A column that is not a key, but depends on one, or a key in a subquery's expression. */
	match->needs_rollup |=
		binding->place == IN_RESULT && !list_member(match->group_sources, result);
	if (binding->sublevels > 0)
		IncrementVarSublevelsUp((Node *) column, (int) binding->sublevels, 0);
	return (Node *) column;
}

bool
is_row_marker(const Node *node)
{
	const Var *column = IsA(node, NullTest) ? (Var *) ((const NullTest *) node)->arg : NULL;

	return column != NULL && ((const NullTest *) node)->nulltesttype == IS_NOT_NULL &&
		   IsA(column, Var) && column->varattno == TableOidAttributeNumber &&
		   column->varlevelsup == 0 && column->varno < FIRST_OTHER_TABLE;
}

static Node *
bind_row_marker(Binding *binding, const NullTest *marker)
{
	int table = ((Var *) marker->arg)->varno - 1;
	Expr *present =
		table > 0 ? matched_key(binding->match->cube, table) : (Expr *) makeBoolConst(true, false);

	return (Node *) make_coalesce(
		list_make2((binding->place == IN_SCAN ? bind_in_scan : bind_key)(binding->match, present),
				   makeBoolConst(false, false)));
}

/* Below an outer join, the scan cannot say what an expression is where it has no row. */
static bool
can_come_from_scan(const Match *match, Node *expression)
{
	return !match->nullable ||
		   (!IsA(expression, List) && !IsA(expression, CaseWhen) && follows_nulls(expression));
}

static bool
lacks_column(const Match *match, Var *column, bool joins_lookups)
{
	int table;

	return column->varno < FIRST_OTHER_TABLE && find_dimension(match->cube, column) < 0 &&
		   find_twin(match->cube, column, &table) < 0 && (!joins_lookups || column->varno == 1);
}

typedef struct Trial
{
	const Match *match;
	bool joins_lookups;
} Trial;

static bool
would_miss(Node *node, Trial *trial)
{
	const Cube *cube = trial->match->cube;
	Bucketing bucketing;

	if (node == NULL || is_row_marker(node))
		return false;
	if (IsA(node, Var) || IsA(node, SubLink))
	{
		foreach_ptr(Var, column, copyObject(pull_vars_of_level(node, 0)))
		{
			column->varlevelsup = 0;
			if (lacks_column(trial->match, column, trial->joins_lookups))
				return true;
		}
		return false;
	}
	if (can_come_from_scan(trial->match, node) &&
		(find_dimension(cube, node) >= 0 ||
		 (find_bucket(cube, (Expr *) node, &bucketing) >= 0 && !may_be_guarded((Expr *) node))))
		return false;
	return expression_tree_walker(node, would_miss, trial);
}

bool
can_bind_row(const Match *match, void *expression, bool joins_lookups)
{
	return !would_miss(expression, &(Trial){match, joins_lookups});
}

/* It belongs to an enclosing node, or has an operand that such a node may be guarding. */
static bool
must_stay_in_place(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_SUBLINK;
	if (IsA(node, List) || IsA(node, ArrayExpr) || IsA(node, RelabelType) ||
		contain_var_clause(node))
		return expression_tree_walker(node, must_stay_in_place, context);
	return operand_may_fail(node);
}

/* As a key, a condition makes two or three groups in place of one for each value. */
static bool
is_worth_a_key(const Match *match, Node *node)
{
	return (IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr) || IsA(node, BoolExpr)) &&
		   exprType(node) == BOOLOID && count_keys(match) < MAX_CONDITION_KEYS &&
		   contain_var_clause(node) && runs_in_scan(match, node) && condition_cannot_fail(node) &&
		   !must_stay_in_place(node, NULL);
}

static Node *
bind_whole_below_grouping(Binding *binding, Node *node)
{
	Match *match = binding->match;

	if (IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == 0)
		return bind_measure(match, (Aggref *) node);
	if (is_row_marker(node))
		return bind_row_marker(binding, (NullTest *) node);
	if (binding->place == IN_ROW && !can_come_from_scan(match, node))
		return NULL;

	Node *whole = (Node *) bind_dimension(
		match, (Expr *) node, binding->place == IN_SCAN ? COLUMN_FILTERED : COLUMN_GROUPED);

	whole = whole ? whole : bind_on_bucket(binding, (Expr *) node);
	return whole == NULL && binding->place == IN_ROW && is_worth_a_key(match, node)
			   ? (Node *) bind_key(match, (Expr *) node)
			   : whole;
}

/* What the whole expression stands for here, or NULL to look at its parts. */
static Node *
bind_whole(Binding *binding, Node *node)
{
	Match *match = binding->match;

	if (binding->place != IN_RESULT)
		return bind_whole_below_grouping(binding, node);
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

	Node *whole = binding->sublevels == 0 && !IsA(node, Query) ? bind_whole(binding, node) : NULL;

	if (whole != NULL)
		return whole;
	if (IsA(node, Var))
		return bind_var(binding, (Var *) node);
	if (IsA(node, Query))
		return (Node *) query_tree_mutator(
			(Query *) node, bind_node,
			(&(Binding){binding->match, binding->place, binding->sublevels + 1}), 0);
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
	Expr *column = (Expr *) bind_dimension(match, expression, COLUMN_GROUPED);

	if (column == NULL && IsA(expression, Var))
		column = bind_twin(match, (Var *) expression, COLUMN_GROUPED);
	return column ? column : bind_computed_key(match, expression);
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
