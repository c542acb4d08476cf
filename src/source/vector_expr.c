/*
 * vector_expr.c
 *	  Evaluates an expression for a whole batch.
 *
 * Arithmetic has kernels. Anything else goes to PostgreSQL's evaluator: once
 * per distinct value if it reads one column that repeats, and else per row.
 * So does a batch that a kernel gives up on, which keeps errors and odd values
 * exactly as PostgreSQL has them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "aggregate/decimal.h"
#include "aggregate/interner.h"
#include "source/vector_expr.h"

#define MEMO_VALUES 16384
#define MEMO_BYTES (2 * 1024 * 1024)

/* Results by the code of the one input's value. */
typedef struct Memo
{
	Interner *inputs;
	MemoryContext results;
	uint64 rows_served;
	Datum *values;
	bool *nulls;
} Memo;

struct VectorExpr
{
	ValueType type;
	const Vector *ready; /* a column or a constant */
	bool as_decimals;	 /* convert it if possible */

	Arithmetic arithmetic;
	VectorExpr *left; /* set if there is a kernel */
	VectorExpr *right;

	ExprState *state;
	ExprContext *econtext;
	List *columns; /* the Vars, in the order of the scan slot */
	List *inputs;  /* their Vectors */
	Memo *memo;

	Vector result;
	Datum values[BATCH_ROWS];
	bool nulls[BATCH_ROWS];
	int8 scales[BATCH_ROWS];
};

static Node *
refer_to_slot(Node *node, VectorExpr *expression)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, refer_to_slot, expression);

	Var *var = copyObject((Var *) node);
	int position = 0;

	expression->columns = list_append_unique(expression->columns, node);
	while (!equal(list_nth(expression->columns, position), node))
		position++;
	var->varno = 1;
	var->varattno = (AttrNumber) (position + 1);
	return (Node *) var;
}

static void
prepare_evaluator(VectorExpr *expression, Expr *source, ColumnResolver resolver)
{
	expression->state = ExecInitExpr((Expr *) refer_to_slot((Node *) source, expression), NULL);
	expression->econtext = CreateStandaloneExprContext();
	expression->econtext->ecxt_scantuple =
		MakeSingleTupleTableSlot(ExecTypeFromExprList(expression->columns), &TTSOpsVirtual);
	ExecStoreAllNullTuple(expression->econtext->ecxt_scantuple);
	foreach_ptr(Var, column, expression->columns)
		expression->inputs =
			lappend(expression->inputs, resolver.resolve(resolver.argument, column));
	if (list_length(expression->columns) == 1 && expression->left == NULL)
	{
		expression->memo = palloc_object(Memo);
		*expression->memo = (Memo){
			interner_create(exprType(linitial(expression->columns))),
			AllocSetContextCreate(CurrentMemoryContext, "cubeext memo", ALLOCSET_DEFAULT_SIZES), 0,
			palloc_array(Datum, MEMO_VALUES + BATCH_ROWS),
			palloc_array(bool, MEMO_VALUES + BATCH_ROWS)};
	}
}

static void
fill_constant(VectorExpr *expression, const Const *constant)
{
	for (int i = 0; i < BATCH_ROWS; i++)
	{
		expression->values[i] =
			constant->constisnull ? 0 : value_normalize(&expression->type, constant->constvalue);
		expression->nulls[i] = constant->constisnull;
	}
	expression->result.nulls = constant->constisnull ? expression->nulls : NULL;
	expression->ready = &expression->result;
}

static VectorExpr *
compile(Expr *source, ColumnResolver resolver, bool decimals)
{
	VectorExpr *expression = palloc0_object(VectorExpr);

	check_stack_depth();
	while (IsA(source, RelabelType))
		source = ((RelabelType *) source)->arg;
	expression->type = value_type(exprType((Node *) source));
	expression->result.values = expression->values;
	if (IsA(source, Var))
		expression->ready = resolver.resolve(resolver.argument, (Var *) source);
	else if (IsA(source, Const))
		fill_constant(expression, (Const *) source);
	else
	{
		if (arithmetic_recognize(source, &expression->arithmetic) &&
			(decimals || expression->type.oid != NUMERICOID))
		{
			List *arguments =
				IsA(source, OpExpr) ? ((OpExpr *) source)->args : ((FuncExpr *) source)->args;

			expression->left = compile(linitial(arguments), resolver, true);
			expression->right =
				list_length(arguments) > 1 ? compile(lsecond(arguments), resolver, true) : NULL;
		}
		prepare_evaluator(expression, source, resolver);
	}
	expression->as_decimals = decimals && expression->type.oid == NUMERICOID;
	return expression;
}

