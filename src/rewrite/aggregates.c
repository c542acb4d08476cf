/*
 * aggregates.c
 *	  Answers an aggregate call from a cube's measures and dimensions.
 *
 * In order of preference, it is: a column of the scan; a formula over counts,
 * sums and extremes; a roll-up of stored states; or itself, over the scan's rows.
 * The result always has the type and the scale that the call would have had.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/expression.h"
#include "catalog/extension.h"
#include "guarded.h"
#include "rewrite/match.h"

#define MAX_DERIVED_DEPTH 12

static Var *
measure_column(Match *match, const Aggref *call, Measure measure, Expr *source)
{
	return bind_column(match, (ScanColumn){COLUMN_MEASURE, .measure = measure}, source,
					   get_func_name(call->aggfnoid));
}

/* A sum of reals may be given the type double precision, in which it is stored. */
Node *
bind_measure(Match *match, Aggref *stored)
{
	Measure measure = layout_add_measure(match->layout, stored);
	bool is_wide = stored->aggfnoid == F_SUM_FLOAT4 && stored->aggtype == FLOAT8OID;

	return (Node *) measure_column(
		match, stored, measure, (Expr *) (is_wide ? make_wide_sum(call_argument(stored)) : stored));
}

static bool
varies_within_group(Node *node, void *context)
{
	if (node == NULL || IsA(node, Aggref))
		return false;
	return (IsA(node, Var) && ((Var *) node)->varlevelsup == 0) || IsA(node, SubLink) ||
		   expression_tree_walker(node, varies_within_group, context);
}

/* Without a roll-up, the group is one row of the scan. */
static Expr *
total(Match *match, const Aggref *call, Expr *partial)
{
	MeasureFunction function = aggregate_function(call);

	match->needs_rollup |= varies_within_group((Node *) partial, NULL);

	/* A scan without keys gives a row even for no input, and nothing must be evaluated on that. */
	if (!match->rolls_up && match->query->groupClause == NIL && !IsA(partial, Aggref))
		partial = unless_none((Expr *) make_measure_call(MEASURE_COUNT, NULL), partial);
	partial = (Expr *) bind_row(match, (Node *) partial);
	if (!match->rolls_up)
		return partial;
	return (Expr *) (function == MEASURE_MIN || function == MEASURE_MAX
						 ? call_with_argument(call, partial)
						 : make_measure_call(MEASURE_SUM, partial));
}

static Expr *
finish_average(const Aggref *call, Expr *sum, Expr *count)
{
	if (call->aggtype == NUMERICOID)
		return make_operation(make_cast(sum, NUMERICOID), "/", count);

	/* Adding zero turns -0 into 0, as avg() does. */
	return make_operation(make_operation(sum, "+", make_integer(INT4OID, 0)), "/", count);
}

static Expr *
finish_variance(const Aggref *call, Expr *sum, Expr *count, Expr *squares)
{
	const char *name = get_func_name(call->aggfnoid);
	bool is_deviation = strstr(name, "stddev") != NULL;
	Expr *exact = call_function(
		extension_function("variance"),
		list_make5(make_cast(count, INT8OID), make_cast(sum, NUMERICOID), squares,
				   makeBoolConst(strstr(name, "_pop") == NULL, false),
				   makeBoolConst(is_deviation && call->aggtype == NUMERICOID, false)));

	if (call->aggtype == NUMERICOID)
		return exact;
	exact = make_cast(exact, FLOAT8OID);
	return is_deviation ? call_function(F_DSQRT, list_make1(exact)) : exact;
}

/* The variance of integers that were cast to floats is that of the integers. */
static Expr *
exact_argument(Expr *argument)
{
	Expr *input = lossless_cast_input(argument);

	if (is_exact_number(exprType((Node *) argument)))
		return argument;
	return input != NULL && is_integer(exprType((Node *) input)) ? input : NULL;
}

