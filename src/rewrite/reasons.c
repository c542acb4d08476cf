/*
 * reasons.c
 *	  Says why a cube was not used, and what would change that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "rewrite/match.h"

static bool
name_is_ambiguous(const Cube *cube, const Var *column)
{
	const char *name = get_attname(cube->tables[column->varno - 1].relid, column->varattno, true);

	for (int t = 0; name != NULL && t < cube->ntables; t++)
		if (t != column->varno - 1 && get_attnum(cube->tables[t].relid, name) != InvalidAttrNumber)
			return true;
	return false;
}

/* As it would be written in the cube's definition; NULL unless it reads one table of the model. */
static char *
deparse_in_model(const Cube *cube, Node *expression)
{
	Node *arguments = IsA(expression, Aggref) ? (Node *) ((Aggref *) expression)->args : expression;
	bool qualify = false;
	int varno;

	if (!bms_get_singleton_member(star_tables_of(arguments), &varno) || !runs_in_scan(arguments) ||
		contain_vars_of_level(arguments, 1))
		return NULL;
	foreach_ptr(Var, column, pull_vars_of_level(arguments, 0))
	{
		if (column->varlevelsup > 0 || column->varattno <= 0)
			return NULL;
		qualify |= name_is_ambiguous(cube, column);
	}

	const ModelTable *table = &cube->tables[varno - 1];

	expression = copyObject(expression);
	ChangeVarNodes(expression, varno, 1, 0);
	return deparse_expression(expression, deparse_context_for(table->alias, table->relid), qualify,
							  false);
}

static bool
timezone_rules_out(const Cube *cube, const Var *column)
{
	for (int key = 0; key < cube->ndimensions; key++)
		if (cube->keys[key].needs_timezone &&
			list_member(pull_var_clause((Node *) cube->keys[key].expression, 0), column))
			return !timezone_is_current(cube->options.timezone);
	return false;
}

static void
explain_dimension(const Cube *cube, Var *column, Verdict *verdict)
{
	const char *text = deparse_in_model(cube, (Node *) column);

	if (text == NULL)
		verdict->reason = "the query reads a system column or a whole row";
	else if (timezone_rules_out(cube, column))
	{
		verdict->reason = psprintf("the cube has %s only as seen from time zone \"%s\"", text,
								   cube->options.timezone);
		verdict->hint = psprintf("SET TimeZone = %s", quote_literal_cstr(cube->options.timezone));
	}
	else
	{
		verdict->reason = psprintf("the query needs %s, which is not a dimension", text);
		verdict->hint = psprintf("ALTER CUBE %s ADD DIMENSION %s", cube_name(cube->oid), text);
	}
}

static void
explain_measure(const Cube *cube, Aggref *call, Verdict *verdict)
{
	const char *text = deparse_in_model(cube, (Node *) call);
	const char *name = text ? text : psprintf("%s(...)", get_func_name(call->aggfnoid));

	verdict->reason = psprintf("the query needs %s, which is not a measure", name);
	if (text != NULL && measure_function(call) != MEASURE_UNSUPPORTED)
		verdict->hint = psprintf("ALTER CUBE %s ADD MEASURE %s", cube_name(cube->oid), text);
}

static void
explain_cuboid(const Match *match, Verdict *verdict)
{
	const Cube *cube = match->cube;
	StringInfo names = makeStringInfo();

	for (int d = 0; d < cube->ndimensions; d++)
		if ((cube->keys[d].stored_as & match->dimensions) != 0)
			appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "",
							 quote_identifier(cube->keys[d].name));
	verdict->reason = psprintf("no stored cuboid has all of (%s)", names->data);
	verdict->hint = psprintf("ALTER CUBE %s ADD CUBOID (%s)", cube_name(cube->oid), names->data);
}

static void
explain_gap(const Match *match, const char *gap, Verdict *verdict)
{
	const Cube *cube = match->cube;

	verdict->reason = psprintf("the cube %s", gap);
	if (cube->problem != NULL)
		verdict->hint = cube->problem->hint;
	else if (match->gap_kind == GAP_CUBOID)
		explain_cuboid(match, verdict);
	else if (match->gap_kind != GAP_BOUND && !IsolationIsSerializable())
		verdict->hint =
			psprintf(cube->design->disabled ? "ALTER CUBE %s ENABLE" : "REFRESH CUBE %s",
					 cube_name(cube->oid));
}

Verdict *
match_verdict(const Match *match, bool used)
{
	Verdict *verdict = copy_of(&((Verdict){match->cube, used, match->cuboid}));
	const Cube *cube = match->cube;

	switch (match->miss.kind)
	{
		case MISS_NONE:
			if (!used)
				verdict->reason = "another cube has a smaller cuboid for the query";
			else if (match->partial_gap != NULL)
			{
				explain_gap(match, match->partial_gap, verdict);
				verdict->reason =
					psprintf("some rows come from the base tables: %s", verdict->reason);
			}
			break;
		case MISS_CONSTRUCT:
			verdict->reason = psprintf("the query has %s", match->miss.text);
			break;
		case MISS_DIMENSION:
			explain_dimension(cube, (Var *) match->miss.node, verdict);
			break;
		case MISS_MEASURE:
			explain_measure(cube, (Aggref *) match->miss.node, verdict);
			break;
		case MISS_FILTER:
			verdict->reason = "the query's WHERE does not imply the cube's";
			break;
		case MISS_GAP:
			explain_gap(match, match->miss.text, verdict);
			break;
	}
	return verdict;
}
