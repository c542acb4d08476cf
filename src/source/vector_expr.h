/*
 * vector_expr.h
 *	  Evaluates an expression for a whole batch.
 */
#ifndef CUBEEXT_VECTOR_EXPR_H
#define CUBEEXT_VECTOR_EXPR_H

#include "nodes/primnodes.h"

#include "aggregate/batch.h"

/* Says where each batch will have a column. */
typedef struct ColumnResolver
{
	Vector *(*resolve)(void *argument, const Var *column);
	void *argument;
} ColumnResolver;

typedef struct VectorExpr VectorExpr;

/* With "decimals", a numeric result may come as mantissas and scales. */
extern VectorExpr *vector_expr_compile(Expr *expression, ColumnResolver columns, bool decimals);

/* The result may point into the inputs and into the current memory context. */
extern const Vector *vector_expr_evaluate(VectorExpr *expression, int rows);

/* arithmetic.c: +, -, * and widening casts of the built-in numbers. */

typedef struct Arithmetic
{
	char symbol; /* 0 for a cast */
	Oid input;	 /* the first one's type */
	Oid result;
} Arithmetic;

extern bool arithmetic_recognize(const Expr *expression, Arithmetic *arithmetic);

/*
 * Fills the values, and the scales of a numeric, where result->nulls allows.
 * False if some row overflows or is unusual: PostgreSQL then decides what it means.
 */
extern bool arithmetic_apply(const Arithmetic *arithmetic, const Vector *left, const Vector *right,
							 int rows, Vector *result);

#endif