static List *
needed_parts(const Aggref *call, Expr **argument)
{
	MeasureFunction function = measure_function(call);

	*argument = call->aggstar ? make_integer(INT4OID, 1) : call_argument(call);
	if (function == MEASURE_AVG)
		return list_make2_int(MEASURE_SUM, MEASURE_COUNT);
	if (function < MEASURE_DISTINCT)
		return list_make1_int(function);
	if (function == MEASURE_UNSUPPORTED || aggregate_function(call) != MEASURE_VARIANCE ||
		(*argument = exact_argument(*argument)) == NULL)
		return NIL;
	return list_make3_int(MEASURE_SUM, MEASURE_COUNT, MEASURE_VARIANCE);
}

static Expr *
from_partials(Match *match, Derivation derivation)
{
	const Aggref *call = derivation.call;
	Expr *argument;
	List *parts = needed_parts(call, &argument);
	Expr *totals[3] = {0};

	derivation.missing = argument == call_argument(call) ? derivation.missing : NULL;
	foreach_int(part, parts)
		if ((totals[foreach_current_index(part)] = derive_partial(derivation, part, argument)) ==
			NULL)
			return NULL;
	for (int i = 0; i < list_length(parts); i++)
		totals[i] = total(match, call, totals[i]);
	switch (parts ? aggregate_function(call) : MEASURE_UNSUPPORTED)
	{
		case MEASURE_COUNT:
			return make_coalesce(
				list_make2(make_cast(totals[0], INT8OID), make_integer(INT8OID, 0)));
		case MEASURE_SUM:
			return make_cast(totals[0], call->aggtype);
		case MEASURE_AVG:
			return finish_average(call, totals[0], totals[1]);
		case MEASURE_VARIANCE:
			return finish_variance(call, totals[0], totals[1], totals[2]);
		default:
			return totals[0];
	}
}

/* Puts true or false in place of a CASE's result. False if it is a second one that is not NULL. */
static bool
take_result(Expr **result, Expr **only)
{
	bool is_null = IsA(*result, Const) && ((Const *) *result)->constisnull;

	if (!is_null && *only != NULL && !equal(*only, *result))
		return false;
	*only = is_null ? *only : *result;
	*result = (Expr *) makeBoolConst(!is_null, false);
	return true;
}

/* For a CASE that gives one expression or NULL: the former, and when it does. */
static Expr *
case_as_filter(CaseExpr *choice, Expr **filter)
{
	CaseExpr *test = copyObject(choice);
	Expr *only = NULL;

	foreach_ptr(CaseWhen, when, test->args)
		if (!take_result(&when->result, &only))
			return NULL;
	test->casetype = BOOLOID;
	test->casecollid = InvalidOid;
	*filter = (Expr *) test;
	return take_result(&test->defresult, &only) ? only : NULL;
}

/* count(DISTINCT) of what a cast is applied to, if that keeps different values apart. */
static Aggref *
distinct_without_cast(const Aggref *call)
{
	Expr *cast = call_argument(call);
	Expr *input = lossless_cast_input(cast);

	if (IsA(cast, RelabelType) && exprType((Node *) cast) == TEXTOID &&
		image_decides_equality((Node *) cast) &&
		image_decides_equality((Node *) ((RelabelType *) cast)->arg))
		input = ((RelabelType *) cast)->arg;
	if (call->aggdistinct == NIL || input == NULL)
		return NULL;

	Aggref *inner = copyObject(call_with_argument(call, input));
	SortGroupClause *clause = linitial(inner->aggdistinct);

	inner->aggargtypes = list_make1_oid(exprType((Node *) input));
	get_sort_group_operators(exprType((Node *) input), true, true, false, &clause->sortop,
							 &clause->eqop, NULL, &clause->hashable);
	return inner;
}

