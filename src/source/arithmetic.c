/*
 * arithmetic.c
 *	  Batch kernels for the arithmetic that measures are usually made of.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "aggregate/decimal.h"
#include "aggregate/formula.h"
#include "source/vector_expr.h"

bool
arithmetic_recognize(const Expr *expression, Arithmetic *arithmetic)
{
	const FuncExpr *cast = (const FuncExpr *) expression;
	const OpExpr *operator=(const OpExpr *) expression;
	Oid result = exprType((const Node *) expression);

	if (IsA(expression, FuncExpr) && cast->funcid < FirstGenbkiObjectId &&
		list_length(cast->args) == 1 &&
		(cast->funcformat == COERCE_IMPLICIT_CAST || cast->funcformat == COERCE_EXPLICIT_CAST))
	{
		*arithmetic = (Arithmetic){0, exprType(linitial(cast->args)), result};
		return is_integer(arithmetic->input) &&
			   (is_integer(result) || result == FLOAT8OID || result == NUMERICOID);
	}
	if (!IsA(expression, OpExpr) || operator->opno >= FirstGenbkiObjectId ||
										list_length(operator->args) != 2)
		return false;

	const char *name = get_opname(operator->opno);
	Oid left = exprType(linitial(operator->args));
	Oid right = exprType(lsecond(operator->args));

	*arithmetic = (Arithmetic){name[0], left, result};
	if (name[1] != '\0' || strchr("+-*", name[0]) == NULL)
		return false;
	if (is_integer(result))
		return is_integer(left) && is_integer(right);
	return (result == FLOAT8OID || result == NUMERICOID) && left == result && right == result;
}

static pg_attribute_always_inline bool
overflows(char symbol, int64 left, int64 right, int64 *result)
{
	if (symbol == '+')
		return pg_add_s64_overflow(left, right, result);
	return symbol == '-' ? pg_sub_s64_overflow(left, right, result)
						 : pg_mul_s64_overflow(left, right, result);
}

vectorized static bool
apply_integers(const Arithmetic *arithmetic, const int64 *left, const int64 *right, int rows,
			   int64 *restrict out)
{
	char symbol = arithmetic->symbol;
	uint64 limit = arithmetic->result == INT2OID ? PG_UINT16_MAX : PG_UINT32_MAX;
	uint64 spread = 0;
	bool overflow = false;

	if (symbol != 0 && arithmetic->result == INT8OID)
	{
		for (int i = 0; i < rows; i++)
			overflow |= overflows(symbol, left[i], right[i], &out[i]);
		return !overflow;
	}

	/* Narrower operands cannot overflow 64 bits, so one range test serves the whole batch. */
	for (int i = 0; i < rows; i++)
	{
		out[i] = symbol == 0	 ? left[i]
				 : symbol == '+' ? left[i] + right[i]
				 : symbol == '-' ? left[i] - right[i]
								 : left[i] * right[i];
		spread |= (uint64) out[i] + limit / 2 + 1;
	}
	return arithmetic->result == INT8OID || spread <= limit;
}

static bool
apply_floats(char symbol, const int64 *left, const int64 *right, int rows, int64 *out)
{
	bool unusual = false;

	for (int i = 0; symbol == 0 && i < rows; i++)
		out[i] = float_to_lane((double) left[i]);
	for (int i = 0; symbol != 0 && i < rows; i++)
	{
		double a = lane_to_float(left[i]);
		double b = lane_to_float(right[i]);
		double value = symbol == '+' ? a + b : symbol == '-' ? a - b : a * b;

		unusual |= !isfinite(value) || (symbol == '*' && value == 0 && a != 0 && b != 0);
		out[i] = float_to_lane(value);
	}
	return !unusual;
}

/* A product's scale is the sum of its operands' scales, and a sum's is the larger. */
static bool
apply_decimals(char symbol, const Vector *left, const Vector *right, int rows, Vector *result)
{
	int left_scale = symbol == 0 ? 0 : vector_common_scale(left, rows);
	int right_scale = symbol == 0 ? 0 : vector_common_scale(right, rows);
	int common = symbol == '*' ? left_scale + right_scale : left_scale;

	/* Where no row needs rescaling, this is arithmetic on integers. */
	if (left_scale >= 0 && right_scale >= 0 && (symbol == '*' || left_scale == right_scale) &&
		common <= MAX_DECIMAL_SCALE)
	{
		memset(result->scales, common, rows);
		return apply_integers(&(Arithmetic){symbol, INT8OID, INT8OID}, (int64 *) left->values,
							  (int64 *) right->values, rows, (int64 *) result->values);
	}
	for (int i = 0; i < rows; i++)
	{
		int64 a = (int64) left->values[i];
		int64 b;
		int a_scale = 0;
		int b_scale;

		if (!vector_is_null(result, i))
		{
			if (!vector_decimal(left, i, &a, &a_scale) || !vector_decimal(right, i, &b, &b_scale))
				return false;

			int scale = symbol == '*' ? a_scale + b_scale : Max(a_scale, b_scale);

			if (symbol != '*' && (pg_mul_s64_overflow(a, powers_of_ten[scale - a_scale], &a) ||
								  pg_mul_s64_overflow(b, powers_of_ten[scale - b_scale], &b)))
				return false;
			if (scale > MAX_DECIMAL_SCALE || overflows(symbol, a, b, &a))
				return false;
			a_scale = scale;
		}
		result->values[i] = (Datum) a;
		result->scales[i] = (int8) a_scale;
	}
	return true;
}

bool
arithmetic_apply(const Arithmetic *arithmetic, const Vector *left, const Vector *right, int rows,
				 Vector *result)
{
	const int64 *a = (const int64 *) left->values;
	const int64 *b = (const int64 *) right->values;

	if (arithmetic->result == NUMERICOID)
		return apply_decimals(arithmetic->symbol, left, right, rows, result);
	if (arithmetic->result == FLOAT8OID)
		return apply_floats(arithmetic->symbol, a, b, rows, (int64 *) result->values);
	return apply_integers(arithmetic, a, b, rows, (int64 *) result->values);
}
