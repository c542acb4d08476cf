/*
 * recorder.c
 *	  The executor hooks that refuse, log and time the statements whose plans have a note.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/relations.h"
#include "scan/cube_scan.h"
#include "settings.h"
#include "workload/blocks.h"
#include "workload/query_log.h"
#include "workload/sample_query.h"
#include "workload/uses.h"

/* It lives in the executor's memory, which goes at the end and on any error. */
typedef struct Execution
{
	dlist_node node;
	MemoryContextCallback on_release;
	const QueryDesc *query;
	const EState *estate; /* unlike the query's, its address cannot be reused meanwhile */
	QueryKey key;
	instr_time started;
	double planning_ms;
	double start_ms;
	const char *reason;
	const char *hint;
	bool ended;
} Execution;

/* A statement within a text that may have several. A length of zero reaches to the end. */
typedef struct Source
{
	const char *text;
	int location;
	int length;
} Source;

static ProcessUtility_hook_type next_utility = NULL;
static ExecutorStart_hook_type next_start = NULL;
static ExecutorEnd_hook_type next_end = NULL;
static dlist_head executions = DLIST_STATIC_INIT(executions);
static Source running_utility = {NULL};

static double
elapsed_ms(instr_time since)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	INSTR_TIME_SUBTRACT(now, since);
	return INSTR_TIME_GET_MILLISEC(now);
}

static void
release_execution(void *argument)
{
	Execution *execution = argument;

	dlist_delete(&execution->node);
	if (!execution->ended)
		query_log_time(&execution->key, execution->planning_ms + elapsed_ms(execution->started),
					   true);
}

static bool
find_refusal(PlanState *node, const char **refusal)
{
	return (*refusal = cube_scan_refusal(node)) != NULL ||
		   planstate_tree_walker(node, find_refusal, refusal);
}

static void
copy_clipped(char *to, const char *from)
{
	strlcpy(to, from, pg_mbcliplen(from, (int) strlen(from), LOGGED_REASON_SIZE - 1) + 1);
}

/*
 * The plan of a query within a utility statement does not say where that is. Its
 * neighbours may be another role's: a materialized view is refreshed as its owner.
 */
static char *
statement_text(const QueryDesc *query)
{
	const PlannedStmt *plan = query->plannedstmt;
	Source source = {query->sourceText, plan->stmt_location, plan->stmt_len};
	int length = (int) strlen(source.text);

	if ((source.location < 0 || source.location + source.length == 0) &&
		running_utility.text != NULL && strcmp(running_utility.text, source.text) == 0)
		source = running_utility;
	if (source.location < 0 || source.location + source.length > length)
		return pstrdup(source.text);
	return pnstrdup(source.text + source.location, source.length > 0 ? source.length : length);
}

static void
enter_query(const Execution *execution, const PlanNote *note, uint64 hash)
{
	StringInfo entry = makeStringInfo();
	LoggedQuery head = {execution->key,
						.outcome = {hash, note->fact_table, note->cube, note->nuses}};

	for (int i = 0; i < note->nuses; i++)
		head.outcome.uses[i] = use_to_log(note->uses[i]);
	copy_clipped(head.outcome.reason, execution->reason);
	copy_clipped(head.outcome.hint, execution->hint);
	appendBinaryStringInfo(entry, (char *) &head, offsetof(LoggedQuery, sample));
	sample_query_write(entry, statement_text(execution->query), execution->query->params,
					   setting_max_query_size);
	((LoggedQuery *) entry->data)->sample_size = entry->len - (int) offsetof(LoggedQuery, sample);
	query_log_enter((LoggedQuery *) entry->data);
}

static void
count_call(Execution *execution, const PlanNote *note)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) note, VARSIZE(note), 0);
	bool hit = note_is_hit(note);
	const char *refusal;

	execution->reason = note->reason;
	execution->hint = note->reason + note->hint_offset;
	if (hit && find_refusal(execution->query->planstate, &refusal))
	{
		hit = false;
		hash = hash_bytes_extended((const unsigned char *) refusal, (int) strlen(refusal), hash);
		execution->reason = psprintf("the cube %s", refusal);
		execution->hint = "";
	}

	/* Another session may get in between. */
	while (!query_log_count(&execution->key, hash, hit))
	{
		CHECK_FOR_INTERRUPTS();
		enter_query(execution, note, hash);
	}
}

static void
begin_execution(QueryDesc *query, const PlanNote *note, instr_time started, double planning_ms)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	Execution *execution = palloc_object(Execution);

	*execution = (Execution){.on_release = {release_execution, execution},
							 query,
							 query->estate,
							 {note->query_id, MyDatabaseId, GetUserId()},
							 started,
							 planning_ms,
							 elapsed_ms(started)};
	count_call(execution, note);
	dlist_push_head(&executions, &execution->node);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &execution->on_release);

	/* This leaves out the time between a cursor's fetches. Other extensions share it. */
	if (query->totaltime == NULL)
		query->totaltime = InstrAlloc(1, INSTRUMENT_ALL, false);
	MemoryContextSwitchTo(caller);
}

static void
refuse_unfiltered(Oid cube)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the query has no WHERE, and no cube can answer it"),
			errdetail("Cube %s has the option require_filter.", cube_name(cube)),
			errhint("Add a WHERE clause, or see cubeext.explain() for what the cube lacks."));
}

static void
start_executor(QueryDesc *query, int flags)
{
	const PlanNote *note = note_of(query->plannedstmt);
	instr_time started;

	if (note == NULL || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || IsParallelWorker())
	{
		next_start(query, flags);
		return;
	}

	double planning_ms = take_planning_time(note->query_id);

	refuse_if_blocked(note->query_id);
	INSTR_TIME_SET_CURRENT(started);
	next_start(query, flags);
	if (setting_log_queries && query->sourceText != NULL)
		begin_execution(query, note, started, planning_ms);

	/* Not before, so that the advisor hears of it. */
	if (OidIsValid(note->requires_filter))
		refuse_unfiltered(note->requires_filter);
}

static void
end_execution(Execution *execution, Instrumentation *running)
{
	InstrEndLoop(running);

	double ms = execution->planning_ms + execution->start_ms + 1000 * running->total;

	execution->ended = true;
	query_log_time(&execution->key, ms, false);
	if (setting_slow_query_time >= 0 && ms >= setting_slow_query_time)
		ereport(LOG_SERVER_ONLY, errcode(ERRCODE_WARNING),
				errmsg("cubeext: slow query %lld took %.3f ms", (long long) execution->key.query_id,
					   ms),
				*execution->reason ? errdetail("No cube gave all its rows: %s.", execution->reason)
								   : errdetail("It was answered from a cube."),
				*execution->hint ? errhint("%s", execution->hint) : 0);
}

static void
end_executor(QueryDesc *query)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &executions)
	{
		Execution *execution = dlist_container(Execution, node, iterator.cur);

		if (execution->estate == query->estate && !execution->ended)
		{
			end_execution(execution, query->totaltime);
			break;
		}
	}
	next_end(query);
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Source outer = running_utility;

	running_utility = (Source){text, statement->stmt_location, statement->stmt_len};
	PG_TRY();
	{
		next_utility(statement, text, read_only_tree, context, parameters, environment, destination,
					 completion);
	}
	PG_FINALLY();
	{
		running_utility = outer;
	}
	PG_END_TRY();
}

void
recorder_init(void)
{
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = end_executor;
}
