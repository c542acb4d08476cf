/*
 * shard_statements.c
 *	  cubeext.shard_statements(): the CREATE CUBE to run on each shard.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/cache.h"
#include "catalog/shards.h"
#include "ddl/statement.h"

static void
append_list(StringInfo out, const Cube *cube, const char *before, List *expressions,
			const char *between, const char *after)
{
	foreach_ptr(Node, expression, expressions)
		appendStringInfo(out, "%s%s", foreach_current_index(expression) == 0 ? before : between,
						 shard_deparse(cube->tables[0].relid, expression));
	appendStringInfoString(out, expressions ? after : "");
}

/* A shard has other dimensions, and its own tablespaces. */
static List *
options_for_shards(List *options)
{
	List *kept = NIL;

	foreach_ptr(DefElem, option, options)
		if (strcmp(option->defname, "cuboids") != 0 &&
			strcmp(option->defname, "base_cuboid") != 0 &&
			strcmp(option->defname, "tablespace") != 0)
			kept = lappend(kept, option);
	return kept;
}

static char *
shard_statement(const Cube *cube, Oid shard)
{
	char *name =
		makeObjectName(get_rel_name(cube->oid), shard_table_option(shard, "table_name"), NULL);
	StringInfo out = makeStringInfo();
	List *dimensions = NIL;
	List *measures = NIL;

	for (int d = 0; d < cube->ndimensions; d++)
		dimensions = lappend(dimensions, cube->keys[d].expression);
	foreach_ptr(CubeMeasure, measure, cube->measures)
		measures = list_append_unique(measures, measure->call);
	appendStringInfo(out, "CREATE OR REPLACE CUBE %s\n    FROM %s",
					 quote_qualified_identifier(shard_table_option(shard, "schema_name"), name),
					 shard_from_item(cube->tables[0].relid, shard,
									 (Node *) list_make4(dimensions, measures, cube->filters,
														 cube->segment_column)));
	append_list(out, cube, " WHERE ", cube->filters, " AND ", "");
	append_list(out, cube, "\n    DIMENSIONS (", dimensions, ", ", ")");
	append_list(out, cube, "\n    MEASURES (", measures, ", ", ")");
	append_list(out, cube, "\n    SEGMENT BY ",
				cube->segment_column ? list_make1(cube->segment_column) : NIL, "", "");
	append_every_and_options(out, cube->design->every, options_for_shards(cube->design->options));
	return out->data;
}

PG_FUNCTION_INFO_V1(cubeext_shard_statements);

Datum
cubeext_shard_statements(PG_FUNCTION_ARGS)
{
	const Cube *cube = cube_require(PG_GETARG_OID(0));
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	if (cube->on_shards == NULL)
		cube_raise_problem(cube, NULL);
	foreach_oid(shard, cube->shards)
		tuplestore_putvalues(
			result->setResult, result->setDesc,
			(Datum[]){
				CStringGetTextDatum(GetForeignServer(GetForeignTable(shard)->serverid)->servername),
				ObjectIdGetDatum(shard),
				CStringGetTextDatum(shard_statement(cube->on_shards, shard))},
			(bool[3]){false});
	return (Datum) 0;
}
