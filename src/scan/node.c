/*
 * node.c
 *	  The CubeScan executor node.
 *
 * Whether the cube may be used is decided when the executor starts, under its
 * snapshot: the plan may be much older than the latest write.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "catalog/cache.h"
#include "catalog/relations.h"
#include "scan/answer.h"
#include "scan/cuboid_scan.h"
#include "scan/held_tables.h"
#include "settings.h"

typedef struct CubeScanState
{
	CustomScanState base;
	const CustomScan *plan;
	const ScanSpec *spec;
	ReadingRequest request;
	Reading opened;
	Reading reading;   /* the same, with its cut buckets */
	const pg_tz *zone; /* in which those were worked out */
	bool correlated;   /* its parameters change from one scan to the next */
	bool reopens;	   /* their values decide which gaps the reading has */
	bool is_outdated;  /* they may have changed since it was opened */
	MemoryContext reading_context;
	Rosters *rosters;
	ScanCounts counts;
	Evaluator evaluator;
	MemoryContext context; /* reset for each rescan */
	Answer *answer;
	HeldTables held;

	/* If the reading is of everything */
	PlannedStmt *plain_plan;
	Tuplestorestate *plain_rows;
	TupleTableSlot *plain_slot;
} CubeScanState;

static Query *
plain_query(const CubeScanState *state)
{
	return list_nth(state->plan->custom_private, PRIVATE_PLAIN_QUERY);
}

static bool
function_is_denied(Oid function, void *context)
{
	return function_aclcheck(function, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK;
}

/* Whether from the cube or not, an aggregate's states may be made without calling it. */
static bool
calls_denied_function(Node *node, void *context)
{
	if (node != NULL && IsA(node, Aggref) && function_is_denied(((Aggref *) node)->aggfnoid, NULL))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE,
					   get_func_name(((Aggref *) node)->aggfnoid));
	return node != NULL && (check_functions_in_node(node, function_is_denied, context) ||
							expression_tree_walker(node, calls_denied_function, context));
}

static Query *
plain_query_as_begun(const CubeScanState *state)
{
	return state->reading.reason != NULL || state->spec->sharded
			   ? held_tables_query(&state->held, plain_query(state))
			   : plain_query(state);
}

static ParamListInfo
evaluate_parameters(CubeScanState *state)
{
	List *expressions = list_nth(state->plan->custom_exprs, EXPRS_PARAMETERS);
	ParamListInfo parameters = makeParamList(list_length(expressions));
	PlanState *node = &state->base.ss.ps;

	foreach_ptr(Expr, expression, expressions)
	{
		ParamExternData *parameter = &parameters->params[foreach_current_index(expression)];

		parameter->value = ExecEvalExpr(evaluator_compile(&state->evaluator, expression),
										node->ps_ExprContext, &parameter->isnull);
		parameter->ptype = exprType((Node *) expression);
		parameter->pflags = 0;
	}
	return parameters;
}

static bool
has_executor_parameter(Node *node, void *context)
{
	return node != NULL && ((IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
							expression_tree_walker(node, has_executor_parameter, context));
}

static const char *
why_not_for_us(const CubeScanState *state)
{
	String *timezone = list_nth(state->plan->custom_private, PRIVATE_TIMEZONE);

	if (calls_denied_function(
			(Node *) list_make2(plain_query(state)->targetList, plain_query(state)->jointree),
			NULL))
		return "stands for a function that the current user may not call";
	if (state->request.cube == NULL)
		return "has been dropped";
	if (timezone != NULL && !timezone_is_current(strVal(timezone)))
		return psprintf("was built for time zone \"%s\"", strVal(timezone));
	return NULL;
}

static void
check_required(const CubeScanState *state)
{
	if (state->reading.reason != NULL && setting_rewrite == REWRITE_REQUIRE)
		refuse_under_require(
			psprintf("Cube %s %s.", cube_name(state->spec->cube), state->reading.reason), NULL);
}

static void
open_reading(CubeScanState *state)
{
	const char *refusal = why_not_for_us(state);

	state->zone = session_timezone;
	state->rosters = NULL;
	state->reading = state->opened =
		refusal ? (Reading){.everything = true, .reason = refusal} : reading_open(&state->request);
}

static void
cut_buckets(CubeScanState *state)
{
	state->reading = reading_cut_buckets(&state->request, state->opened);
	check_required(state);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	CubeScanState *state = (CubeScanState *) node;
	ReadingRequest *request = &state->request;

	state->plan = (CustomScan *) node->ss.ps.plan;
	state->evaluator.node = &node->ss.ps;
	state->spec = (ScanSpec *) DatumGetPointer(
		list_nth_node(Const, state->plan->custom_private, PRIVATE_SPEC)->constvalue);
	state->context = AllocSetContextCreate(CurrentMemoryContext, "CubeScan", 65536, 65536,
										   ALLOCSET_DEFAULT_MAXSIZE);
	state->correlated =
		has_executor_parameter(list_nth(state->plan->custom_exprs, EXPRS_PARAMETERS), NULL);

	/* The definition must be no older than the snapshot. */
	AcceptInvalidationMessages();
	*request = (ReadingRequest){cube_get(state->spec->cube),
								state->spec,
								scan_spec_layout(state->spec),
								make_ands_implicit((Expr *) plain_query(state)->jointree->quals),
								list_nth(state->plan->custom_private, PRIVATE_BUCKET_USES),
								state->correlated ? NULL : evaluate_parameters(state),
								estate->es_snapshot,
								.thorough = true};
	open_reading(state);
	state->is_outdated = state->reopens =
		state->correlated && (state->opened.reason != NULL || state->spec->bounds_segments);
	if (!state->correlated)
		cut_buckets(state);
	if (state->reading.reason != NULL || state->spec->sharded || state->reopens ||
		(state->correlated && request->bucket_uses != NIL))
		state->held = held_tables_take(plain_query(state));
}

static void
run_plain_query(CubeScanState *state)
{
	if (state->plain_plan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->base.ss.ps.state->es_query_cxt);

		state->plain_plan = plain_query_plan(plain_query_as_begun(state));
		MemoryContextSwitchTo(caller);
	}
	state->plain_rows = plain_query_collect(state->plain_plan, state->request.parameters,
											state->request.snapshot, &state->plain_slot);
}

