/*
 * cube.c
 *	  Questions about a cube's keys and expressions.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/cube.h"
#include "settings.h"
#include "storage/segment.h"

void
cube_raise_problem(const Cube *cube, ParseState *parse)
{
	const CubeProblem *problem = cube->problem;

	if (problem != NULL)
		ereport(ERROR, errcode(problem->sqlstate), errmsg_internal("%s", problem->message),
				errhint("%s", problem->hint), parser_errposition(parse, problem->location));
}

DimSet
cube_stored_keys(const Cube *cube, DimSet dimensions)
{
	DimSet keys = cube->matched_keys;

	foreach_member(dimension, dimensions)
		keys |= cube->keys[dimension].stored_as;
	return keys;
}

DimSet
cube_dimensions_of(const Cube *cube, DimSet keys)
{
	DimSet dimensions = 0;

	for (int d = 0; d < cube->ndimensions; d++)
		if (dimset_within(cube->keys[d].stored_as, keys) ||
			(cube->keys[d].stored_as & keys) >> cube->ndimensions != 0)
			dimensions |= dimset_of(d);
	return dimensions;
}

int
cube_find_key(const Cube *cube, const void *expression)
{
	for (int key = 0; key < cube->nkeys; key++)
		if (cube->keys[key].stored_as == dimset_of(key) &&
			equal(cube->keys[key].expression, expression))
			return key;
	return -1;
}

int
cube_find_identity(const Cube *cube, uint64 identity)
{
	for (int key = 0; key < cube->nkeys; key++)
		if (cube->keys[key].stored_as == dimset_of(key) && cube->keys[key].identity == identity)
			return key;
	return -1;
}

DimSet
cube_keys_of(const Cube *cube, const Segment *segment, DimSet segment_keys)
{
	DimSet keys = 0;

	foreach_member(stored, segment_keys)
	{
		int key = cube_find_identity(cube, segment->keys[stored].identity);

		keys |= key >= 0 ? dimset_of(key) : 0;
	}
	return keys;
}

List *
cube_key_names(const Cube *cube, DimSet keys)
{
	List *names = NIL;

	foreach_member(key, keys)
		if (cube->keys[key].name != NULL)
			names = lappend(names, pstrdup(cube->keys[key].name));
	return names;
}

char *
cube_cuboid_name(const Cube *cube, DimSet keys)
{
	StringInfo text = makeStringInfo();

	foreach_ptr(char, name, cube_key_names(cube, keys))
		appendStringInfo(text, "%s%s", text->len > 0 ? ", " : "", quote_identifier(name));
	return psprintf("(%s)", text->data);
}

Node *
cube_expressions(const Cube *cube)
{
	List *expressions = list_make2(cube->filters, cube->segment_column);

	for (int t = 1; t < cube->ntables; t++)
		foreach_ptr(JoinKey, key, cube->tables[t].join_keys)
			expressions = lappend(expressions, key->condition);
	foreach_member(key, cube_base_keys(cube))
		expressions = lappend(expressions, cube->keys[key].expression);
	foreach_ptr(Accumulator, accumulator, cube->layout->accumulators)
		expressions = lappend(expressions, accumulator->argument);
	return (Node *) expressions;
}

const char *
cube_timezone_user(const Cube *cube)
{
	for (int key = 0; key < cube->nkeys; key++)
		if (cube->keys[key].needs_timezone)
			return psprintf("dimension \"%s\"", cube->keys[key].name);
	return cube->segment_column != NULL && cube->segment_column->vartype == TIMESTAMPTZOID
			   ? "the segment column"
			   : NULL;
}

void
cube_apply_settings(const Cube *cube)
{
	set_until_nest_ends("search_path", "pg_catalog, pg_temp");
	set_until_nest_ends("row_security", "off");
	if (cube->options.timezone != NULL)
		set_until_nest_ends("timezone", cube->options.timezone);
}
