/*
 * node.c
 *	  The CubeScan executor node.
 *
 * Whether the cube may be used is decided when the executor starts, under its
 * snapshot: the plan may be much older than the latest write.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "changes/coverage.h"
#include "scan/cuboid_scan.h"
#include "settings.h"

typedef struct CubeScanState
{
	CustomScanState base;
	const CustomScan *plan;
	const ScanSpec *spec;
	const Cube *cube;
	Coverage coverage; /* if it has a gap, the plain query runs */
	CuboidChoice choice;
	ScanCounts counts;
	Evaluator evaluator;

	MemoryContext context; /* reset for each rescan */
	CuboidScan *scan;

	List *open_tables;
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

static bool
calls_denied_function(Node *node, void *context)
{
	return node != NULL && (check_functions_in_node(node, function_is_denied, context) ||
							expression_tree_walker(node, calls_denied_function, context));
}

/* A cursor may read them much later, and until then they must not be truncated or altered. */
static void
hold_base_tables(CubeScanState *state)
{
	foreach_ptr(RangeTblEntry, rte, plain_query(state)->rtable)
		foreach_oid(table, rte->rtekind == RTE_RELATION
							   ? find_all_inheritors(rte->relid, AccessShareLock, NULL)
							   : NIL)
			state->open_tables = lappend(state->open_tables, table_open(table, NoLock));
}

static const char *
open_cube(CubeScanState *state, Snapshot snapshot)
{
	String *timezone = list_nth(state->plan->custom_private, PRIVATE_TIMEZONE);

	state->cube = cube_get(state->spec->cube);
	if (state->cube == NULL)
		return "has been dropped";
	if (timezone != NULL && !timezone_is_current(strVal(timezone)))
		return psprintf("was built for time zone \"%s\"", strVal(timezone));
	if (calls_denied_function(
			(Node *) list_make2(plain_query(state)->targetList, plain_query(state)->jointree),
			NULL))
		return "stands for a function that the current user may not call";
	state->coverage = coverage_open(state->cube, snapshot);
	if (state->coverage.gap != NULL)
		return state->coverage.gap;
	if (state->cube->signature != state->spec->signature ||
		!cuboid_choose(state->spec, state->coverage.store, state->coverage.segment, &state->choice))
		return "has changed since the query was planned";
	return NULL;
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	CubeScanState *state = (CubeScanState *) node;

	state->plan = (CustomScan *) node->ss.ps.plan;
	state->evaluator.node = &node->ss.ps;
	state->spec = (ScanSpec *) DatumGetPointer(
		list_nth_node(Const, state->plan->custom_private, PRIVATE_SPEC)->constvalue);
	state->context = AllocSetContextCreate(CurrentMemoryContext, "CubeScan", 65536, 65536,
										   ALLOCSET_DEFAULT_MAXSIZE);

	const char *gap = open_cube(state, estate->es_snapshot);

	state->coverage.gap = gap;
	if (gap != NULL && setting_rewrite == REWRITE_REQUIRE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("no cube can answer the query, and cubeext.rewrite is \"require\""),
				errdetail("Cube %s %s.", cube_name(state->spec->cube), gap));
	if (gap != NULL)
		hold_base_tables(state);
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

static void
run_plain_query(CubeScanState *state)
{
	EState *estate = state->base.ss.ps.state;
	DestReceiver *destination = CreateDestReceiver(DestTuplestore);

	if (state->plain_plan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

		state->plain_plan = plain_query_plan(plain_query(state));
		state->plain_slot = ExecInitExtraTupleSlot(
			estate, ExecCleanTypeFromTL(state->plain_plan->planTree->targetlist),
			&TTSOpsMinimalTuple);
		MemoryContextSwitchTo(caller);
	}
	state->plain_rows = tuplestore_begin_heap(false, false, work_mem);
	SetTuplestoreDestReceiverParams(destination, state->plain_rows, state->context, false, NULL,
									NULL);
	plain_query_run(state->plain_plan, evaluate_parameters(state), estate->es_snapshot,
					destination);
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

	if (state->scan == NULL && state->plain_rows == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->context);
		List *expressions = state->plan->custom_exprs;

		if (state->coverage.gap != NULL)
			run_plain_query(state);
		else
			state->scan = cuboid_scan_begin(
				&state->evaluator, state->spec, list_nth(expressions, EXPRS_FILTERS),
				list_nth(expressions, EXPRS_KEYS), &state->choice, &state->counts);
		MemoryContextSwitchTo(caller);
	}
	if (state->scan != NULL)
		cuboid_scan_next(state->scan);
	else
		next_plain_row(state, node->ss_ScanTupleSlot);
	return node->ss_ScanTupleSlot;
}

/* Not ExecScan(), which takes a scan without a table for a join when a concurrent update is
 * rechecked. */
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
	if (state->scan != NULL)
		cuboid_scan_end(state->scan);
	if (state->plain_rows != NULL)
	{
		ExecClearTuple(state->plain_slot);
		tuplestore_end(state->plain_rows);
	}
	state->scan = NULL;
	state->plain_rows = NULL;

	MemoryContextReset(state->context);
}

static void
rescan(CustomScanState *node)
{
	stop_scan((CubeScanState *) node);
}

static void
end_scan(CustomScanState *node)
{
	stop_scan((CubeScanState *) node);
	coverage_close(&((CubeScanState *) node)->coverage);
	foreach_ptr(RelationData, table, ((CubeScanState *) node)->open_tables)
		table_close(table, NoLock);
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
	if (state->coverage.gap != NULL)
	{
		ExplainPropertyText("Reads Base Tables", psprintf("the cube %s", state->coverage.gap),
							output);
		return;
	}

	const Segment *segment = state->choice.segment;

	ExplainPropertyText(
		"Cuboid",
		cube_cuboid_name(state->cube, segment, segment->cuboids[state->choice.cuboid].keys),
		output);
	explain_expressions("Cube Filter", list_nth(state->plan->custom_exprs, EXPRS_FILTERS), state,
						ancestors, output);
	explain_expressions("Computed Keys", list_nth(state->plan->custom_exprs, EXPRS_KEYS), state,
						ancestors, output);
	if (!output->analyze)
		return;
	stop_scan(state);
	ExplainPropertyInteger("Segments Read", NULL, counts->segments, output);
	ExplainPropertyInteger("Blocks Read", NULL, counts->blocks_read, output);
	ExplainPropertyInteger("Rows Scanned", NULL, counts->rows_scanned, output);
	ExplainPropertyInteger("Rows Skipped", NULL, counts->rows_skipped, output);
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