static void
reopen_reading(CubeScanState *state)
{
	reading_close(&state->opened);
	if (state->reading_context == NULL)
		state->reading_context = AllocSetContextCreate(state->base.ss.ps.state->es_query_cxt,
													   "CubeScan reading", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(state->reading_context);

	MemoryContext caller = MemoryContextSwitchTo(state->reading_context);
	ParamListInfo parameters = state->request.parameters;

	/* A reading that later scans will use must hold for any parameters. */
	state->request.parameters = state->correlated && !state->reopens ? NULL : parameters;
	open_reading(state);
	state->request.parameters = parameters;
	state->is_outdated = false;
	if (!state->correlated)
		cut_buckets(state);
	MemoryContextSwitchTo(caller);
}

/* Zero unless only the first rows are wanted. */
static double
evaluate_limit(CubeScanState *state)
{
	double limit = 0;

	foreach_ptr(Expr, expression, list_nth(state->plan->custom_exprs, EXPRS_LIMIT))
	{
		bool isnull;
		Datum rows = ExecEvalExpr(evaluator_compile(&state->evaluator, expression),
								  state->base.ss.ps.ps_ExprContext, &isnull);

		if (isnull)
			return 0;
		limit += (double) DatumGetInt64(rows);
	}
	return limit;
}

static bool
plain_query_gives_rows(const ScanSpec *spec)
{
	for (int c = 0; c < spec->ncolumns; c++)
		if (spec->columns[c].measure.function == MEASURE_PARTIAL)
			return false;
	return !spec->repeats;
}

static void
begin_answer(CubeScanState *state)
{
	List *expressions = state->plan->custom_exprs;

	if (state->reading.everything && !state->reading.on_shards)
		state->reading = (Reading){.everything = true, .reason = state->reading.reason};
	if (state->rosters == NULL)
	{
		MemoryContextSwitchTo(state->reading_context ? state->reading_context
													 : state->base.ss.ps.state->es_query_cxt);
		state->rosters = rosters_create(state->request.layout, &state->reading);
		MemoryContextSwitchTo(state->context);
	}
	state->answer =
		answer_begin(&(AnswerSpec){&state->evaluator, state->base.ss.ss_ScanTupleSlot,
								   list_nth(expressions, EXPRS_FILTERS),
								   list_nth(expressions, EXPRS_KEYS), plain_query_as_begun(state),
								   &state->counts, state->rosters, evaluate_limit(state)},
					 &state->request, &state->reading);
}

static void
start_scan(CubeScanState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->context);

	if (state->correlated)
		state->request.parameters = evaluate_parameters(state);

	/* A cursor's expressions are evaluated in the zone of its FETCH. */
	if (state->zone != session_timezone || state->is_outdated)
		reopen_reading(state);
	if (state->correlated)
		cut_buckets(state);
	if (state->reading.everything && !state->reading.on_shards &&
		plain_query_gives_rows(state->spec))
		run_plain_query(state);
	else
		begin_answer(state);
	MemoryContextSwitchTo(caller);
}

static void
next_plain_row(CubeScanState *state, TupleTableSlot *slot)
{
	TupleTableSlot *row = state->plain_slot;
	int next = 0;

	ExecClearTuple(slot);
	if (!tuplestore_gettupleslot(state->plain_rows, true, false, row))
		return;
	slot_getallattrs(row);
	for (int c = 0; c < state->spec->ncolumns; c++)
	{
		slot->tts_isnull[c] = true;
		if (state->spec->columns[c].kind == COLUMN_FILTERED)
			continue;
		slot->tts_values[c] = row->tts_values[next];
		slot->tts_isnull[c] = row->tts_isnull[next++];
	}
	ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	CubeScanState *state = (CubeScanState *) node;

	if (state->answer == NULL && state->plain_rows == NULL)
		start_scan(state);

	MemoryContext caller = MemoryContextSwitchTo(
		state->answer ? node->ps.ps_ExprContext->ecxt_per_tuple_memory : state->context);

	if (state->answer != NULL)
		answer_next(state->answer);
	else
		next_plain_row(state, node->ss_ScanTupleSlot);
	MemoryContextSwitchTo(caller);
	return node->ss_ScanTupleSlot;
}

