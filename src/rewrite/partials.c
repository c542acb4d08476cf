/*
 * partials.c
 *	  Works out a row's share of an aggregate that nobody declared, from what is stored.
 *
 * What is the same for all the fact rows behind a row of the scan is called
 * fixed here: dimensions, constants, and the columns of other tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "rewrite/match.h"
#include "scan/code_expr.h"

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

/* The sum, or sum of squares, of so many copies of a value. */
static Expr *
sum_copies(MeasureFunction part, Expr *value, Expr *copies)
{
	Expr *term =
		make_cast(part == MEASURE_VARIANCE ? make_square(value) : value, partial_type(part, value));

	return make_operation(term, "*",
						  make_choice(make_operation(copies, ">", zero()), copies, NULL));
}

static Expr *
derive_fixed(Derivation derivation, MeasureFunction part, Expr *argument)
{
	Expr *has_value = make_null_test(argument, IS_NOT_NULL);

	if (!is_fixed(derivation, part == MEASURE_COUNT ? has_value : argument))
		return NULL;
	if (part == MEASURE_COUNT)
		return make_choice(has_value, weight(derivation), zero());
	if (part == MEASURE_SUM || part == MEASURE_VARIANCE)
		return sum_copies(part, argument, weight(derivation));

	/* A scan without keys gives a row even for no input. */
	return contain_vars_of_level((Node *) argument, 0)
			   ? argument
			   : make_choice(make_operation(weight(derivation), ">", zero()), argument, NULL);
}

static Expr *
derive_case(Derivation derivation, MeasureFunction part, CaseExpr *argument)
{
	CaseExpr *partial = copyObject(argument);

	foreach_ptr(CaseWhen, when, argument->args)
		if (!is_fixed(derivation, list_make2(argument->arg, when->expr)))
			return NULL;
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

static bool
column_is_not_null(const Match *match, Var *column)
{
	int table = column->varno - 1;

	if (column->varlevelsup != 0 || column->varno >= FIRST_OTHER_TABLE)
		return false;

	HeapTuple tuple = SearchSysCacheCopyAttNum(match->cube->tables[table].relid, column->varattno);

	return (HeapTupleIsValid(tuple) && ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull &&
			(table == 0 || ((match->joins.inner >> table) & 1))) ||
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

	return copies ? sum_copies(MEASURE_SUM, operand, copies) : NULL;
}

static Expr *
count_operation(Derivation derivation, Expr *left, Expr *right)
{
	bool left_is_simple = is_fixed(derivation, left) || is_never_null(derivation.match, left);
	Expr *simple = left_is_simple ? left : right;
	Expr *count = derive_partial(derivation, MEASURE_COUNT, left_is_simple ? right : left);

	if (count != NULL && is_fixed(derivation, simple))
		return make_choice(make_null_test(simple, IS_NOT_NULL), count, zero());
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

static Expr *
derive_coalesce(Derivation derivation, MeasureFunction part, CoalesceExpr *coalesce)
{
	Expr *value = linitial(coalesce->args);
	Expr *filler = llast(coalesce->args);

	if (list_length(coalesce->args) != 2 || !is_fixed(derivation, filler) ||
		!condition_cannot_fail((Node *) filler))
		return NULL;

	Expr *count = derive_partial(derivation, MEASURE_COUNT, value);
	Expr *sum = count ? derive_partial(derivation, part, value) : NULL;

	if (sum == NULL)
		return NULL;
	if (part == MEASURE_COUNT)
		return make_choice(make_null_test(filler, IS_NOT_NULL), weight(derivation), count);

	Expr *filled = sum_copies(part, filler, make_operation(weight(derivation), "-", count));

	return make_coalesce(list_make3(make_operation(sum, "+", filled), sum, filled));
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
	derivation.missing = NULL;
	if (part == MEASURE_MIN || part == MEASURE_MAX || --derivation.depth_left < 0)
		return NULL;
	if (IsA(argument, CoalesceExpr))
		return derive_coalesce(derivation, part, (CoalesceExpr *) argument);
	return part != MEASURE_VARIANCE && exact_operation(argument) != 0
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
	if (part == MEASURE_COUNT && is_never_null(derivation.match, argument) &&
		follows_nulls((Node *) argument))
		return count_or(derivation, make_measure_call(MEASURE_COUNT, NULL), 0);

	Expr *partial = derive_stored(derivation, part, argument);

	if (partial == NULL && cube_find_key(derivation.match->cube, argument) < 0)
		partial = derive_from_inside(derivation, part, argument);
	partial = partial ? partial : derive_fixed(derivation, part, argument);
	return partial ? partial : derive_arithmetic(derivation, part, argument);
}
