/*
 * partials.c
 *	  Works out a row's share of an aggregate that nobody declared, from what is stored.
 *
 * What is the same for all the fact rows behind a row of the scan is called
 * fixed here: dimensions, constants, and the columns of other tables.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_attribute.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "rewrite/match.h"
#include "scan/code_expr.h"
#include "scan/time_use.h"

bool
cube_stores(const Cube *cube, const Aggref *call)
{
	StateLayout *needed = layout_create();

	if (measure_function(call) >= MEASURE_PARTIAL)
		return false;
	layout_add_measure(needed, call);
	foreach_ptr(Accumulator, accumulator, needed->accumulators)
		if (layout_find(cube->layout, accumulator) == NULL)
			return false;
	return true;
}

static bool
is_fixed(Derivation derivation, void *expression)
{
	return can_bind_row(derivation.match, expression, derivation.joins_lookups);
}

static Oid
partial_type(MeasureFunction part, const Expr *argument)
{
	Oid type = exprType((const Node *) argument);

	if (part == MEASURE_MIN || part == MEASURE_MAX)
		return type;
	if (part == MEASURE_COUNT || (part == MEASURE_SUM && (type == INT2OID || type == INT4OID)))
		return INT8OID;
	return is_float(type) ? FLOAT8OID : NUMERICOID;
}

static Expr *
zero(void)
{
	return make_integer(INT8OID, 0);
}

/* A stored count, and what it is where an outer join found no row of the scan. */
static Expr *
count_or(Derivation derivation, Aggref *count, int if_missing)
{
	return derivation.nullable ? make_coalesce(list_make2(count, make_integer(INT8OID, if_missing)))
							   : (Expr *) count;
}

/* How many rows of the query a row above the scan stands for. */
static Expr *
weight(Derivation derivation)
{
	return count_or(derivation, make_measure_call(MEASURE_COUNT, NULL), 1);
}

static Expr *
derive_stored(Derivation derivation, MeasureFunction part, Expr *argument)
{
	Aggref *call;

	if (derivation.nullable && !follows_nulls((Node *) argument))
		return NULL;
	if (part == MEASURE_VARIANCE)
		call = make_measure_call(MEASURE_SUM, make_square(argument));
	else if (part != MEASURE_COUNT && part != MEASURE_SUM &&
			 exprType((Node *) argument) == exprType((Node *) call_argument(derivation.call)))
		call = call_with_argument(derivation.call, argument);
	else
		call = make_measure_call(part, argument);
	if (!cube_stores(derivation.match->cube, call))
		return NULL;
	call->aggtype = part == MEASURE_SUM ? partial_type(part, argument) : call->aggtype;
	return part == MEASURE_COUNT ? count_or(derivation, call, 0) : (Expr *) call;
}

Expr *
unless_none(Expr *count, Expr *value)
{
	return make_choice(make_operation(count, ">", zero()), value, NULL);
}

static Expr *
count_of_copies(Expr *value, Expr *copies)
{
	return make_choice(make_null_test(value, IS_NOT_NULL), copies, zero());
}

/* The partial of so many copies of a value. With none, the value is not evaluated. */
static Expr *
of_copies(MeasureFunction part, Expr *value, Expr *copies)
{
	if (part == MEASURE_COUNT && operand_may_fail((Node *) value))
		return make_choice(make_operation(copies, "=", zero()), zero(),
						   count_of_copies(value, copies));
	if (part == MEASURE_COUNT)
		return count_of_copies(value, copies);
	if (part == MEASURE_MIN || part == MEASURE_MAX)
		return unless_none(copies, value);

	Expr *term = part == MEASURE_VARIANCE ? make_square(value) : value;

	return unless_none(copies,
					   make_operation(make_cast(term, partial_type(part, value)), "*", copies));
}

/* Of one row's two parts. */
static Expr *
combine_partials(Derivation derivation, MeasureFunction part, Expr *a, Expr *b)
{
	if (part != MEASURE_MIN && part != MEASURE_MAX)
		return make_coalesce(list_make3(make_operation(a, "+", b), a, b));

	MinMaxExpr *extreme = makeNode(MinMaxExpr);

	extreme->minmaxtype = exprType((Node *) a);
	extreme->minmaxcollid = extreme->inputcollid = derivation.call->inputcollid;
	extreme->op = part == MEASURE_MIN ? IS_LEAST : IS_GREATEST;
	extreme->args = list_make2(a, b);
	extreme->location = -1;
	return (Expr *) extreme;
}

