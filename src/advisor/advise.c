/*
 * advise.c
 *	  cubeext.advise(): gathers the workload, and goes through the cubes and the tables without one.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "advisor/advisor.h"
#include "catalog/cache.h"
#include "catalog/relations.h"
#include "insight/queries.h"
#include "insight/result.h"
#include "jobs/job.h"
#include "roles.h"
#include "settings.h"
#include "workload/blocks.h"

#define MAX_GIVEN_QUERIES 10000

/* A query that is this quick on a table of this many pages has an index, and needs no cube. */
#define QUICK_MS 1.0
#define MANY_PAGES 1000

typedef struct Advisor
{
	List *workload;
	List *log;
	List *jobs;
	List *findings;
	MemoryContext scratch;
} Advisor;

typedef struct Examination
{
	Asked *asked;
	MemoryContext context;
} Examination;

static double
pages_with_partitions(Oid table)
{
	double pages = 0;

	foreach_oid(member, find_all_inheritors(table, AccessShareLock, NULL))
		pages += table_pages(member);
	return pages;
}

static Oid
largest_table(List *tables)
{
	Oid largest = InvalidOid;

	foreach_oid(table, tables)
		if (is_user_table(table) &&
			(!OidIsValid(largest) || pages_with_partitions(table) > pages_with_partitions(largest)))
			largest = table;
	return largest;
}

/* The largest table that it aggregates is taken for its fact table. */
static void
examine_query(Query *query, ParamListInfo parameters, void *argument)
{
	const Examination *examination = argument;
	Asked *asked = examination->asked;
	Outcome outcome = rewrite_outcome(query);
	List *tables = list_copy(outcome.tables);

	MemoryContext caller = MemoryContextSwitchTo(examination->context);

	foreach_ptr(Verdict, verdict, outcome.verdicts)
		if (verdict->used)
		{
			asked->cubes = list_append_unique_oid(asked->cubes, verdict->cube->oid);
			tables = lappend_oid(tables, verdict->cube->tables[0].relid);
		}
	MemoryContextSwitchTo(caller);

	Oid largest = largest_table(tables);

	asked->missed_table = list_member_oid(outcome.tables, largest) ? largest : InvalidOid;
}

/* A logged query may no longer be valid, or may be PL/pgSQL's. One that was given must be right. */
static Asked *
add_query(Advisor *advisor, Asked contents)
{
	Asked *asked = copy_of(&contents);
	Examination examination = {asked, CurrentMemoryContext};

	asked->caller = GetUserId();
	check_may_analyze_as(asked->sample.role);
	MemoryContextSwitchTo(advisor->scratch);

	ErrorData *error = sample_query_run(&asked->sample, examine_query, &examination);

	if (error != NULL && asked->key.query_id == 0)
	{
		error->internalquery =
			error->cursorpos > 0 ? pstrdup(asked->sample.text) : error->internalquery;
		error->internalpos = error->cursorpos > 0 ? error->cursorpos : error->internalpos;
		error->cursorpos = 0;
		ReThrowError(error);
	}
	MemoryContextSwitchTo(examination.context);
	MemoryContextReset(advisor->scratch);
	advisor->workload = error ? advisor->workload : lappend(advisor->workload, asked);
	return asked;
}

