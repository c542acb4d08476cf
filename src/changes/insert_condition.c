/*
 * insert_condition.c
 *	  The WHEN condition that logs inserted rows, and is never true.
 *
 * An AFTER trigger's function runs when the statement is over. For a load that
 * means a queue as long as the load, and reading every page again. A condition
 * runs while the row is at hand. Ours is a subscript, watch[NEW.tableoid],
 * because that is the one kind of expression whose code is given the row's
 * slot: a function would need the row copied, or an argument for each column.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/execExpr.h"
#include "executor/execdesc.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "nodes/execnodes.h"
#include "nodes/makefuncs.h"
#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
#include "nodes/subscripting.h"
#include "parser/parse_node.h"
#include "utils/relcache.h"

#include "catalog/extension.h"
#include "catalog/watch.h"
#include "changes/capture.h"

typedef struct InsertState
{
	MemoryContext context;
	int64 which; /* the watch's log and table */
	bool prepared;
	const Capture *capture; /* NULL if the watch has lost its other trigger */
} InsertState;

static ExecutorStart_hook_type next_start_hook = NULL;

static int64
name_watch(Oid log, int table)
{
	return (int64) log << 32 | table;
}

Node *
insert_condition(const Watch *watch)
{
	SubscriptingRef *subscript = makeNode(SubscriptingRef);
	Oid type = extension_type("watch");

	subscript->refcontainertype = type;
	subscript->refelemtype = subscript->refrestype = BOOLOID;
	subscript->reftypmod = -1;
	subscript->refexpr =
		(Expr *) makeConst(type, -1, InvalidOid, sizeof(int64),
						   Int64GetDatum(name_watch(watch->log, watch->table)), false, true);
	subscript->refupperindexpr =
		list_make1(makeVar(PRS2_NEW_VARNO, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0));
	return (Node *) subscript;
}

static void
prepare(InsertState *state, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(state->context);
	Relation leaf = RelationIdGetRelation(relid);
	Watch watch;

	if (watch_from_relation(leaf, (Oid) (state->which >> 32), (int32) state->which, &watch))
		state->capture = capture_prepare(watch, leaf);
	state->prepared = true;
	RelationClose(leaf);
	MemoryContextSwitchTo(caller);
}

static Datum
log_new_row(InsertState *state, ExprContext *econtext, bool *isnull)
{
	if (unlikely(!state->prepared))
		prepare(state, econtext->ecxt_outertuple->tts_tableOid);
	if (state->capture != NULL)
		capture_insert(state->capture, econtext->ecxt_outertuple);
	*isnull = false;
	return BoolGetDatum(false);
}

static void
fetch_subscript(ExprState *expression, ExprEvalStep *step, ExprContext *econtext)
{
	InsertState *state = step->d.sbsref.state->workspace;

	state->which = DatumGetInt64(*step->resvalue);
	*step->resvalue = log_new_row(state, econtext, step->resnull);
}

static void
set_up(const SubscriptingRef *subscript, SubscriptingRefState *state, SubscriptExecSteps *steps)
{
	state->workspace = copy_of(&((InsertState){CurrentMemoryContext}));
	*steps = (SubscriptExecSteps){.sbs_fetch = fetch_subscript};
}

/* So SQL cannot forge a change. */
static void
refuse_in_sql(SubscriptingRef *subscript, List *indirection, ParseState *parse, bool is_slice,
			  bool is_assignment)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("only CREATE CUBE may subscript cubeext.watch"));
}

PG_FUNCTION_INFO_V1(cubeext_watch_subscript);

Datum
cubeext_watch_subscript(PG_FUNCTION_ARGS)
{
	static const SubscriptRoutines routines = {.transform = refuse_in_sql, .exec_setup = set_up};

	PG_RETURN_POINTER(&routines);
}

static Datum
evaluate_directly(ExprState *condition, ExprContext *econtext, bool *isnull)
{
	return log_new_row(condition->evalfunc_private, econtext, isnull);
}

/*
 * The server parses a condition anew for each statement, unless it finds it
 * compiled. For one row, that is half our cost.
 */
static void
compile_conditions(ResultRelInfo *table, MemoryContext context)
{
	for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->ri_TrigDesc->triggers[i];

		if (trigger->tgqual == NULL || !trigger->tgisinternal || !extension_installed() ||
			trigger->tgfoid != extension_objects()->capture_function)
			continue;

		MemoryContext caller = MemoryContextSwitchTo(context);
		ExprState *condition = table->ri_TrigWhenExprs[i] = makeNode(ExprState);
		Watch watch = watch_named_by(trigger->tgargs);

		condition->flags = EEO_FLAG_IS_QUAL;
		condition->evalfunc = evaluate_directly;
		condition->evalfunc_private =
			copy_of(&((InsertState){context, name_watch(watch.log, watch.table)}));
		MemoryContextSwitchTo(caller);
	}
}

static void
start_executor(QueryDesc *query, int flags)
{
	next_start_hook(query, flags);
	foreach_ptr(ResultRelInfo, table, query->estate->es_opened_result_relations)
		compile_conditions(table, query->estate->es_query_cxt);
}

void
insert_condition_init(void)
{
	next_start_hook = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