/* For an argument that is one thing where "tested" has a value, and another where it is NULL. */
static Expr *
derive_by_nulls(Derivation derivation, MeasureFunction part, Expr *tested, Expr *if_value,
				Expr *if_null)
{
	derivation.missing = NULL;

	Expr *count = --derivation.depth_left >= 0 && is_fixed(derivation, if_null)
					  ? derive_partial(derivation, MEASURE_COUNT, tested)
					  : NULL;
	Expr *of_values = NULL;

	if (count != NULL && is_fixed(derivation, if_value))
		of_values = of_copies(part, if_value, count);
	else if (count != NULL && equal(nullness_source(if_value), nullness_source(tested)))
		of_values = derive_partial(derivation, part, if_value);
	if (of_values == NULL || !condition_cannot_fail((Node *) list_make1(if_null)))
		return NULL;
	return combine_partials(
		derivation, part, of_values,
		of_copies(part, if_null, make_operation(weight(derivation), "-", count)));
}

static Expr *
derive_null_test(Derivation derivation, MeasureFunction part, const CaseExpr *argument)
{
	const CaseWhen *when = linitial(argument->args);
	const NullTest *test = (NullTest *) when->expr;

	if (list_length(argument->args) > 1 || !IsA(test, NullTest) || test->argisrow)
		return NULL;
	return test->nulltesttype == IS_NULL
			   ? derive_by_nulls(derivation, part, test->arg, argument->defresult, when->result)
			   : derive_by_nulls(derivation, part, test->arg, when->result, argument->defresult);
}

static Expr *
derive_case(Derivation derivation, MeasureFunction part, CaseExpr *argument)
{
	CaseExpr *partial = copyObject(argument);

	foreach_ptr(CaseWhen, when, argument->args)
		if (!is_fixed(derivation, list_make2(argument->arg, when->expr)))
			return derive_null_test(derivation, part, argument);
	foreach_ptr(CaseWhen, when, partial->args)
	{
		Derivation branch = derivation;

		branch.nullable &= !is_row_marker((Node *) when->expr);
		if ((when->result = derive_partial(branch, part, when->result)) == NULL)
			return NULL;
	}
	partial->defresult = derive_partial(derivation, part, partial->defresult);
	partial->casetype = partial_type(part, (Expr *) argument);
	partial->casecollid =
		part == MEASURE_MIN || part == MEASURE_MAX ? partial->casecollid : InvalidOid;
	return partial->defresult ? (Expr *) partial : NULL;
}

static Expr *
derive_cast(Derivation derivation, MeasureFunction part, Expr *cast)
{
	Expr *partial = derive_partial(derivation, part, lossless_cast_input(cast));
	int32 typmod = exprTypmod((Node *) cast);

	if (partial == NULL || part == MEASURE_COUNT)
		return partial;
	partial = make_cast(partial, partial_type(part, cast));
	if (typmod < 0)
		return partial;

	/* Rounding only pads it with zeros. */
	return call_function(
		F_ROUND_NUMERIC_INT4,
		list_make2(partial, make_integer(INT4OID, typmod_scale(typmod) *
													  (part == MEASURE_VARIANCE ? 2 : 1))));
}

/* An older snapshot may still see rows from before the constraint, even from before our own. */
static bool
is_constrained(Oid table, AttrNumber column)
{
	HeapTuple tuple = SearchSysCacheCopyAttNum(table, column);
	TransactionId since = HeapTupleIsValid(tuple) ? HeapTupleHeaderGetXmin(tuple->t_data) : 0;

	return HeapTupleIsValid(tuple) &&
		   attribute_is_not_null(table, (Form_pg_attribute) GETSTRUCT(tuple)) &&
		   (TransactionIdIsCurrentTransactionId(since)
				? !IsolationUsesXactSnapshot()
				: !XidInMVCCSnapshot(since, GetActiveSnapshot()));
}

static bool
column_is_not_null(const Match *match, Var *column)
{
	int table = column->varno - 1;

	if (column->varlevelsup != 0 || column->varno >= FIRST_OTHER_TABLE)
		return false;
	return ((table == 0 || ((match->joins.inner >> table) & 1)) &&
			is_constrained(match->cube->tables[table].relid, column->varattno)) ||
		   predicate_implied_by(list_make1(make_null_test((Expr *) column, IS_NOT_NULL)),
								match->cube->filters, false);
}

/* Among the star's own rows. */
static bool
is_never_null(const Match *match, Expr *expression)
{
	expression = nullness_source(expression);
	if (IsA(expression, Var))
		return column_is_not_null(match, (Var *) expression);
	if (exact_operation(expression) != 0)
		return is_never_null(match, linitial(((OpExpr *) expression)->args)) &&
			   is_never_null(match, llast(((OpExpr *) expression)->args));
	return IsA(expression, Const) && !((Const *) expression)->constisnull;
}