/* The same aggregate of less, with whatever fixed condition that takes; or NULL. */
static Aggref *
simpler_call(Derivation derivation, const Aggref *call, Expr **filter)
{
	Aggref *simpler = copy_of(call);
	Expr *argument = call_argument(call);

	*filter = call->aggfilter;
	simpler->aggfilter = NULL;
	if (*filter == NULL && argument != NULL && IsA(argument, CaseExpr) && call_ignores_nulls(call))
	{
		argument = case_as_filter((CaseExpr *) argument, filter);
		simpler = argument ? call_with_argument(call, argument) : NULL;
	}
	else if (*filter == NULL)
		return argument ? distinct_without_cast(call) : NULL;
	return can_bind_row(derivation.match, *filter, derivation.joins_lookups) ? simpler : NULL;
}

static bool
can_use_state(const Match *match, const Aggref *call)
{
	return cube_stores(match->cube, call) &&
		   (!match->nullable ||
			(call_ignores_nulls(call) && follows_nulls((Node *) call_argument(call))));
}

static Expr *
roll_up_states(Match *match, Aggref *stored, Expr *filter)
{
	Oid type = extension_type("state");
	Measure measure = layout_add_measure(match->layout, stored);
	Var *column = measure_column(
		match, stored, (Measure){MEASURE_PARTIAL, measure.value, -1, type},
		(Expr *) makeRelabelType((Expr *) stored, type, -1, InvalidOid, COERCE_EXPLICIT_CAST));
	Aggref *call = make_aggregate_call(
		extension_function("roll_up"), stored->aggtype,
		list_make3(column,
				   makeConst(type, -1, InvalidOid, -1, roll_up_recipe(match->layout, measure),
							 false, false),
				   makeNullConst(stored->aggtype, -1, stored->aggcollid)));

	call->aggcollid = stored->aggcollid;
	call->aggfilter = (Expr *) bind_row(match, (Node *) filter);
	return (Expr *) call;
}

/* Leaves the simplest call that would do in "wanted". */
static Expr *
from_states(Match *match, Derivation derivation, Aggref **wanted)
{
	MeasureFunction function = measure_function(*wanted);
	Expr *filter = NULL;

	if (function != MEASURE_DISTINCT && function != MEASURE_TRANSITION)
		return NULL;
	while (!can_use_state(match, *wanted))
	{
		Expr *condition;
		Aggref *simpler = simpler_call(derivation, *wanted, &condition);

		if (simpler == NULL)
			return NULL;
		*wanted = simpler;
		if (condition != NULL)
			filter = filter ? make_choice(filter, condition, NULL) : condition;
	}
	match->needs_rollup |= filter != NULL;
	return match->rolls_up ? roll_up_states(match, *wanted, filter)
						   : (Expr *) bind_measure(match, *wanted);
}

/* Without an ORDER BY, only an aggregate that combines is sure not to show the rows' order. */
static bool
can_run_over_rows(const Aggref *call)
{
	return call->aggdistinct != NIL || call->aggorder != NIL || aggregate_combines(call);
}

static Expr *
over_rows(Match *match, Aggref *call)
{
	Aggref *result = copy_of(call);

	match->needs_rollup = true;
	if (match->query->groupingSets != NIL && contain_vars_of_level((Node *) call->aggdirectargs, 0))
		match_miss(match, MISS_CONSTRUCT,
				   "a key of grouping sets in an aggregate's direct arguments", NULL);
	match->header->repeats |= call->aggdistinct == NIL;
	result->args = (List *) bind_row(match, (Node *) call->args);
	result->aggfilter = (Expr *) bind_row(match, (Node *) call->aggfilter);
	result->aggdirectargs = (List *) bind_result(match, (Node *) call->aggdirectargs);
	return (Expr *) result;
}

/*
 * A constant from 0 to 1, or NULL. Folding a user's function would leave the plan
 * without its dependency.
 */
