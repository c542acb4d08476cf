/*
 * formula.h
 *	  Builds and takes apart expressions over the built-in numbers.
 */
#ifndef CUBEEXT_FORMULA_H
#define CUBEEXT_FORMULA_H

#include "catalog/pg_type.h"
#include "nodes/primnodes.h"

static inline bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static inline bool
is_exact_number(Oid type)
{
	return is_integer(type) || type == NUMERICOID;
}

static inline bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

extern List *built_in_name(const char *name);

/* A call of a function that needs no collation. */
extern Expr *call_function(Oid function, List *arguments);

extern Expr *make_integer(Oid type, int64 value);
extern Expr *make_cast(Expr *number, Oid type);

/* The right operand is cast to the left one's type. */
extern Expr *make_operation(Expr *left, const char *symbol, Expr *right);

/* Exact, as a bigint or a numeric. */
extern Expr *make_square(Expr *number);

/* CASE WHEN condition THEN result ELSE otherwise END. Either may be NULL for a NULL. */
extern Expr *make_choice(Expr *condition, Expr *result, Expr *otherwise);
extern Expr *make_coalesce(List *alternatives);
extern Expr *make_null_test(Expr *argument, NullTestType type);

extern int typmod_scale(int32 typmod);

/* What a cast between numbers is applied to, if it keeps every value; else NULL. */
extern Expr *lossless_cast_input(const Expr *expression);

/* '+', '-' or '*' for that operation on exact numbers, which may be a unary minus; else 0. */
extern char exact_operation(const Expr *expression);

/* The simplest expression that is known to be NULL for just the same rows. */
extern Expr *nullness_source(Expr *expression);

#endif
