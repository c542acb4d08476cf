/*
 * assembly.c
 *	  Works out a cube's keys and measures from its view.
 *
 * The view can be replaced behind the extension's back, and this runs in the
 * planner for any user, so it trusts nothing about the view's shape, raises no
 * error for a bad one, and evaluates no expression.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "aggregate/formula.h"
#include "catalog/assembly.h"
#include "catalog/cube.h"
#include "catalog/expression.h"
#include "catalog/shards.h"
#include "catalog/sources.h"
#include "catalog/star.h"

/* At most one in this many of the queries that need a dimension. */
#define SELDOM 4

bool
cube_refuse(Cube *cube, int sqlstate, const void *where, const char *hint, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	if (cube->problem != NULL)
		return false;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	cube->problem = palloc_object(CubeProblem);
	*cube->problem = (CubeProblem){sqlstate, pstrdup(message), hint, exprLocation(where)};
	return false;
}

int
cube_add_key(Cube *cube, const char *name, Expr *expression)
{
	cube->keys[cube->nkeys] =
		(CubeKey){.name = name, .expression = expression, .stored_as = dimset_of(cube->nkeys)};
	foreach_ptr(Var, column, pull_vars_of_level((Node *) expression, 0))
		cube->keys[cube->nkeys].tables |= 1U << (column->varno - 1);
	return cube->nkeys++;
}

/* Returns the key as a set, which is empty if there is no room for it. */
static DimSet
need_hidden_key(Cube *cube, const char *name, Expr *expression)
{
	int key = cube_find_key(cube, expression);

	if (key < 0 && cube->nkeys == MAX_KEYS)
		return cube_refuse(
			cube, ERRCODE_PROGRAM_LIMIT_EXCEEDED, expression, "Declare fewer DERIVED dimensions.",
			"a cube can store at most %d dimensions, join keys and lookups", MAX_KEYS);
	return dimset_of(key >= 0 ? key : cube_add_key(cube, name, expression));
}

static bool
add_dimension(Cube *cube, const char *name, Expr *expression)
{
	bool needs_timezone = false;

	if (cube->ndimensions == MAX_DIMENSIONS)
		return cube_refuse(cube, ERRCODE_PROGRAM_LIMIT_EXCEEDED, expression,
						   "Split it into several cubes.", "a cube can have at most %d dimensions",
						   MAX_DIMENSIONS);
	if (!contain_var_clause((Node *) expression))
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, expression,
						   "Remove it: queries can group by a constant anyway.",
						   "dimension \"%s\" refers to no column", name);

	int twin = cube_find_key(cube, expression);

	if (twin >= 0)
		return cube_refuse(cube, ERRCODE_DUPLICATE_COLUMN, expression, "Remove one of them.",
						   "dimension \"%s\" repeats dimension \"%s\"", name,
						   cube->keys[twin].name);
	if (!cube_check_expression(cube, (Node *) expression, &needs_timezone))
		return false;
	cube->keys[cube_add_key(cube, name, expression)].needs_timezone = needs_timezone;
	cube->ndimensions++;
	return true;
}

void
cube_add_measure(Cube *cube, const char *name, Aggref *call)
{
	CubeMeasure *measure = copy_of(&((CubeMeasure){name, call}));

	foreach_ptr(Aggref, part, call_parts(call))
		measure->parts =
			lappend(measure->parts,
					copy_of(&((MeasurePart){part, layout_add_measure(cube->layout, part)})));
	cube->measures = lappend(cube->measures, measure);
}

static bool
add_measure(Cube *cube, const char *name, Expr *expression)
{
	if (list_length(cube->measures) == MAX_MEASURES)
		return cube_refuse(cube, ERRCODE_PROGRAM_LIMIT_EXCEEDED, expression,
						   "Split it into several cubes.", "a cube can have at most %d measures",
						   MAX_MEASURES);
	if (!IsA(expression, Aggref))
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, expression,
						   "Declare each aggregate by itself; queries can combine them freely.",
						   "measure \"%s\" is not an aggregate call", name);

	Aggref *call = (Aggref *) expression;
	List *parts = call_parts(call);

	if (parts == NIL)
		return cube_refuse(
			cube, ERRCODE_FEATURE_NOT_SUPPORTED, call,
			"A measure is count(DISTINCT ...) of one value, or an aggregate that has a combine function, without DISTINCT or ORDER BY.",
			"measure \"%s\" cannot be stored in a cube", name);

	foreach_ptr(Aggref, part, parts)
		if (!cube_check_measure(cube, part))
			return false;
	cube_add_measure(cube, name, call);
	return true;
}