static Const *
valid_fraction(Node *expression)
{
	if (!calls_user_function(expression) && !checkExprHasSubLink(expression))
		expression = fold_guarded(expression);
	if (!IsA(expression, Const) || ((Const *) expression)->constisnull)
		return NULL;

	double fraction = DatumGetFloat8(((Const *) expression)->constvalue);

	return fraction >= 0 && fraction <= 1 ? (Const *) expression : NULL;
}

/* A percentile from the scan's sorted rows and their counts. NULL unless it is sure to be valid. */
static Expr *
weighted_percentile(Match *match, Derivation derivation)
{
	const Aggref *call = derivation.call;
	bool interpolates = call->aggfnoid == F_PERCENTILE_CONT_FLOAT8_FLOAT8;

	if (!interpolates && call->aggfnoid != F_PERCENTILE_DISC_FLOAT8_ANYELEMENT)
		return NULL;

	Const *fraction = valid_fraction(linitial(call->aggdirectargs));
	Expr *rows = derive_partial(derivation, MEASURE_COUNT, make_integer(INT4OID, 1));

	if (fraction == NULL || rows == NULL)
		return NULL;

	Aggref *result = make_aggregate_call(extension_function("weighted_percentile"), call->aggtype,
										 list_make4(bind_row(match, (Node *) call_argument(call)),
													bind_row(match, (Node *) rows), fraction,
													makeBoolConst(interpolates, false)));

	match->needs_rollup = true;
	linitial_node(TargetEntry, result->args)->ressortgroupref =
		linitial_node(TargetEntry, call->args)->ressortgroupref;
	result->aggorder = call->aggorder;
	result->aggcollid = call->aggcollid;
	result->aggfilter = (Expr *) bind_row(match, (Node *) call->aggfilter);
	return (Expr *) result;
}

static bool
could_be_measure(const Match *match, Aggref *call)
{
	Node *inputs = (Node *) list_make2(call->args, call->aggfilter);

	return call_parts(call) != NIL && runs_in_scan(match, inputs) && !has_parameters(inputs) &&
		   !contain_mutable_functions(inputs);
}

/* Names what the cube lacks: a measure, or else the dimensions that the call reads. */
static Node *
report_miss(Match *match, Aggref *call, Aggref *wanted)
{
	if (!can_run_over_rows(call))
		match_miss(match, MISS_CONSTRUCT,
				   psprintf("%s() without an ORDER BY of its own", get_func_name(call->aggfnoid)),
				   NULL);
	else if (could_be_measure(match, wanted) && !cube_stores(match->cube, wanted))
		match_miss(match, MISS_MEASURE, NULL, wanted);
	else
		return (Node *) over_rows(match, call);
	return (Node *) call;
}

Node *
bind_aggregate(Match *match, Aggref *written)
{
	Aggref *call = call_normalize(written);
	Aggref *wanted = call;

	refuse_volatile(match, call);
	if (match->star->sorted && call->aggorder == NIL && !call_is_reproducible(call))
		match_miss(match, MISS_CONSTRUCT,
				   "a sorted subquery under an aggregate that may depend on the order", NULL);
	if (!match->rolls_up && cube_stores(match->cube, call))
		return bind_measure(match, call);
	for (int joins_lookups = 0; joins_lookups <= 1; joins_lookups++)
	{
		Expr *missing = NULL;
		Derivation derivation = {match,	  call, joins_lookups, match->nullable, MAX_DERIVED_DEPTH,
								 &missing};
		Aggref *simplest = call;
		Expr *result = from_partials(match, derivation);

		result = result ? result : from_states(match, derivation, &simplest);
		if (result == NULL && can_run_over_rows(call) &&
			can_bind_row(match, list_make2(call->args, call->aggfilter), joins_lookups))
		{
			derivation.missing = NULL;
			result = weighted_percentile(match, derivation);
			result = result ? result : over_rows(match, call);
		}
		if (result != NULL)
			return (Node *) result;
		if (!joins_lookups)
			wanted = missing ? call_with_argument(call, missing) : simplest;
	}
	return report_miss(match, call, wanted);
}
