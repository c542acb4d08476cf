/*
 * call.c
 *	  Recognizes and builds aggregate calls.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/call.h"
#include "aggregate/formula.h"
#include "aggregate/transition.h"

/* The first of them are in the order of their functions. */
static const struct
{
	const char *name;
	MeasureFunction function;
} built_in[] = {
	{"count", MEASURE_COUNT},
	{"sum", MEASURE_SUM},
	{"avg", MEASURE_AVG},
	{"min", MEASURE_MIN},
	{"max", MEASURE_MAX},
	{"bool_and", MEASURE_MIN},
	{"every", MEASURE_MIN},
	{"bool_or", MEASURE_MAX},
	{"stddev", MEASURE_VARIANCE},
	{"stddev_samp", MEASURE_VARIANCE},
	{"stddev_pop", MEASURE_VARIANCE},
	{"variance", MEASURE_VARIANCE},
	{"var_samp", MEASURE_VARIANCE},
	{"var_pop", MEASURE_VARIANCE},
};

MeasureFunction
aggregate_function(const Aggref *call)
{
	char *name = call->aggfnoid < FirstGenbkiObjectId ? get_func_name(call->aggfnoid) : NULL;

	for (Size i = 0; name != NULL && i < lengthof(built_in); i++)
		if (strcmp(name, built_in[i].name) == 0)
			return built_in[i].function;
	return MEASURE_UNSUPPORTED;
}

/* These four have combine functions from PostgreSQL 16, but they show the order of the rows. */
bool
aggregate_combines(const Aggref *call)
{
	return OidIsValid(lsecond_oid(transition_functions(call->aggfnoid))) &&
		   call->aggfnoid != F_ARRAY_AGG_ANYARRAY && call->aggfnoid != F_ARRAY_AGG_ANYNONARRAY &&
		   call->aggfnoid != F_STRING_AGG_TEXT_TEXT && call->aggfnoid != F_STRING_AGG_BYTEA_BYTEA;
}

MeasureFunction
measure_function(const Aggref *call)
{
	MeasureFunction function = aggregate_function(call);
	Oid type = exprType((Node *) call_argument(call));
	AccumulatorSpec spec;

	if (call->aggorder != NIL || call->aggkind != AGGKIND_NORMAL || call->agglevelsup != 0)
		return MEASURE_UNSUPPORTED;

	/* The image of an anonymous row means something only to one session. */
	if (call->aggdistinct != NIL)
		return function == MEASURE_COUNT && get_typtype(type) != TYPTYPE_PSEUDO
				   ? MEASURE_DISTINCT
				   : MEASURE_UNSUPPORTED;
	if (function == MEASURE_COUNT || function == MEASURE_MIN || function == MEASURE_MAX ||
		(function != MEASURE_UNSUPPORTED && is_exact_number(type)) ||
		((function == MEASURE_SUM || function == MEASURE_AVG) && is_float(type)))
		return function;
	return aggregate_combines(call) && transition_describe(call, &spec) ? MEASURE_TRANSITION
																		: MEASURE_UNSUPPORTED;
}

Aggref *
call_with_argument(const Aggref *call, Expr *argument)
{
	Aggref *copy = copy_of(call);
	TargetEntry *first = flatCopyTargetEntry(linitial(call->args));

	first->expr = argument;
	copy->args = lcons(first, list_copy_tail(call->args, 1));
	return copy;
}

static bool
is_ours(const Aggref *call)
{
	const char *schema = get_namespace_name(get_func_namespace(call->aggfnoid));

	return schema != NULL && strcmp(schema, "cubeext") == 0;
}

bool
call_ignores_nulls(const Aggref *call)
{
	return call->args != NIL && call->aggkind == AGGKIND_NORMAL &&
		   (aggregate_function(call) != MEASURE_UNSUPPORTED || is_ours(call) ||
			func_strict(linitial_oid(transition_functions(call->aggfnoid))));
}

bool
call_is_reproducible(const Aggref *call)
{
	return call->aggfnoid < FirstGenbkiObjectId || is_ours(call);
}

Aggref *
call_normalize(const Aggref *call)
{
	Aggref *normal = copy_of(call);

	if (call->aggfilter == NULL && call->aggdistinct == NIL)
		return normal;

	MeasureFunction function = aggregate_function(call);

	if (call->aggorder == NIL && (function == MEASURE_MIN || function == MEASURE_MAX))
		normal->aggdistinct = NIL;
	if (call->aggfilter == NULL || function == MEASURE_UNSUPPORTED || call->aggorder != NIL)
		return normal;
	if (call->aggstar)
		normal = make_measure_call(MEASURE_COUNT, make_integer(INT4OID, 1));
	normal->aggfilter = NULL;
	return call_with_argument(normal, make_choice(call->aggfilter, call_argument(normal), NULL));
}

List *
call_parts(const Aggref *call)
{
	Aggref *normal = call_normalize(call);
	MeasureFunction function = measure_function(normal);
	Expr *argument = call_argument(normal);

	if (function == MEASURE_UNSUPPORTED)
		return NIL;
	if (aggregate_function(normal) != MEASURE_VARIANCE)
		return list_make1(normal);
	return list_make2(function == MEASURE_VARIANCE
						  ? make_measure_call(MEASURE_SUM, make_square(argument))
						  : normal,
					  make_measure_call(MEASURE_SUM, argument));
}

Aggref *
make_aggregate_call(Oid aggregate, Oid type, List *arguments)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = aggregate;
	call->aggtype = type;
	foreach_ptr(Expr, argument, arguments)
	{
		call->aggargtypes = lappend_oid(call->aggargtypes, exprType((Node *) argument));
		call->args = lappend(
			call->args,
			makeTargetEntry(argument, (AttrNumber) list_length(call->aggargtypes), NULL, false));
	}
	call->aggstar = arguments == NIL;
	call->aggkind = AGGKIND_NORMAL;
	call->aggno = call->aggtransno = call->location = -1;
	return call;
}

Aggref *
make_measure_call(MeasureFunction function, Expr *argument)
{
	if (argument == NULL)
		return make_aggregate_call(F_COUNT_, INT8OID, NIL);

	Oid type = exprType((Node *) argument);
	Oid aggregate = function == MEASURE_COUNT
						? F_COUNT_ANY
						: LookupFuncName(built_in_name(built_in[function].name), 1, &type, false);
	Aggref *call =
		make_aggregate_call(aggregate, get_func_rettype(aggregate), list_make1(argument));

	call->inputcollid = exprCollation((Node *) argument);
	return call;
}

Aggref *
make_wide_sum(Expr *argument)
{
	return make_measure_call(MEASURE_SUM, exprType((Node *) argument) == FLOAT4OID
											  ? make_cast(argument, FLOAT8OID)
											  : argument);
}
