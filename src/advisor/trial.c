/*
 * trial.c
 *	  Changes a draft as ALTER CUBE would, and matches queries against it.
 */
#include "postgres.h"

#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "advisor/advisor.h"
#include "build/splits.h"
#include "catalog/cache.h"
#include "guarded.h"

typedef struct Attempt
{
	Trial trial;
	const char *statement;
	const Cube *stored;
	Sample *sample;
} Attempt;

static Draft *
copy_draft(const Draft *draft)
{
	Draft *copy = copy_of(draft);

	copy->dimensions = list_copy(draft->dimensions);
	copy->measures = list_copy(draft->measures);
	copy->design = design_from_label(design_to_label(draft->design));
	return copy;
}

static void
apply_statement(void *argument)
{
	Attempt *attempt = argument;
	Trial *trial = &attempt->trial;
	CubeStatement *statement = attempt->statement ? statement_parse(attempt->statement) : NULL;

	if (statement == NULL)
		trial->draft = draft_from_cube(attempt->stored, make_parsestate(NULL));
	else if (statement->kind == CREATE_CUBE)
		trial->draft = draft_from_statement(statement);
	else
		draft_change(trial->draft = copy_draft(trial->draft), statement);
	trial->draft->parse->p_sourcetext = "";
	trial->cube = draft_check(trial->draft);
}

static bool
try_statement(Trial *trial, const char *statement, const Cube *stored)
{
	Attempt attempt = {*trial, statement, stored};

	if (run_guarded(apply_statement, &attempt) != NULL || attempt.trial.cube->problem != NULL)
		return false;
	*trial = attempt.trial;
	return true;
}

bool
trial_create(Trial *trial, const char *statement)
{
	trial->name = "trial";
	return try_statement(trial, statement, NULL);
}

bool
trial_of_cube(Trial *trial, const Cube *cube)
{
	return try_statement(trial, NULL, cube);
}

bool
trial_alter(Trial *trial, const char *format, ...)
{
	StringInfo clause = makeStringInfo();
	int needed = 0;

	do
	{
		va_list arguments;

		enlargeStringInfo(clause, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(clause, format, arguments);
		va_end(arguments);
	} while (needed > 0);
	if (!try_statement(trial, psprintf("ALTER CUBE trial %s", clause->data), NULL))
		return false;
	trial->clauses = lappend(list_copy(trial->clauses), clause->data);
	return true;
}

List *
trial_groups(const Trial *trial)
{
	List *groups = copy_draft(trial->draft)->design->groups;

	return groups ? groups : list_make1(group_of_all(trial->cube->ndimensions));
}

bool
trial_set_groups(Trial *trial, List *groups)
{
	StringInfo text = makeStringInfo();

	append_groups(text, trial->cube, groups, " ");
	return trial_alter(trial, "SET%s", text->data);
}

static void
take_sample(void *argument)
{
	Attempt *attempt = argument;
	int nest_level = NewGUCNestLevel();

	cube_apply_settings(attempt->trial.cube);
	attempt->sample = sample_fact_table(attempt->trial.cube);
	AtEOXact_GUC(false, nest_level);
}

Sample *
trial_sample(const Trial *trial)
{
	Attempt attempt = {*trial};

	run_guarded(take_sample, &attempt);
	return attempt.sample;
}

static void
compute_last_measure(void *argument)
{
	const Trial *trial = argument;
	SelectStmt *select = draft_select(trial->draft);
	RawStmt *raw = makeNode(RawStmt);
	int nest_level = NewGUCNestLevel();

	select->targetList = list_make1(llast(select->targetList));
	select->groupClause = NIL;
	select->havingClause = NULL;
	raw->stmt = (Node *) select;

	Query *query = linitial(pg_analyze_and_rewrite_fixedparams(raw, "", NULL, 0, NULL));

	cube_apply_settings(trial->cube);
	execute_plan(plain_query_plan(query), "", NULL, GetActiveSnapshot(), None_Receiver);
	AtEOXact_GUC(false, nest_level);
}

static void
sample_last_measure(void *argument)
{
	const Trial *trial = argument;
	Draft *draft = copy_draft(trial->draft);

	draft->measures = list_make1(llast(draft->measures));
	take_sample(&(Attempt){{.cube = draft_check(draft)}});
}

bool
trial_computes_last_measure(const Trial *trial, bool on_every_row)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext measure", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool computes = run_guarded(on_every_row ? compute_last_measure : sample_last_measure,
								unconstify(Trial *, trial)) == NULL;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return computes;
}

static void
match_query(Query *query, ParamListInfo parameters, void *argument)
{
	Fit *fit = argument;
	Outcome outcome = rewrite_outcome(query);

	fit->binds = outcome.verdicts != NIL;
	foreach_ptr(Verdict, verdict, outcome.verdicts)
	{
		fit->matches = lappend(fit->matches, unconstify(Match *, verdict->match));
		fit->binds &= verdict_binds(verdict);
		check_buckets(verdict->match, parameters, fit);
		if (!verdict_binds(verdict))
			continue;

		CubeUse use = verdict_use(verdict);

		fit->uses = lappend(fit->uses, copy_of(&use));
	}
}

Fit
trial_fit(const Trial *trial, const Asked *asked)
{
	static MemoryContext context = NULL;
	Fit fit = {0};

	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "cubeext trial", ALLOCSET_DEFAULT_SIZES);
	if (supposed_cube != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cubeext.advise() cannot be called from a query that it examines"));
	MemoryContextReset(context);

	MemoryContext caller = MemoryContextSwitchTo(context);

	PG_TRY();
	{
		supposed_cube = copy_of(trial->cube);
		supposed_cube->oid = SUPPOSED_CUBE;
		if (sample_query_run(&asked->sample, match_query, &fit) != NULL)
			fit = (Fit){0};
	}
	PG_FINALLY();
	{
		supposed_cube = NULL;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return fit;
}

List *
trial_uses(const Trial *trial, List *workload)
{
	List *uses = NIL;

	foreach_ptr(Asked, asked, workload)
		foreach_ptr(CubeUse, use, trial_fit(trial, asked).uses)
			uses = lappend(uses, copy_of(&((CountedUse){*use, true, asked->calls})));
	return uses;
}
