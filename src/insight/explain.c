/*
 * explain.c
 *	  cubeext.explain(): whether each cube would answer a query, and if not, why.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"

#include "catalog/cache.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "insight/result.h"
#include "rewrite/rewrite.h"

static List *
plan_for_verdicts(const char *text)
{
	ErrorContextCallback callback = {error_context_stack, point_into_statement,
									 unconstify(char *, text)};
	List *verdicts = NIL;
	Oid *parameter_types = NULL;
	int nparameters = 0;

	error_context_stack = &callback;

	List *statements = pg_parse_query(text);

	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cubeext.explain() takes exactly one query"));
	foreach_ptr(Query, query,
				pg_analyze_and_rewrite_varparams(linitial(statements), text, &parameter_types,
												 &nparameters, NULL))
	{
		if (query->commandType == CMD_UTILITY)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cubeext.explain() cannot explain a utility statement"),
					errhint("Pass only its SELECT."));

		PlannedStmt *plan = rewrite_explain(query, text, &verdicts);

		check_plan_privileges(plan);
	}
	error_context_stack = callback.previous;
	return verdicts;
}

/* A cube may be tried at several levels of a query; using it once is what counts. */
static const Verdict *
verdict_for(Oid cube, List *verdicts)
{
	const Verdict *found = NULL;

	foreach_ptr(Verdict, verdict, verdicts)
		if (verdict->cube->oid == cube && (found == NULL || (verdict->used && !found->used)))
			found = verdict;
	return found;
}

PG_FUNCTION_INFO_V1(cubeext_explain);

Datum
cubeext_explain(PG_FUNCTION_ARGS)
{
	static const Verdict unrelated = {
		.reason = "the query does not directly aggregate the cube's fact table"};
	ResultRows *rows = result_begin(fcinfo);
	List *verdicts = plan_for_verdicts(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	foreach_oid(cube, all_cubes())
	{
		const Verdict *verdict = verdict_for(cube, verdicts);

		if (verdict == NULL && !may_inspect(relation_owner(cube)))
			continue;
		verdict = verdict ? verdict : &unrelated;
		result_add(rows, ObjectIdGetDatum(cube));
		result_add(rows, BoolGetDatum(verdict->used));
		result_add_text(rows, verdict_cuboid(verdict));
		result_add_text(rows, verdict->reason);
		result_add_text(rows, verdict->hint);
	}
	return (Datum) 0;
}