VectorExpr *
vector_expr_compile(Expr *expression, ColumnResolver columns, bool decimals)
{
	return compile(expression_planner(expression), columns, decimals);
}

static Datum
evaluate_row(VectorExpr *expression, int row, bool *isnull)
{
	TupleTableSlot *slot = expression->econtext->ecxt_scantuple;

	CHECK_FOR_INTERRUPTS();
	foreach_ptr(Vector, input, expression->inputs)
	{
		slot->tts_values[foreach_current_index(input)] = input->values[row];
		slot->tts_isnull[foreach_current_index(input)] = vector_is_null(input, row);
	}

	Datum value = ExecEvalExpr(expression->state, expression->econtext, isnull);

	if (*isnull)
		return 0;
	if (expression->type.length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		return value_copy(&expression->type, value);
	return value_normalize(&expression->type, value);
}

/* Empties a full memo, and gives up on one that saved little. */
static void
renew_memo(VectorExpr *expression)
{
	Memo *memo = expression->memo;

	if (memo->inputs->count <= MEMO_VALUES &&
		interner_memory(memo->inputs) + memo->results->mem_allocated <= MEMO_BYTES)
		return;
	if (memo->rows_served < 2 * (uint64) memo->inputs->count)
		expression->memo = NULL;
	interner_reset(memo->inputs);
	MemoryContextReset(memo->results);
	memo->rows_served = 0;
}

static void
evaluate_distinct(VectorExpr *expression, int rows)
{
	Memo *memo = expression->memo;
	uint32 known = memo->inputs->count;
	uint32 codes[BATCH_ROWS];

	interner_encode(memo->inputs, linitial(expression->inputs), rows, codes);
	memo->rows_served += rows;
	for (int i = 0; i < rows; i++)
	{
		if (unlikely(codes[i] == known))
		{
			Datum value = evaluate_row(expression, i, &memo->nulls[known]);
			MemoryContext caller = MemoryContextSwitchTo(memo->results);

			memo->values[known] = memo->nulls[known] ? 0 : value_copy(&expression->type, value);
			MemoryContextSwitchTo(caller);
			known++;
		}
		expression->values[i] = memo->values[codes[i]];
		expression->nulls[i] = memo->nulls[codes[i]];
	}
}

static bool evaluate_kernel(VectorExpr *expression, int rows);

/* NULL if its kernel gives up. Only the top falls back, or each level would repeat those below. */
static const Vector *
evaluate_operand(VectorExpr *operand, int rows)
{
	if (operand->left == NULL)
		return vector_expr_evaluate(operand, rows);
	return evaluate_kernel(operand, rows) ? &operand->result : NULL;
}

static bool
evaluate_kernel(VectorExpr *expression, int rows)
{
	const Vector *left = evaluate_operand(expression->left, rows);
	const Vector *right =
		left && expression->right ? evaluate_operand(expression->right, rows) : left;
	Vector *result = &expression->result;

	if (right == NULL)
		return false;
	result->nulls = left->nulls || right->nulls ? expression->nulls : NULL;
	result->scales = expression->type.oid == NUMERICOID ? expression->scales : NULL;
	for (int i = 0; result->nulls != NULL && i < rows; i++)
		result->nulls[i] = vector_is_null(left, i) || vector_is_null(right, i);
	if (!arithmetic_apply(&expression->arithmetic, left, right, rows, result))
		return false;
	for (int i = 0; result->nulls != NULL && i < rows; i++)
		result->values[i] = result->nulls[i] ? 0 : result->values[i];
	return true;
}

static const Vector *
convert_to_decimals(VectorExpr *expression, int rows)
{
	Vector *decimals = palloc_object(Vector);

	*decimals = (Vector){palloc_array(Datum, rows), expression->ready->nulls, expression->scales};
	return vector_to_decimals(expression->ready, rows, decimals->values, decimals->scales)
			   ? decimals
			   : expression->ready;
}

const Vector *
vector_expr_evaluate(VectorExpr *expression, int rows)
{
	if (expression->ready != NULL)
		return expression->as_decimals ? convert_to_decimals(expression, rows) : expression->ready;
	if (expression->left != NULL && evaluate_kernel(expression, rows))
		return &expression->result;

	if (expression->memo != NULL)
		renew_memo(expression);
	if (expression->memo != NULL)
		evaluate_distinct(expression, rows);
	else
		for (int i = 0; i < rows; i++)
			expression->values[i] = evaluate_row(expression, i, &expression->nulls[i]);
	expression->result.nulls = memchr(expression->nulls, true, rows) ? expression->nulls : NULL;
	expression->result.scales = NULL;
	return &expression->result;
}