static bool
derive_dimension(Cube *cube, CubeKey *dimension)
{
	int table;

	if (!bms_get_singleton_member(star_tables_of((Node *) dimension->expression), &table) ||
		table == 1)
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, dimension->expression,
						   "Remove the word DERIVED.",
						   "DERIVED dimension \"%s\" does not come from one lookup",
						   dimension->name);
	foreach_ptr(JoinKey, join, cube->tables[table - 1].join_keys)
		foreach_ptr(Var, column, pull_var_clause((Node *) join->foreign, 0))
		{
			const char *name =
				get_attname(cube->tables[column->varno - 1].relid, column->varattno, true);

			dimension->stored_as |= need_hidden_key(cube, name ? name : "?", (Expr *) column);
		}
	return cube->problem == NULL;
}

static bool
add_hidden_keys(Cube *cube)
{
	if (!dimset_within(design_dimensions(cube->design), dimset_first(cube->ndimensions)))
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, NULL,
						   "Define it again with CREATE OR REPLACE CUBE.",
						   "the cube's rules name a dimension that its view lacks");
	foreach_member(dimension, cube->design->derived)
		cube->keys[dimension].stored_as = 0;
	for (int t = 1; t < cube->ntables; t++)
	{
		Expr *own = ((JoinKey *) linitial(cube->tables[t].join_keys))->own;
		DimSet key = need_hidden_key(cube, NULL, make_null_test(own, IS_NOT_NULL));

		cube->tables[t].matched_key = dimset_next(key, 0);
		cube->matched_keys |= key;
	}
	foreach_member(dimension, cube->design->derived)
		if (!derive_dimension(cube, &cube->keys[dimension]))
			return false;
	return true;
}

static void
find_trailing_keys(Cube *cube)
{
	for (int d = 0; cube->design->demands != NIL && d < cube->ndimensions; d++)
	{
		double used = 0;
		double filtered = 0;

		foreach_ptr(Demand, demand, cube->design->demands)
		{
			used += dimset_has(demand->dimensions, d) ? demand->calls : 0;
			filtered += dimset_has(demand->filtered, d) ? demand->calls : 0;
		}
		cube->trailing_keys |= filtered * SELDOM <= used ? cube->keys[d].stored_as : 0;
	}
}

static bool
read_columns(Cube *cube, Star *star)
{
	const Query *query = cube->query;

	foreach_ptr(TargetEntry, entry, query->targetList)
	{
		Expr *expression = (Expr *) star_translate(star, (Node *) entry->expr);
		bool grouped = entry->ressortgroupref != 0;

		if (star->refusal != NULL || entry->resjunk || (grouped && cube->measures != NIL))
			return cube_refuse(cube, ERRCODE_FEATURE_NOT_SUPPORTED, entry->expr,
							   "List columns of the model's tables.", "a cube cannot contain %s",
							   star->refusal ? star->refusal : "a dimension after its measures");
		if (!(grouped ? add_dimension : add_measure)(cube, entry->resname, expression))
			return false;
	}
	return true;
}

Cube *
cube_from_query(Query *query, CubeDesign *design)
{
	Cube *cube = palloc0_object(Cube);

	cube->query = query;
	cube->design = design;
	cube->options = options_parse(design->options, NULL);
	cube->layout = layout_create();
	if (query->groupClause == NIL || query->groupingSets || query->distinctClause ||
		query->sortClause || query->limitCount || query->limitOffset || query->setOperations ||
		query->cteList)
	{
		cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, NULL,
					"Define it again with CREATE OR REPLACE CUBE.",
					"the cube's view is not a plain GROUP BY");
		return cube;
	}

	Star *star = star_flatten(query, true);

	foreach_ptr(RangeTblEntry, rte, star->relations)
		cube->relations = list_append_unique_oid(cube->relations, rte->relid);
	if (!model_from_star(cube, star) || !read_columns(cube, star) || !add_hidden_keys(cube) ||
		!cube_read_segmenting(cube, star))
		return cube;
	if (cube->shards != NIL)
		cube_project_onto_shards(cube);
	model_find_twins(cube);
	find_trailing_keys(cube);
	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
		leaf->bounds = sources_leaf_bounds(cube, leaf->relid);
	return cube;
}
