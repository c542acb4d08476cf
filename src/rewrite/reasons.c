/*
 * reasons.c
 *	  Says why a cube was not used, and what would change that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/model_query.h"
#include "catalog/relations.h"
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

char *
deparse_in_model(const Cube *cube, Node *expression)
{
	PlannedStmt *model = makeNode(PlannedStmt);
	List *aliases = NIL;
	bool qualify = false;

	foreach_ptr(Var, column, pull_vars_of_level(expression, 0))
	{
		if (column->varattno <= 0)
			return NULL;
		qualify |= name_is_ambiguous(cube, column);
	}
	model->rtable = model_query(cube, (ModelJoins){PG_UINT32_MAX}, NIL)->rtable;
	model->rtable = list_copy_head(model->rtable, cube->ntables);
	for (int t = 0; t < cube->ntables; t++)
		aliases = lappend(aliases, pstrdup(cube->tables[t].alias));
	return deparse_expression(expression, deparse_context_for_plan_tree(model, aliases), qualify,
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

	verdict->reason = text ? psprintf("the query needs %s, which is not a measure", text)
						   : "the query reads a system column or a whole row";
	verdict->hint =
		text ? psprintf("ALTER CUBE %s ADD MEASURE %s", cube_name(cube->oid), text) : NULL;
}

static void
explain_filter(const Cube *cube, List *unmet, Verdict *verdict)
{
	verdict->reason =
		psprintf("the cube has only the rows where %s, and the query's WHERE does not imply that",
				 deparse_in_model(cube, (Node *) make_ands_explicit(unmet)));
	verdict->hint = "Add that condition to the query, or use CREATE OR REPLACE CUBE without it.";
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
explain_orphans(const Match *match, Verdict *verdict)
{
	const Cube *cube = match->cube;
	const JoinKey *key =
		linitial(cube->tables[dimset_next(match->header->keys_from_lookups, 0)].join_keys);

	verdict->hint = psprintf("ALTER CUBE %s ADD DIMENSION %s", cube_name(cube->oid),
							 deparse_in_model(cube, (Node *) key->twin));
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
	else if (match->gap_kind == GAP_ORPHANS)
		explain_orphans(match, verdict);
	else if (match->gap_kind != GAP_BOUND && !IsolationIsSerializable())
		verdict->hint =
			psprintf(cube->design->disabled ? "ALTER CUBE %s ENABLE" : "REFRESH CUBE %s",
					 cube_name(cube->oid));
}

static Verdict
explain_miss(const Match *match, const Miss *miss)
{
	Verdict verdict = {0};

	if (miss->kind == MISS_CONSTRUCT)
		verdict.reason = psprintf("the query has %s", miss->text);
	else if (miss->kind == MISS_DIMENSION)
		explain_dimension(match->cube, (Var *) miss->node, &verdict);
	else if (miss->kind == MISS_MEASURE)
		explain_measure(match->cube, (Aggref *) miss->node, &verdict);
	else if (miss->kind == MISS_FILTER)
		explain_filter(match->cube, (List *) miss->node, &verdict);
	else
		explain_gap(match, miss->text, &verdict);
	return verdict;
}

/* A DERIVED dimension is missed only until its lookup is joined above the scan. */
static bool
is_derived(const Cube *cube, const Miss *miss)
{
	foreach_member(dimension, miss->kind == MISS_DIMENSION ? cube->design->derived : 0)
		if (list_member(pull_vars_of_level((Node *) cube->keys[dimension].expression, 0),
						miss->node))
			return true;
	return false;
}

static const char *
join_texts(const char *before, const char *text)
{
	return before ? psprintf("%s; %s", before, text) : text;
}

/* Everything that the cube lacks, unless there is something that no statement would cure. */
static void
explain_misses(const Match *match, Verdict *verdict)
{
	List *reasons = NIL;

	foreach_ptr(Miss, miss, match->misses)
	{
		Verdict part = explain_miss(match, miss);

		if (part.hint == NULL || miss->kind == MISS_FILTER)
		{
			verdict->reason = part.reason;
			verdict->hint = part.hint;
			return;
		}
		if (list_member(reasons, makeString(pstrdup(part.reason))) ||
			(is_derived(match->cube, miss) && (reasons != NIL || miss != llast(match->misses))))
			continue;
		reasons = lappend(reasons, makeString(pstrdup(part.reason)));
		verdict->reason = join_texts(verdict->reason, part.reason);
		verdict->hint = join_texts(verdict->hint, part.hint);
	}
}

Verdict *
verdict_explain(Verdict *verdict)
{
	const Match *match = verdict->match;

	if (verdict->reason != NULL)
		return verdict;
	if (match->misses != NIL)
		explain_misses(match, verdict);
	else if (!verdict->used)
		verdict->reason = "another cube has a smaller cuboid for the query";
	else if (match->partial_gap != NULL)
	{
		explain_gap(match, match->partial_gap, verdict);
		verdict->reason = psprintf("some rows come from the base tables: %s", verdict->reason);
	}
	return verdict;
}

bool
verdict_binds(const Verdict *verdict)
{
	const Match *match = verdict->match;

	return match->miss.kind == MISS_NONE || (match->miss.kind == MISS_GAP && match->header != NULL);
}

char *
verdict_cuboid(const Verdict *verdict)
{
	if (verdict->match == NULL || verdict->match->misses != NIL)
		return NULL;
	return verdict->cube->shards ? "chosen on each shard"
								 : cube_cuboid_name(verdict->cube, verdict->match->cuboid_keys);
}
