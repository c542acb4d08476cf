/*
 * plain_query.c
 *	  Runs a query over the base tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "scan/cube_scan.h"

#define QUERY_TEXT "base tables of a cube"

static const Query *being_planned = NULL;

bool
planning_plain_query(const Query *query)
{
	return query == being_planned;
}

PlannedStmt *
plain_query_plan(Query *query)
{
	PlannedStmt *volatile plan = NULL;

	query = copyObject(query);
	query_note_nullability(query);
	being_planned = query;
	PG_TRY();
	{
		plan =
			pg_plan_query(query, QUERY_TEXT, IsInParallelMode() ? 0 : CURSOR_OPT_PARALLEL_OK, NULL);
	}
	PG_FINALLY();
	{
		being_planned = NULL;
	}
	PG_END_TRY();
	return plan;
}

/* In one go, because only then may the plan use its workers. */
static void
execute_in(QueryEnvironment *environment, PlannedStmt *plan, const char *text,
		   ParamListInfo parameters, Snapshot snapshot, DestReceiver *destination)
{
	PushActiveSnapshot(snapshot);

	QueryDesc *query = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot,
									   destination, parameters, environment, 0);

	ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
	executor_run_whole(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
}

void
execute_plan(PlannedStmt *plan, const char *text, ParamListInfo parameters, Snapshot snapshot,
			 DestReceiver *destination)
{
	execute_in(NULL, plan, text, parameters, snapshot, destination);
}

Tuplestorestate *
plain_query_collect_in(QueryEnvironment *environment, PlannedStmt *plan, ParamListInfo parameters,
					   Snapshot snapshot, TupleTableSlot **slot)
{
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	DestReceiver *destination = CreateDestReceiver(DestTuplestore);

	*slot = MakeSingleTupleTableSlot(ExecCleanTypeFromTL(plan->planTree->targetlist),
									 &TTSOpsMinimalTuple);
	SetTuplestoreDestReceiverParams(destination, rows, CurrentMemoryContext, false, NULL, NULL);
	execute_in(environment, plan, QUERY_TEXT, parameters, snapshot, destination);
	return rows;
}

Tuplestorestate *
plain_query_collect(PlannedStmt *plan, ParamListInfo parameters, Snapshot snapshot,
					TupleTableSlot **slot)
{
	return plain_query_collect_in(NULL, plan, parameters, snapshot, slot);
}
