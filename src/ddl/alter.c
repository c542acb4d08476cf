/*
 * alter.c
 *	  ALTER CUBE. Only the definition changes; the next refresh acts on it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/cache.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "changes/capture.h"
#include "ddl/statement.h"
#include "workload/uses.h"

/* Takes a dimension out, and closes the gap in the numbers. */
static DimSet
set_without(DimSet set, int dimension)
{
	return (set & dimset_first(dimension)) | (set >> (dimension + 1) << dimension);
}

static List *
groups_without(List *groups, int dimension)
{
	List *kept = NIL;

	foreach_ptr(AggregationGroup, group, groups)
	{
		List *items = NIL;

		foreach_ptr(GroupItem, item, group->items)
		{
			List *others = NIL;

			foreach_int(member, item->dimensions)
				if (member != dimension)
					others = lappend_int(others, member - (member > dimension));
			item->dimensions = others;
			items = others ? lappend(items, item) : items;
		}
		group->items = items;
		kept = items ? lappend(kept, group) : kept;
	}
	return kept;
}

static void
drop_dimension(Draft *draft, const Token *name)
{
	CubeDesign *design = draft->design;
	int dimension = draft_find_column(draft, name, false);
	DimSets dropped = {0};

	if (list_length(draft->dimensions) == 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("cannot drop the only dimension of a cube"),
				errhint("Add another first, or use DROP CUBE."),
				parser_errposition(draft->parse, name->location));
	draft->dimensions = list_delete_nth_cell(draft->dimensions, dimension);
	design->groups = groups_without(design->groups, dimension);
	design->derived = set_without(design->derived, dimension);
	for (int i = 0; i < design->added.count; i++)
		design->added.sets[i] = set_without(design->added.sets[i], dimension);
	dimsets_normalize(&design->added);
	for (int i = 0; i < design->dropped.count; i++)
		if (!dimset_has(design->dropped.sets[i], dimension))
			dimsets_add(&dropped, set_without(design->dropped.sets[i], dimension));
	design->dropped = dropped;
	foreach_ptr(Demand, demand, design->demands)
		*demand = (Demand){set_without(demand->dimensions, dimension),
						   set_without(demand->filtered, dimension), demand->calls};
}

static void
move_cuboid(DimSet cuboid, DimSets *from, DimSets *to)
{
	int count = 0;

	for (int i = 0; i < from->count; i++)
		if (from->sets[i] != cuboid)
			from->sets[count++] = from->sets[i];
	from->count = count;
	dimsets_add(to, cuboid);
	dimsets_normalize(to);
	if (to->count > MAX_NAMED_CUBOIDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a cube can have at most %d named cuboids", MAX_NAMED_CUBOIDS),
				errhint("Describe them with aggregation groups."));
}

static void
change_options(CubeDesign *design, const CubeStatement *statement)
{
	foreach_ptr(DefElem, option, statement->options)
	{
		option_check_name(option, statement->parse);
		design->options = options_without(design->options, option->defname);
	}
	if (statement->kind == ALTER_CUBE_SET_OPTIONS)
		design->options = list_concat(design->options, statement->options);
}

void
draft_change(Draft *draft, const CubeStatement *statement)
{
	CubeDesign *design = draft->design;

	switch (statement->kind)
	{
		case ALTER_CUBE_ADD_DIMENSION:
			design->derived |= statement->derived << list_length(draft->dimensions);
			draft_add_column(draft, linitial(statement->dimensions), false);
			break;
		case ALTER_CUBE_DROP_DIMENSION:
			drop_dimension(draft, statement->member);
			break;
		case ALTER_CUBE_ADD_MEASURE:
			draft_add_column(draft, linitial(statement->measures), true);
			break;
		case ALTER_CUBE_DROP_MEASURE:
			draft->measures = list_delete_nth_cell(
				draft->measures, draft_find_column(draft, statement->member, true));
			break;
		case ALTER_CUBE_ADD_CUBOID:
			move_cuboid(draft_cuboid(draft, linitial(statement->added_cuboids)), &design->dropped,
						&design->added);
			break;
		case ALTER_CUBE_DROP_CUBOID:
			move_cuboid(draft_cuboid(draft, linitial(statement->dropped_cuboids)), &design->added,
						&design->dropped);
			break;
		case ALTER_CUBE_SET_GROUPS:
			draft_set_groups(draft, statement->groups);
			break;
		case ALTER_CUBE_SET_OPTIONS:
		case ALTER_CUBE_RESET_OPTIONS:
			change_options(design, statement);
			break;
		default:
			elog(ERROR, "unexpected kind of ALTER CUBE: %d", statement->kind);
	}
}

void
alter_cube(CubeStatement *statement)
{
	bool changes_view = statement->kind == ALTER_CUBE_ADD_DIMENSION ||
						statement->kind == ALTER_CUBE_DROP_DIMENSION ||
						statement->kind == ALTER_CUBE_ADD_MEASURE ||
						statement->kind == ALTER_CUBE_DROP_MEASURE;
	Oid oid = lock_owned_cube(statement->name,
							  changes_view || statement->view_statement ? AccessExclusiveLock
																		: MAINTENANCE_LOCK,
							  false, statement->parse);
	const Cube *cube = cube_require(oid);

	if (statement->kind == ALTER_CUBE_VIEW)
		run_utility(statement->view_statement, statement->parse->p_sourcetext);
	else if (statement->kind == ALTER_CUBE_ENABLE || statement->kind == ALTER_CUBE_DISABLE)
	{
		/* This must work even for a cube that no longer passes its checks. */
		CubeDesign design = *cube->design;

		design.disabled = statement->kind == ALTER_CUBE_DISABLE;
		view_set_design(oid, &design);
	}
	else
	{
		Draft *draft = draft_from_cube(cube, statement->parse);

		draft_change(draft, statement);
		draft_check(draft);
		if (changes_view)
			view_replace(oid, draft);
		else
			view_set_design(oid, draft->design);
		if (changes_view && OidIsValid(cube->log) && cube->on_shards == NULL)
			capture_install(cube_require(oid));
	}
}

bool
adopt_demands(Oid oid, ParseState *parse)
{
	const Cube *cube = cube_require(oid);

	cube_raise_problem(cube, parse);

	List *demands = uses_as_demands(cube, uses_of_cube(cube, query_log_read(MyDatabaseId, false)));
	CubeDesign design = *cube->design;

	if (demands == NIL)
	{
		ereport(NOTICE, errmsg("the query log has no query for cube %s", cube_name(oid)),
				errhint("Run its usual queries first."));
		return false;
	}
	if (cube->options.all_cuboids)
	{
		ereport(NOTICE, errmsg("cube %s now has cuboids = auto", cube_name(oid)));
		design.options = options_without(design.options, "cuboids");
	}
	design.demands = demands;
	view_set_design(oid, &design);
	return true;
}
