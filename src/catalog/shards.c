/*
 * shards.c
 *	  What a cube comes to on the shards of its fact table.
 *
 * Only the coordinator's lookups are known to be the ones that a query means. So
 * a shard's cube is of the fact table alone, by the foreign keys, and the lookups
 * are joined to its answers. Whatever a shard could take to mean something else
 * is likewise replaced by the columns that it reads.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "aggregate/formula.h"
#include "catalog/assembly.h"
#include "catalog/expression.h"
#include "catalog/shards.h"
#include "catalog/star.h"
#include "settings.h"

/* Comparisons and casts between the kinds of time need only the zone, which is sent along. */
static bool
is_foreign_to_shard(Oid function, void *call)
{
	Oid *types;
	int count;

	if (function >= FirstGenbkiObjectId || func_volatile(function) == PROVOLATILE_VOLATILE)
		return true;
	if (func_volatile(function) == PROVOLATILE_IMMUTABLE ||
		depends_only_on_timezone(function, call))
		return false;

	Oid result = get_func_signature(function, &types, &count);

	for (int i = 0; i < count; i++)
		if (!is_time_type(types[i]))
			return true;
	return count == 0 || (result != BOOLOID && !is_time_type(result));
}

bool
has_own_collation(Oid collation)
{
	return OidIsValid(collation) && collation != DEFAULT_COLLATION_OID;
}

static bool
names_catalog_objects(Oid type)
{
	return strncmp(format_type_be(type), "reg", strlen("reg")) == 0;
}

static bool
has_case_test(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CaseTestExpr) || expression_tree_walker(node, has_case_test, context));
}

bool
is_fixed_for_scan(Node *node)
{
	return !IsA(node, List) && !IsA(node, TargetEntry) && !IsA(node, CaseWhen) &&
		   !IsA(node, Aggref) && !contain_var_clause(node) && !has_case_test(node, NULL);
}

static bool
must_stay(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varlevelsup == 0 ? ((Var *) node)->varattno <= 0
													: exprType(node) >= FirstGenbkiObjectId;
		case T_List:
		case T_TargetEntry:
		case T_CaseTestExpr:
			break;
		case T_CoerceViaIO:
		case T_XmlExpr:
			return !is_fixed_for_scan(node) || exprType(node) >= FirstGenbkiObjectId;
		default:
			if (exprType(node) >= FirstGenbkiObjectId || names_catalog_objects(exprType(node)) ||
				exprType(node) == RECORDOID || exprType(node) == RECORDARRAYOID ||
				has_own_collation(exprCollation(node)) ||
				has_own_collation(exprInputCollation(node)))
				return true;
			if (is_fixed_for_scan(node))
				return false;
			if (check_functions_in_node(node, is_foreign_to_shard, node))
				return true;
	}
	return expression_tree_walker(node, must_stay, context);
}

bool
is_shippable(Node *expression)
{
	return !must_stay(expression, NULL);
}

static bool
is_for_shards(void *expression)
{
	return bms_is_subset(star_tables_of(expression), bms_make_singleton(1)) &&
		   is_shippable(expression);
}

static void
add_dimension(Cube *projection, Expr *expression)
{
	if (projection->nkeys == MAX_KEYS || cube_find_key(projection, expression) >= 0)
		return;
	cube_add_key(projection, "key", expression);
	projection->ndimensions++;
}

static void
add_inputs(Cube *projection, Node *expression)
{
	if (is_for_shards(expression) && contain_var_clause(expression))
	{
		add_dimension(projection, (Expr *) expression);
		return;
	}
	foreach_ptr(Var, column, pull_vars_of_level(expression, 0))
		if (column->varno == 1)
			add_dimension(projection, (Expr *) column);
}

/* A set's members mean something only where it is stored, so the shards group by the values. */
static void
add_part(Cube *projection, const MeasurePart *part)
{
	if (part->measure.function == MEASURE_DISTINCT)
		add_inputs(projection, (Node *) call_argument(part->call));
	else if (part->measure.function != MEASURE_TRANSITION && is_for_shards(part->call))
		cube_add_measure(projection, "measure", part->call);
}

void
cube_project_onto_shards(Cube *cube)
{
	Cube *projection = copy_of(cube);

	projection->ntables = 1;
	projection->ndimensions = projection->nkeys = 0;
	projection->matched_keys = 0;
	projection->filters = projection->measures = NIL;
	projection->layout = layout_create();
	for (int d = 0; d < cube->ndimensions; d++)
		add_inputs(projection, (Node *) cube->keys[d].expression);
	for (int t = 1; t < cube->ntables; t++)
		foreach_ptr(JoinKey, key, cube->tables[t].join_keys)
			foreach_ptr(Var, column, pull_vars_of_level((Node *) key->foreign, 0))
				add_inputs(projection, (Node *) column);
	foreach_ptr(Node, filter, cube->filters)
		if (is_for_shards(filter))
			projection->filters = lappend(projection->filters, filter);
		else
			add_inputs(projection, filter);
	foreach_ptr(CubeMeasure, measure, cube->measures)
		foreach_ptr(MeasurePart, part, measure->parts)
			add_part(projection, part);
	cube->on_shards = projection;
	cube_refuse(cube, ERRCODE_WRONG_OBJECT_TYPE, NULL,
				"Do this on each shard, to the cube that cubeext.shard_statements() gives it.",
				"the cube's data are on its shards");
}

static char *
find_option(List *options, const char *name, char *otherwise)
{
	foreach_ptr(DefElem, option, options)
		if (strcmp(option->defname, name) == 0)
			return defGetString(option);
	return otherwise;
}

char *
shard_table_option(Oid shard, const char *option)
{
	return find_option(GetForeignTable(shard)->options, option,
					   strcmp(option, "table_name") == 0
						   ? get_rel_name(shard)
						   : get_namespace_name(get_rel_namespace(shard)));
}

char *
shard_table_name(Oid shard)
{
	return quote_qualified_identifier(shard_table_option(shard, "schema_name"),
									  shard_table_option(shard, "table_name"));
}

char *
shard_column_name(Oid fact_table, Oid shard, AttrNumber number)
{
	char *name = get_attname(fact_table, number, false);

	return find_option(GetForeignColumnOptions(shard, get_attnum(shard, name)), "column_name",
					   name);
}

char *
shard_from_item(Oid fact_table, Oid shard, Node *expressions)
{
	char *table = shard_table_name(shard);
	StringInfo columns = makeStringInfo();
	Bitmapset *seen = NULL;
	bool renamed = false;

	foreach_ptr(Var, column, pull_vars_of_level(expressions, 0))
	{
		char *name = get_attname(fact_table, column->varattno, false);
		char *remote = shard_column_name(fact_table, shard, column->varattno);

		if (bms_is_member(column->varattno, seen))
			continue;
		appendStringInfo(columns, "%s%s AS %s", seen ? ", " : "", quote_identifier(remote),
						 quote_identifier(name));
		seen = bms_add_member(seen, column->varattno);
		renamed |= strcmp(name, remote) != 0;
	}
	return renamed ? psprintf("(SELECT %s FROM %s) shard", columns->data, table) : table;
}

char *
shard_deparse(Oid fact_table, Node *expression)
{
	int nest_level = NewGUCNestLevel();

	set_portable_output();
	set_until_nest_ends("search_path", "pg_catalog");
	set_until_nest_ends("standard_conforming_strings", "on");

	char *text =
		deparse_expression(expression, deparse_context_for("shard", fact_table), false, false);

	AtEOXact_GUC(true, nest_level);
	return text;
}
