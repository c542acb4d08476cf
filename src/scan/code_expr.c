/*
 * code_expr.c
 *	  Remembers an expression's result for each combination of codes.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "aggregate/groups.h"
#include "lattice/dimset.h"
#include "scan/code_expr.h"

struct CodeExpr
{
	const CodeContext *context;
	ExprState *state;
	List *columns;
	KeySpace *space;
	Groups *combinations; /* NULL if the one column's code indexes the results */
	uint32 *results;	  /* each plus one; zero if not known */
	Size capacity;
};

/* Until it is planned, an expression has Vars for the columns of outer queries too. */
static bool
is_own_column(const Node *node)
{
	return IsA(node, Var) && ((const Var *) node)->varlevelsup == 0;
}

static bool
collect_columns(Node *node, List **columns)
{
	if (node != NULL && is_own_column(node))
		*columns = list_append_unique_int(*columns, ((Var *) node)->varattno - 1);
	return expression_tree_walker(node, collect_columns, columns);
}

List *
code_columns(Expr *expression)
{
	List *columns = NIL;

	collect_columns((Node *) expression, &columns);
	return columns;
}

int
code_bare_column(Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return is_own_column((Node *) expression) ? ((Var *) expression)->varattno - 1 : -1;
}

ExprState *
evaluator_compile(Evaluator *evaluator, Expr *expression)
{
	foreach_ptr(ExprState, state, evaluator->states)
		if (state->expr == expression)
			return state;

	MemoryContext caller = MemoryContextSwitchTo(evaluator->node->state->es_query_cxt);

	evaluator->states = lappend(evaluator->states, ExecInitExpr(expression, evaluator->node));
	MemoryContextSwitchTo(caller);
	return llast(evaluator->states);
}

Datum
code_evaluate(const CodeContext *context, ExprState *state, bool *isnull)
{
	ExprContext *econtext = context->evaluator->node->ps_ExprContext;

	if (!econtext->ecxt_per_tuple_memory->isReset)
		ResetExprContext(econtext);
	econtext->ecxt_scantuple = context->slot;
	return ExecEvalExprSwitchContext(state, econtext, isnull);
}

CodeExpr *
code_expr_create(const CodeContext *context, Expr *source, KeySpace *results)
{
	CodeExpr *expression = palloc_object(CodeExpr);
	List *columns = code_columns(source);

	*expression = (CodeExpr){context, evaluator_compile(context->evaluator, source), columns,
							 results, .capacity = 2 * BATCH_ROWS};
	if (list_length(columns) == 1 &&
		sizeof(uint32) * context->cardinalities[linitial_int(columns)] <=
			Min(context->memory, MaxAllocSize))
		expression->capacity = context->cardinalities[linitial_int(columns)];
	else
	{
		uint32 cardinalities[MAX_KEYS];

		foreach_int(column, columns)
			cardinalities[foreach_current_index(column)] = context->cardinalities[column];
		expression->combinations =
			groups_create(&(RowShape){list_length(columns)}, Min(context->memory, MaxAllocSize));
		groups_set_cardinalities(expression->combinations, cardinalities);
	}
	expression->results = palloc0_array(uint32, expression->capacity);
	return expression;
}

List *
code_expr_columns(const CodeExpr *expression)
{
	return expression->columns;
}

void
code_expr_forget(CodeExpr *expression)
{
	memset(expression->results, 0, sizeof(uint32) * expression->capacity);
	if (expression->combinations != NULL)
		groups_reset(expression->combinations);
}

static void
number_combinations(CodeExpr *expression, const uint32 *const *columns, int rows, uint32 *numbers)
{
	const uint32 *keys[MAX_KEYS];

	if (groups_full(expression->combinations))
		code_expr_forget(expression);
	foreach_int(column, expression->columns)
		keys[foreach_current_index(column)] = columns[column];
	groups_find(expression->combinations, keys, rows, numbers);
	if (groups_count(expression->combinations) > expression->capacity)
	{
		expression->results = repalloc_array(expression->results, uint32, 2 * expression->capacity);
		memset(expression->results + expression->capacity, 0,
			   sizeof(uint32) * expression->capacity);
		expression->capacity *= 2;
	}
}

static uint32
evaluate_row(const CodeExpr *expression, const uint32 *const *columns, int row)
{
	bool isnull;

	foreach_int(column, expression->columns)
		code_set_column(expression->context, column, columns[column][row]);

	Datum value = code_evaluate(expression->context, expression->state, &isnull);

	return expression->space ? key_space_encode(expression->space, value, isnull)
							 : !isnull && DatumGetBool(value);
}

void
code_expr_apply(CodeExpr *expression, const uint32 *const *columns, int rows, uint32 *results)
{
	const uint32 *numbers =
		expression->combinations ? results : columns[linitial_int(expression->columns)];

	if (expression->combinations != NULL)
		number_combinations(expression, columns, rows, results);
	for (int i = 0; i < rows; i++)
	{
		uint32 *known = &expression->results[numbers[i]];

		if (unlikely(*known == 0))
			*known = evaluate_row(expression, columns, i) + 1;
		results[i] = *known - 1;
	}
}
