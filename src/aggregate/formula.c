/*
 * formula.c
 *	  Builds and takes apart expressions over the built-in numbers.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/formula.h"

/* The most digits that a smallint, an integer and a bigint have. */
#define INTEGER_DIGITS(type) ((type) == INT2OID ? 5 : (type) == INT4OID ? 10 : 19)

List *
built_in_name(const char *name)
{
	return list_make2(makeString("pg_catalog"), makeString(pstrdup(name)));
}

Expr *
call_function(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

Expr *
make_integer(Oid type, int64 value)
{
	return (Expr *) makeConst(type, -1, InvalidOid, get_typlen(type), Int64GetDatum(value), false,
							  true);
}

Expr *
make_cast(Expr *number, Oid type)
{
	return (Expr *) coerce_type(NULL, (Node *) number, exprType((Node *) number), type, -1,
								COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

Expr *
make_operation(Expr *left, const char *symbol, Expr *right)
{
	Oid type = exprType((Node *) left);
	Oid opno = OpernameGetOprid(built_in_name(symbol), type, type);
	OpExpr *operation = (OpExpr *) make_opclause(opno, get_op_rettype(opno), false, left,
												 make_cast(right, type), InvalidOid, InvalidOid);

	set_opfuncid(operation);
	return (Expr *) operation;
}

Expr *
make_square(Expr *number)
{
	Oid type = exprType((Node *) number);

	return make_operation(
		make_cast(number, type == INT2OID || type == INT4OID ? INT8OID : NUMERICOID), "*", number);
}

Expr *
make_choice(Expr *condition, Expr *result, Expr *otherwise)
{
	const Node *typed = (Node *) (result ? result : otherwise);
	Expr *null = (Expr *) makeNullConst(exprType(typed), exprTypmod(typed), exprCollation(typed));
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = result ? result : null;
	when->location = choice->location = -1;
	choice->casetype = exprType(typed);
	choice->casecollid = exprCollation(typed);
	choice->args = list_make1(when);
	choice->defresult = otherwise ? otherwise : null;
	return (Expr *) choice;
}

Expr *
make_coalesce(List *alternatives)
{
	CoalesceExpr *coalesce = makeNode(CoalesceExpr);

	coalesce->coalescetype = exprType(linitial(alternatives));
	coalesce->args = alternatives;
	coalesce->location = -1;
	return (Expr *) coalesce;
}

Expr *
make_null_test(Expr *argument, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = argument;
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

typedef struct Digits
{
	int whole;
	int scale;
} Digits;

/* As numeric.c packs it. */
int
typmod_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7FF) ^ 1024) - 1024;
}

static Digits
typmod_digits(int32 typmod)
{
	return (Digits){((typmod - VARHDRSZ) >> 16) - typmod_scale(typmod), typmod_scale(typmod)};
}

/* Does a numeric with this type modifier hold every value of the expression? */
static bool
fits_typmod(const Expr *number, int32 typmod)
{
	const Expr *integer = lossless_cast_input(number);
	Digits room = typmod_digits(typmod);
	Digits needed = typmod_digits(exprTypmod((const Node *) number));

	if (integer != NULL && is_integer(exprType((const Node *) integer)))
		needed = (Digits){INTEGER_DIGITS(exprType((const Node *) integer)), 0};
	else if (exprTypmod((const Node *) number) < 0)
		return false;
	return typmod >= 0 && needed.whole <= room.whole && needed.scale <= room.scale;
}

/* As the parser hands it to an aggregate. */
static Expr *
without_domain(Expr *number)
{
	Oid type = getBaseType(exprType((Node *) number));

	return type == exprType((Node *) number)
			   ? number
			   : (Expr *) makeRelabelType(number, type, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

Expr *
lossless_cast_input(const Expr *expression)
{
	const RelabelType *relabel = (const RelabelType *) expression;
	const FuncExpr *cast = (const FuncExpr *) expression;

	if (IsA(expression, RelabelType))
		return relabel->resulttype == NUMERICOID && exprType((Node *) relabel->arg) == NUMERICOID
				   ? relabel->arg
				   : NULL;
	switch (IsA(expression, FuncExpr) ? cast->funcid : InvalidOid)
	{
		case F_INT4_INT2:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_FLOAT8_INT2:
		case F_FLOAT8_INT4:
		case F_FLOAT8_FLOAT4:
			return without_domain(linitial(cast->args));
		case F_NUMERIC_NUMERIC_INT4:
			return fits_typmod(linitial(cast->args), exprTypmod((const Node *) cast))
					   ? linitial(cast->args)
					   : NULL;
		default:
			return NULL;
	}
}

char
exact_operation(const Expr *expression)
{
	const OpExpr *operation = (const OpExpr *) expression;

	if (!IsA(expression, OpExpr) || operation->opno >= FirstGenbkiObjectId ||
		!is_exact_number(operation->opresulttype))
		return 0;
	foreach_ptr(Node, operand, operation->args)
		if (!is_exact_number(exprType(operand)))
			return 0;

	const char *name = get_opname(operation->opno);

	if (name[1] != '\0' || strchr(list_length(operation->args) == 2 ? "+-*" : "-", name[0]) == NULL)
		return 0;
	return name[0];
}

/* max(varchar) relabels its argument and count(varchar) does not, for one. */
Expr *
nullness_source(Expr *expression)
{
	Expr *input = IsA(expression, RelabelType) ? ((RelabelType *) expression)->arg
											   : lossless_cast_input(expression);

	if (input == NULL && exact_operation(expression) != 0 &&
		equal(linitial(((OpExpr *) expression)->args), llast(((OpExpr *) expression)->args)))
		input = linitial(((OpExpr *) expression)->args);
	return input ? nullness_source(input) : expression;
}
