/*
 * draft.c
 *	  Names a definition's columns, resolves its rules, and checks the whole.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_target.h"
#include "parser/parser.h"
#include "pgtime.h"
#include "utils/builtins.h"

#include "build/build.h"
#include "build/plan.h"
#include "catalog/assembly.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "maintain/maintain.h"
#include "roles.h"

static int
position_of(List *columns, const char *name)
{
	foreach_ptr(ResTarget, column, columns)
		if (strcmp(column->name, name) == 0)
			return foreach_current_index(column);
	return -1;
}

static bool
name_is_taken(const Draft *draft, const char *name)
{
	return position_of(draft->dimensions, name) >= 0 || position_of(draft->measures, name) >= 0;
}

static bool
append_column_names(Node *node, StringInfo name)
{
	if (node != NULL && IsA(node, ColumnRef) && IsA(llast(((ColumnRef *) node)->fields), String))
		appendStringInfo(name, "_%s", strVal(llast(((ColumnRef *) node)->fields)));
	return raw_expression_tree_walker(node, append_column_names, name);
}

/* The function and its columns, such as sum_revenue. */
static char *
invent_name(const Draft *draft, Node *expression)
{
	const char *function = FigureColname(expression);
	StringInfo stem = makeStringInfo();

	appendStringInfoString(
		stem, strcmp(function, "?column?") == 0 || IsA(expression, TypeCast) ? "expr" : function);
	append_column_names(expression, stem);

	char *name = makeObjectName(stem->data, NULL, NULL);

	for (int suffix = 2; name_is_taken(draft, name); suffix++)
		name = makeObjectName(stem->data, NULL, psprintf("%d", suffix));
	return name;
}

void
draft_add_column(Draft *draft, ResTarget *column, bool is_measure)
{
	Node *value = column->val;
	List **columns = is_measure ? &draft->measures : &draft->dimensions;

	if (column->name == NULL)
		column->name = IsA(value, ColumnRef) ? FigureColname(value) : invent_name(draft, value);
	if (name_is_taken(draft, column->name))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("the cube already has a dimension or measure named \"%s\"", column->name),
				errhint("Give one of them another name with AS."),
				parser_errposition(draft->parse, column->location));
	*columns = lappend(*columns, column);
}

int
draft_find_column(const Draft *draft, const Token *name, bool is_measure)
{
	List *columns = is_measure ? draft->measures : draft->dimensions;
	int position = position_of(columns, name->text);
	const char *kind = is_measure ? "measure" : "dimension";

	if (position >= 0)
		return position;

	StringInfo known = makeStringInfo();

	foreach_ptr(ResTarget, column, columns)
		appendStringInfo(known, "%s%s", known->len > 0 ? ", " : "", quote_identifier(column->name));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("the cube has no %s named \"%s\"", kind, name->text),
			errhint("Its %ss are: %s.", kind, columns ? known->data : "none"),
			parser_errposition(draft->parse, name->location));
}

/* Adds the names' dimensions to "seen", where none may be yet. */
static List *
resolve_names(const Draft *draft, List *names, DimSet *seen)
{
	List *dimensions = NIL;

	foreach_ptr(Token, name, names)
	{
		int dimension = draft_find_column(draft, name, false);

		if (dimset_has(*seen, dimension))
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("dimension \"%s\" is listed twice", name->text),
				errhint("A dimension can be in several groups or cuboids, but only once in each."),
				parser_errposition(draft->parse, name->location));
		*seen |= dimset_of(dimension);
		dimensions = lappend_int(dimensions, dimension);
	}
	return dimensions;
}

DimSet
draft_cuboid(const Draft *draft, List *names)
{
	DimSet set = 0;

	resolve_names(draft, names, &set);
	return set;
}

void
draft_set_groups(Draft *draft, List *groups)
{
	draft->design->groups = NIL;
	foreach_ptr(GroupClause, clause, groups)
	{
		AggregationGroup *group = palloc_object(AggregationGroup);
		DimSet seen = 0;

		*group = (AggregationGroup){NIL, clause->max_dimensions};
		foreach_ptr(ItemClause, source, clause->items)
		{
			GroupItem *item = palloc_object(GroupItem);

			*item = (GroupItem){source->kind, resolve_names(draft, source->names, &seen)};
			group->items = lappend(group->items, item);
		}
		draft->design->groups = lappend(draft->design->groups, group);
	}
}

/* See segmenting.c. */
static Node *
segment_column_reference(Node *column)
{
	A_Const *zero = makeNode(A_Const);

	zero->val.ival = (Integer){T_Integer, 0};
	zero->location = -1;
	return (Node *) makeA_Expr(AEXPR_OP, SystemFuncName(">="),
							   (Node *) makeFuncCall(SystemFuncName("count"), list_make1(column),
													 COERCE_EXPLICIT_CALL, -1),
							   (Node *) zero, -1);
}