static void
add_given_queries(Advisor *advisor, List *texts)
{
	if (list_length(texts) > MAX_GIVEN_QUERIES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cubeext.advise() takes at most %d queries", MAX_GIVEN_QUERIES));
	foreach_ptr(char, text, texts)
		if (text != NULL)
			add_query(advisor, (Asked){{text, .role = GetUserId()}, .calls = 1});
}

static void
add_logged_queries(Advisor *advisor)
{
	foreach_ptr(LoggedQuery, query, visible_queries())
	{
		const Tally *tally = &query->tally;

		if (query_is_blocked(query->key.query_id))
			continue;

		Asked *asked = add_query(
			advisor, (Asked){sample_query_read(query->sample, query->sample_size, query->key.role),
							 query->key, tally->calls, tally->total_ms});

		if (OidIsValid(asked->missed_table) && tally->hits + tally->failures == 0 &&
			tally->total_ms < QUICK_MS * (double) tally->calls &&
			pages_with_partitions(asked->missed_table) > MANY_PAGES)
			asked->missed_table = InvalidOid;
	}
}

static List *
findings_for_table(const Advisor *advisor, Oid table)
{
	List *missed = NIL;

	foreach_ptr(Asked, asked, advisor->workload)
		missed = asked->missed_table == table ? lappend(missed, asked) : missed;

	const char *timezone = ((Asked *) linitial(missed))->sample.timezone;

	/* Days are to be those of the query that matters most. */
	if (timezone != NULL)
		set_until_nest_ends("timezone", timezone);

	Finding *finding = propose_cube(table, missed, advisor->findings);

	return finding ? list_make1(finding) : NIL;
}

/* On a cube or a table; as its owner, restricted, if the caller could be that role. */
static void
advise_on(Advisor *advisor, Oid relid, const Cube *cube)
{
	MemoryContext context = MemoryContextSwitchTo(advisor->scratch);
	bool owned = has_privs_of_role(GetUserId(), relation_owner(relid));

	if (owned)
		check_may_analyze_as(relation_owner(relid));

	Caller caller = act_as_role(owned ? relation_owner(relid) : GetUserId());
	List *findings = cube ? review_cube(cube, advisor->workload, advisor->log, advisor->jobs, owned)
					 : owned ? findings_for_table(advisor, relid)
							 : NIL;

	return_to_caller(caller);
	MemoryContextSwitchTo(context);
	foreach_ptr(Finding, finding, findings)
		advisor->findings =
			lappend(advisor->findings,
					copy_of(&((Finding){finding->cube, pstrdup(finding->finding),
										pstrdup(finding->evidence), pstrdup(finding->statement)})));
	MemoryContextReset(advisor->scratch);
}

/* What it misses is no reason for another cube. */
static void
skip_busy_cube(Advisor *advisor, const Cube *cube)
{
	ereport(NOTICE, errmsg("skipping cube %s, which is being changed", cube_name(cube->oid)));
	foreach_ptr(Asked, asked, advisor->workload)
		if (cube->ntables > 0 && asked->missed_table == cube->tables[0].relid)
			asked->missed_table = InvalidOid;
}

/* The queries have locked their tables, which DROP CUBE locks after the cube. So do not wait. */
static void
advise_on_cube(Advisor *advisor, Oid oid)
{
	if (!may_inspect(relation_owner(oid)))
		return;

	bool locked = ConditionalLockRelationOid(oid, AccessShareLock);
	const Cube *cube = cube_get(oid);

	if (cube == NULL)
		return;
	if (locked)
		advise_on(advisor, oid, cube);
	else
		skip_busy_cube(advisor, cube);
}

PG_FUNCTION_INFO_V1(cubeext_advise);

Datum
cubeext_advise(PG_FUNCTION_ARGS)
{
	ResultRows *rows = result_begin(fcinfo);
	Advisor advisor = {.log = query_log_read(MyDatabaseId, false),
					   .scratch = AllocSetContextCreate(CurrentMemoryContext, "cubeext advisor",
														ALLOCSET_DEFAULT_SIZES)};
	Caller caller = act_as_role_in_same_path(GetUserId());
	List *tables = NIL;

	set_portable_output();
	foreach_ptr(Job, job, jobs_all())
		advisor.jobs = may_inspect(job->role) ? lappend(advisor.jobs, job) : advisor.jobs;
	if (PG_ARGISNULL(0))
		add_logged_queries(&advisor);
	else
		add_given_queries(&advisor, texts_argument(fcinfo, 0));
	foreach_oid(oid, all_cubes())
		advise_on_cube(&advisor, oid);
	foreach_ptr(Asked, asked, advisor.workload)
		tables = OidIsValid(asked->missed_table)
					 ? list_append_unique_oid(tables, asked->missed_table)
					 : tables;
	foreach_oid(table, tables)
		advise_on(&advisor, table, NULL);
	return_to_caller(caller);
	foreach_ptr(Finding, finding, advisor.findings)
	{
		result_add_nullable(rows, ObjectIdGetDatum(finding->cube), !OidIsValid(finding->cube));
		result_add_text(rows, finding->finding);
		result_add_text(rows, finding->evidence);
		result_add_text(rows, finding->statement);
	}
	return (Datum) 0;
}
