/*
 * expression.c
 *	  Decides whether an expression's values can be stored.
 *
 * They can if they depend on nothing but the row: or, for a dimension, on the
 * row and the time zone, which the cube records.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/transition.h"
#include "catalog/assembly.h"
#include "catalog/cube.h"
#include "catalog/expression.h"
#include "catalog/hll_support.h"

typedef struct ExpressionCheck
{
	Cube *cube;
	bool *needs_timezone;
	Node *node;
} ExpressionCheck;

static List *
call_arguments(const Node *node)
{
	return IsA(node, FuncExpr) ? ((FuncExpr *) node)->args
		   : IsA(node, OpExpr) ? ((OpExpr *) node)->args
							   : NIL;
}

/* Only the TM prefix makes to_char() look at the locale. */
static bool
format_ignores_locale(Node *format)
{
	if (!IsA(format, Const) || ((Const *) format)->constisnull)
		return false;

	char *pattern = TextDatumGetCString(((Const *) format)->constvalue);

	return strstr(pattern, "TM") == NULL && strstr(pattern, "tm") == NULL;
}

bool
depends_only_on_timezone(Oid function, const Node *call)
{
	List *arguments = call_arguments(call);

	switch (function)
	{
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
		case F_DATE_TIMESTAMPTZ:
		case F_TIME_TIMESTAMPTZ:
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMPTZ_TIMESTAMP:
		case F_TIMESTAMPTZ_PL_INTERVAL:
		case F_TIMESTAMPTZ_MI_INTERVAL:
			return true;
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
			return arguments != NIL && format_ignores_locale(lsecond(arguments));
		default:
			return false;
	}
}

static bool is_immutable(Oid function, List *arguments);

static bool
prints_immutably(Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return is_immutable(output, NIL);
}

static bool
is_immutable(Oid function, List *arguments)
{
	switch (function)
	{
		case F_FLOAT4OUT:
		case F_FLOAT8OUT:
		case F_POINT_OUT:
		case F_LINE_OUT:
		case F_LSEG_OUT:
		case F_BOX_OUT:
		case F_PATH_OUT:
		case F_POLY_OUT:
		case F_CIRCLE_OUT:
		case F_BYTEAOUT:
			/* Marked IMMUTABLE, but they follow extra_float_digits and bytea_output. */
			return false;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return true;
		case F_TO_CHAR_TIMESTAMP_TEXT:
			return arguments != NIL && format_ignores_locale(lsecond(arguments));
		case F_TEXTANYCAT:
			return arguments != NIL && prints_immutably(exprType(lsecond(arguments)));
		case F_ANYTEXTCAT:
			return arguments != NIL && prints_immutably(exprType(linitial(arguments)));
		default:
			return func_volatile(function) == PROVOLATILE_IMMUTABLE;
	}
}

/* "CST" may be Chicago's or Shanghai's. */
static bool
may_have_session_abbreviation(Oid function, List *arguments)
{
	if (!ABBREVIATIONS_FOLLOW_SESSION || arguments == NIL ||
		(function != F_TIMEZONE_TEXT_TIMESTAMPTZ && function != F_TIMEZONE_TEXT_TIMESTAMP &&
		 function != F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT))
		return false;

	const Const *zone =
		function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT ? llast(arguments) : linitial(arguments);
	const char *name =
		IsA(zone, Const) && !zone->constisnull ? TextDatumGetCString(zone->constvalue) : "";

	return strchr(name, '/') == NULL && pg_strcasecmp(name, "UTC") != 0 &&
		   pg_strcasecmp(name, "GMT") != 0;
}

static bool
refuse_function(Oid function, void *context)
{
	ExpressionCheck *check = context;
	List *arguments = call_arguments(check->node);

	if (isAnyTempNamespace(get_func_namespace(function)))
		return !cube_refuse(check->cube, ERRCODE_FEATURE_NOT_SUPPORTED, check->node,
							"Create the function in an ordinary schema.",
							"temporary function %s cannot be used in a cube",
							get_func_name(function));

	bool abbreviates = may_have_session_abbreviation(function, arguments);

	if (!abbreviates && is_immutable(function, arguments))
		return false;
	if (check->needs_timezone != NULL &&
		(abbreviates || depends_only_on_timezone(function, check->node)))
	{
		*check->needs_timezone = true;
		return false;
	}
	return !cube_refuse(
		check->cube, ERRCODE_INVALID_OBJECT_DEFINITION, check->node,
		IsA(check->node, Aggref)
			? "The aggregate calls it. If it depends only on its arguments, mark it with ALTER FUNCTION."
		: abbreviates ? "Give the time zone's full name, such as 'America/Chicago'."
					  : "Make the column itself a dimension: queries can apply any function to it.",
		"function %s cannot be used in a cube, because it is not IMMUTABLE",
		get_func_name(function));
}

static const char *
forbidden_construct(const Cube *cube, Node *node)
{
	const Var *column = (Var *) node;

	switch (nodeTag(node))
	{
		case T_Var:
			if (column->varattno <= 0)
				return "a system column or a whole row";
			return get_attgenerated(cube->tables[column->varno - 1].relid, column->varattno) ==
						   ATTRIBUTE_GENERATED_VIRTUAL
					   ? "a virtual generated column"
					   : NULL;
		case T_FuncExpr:
			return ((FuncExpr *) node)->funcretset ? "a set-returning function" : NULL;
		case T_OpExpr:
			return ((OpExpr *) node)->opretset ? "a set-returning function" : NULL;
		case T_SubLink:
			return "a subquery";
		case T_WindowFunc:
		case T_GroupingFunc:
			return "a window function or GROUPING()";
		case T_SQLValueFunction:
		case T_XmlExpr:
			return "a value that depends on the session";
		default:
			return is_mutable_json(node) ? "a JSON expression that is not IMMUTABLE" : NULL;
	}
}

static bool
find_problem(Node *node, ExpressionCheck *check)
{
	if (node == NULL)
		return false;

	const char *construct = forbidden_construct(check->cube, node);

	if (construct != NULL)
		return !cube_refuse(check->cube, ERRCODE_FEATURE_NOT_SUPPORTED, node,
							"Use only columns, constants and IMMUTABLE functions.",
							"a cube's expressions cannot contain %s", construct);
	check->node = node;
	return check_functions_in_node(node, refuse_function, check) ||
		   expression_tree_walker(node, find_problem, check);
}

bool
cube_check_expression(Cube *cube, Node *expression, bool *needs_timezone)
{
	return !find_problem(expression, &(ExpressionCheck){cube, needs_timezone});
}

/* The final function may be anything, since queries call it. */
bool
cube_check_measure(Cube *cube, Aggref *part)
{
	foreach_oid(function, measure_function(part) == MEASURE_TRANSITION
							  ? lcons_oid(part->aggfnoid, transition_functions(part->aggfnoid))
							  : NIL)
		if (!is_hll_support_function(function) &&
			refuse_function(function, &(ExpressionCheck){cube, NULL, (Node *) part}))
			return false;
	return cube_check_expression(cube, (Node *) list_make2(part->args, part->aggfilter), NULL);
}

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstNormalObjectId;
}

/* A domain's constraints can call anything. */
static bool
find_user_function(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_user_function, NULL) ||
			expression_tree_walker(node, find_user_function, NULL));
}

bool
calls_user_function(Node *expression)
{
	return find_user_function(expression, NULL);
}