/*
 * Not ExecScan(), which takes a scan without a table for a join when a concurrent
 * update is rechecked.
 */
static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	PlanState *state = &node->ss.ps;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(state->ps_ExprContext);

		TupleTableSlot *row = next_row(&node->ss);

		if (TupIsNull(row))
			return NULL;
		state->ps_ExprContext->ecxt_scantuple = row;
		if (ExecQual(state->qual, state->ps_ExprContext))
			return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : row;
		InstrCountFiltered1(state, 1);
	}
}

static void
stop_scan(CubeScanState *state)
{
	if (state->answer != NULL)
		answer_end(state->answer);
	if (state->plain_rows != NULL)
	{
		ExecClearTuple(state->plain_slot);
		tuplestore_end(state->plain_rows);
	}
	state->answer = NULL;
	state->plain_rows = NULL;

	MemoryContextReset(state->context);
}

static void
rescan(CustomScanState *node)
{
	CubeScanState *state = (CubeScanState *) node;

	stop_scan(state);
	state->is_outdated |= state->reopens && node->ss.ps.chgParam != NULL;
}

static void
end_scan(CustomScanState *node)
{
	stop_scan((CubeScanState *) node);
	reading_close(&((CubeScanState *) node)->opened);
	held_tables_release(&((CubeScanState *) node)->held);
}

static void
explain_expressions(const char *label, List *expressions, const CubeScanState *state,
					List *ancestors, ExplainState *output)
{
	List *context = set_deparse_context_plan(output->deparse_cxt, (Plan *) state->plan, ancestors);
	List *texts = NIL;

	foreach_ptr(Node, expression, expressions)
		texts = lappend(texts, deparse_expression(expression, context, false, false));
	if (texts != NIL)
		ExplainPropertyList(label, texts, output);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *output)
{
	CubeScanState *state = (CubeScanState *) node;
	const ScanCounts *counts = &state->counts;

	ExplainPropertyText("Cube", cube_name(state->spec->cube), output);
	if (state->reading.reason != NULL)
		ExplainPropertyText(state->reading.everything ? "Reads Base Tables"
													  : "Reads Base Tables in Part",
							psprintf("the cube %s", state->reading.reason), output);
	if (state->reading.on_shards)
		ExplainPropertyInteger("Shards", NULL, list_length(state->request.cube->shards), output);
	if (state->reading.everything)
		return;
	ExplainPropertyText(
		"Cuboid",
		cube_cuboid_name(state->request.cube,
						 reading_cuboid(&state->reading, state->request.cube, state->spec)),
		output);
	explain_expressions("Cube Filter", list_nth(state->plan->custom_exprs, EXPRS_FILTERS), state,
						ancestors, output);
	explain_expressions("Computed Keys", list_nth(state->plan->custom_exprs, EXPRS_KEYS), state,
						ancestors, output);
	explain_expressions("Top Rows", list_nth(state->plan->custom_exprs, EXPRS_LIMIT), state,
						ancestors, output);
	if (state->spec->repeats)
		ExplainPropertyBool("Repeats Groups", true, output);
	if (!output->analyze)
		return;
	stop_scan(state);
	ExplainPropertyInteger("Segments Read", NULL, counts->segments_read, output);
	ExplainPropertyInteger("Segments Skipped", NULL, counts->segments_skipped, output);
	ExplainPropertyInteger("Blocks Read", NULL, counts->read.blocks, output);
	ExplainPropertyInteger("Rows Scanned", NULL, counts->read.rows, output);
	ExplainPropertyInteger("Rows Skipped", NULL, counts->stored_rows - counts->read.rows, output);
	ExplainPropertyInteger("Changes Merged", NULL, counts->changes_merged, output);
	ExplainPropertyInteger("Base Table Rows", NULL, counts->base_rows, output);
	if (counts->workers_planned > 0 || output->format != EXPLAIN_FORMAT_TEXT)
	{
		ExplainPropertyInteger("Workers Planned", NULL, counts->workers_planned, output);
		ExplainPropertyInteger("Workers Launched", NULL, counts->workers_launched, output);
	}
	if (counts->spills > 0 || output->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger("Runs Spilled", NULL, counts->spills, output);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "CubeScan",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	CubeScanState *state = (CubeScanState *) newNode(sizeof(CubeScanState), T_CustomScanState);

	state->base.methods = &exec_methods;
	return (Node *) state;
}

const CustomScanMethods cube_scan_methods = {.CustomName = "CubeScan",
											 .CreateCustomScanState = create_state};

const char *
cube_scan_refusal(const PlanState *node)
{
	const CubeScanState *state = (const CubeScanState *) node;

	return IsA(node, CustomScanState) && state->base.methods == &exec_methods &&
				   state->reading.everything
			   ? state->reading.reason
			   : NULL;
}