Draft *
draft_from_statement(const CubeStatement *statement)
{
	Draft *draft = palloc_object(Draft);
	CubeDesign *design = palloc0_object(CubeDesign);

	*draft = (Draft){statement->model, NIL, NIL, design, statement->parse, true};
	foreach_ptr(ResTarget, column, statement->dimensions)
		draft_add_column(draft, column, false);
	foreach_ptr(ResTarget, column, statement->measures)
		draft_add_column(draft, column, true);
	draft_set_groups(draft, statement->groups);
	foreach_ptr(List, names, statement->added_cuboids)
		dimsets_add(&design->added, draft_cuboid(draft, names));
	foreach_ptr(List, names, statement->dropped_cuboids)
	{
		if (dimsets_contain(&design->added, draft_cuboid(draft, names)))
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("a cuboid is named by both CUBOID and NO CUBOID"),
					errhint("Remove one of them."),
					parser_errposition(draft->parse,
									   names ? ((Token *) linitial(names))->location : -1));
		dimsets_add(&design->dropped, draft_cuboid(draft, names));
	}
	design->derived = statement->derived;
	design->options = statement->options;
	design->every = statement->every;
	if (statement->segment_column != NULL)
		draft->model->havingClause = segment_column_reference(statement->segment_column);
	return draft;
}

Draft *
draft_from_cube(const Cube *cube, ParseState *parse)
{
	/* The text qualifies just the names that the owner's path would not find. */
	Caller caller = act_as_role_in_same_path(relation_owner(cube->oid));
	char *source = view_text(cube->oid, false);
	SelectStmt *select =
		castNode(SelectStmt, linitial_node(RawStmt, raw_parser(source, RAW_PARSE_DEFAULT))->stmt);
	Draft *draft = palloc_object(Draft);

	*draft = (Draft){select, NIL,
					 NIL,	 design_from_label(design_to_label(cube->design)),
					 parse,	 .owner = GetUserId()};
	return_to_caller(caller);
	foreach_ptr(ResTarget, column, select->targetList)
		draft_add_column(draft, column,
						 foreach_current_index(column) >= list_length(cube->query->groupClause));
	return draft;
}

SelectStmt *
draft_select(const Draft *draft)
{
	SelectStmt *select = makeNode(SelectStmt);

	select->targetList = list_concat_copy(draft->dimensions, draft->measures);
	select->fromClause = draft->model->fromClause;
	select->whereClause = draft->model->whereClause;
	select->havingClause = draft->model->havingClause;
	foreach_ptr(ResTarget, column, draft->dimensions)
	{
		A_Const *position = makeNode(A_Const);

		position->val.ival = (Integer){T_Integer, foreach_current_index(column) + 1};
		position->location = column->location;
		select->groupClause = lappend(select->groupClause, position);
	}
	return copyObject(select);
}

Query *
draft_analyze(const Draft *draft)
{
	Caller caller = act_as_role_in_same_path(OidIsValid(draft->owner) ? draft->owner : GetUserId());
	RawStmt *raw = makeNode(RawStmt);

	raw->stmt = (Node *) draft_select(draft);
	raw->stmt_location = -1;

	Query *query = parse_analyze_fixedparams(raw, draft->parse->p_sourcetext, NULL, 0, NULL);

	return_to_caller(caller);
	return query;
}

static void
record_timezone(Draft *draft, Cube *cube)
{
	if (cube->options.timezone == NULL && cube_timezone_user(cube) != NULL)
	{
		char *zone = pstrdup(pg_get_timezone_name(session_timezone));

		draft->design->options =
			lappend(draft->design->options, makeDefElem("timezone", (Node *) makeString(zone), -1));
		cube->options.timezone = zone;
	}
}

static bool
locate_table(Node *node, CubeProblem *problem)
{
	const RangeVar *table = (RangeVar *) node;

	if (node == NULL || !IsA(node, RangeVar))
		return raw_expression_tree_walker(node, locate_table, problem);
	if (problem->location < 0 ||
		(problem->table != NULL &&
		 strcmp(table->alias ? table->alias->aliasname : table->relname, problem->table) == 0))
		problem->location = table->location;
	return false;
}

Cube *
draft_check(Draft *draft)
{
	options_parse(draft->design->options, draft->parse);

	Cube *cube = cube_from_query(draft_analyze(draft), draft->design);

	/* A range table has no locations, so point at the table's name, or else at the first. */
	if (cube->problem != NULL && cube->problem->location < 0 && draft->model_is_typed)
		locate_table((Node *) draft->model->fromClause, cube->problem);
	check_model_privileges(cube->on_shards ? cube->on_shards : cube, draft->parse);
	registry_tablespace(cube);
	plan_check_size(cube);
	record_timezone(draft, cube);
	return cube;
}
