/*
 * create.c
 *	  CREATE [OR REPLACE] CUBE, up to the build.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "catalog/cache.h"
#include "changes/capture.h"
#include "ddl/statement.h"
#include "maintain/maintain.h"

/* Everything that a definition means, in a form that equal() can compare. */
static List *
meaning_of(const Cube *cube)
{
	List *parts =
		list_make3(cube->filters, cube->segment_column, makeString(design_to_label(cube->design)));

	for (int t = 0; t < cube->ntables; t++)
	{
		parts = lappend(parts, list_make1_oid(cube->tables[t].relid));
		foreach_ptr(JoinKey, key, cube->tables[t].join_keys)
			parts = lappend(parts, key->condition);
	}
	for (int d = 0; d < cube->ndimensions; d++)
		parts = lappend(
			parts, list_make2(makeString(pstrdup(cube->keys[d].name)), cube->keys[d].expression));
	foreach_ptr(CubeMeasure, measure, cube->measures)
		parts = lappend(parts, list_make2(makeString(pstrdup(measure->name)), measure->call));
	return parts;
}

static DimSet
same_names_in(const Draft *draft, const Cube *old, DimSet dimensions)
{
	DimSet found = 0;

	foreach_member(dimension, dimensions)
		foreach_ptr(ResTarget, column, draft->dimensions)
			if (dimension < old->ndimensions &&
				strcmp(column->name, old->keys[dimension].name) == 0)
				found |= dimset_of(foreach_current_index(column));
	return found;
}

/* The text cannot say what OPTIMIZE has learnt. */
static void
keep_demands(Draft *draft, const Cube *old)
{
	foreach_ptr(Demand, demand, old->design->demands)
	{
		Demand kept = {same_names_in(draft, old, demand->dimensions),
					   same_names_in(draft, old, demand->filtered), demand->calls};

		if (dimset_size(kept.dimensions) == dimset_size(demand->dimensions))
			draft->design->demands = lappend(draft->design->demands, copy_of(&kept));
	}
}

static Oid
replace_cube(RangeVar *name, Draft *draft)
{
	Oid oid = lock_owned_cube(name, ShareUpdateExclusiveLock, false, draft->parse);
	const Cube *old = cube_require(oid);

	/* The same text means the same cube in any session's time zone. */
	if (old->options.timezone != NULL &&
		options_parse(draft->design->options, draft->parse).timezone == NULL)
		draft->design->options = lappend(
			draft->design->options,
			makeDefElem("timezone", (Node *) makeString(pstrdup(old->options.timezone)), -1));
	draft->design->disabled = old->design->disabled;
	keep_demands(draft, old);

	const Cube *new = draft_check(draft);

	if ((old->problem == NULL || old->on_shards != NULL) && equal(meaning_of(old), meaning_of(new)))
		return InvalidOid;
	lock_owned_cube(name, AccessExclusiveLock, false, draft->parse);
	view_replace(oid, draft);

	/* Upkeep would repair it, and so make a first build that was not asked for. */
	if (cube_require(oid)->model_identity != old->model_identity)
		drop_segments(oid, ALL_POSITIONS);
	return oid;
}

static void
refuse_name(const CubeStatement *statement, int sqlstate, const char *message, const char *hint)
{
	ereport(ERROR, errcode(sqlstate), errmsg_internal("%s", message), errhint("%s", hint),
			parser_errposition(statement->parse, statement->name->location));
}

Oid
create_cube(CubeStatement *statement)
{
	Oid oid;
	Oid schema = RangeVarGetAndCheckCreationNamespace(statement->name, NoLock, &oid);
	RangeVar *name = makeRangeVar(get_namespace_name(schema), statement->name->relname,
								  statement->name->location);

	if (statement->name->relpersistence == RELPERSISTENCE_TEMP)
		refuse_name(statement, ERRCODE_FEATURE_NOT_SUPPORTED, "a cube cannot be temporary",
					"Create it in an ordinary schema.");
	if (OidIsValid(oid) && statement->if_not_exists)
	{
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists, skipping", name->relname));
		return InvalidOid;
	}
	if (OidIsValid(oid) && !statement->replace)
		refuse_name(statement, ERRCODE_DUPLICATE_TABLE,
					psprintf("relation \"%s\" already exists", name->relname),
					cube_get(oid) ? "Use CREATE OR REPLACE CUBE to define it anew."
								  : "Choose another name.");

	Draft *draft = draft_from_statement(statement);

	if (OidIsValid(oid))
		oid = replace_cube(name, draft);
	else
	{
		draft_check(draft);
		oid = view_create(name, draft);
	}
	if (!OidIsValid(oid) || cube_require(oid)->on_shards != NULL)
		return InvalidOid;
	capture_install(cube_require(oid));
	return oid;
}