/* An infinite factor would make NaN of rows with both signs, but not of their sum. */
static bool
is_finite(Expr *factor)
{
	const Const *constant = (Const *) factor;

	if (is_integer(exprType((Node *) factor)) || exprTypmod((Node *) factor) >= 0)
		return true;
	if (lossless_cast_input(factor) != NULL)
		return is_finite(lossless_cast_input(factor));
	if (exact_operation(factor) != 0)
		return is_finite(linitial(((OpExpr *) factor)->args)) &&
			   is_finite(llast(((OpExpr *) factor)->args));
	return IsA(factor, Const) &&
		   (constant->constisnull || !numeric_is_inf(DatumGetNumeric(constant->constvalue)));
}

/* The sum of one side of an operation, over the rows where the other side is not NULL. */
static Expr *
sum_operand(Derivation derivation, char symbol, Expr *operand, Expr *other)
{
	if (!is_fixed(derivation, operand))
		return is_fixed(derivation, other) ||
					   (symbol != '*' && (is_never_null(derivation.match, other) ||
										  equal(nullness_source(operand), nullness_source(other))))
				   ? derive_partial(derivation, MEASURE_SUM, operand)
				   : NULL;
	if (symbol == '*')
		return is_finite(operand) ? operand : NULL;

	Expr *copies = derive_partial(derivation, MEASURE_COUNT, other);

	return copies ? of_copies(MEASURE_SUM, operand, copies) : NULL;
}

static Expr *
count_operation(Derivation derivation, Expr *left, Expr *right)
{
	bool left_is_simple = is_fixed(derivation, left) || is_never_null(derivation.match, left);
	Expr *simple = left_is_simple ? left : right;
	Expr *count = derive_partial(derivation, MEASURE_COUNT, left_is_simple ? right : left);

	if (count != NULL && is_fixed(derivation, simple))
		return count_of_copies(simple, count);
	if (equal(nullness_source(left), nullness_source(right)))
		return count;
	return is_never_null(derivation.match, simple) && !derivation.nullable ? count : NULL;
}

/* Only for exact numbers: a difference of two sums of floats can lose every digit. */
static Expr *
derive_operation(Derivation derivation, MeasureFunction part, OpExpr *operation)
{
	char symbol[] = {exact_operation((Expr *) operation), '\0'};
	Expr *right = llast(operation->args);
	Expr *left = list_length(operation->args) == 2 ? linitial(operation->args) : zero();

	if (part == MEASURE_COUNT)
		return count_operation(derivation, left, right);

	Expr *left_sum = sum_operand(derivation, symbol[0], left, right);
	Expr *right_sum = left_sum ? sum_operand(derivation, symbol[0], right, left) : NULL;

	return right_sum ? make_cast(make_operation(make_cast(left_sum, NUMERICOID), symbol, right_sum),
								 partial_type(part, (Expr *) operation))
					 : NULL;
}

/* A measure inside a CASE or a cast is better than a dimension: its cuboid can be smaller. */
static Expr *
derive_from_inside(Derivation derivation, MeasureFunction part, Expr *argument)
{
	if (IsA(argument, CaseExpr))
		return derive_case(derivation, part, (CaseExpr *) argument);

	/* Further down, the types are no longer the call's. */
	derivation.missing = NULL;
	return lossless_cast_input(argument) ? derive_cast(derivation, part, argument) : NULL;
}

static Expr *
derive_arithmetic(Derivation derivation, MeasureFunction part, Expr *argument)
{
	List *alternatives = IsA(argument, CoalesceExpr) ? ((CoalesceExpr *) argument)->args : NIL;

	if (list_length(alternatives) == 2)
		return derive_by_nulls(derivation, part, linitial(alternatives), linitial(alternatives),
							   lsecond(alternatives));
	derivation.missing = NULL;
	return (part == MEASURE_COUNT || part == MEASURE_SUM) && exact_operation(argument) != 0 &&
				   --derivation.depth_left >= 0
			   ? derive_operation(derivation, part, (OpExpr *) argument)
			   : NULL;
}

Expr *
derive_partial(Derivation derivation, MeasureFunction part, Expr *argument)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (derivation.missing != NULL)
		*derivation.missing = argument;

	Expr *partial = derive_stored(derivation, part, argument);

	if (partial == NULL && part == MEASURE_COUNT && is_never_null(derivation.match, argument) &&
		follows_nulls((Node *) argument))
		return count_or(derivation, make_measure_call(MEASURE_COUNT, NULL), 0);
	if (partial == NULL && cube_find_key(derivation.match->cube, argument) < 0)
		partial = derive_from_inside(derivation, part, argument);
	if (partial == NULL &&
		is_fixed(derivation,
				 part == MEASURE_COUNT ? make_null_test(argument, IS_NOT_NULL) : argument))
	{
		if (part == MEASURE_MIN || part == MEASURE_MAX)
			return argument;
		partial = of_copies(part, argument, weight(derivation));
	}
	return partial ? partial : derive_arithmetic(derivation, part, argument);
}
