/*
 * time_probe.c
 *	  Evaluates a monotone function at the ends of a range.
 *
 * Clocks never go back by as much as JITTER. So a function of local time has
 * its extremes at the ends of a range, or at a change of offset near them.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "nodes/nodes.h"
#include "nodes/params.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
#include "optimizer/optimizer.h"

#include "aggregate/value.h"
#include "guarded.h"
#include "lattice/range.h"
#include "scan/cube_scan.h"
#include "scan/time_probe.h"
#include "scan/time_use.h"

#define JITTER (2 * USECS_PER_DAY)
#define MAX_POINTS 16

struct TimeProbe
{
	TimeUse use;
	ParamListInfo parameters;
	ValueType type;
	ExprContext *econtext; /* NULL if nothing needs evaluating */
	ExprState *function;   /* NULL for the column itself */
	NullableDatum operand;
	FmgrInfo compare;
};

typedef struct Points
{
	int count;
	bool open_below; /* the function may be lower than at any of them */
	bool open_above;
	Position positions[MAX_POINTS];
} Points;

static Node *
replace_column(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, replace_column, context);

	CaseTestExpr *placeholder = makeNode(CaseTestExpr);

	placeholder->typeId = ((Var *) node)->vartype;
	placeholder->typeMod = -1;
	return (Node *) placeholder;
}

static ExprState *
compile(TimeProbe *probe, Expr *expression)
{
	if (probe->econtext == NULL)
		probe->econtext = CreateStandaloneExprContext();
	probe->econtext->ecxt_param_list_info = probe->parameters;
	return ExecInitExpr(expression_planner(expression), NULL);
}

static void
evaluate_operand(void *argument)
{
	TimeProbe *probe = argument;
	ExprState *operand = compile(probe, probe->use.operand);

	probe->operand.value = ExecEvalExpr(operand, probe->econtext, &probe->operand.isnull);
}

TimeProbe *
time_probe_create(const TimeUse *use, ParamListInfo parameters)
{
	if (parameters == NULL && has_parameters((Node *) use->operand))
		return NULL;

	TimeProbe *probe =
		copy_of(&((TimeProbe){*use, parameters, value_type(exprType((Node *) use->monotone))}));

	if (!IsA(use->monotone, Var))
		probe->function = compile(probe, (Expr *) replace_column((Node *) use->monotone, NULL));
	if (use->operand == NULL)
		return probe;
	fmgr_info(use->compare_function, &probe->compare);
	if (IsA(use->operand, Const))
		probe->operand = (NullableDatum){((Const *) use->operand)->constvalue,
										 ((Const *) use->operand)->constisnull};
	else if (!use->operand_may_fail)
		evaluate_operand(probe);
	else if (IsInParallelMode() || run_guarded(evaluate_operand, probe) != NULL)
		return NULL;
	return probe;
}

List *
time_probes_for_bounds(List *conditions, const Var *column, ParamListInfo parameters,
					   bool only_bare)
{
	List *probes = NIL;
	TimeUse use;

	foreach_ptr(Expr, condition, conditions)
		if (time_use_parse_bound(condition, column, &use) && !use.may_overflow &&
			(!only_bare || IsA(use.monotone, Var)))
			probes = lappend(probes, time_probe_create(&use, parameters));
	return probes;
}

/* Adds both sides of the changes near one end. False if there is one, and that is not enough. */
static bool
add_changes(const TimeUse *use, Range range, Position end, Points *points)
{
	Position margin = JITTER + use->shift;

	foreach_ptr(pg_tz, zone, use->zones)
		for (ZoneChange change = zone_next_change(zone, end - margin);
			 change.instant <= end + margin; change = zone_next_change(zone, change.instant))
		{
			if (use->jitters || points->count + 4 > MAX_POINTS)
				return false;
			if (change.instant > range.start && change.instant < range.end)
			{
				points->positions[points->count++] = change.instant - 1;
				points->positions[points->count++] = change.instant;
			}
		}
	return true;
}

static Points
choose_points(const TimeUse *use, Range range)
{
	Range everyday = everyday_positions(use->column->vartype);
	Points points = {0, range.start<everyday.start, range.end> everyday.end};
	Position low = Min(Max(range.start, everyday.start), everyday.end - 1);
	Position high = Max(Min(range.end, everyday.end) - 1, everyday.start);

	if (!add_changes(use, range, low, &points))
		low -= JITTER;
	if (!add_changes(use, range, high, &points))
		high += JITTER;
	points.positions[points.count++] = low;
	points.positions[points.count++] = high;
	return points;
}

static Datum
evaluate(TimeProbe *probe, Position position)
{
	bool isnull;

	if (probe->econtext == NULL || probe->function == NULL)
		return Int64GetDatum((int64) position);
	probe->econtext->caseValue_datum = Int64GetDatum((int64) position);
	probe->econtext->caseValue_isNull = false;
	return value_normalize(&probe->type,
						   ExecEvalExprSwitchContext(probe->function, probe->econtext, &isnull));
}

static bool
strategy_holds(int strategy, int sign)
{
	if (sign == 0)
		return strategy >= BTLessEqualStrategyNumber && strategy <= BTGreaterEqualStrategyNumber;
	return strategy == COMPARE_NE ||
		   (sign < 0 ? strategy < BTEqualStrategyNumber : strategy > BTEqualStrategyNumber);
}

static Truth
comparison_truth(TimeProbe *probe, Range range)
{
	Range values = range_common(range, ALL_VALUES);

	if (probe->operand.isnull || range_is_empty(values))
		return TRUE_NOWHERE;

	Points points = choose_points(&probe->use, values);
	int lowest = points.open_below ? -1 : 1;
	int highest = points.open_above ? 1 : -1;
	int holding = 0;

	for (int i = 0; i < points.count; i++)
	{
		int order = DatumGetInt32(FunctionCall2(
			&probe->compare, evaluate(probe, points.positions[i]), probe->operand.value));

		lowest = Min(lowest, (order > 0) - (order < 0));
		highest = Max(highest, (order > 0) - (order < 0));
	}
	for (int sign = lowest; sign <= highest; sign++)
		holding += strategy_holds(probe->use.strategy, sign);
	if (holding == 0)
		return TRUE_NOWHERE;
	return holding == highest - lowest + 1 && ranges_equal(values, range) ? TRUE_THROUGHOUT
																		  : TRUE_PERHAPS;
}

Truth
time_probes_truth(List *probes, Range range)
{
	Truth truth = TRUE_THROUGHOUT;

	foreach_ptr(TimeProbe, probe, probes)
	{
		Truth own = probe ? comparison_truth(probe, range) : TRUE_PERHAPS;

		if (own == TRUE_NOWHERE)
			return own;
		truth = Min(truth, own);
	}
	return truth;
}

bool
time_probe_is_constant(TimeProbe *probe, Range range)
{
	if (probe->econtext != NULL)
		ResetExprContext(probe->econtext);
	if (probe->use.operand != NULL)
		return comparison_truth(probe, range) != TRUE_PERHAPS;

	Points points = choose_points(&probe->use, range);
	Datum first = evaluate(probe, points.positions[0]);

	for (int i = 1; i < points.count; i++)
		if (value_compare(&probe->type, evaluate(probe, points.positions[i]), first) != 0)
			return false;
	return !points.open_below && !points.open_above;
}
