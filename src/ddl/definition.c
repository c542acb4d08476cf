/*
 * definition.c
 *	  cubeext.definition(): a cube as a CREATE CUBE statement.
 *
 * PostgreSQL deparses the view, and its text is cut at the top-level commas and keywords.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "catalog/cache.h"
#include "catalog/relations.h"
#include "ddl/statement.h"

typedef struct ViewText
{
	List *columns;
	char *model;
	char *segment_column;
} ViewText;

static char *
text_between(const char *source, const Token *first, const Token *end)
{
	int length = end->location - first->location;

	while (length > 0 && scanner_isspace(source[first->location + length - 1]))
		length--;
	return pnstrdup(source + first->location, length);
}

/* In the first pair after a token. */
static char *
text_in_parentheses(const char *source, const Token *token)
{
	while (!token_is(token, "("))
		token++;

	const Token *end = token;

	while (!token_is(end, ")"))
		end++;
	return text_between(source, token + 1, end);
}

static ViewText
cut_view(Oid view)
{
	char *source = view_text(view, true);
	const Token *first = tokens_scan(source)->tokens + 1;
	const Token *from = NULL;
	ViewText parts = {0};

	for (const Token *token = first; token->kind != TOKEN_END; token++)
	{
		bool starts_model = token_is(token, "from") && !token_is(token - 1, "distinct");

		if (token->depth > 0)
			continue;
		if (from == NULL && (starts_model || token_is(token, ",")))
		{
			parts.columns = lappend(parts.columns, text_between(source, first, token));
			first = token + 1;
			from = starts_model ? token : NULL;
		}
		else if (from != NULL && token_is(token, "group") && token_is(token + 1, "by"))
			parts.model = text_between(source, from, token);
		else if (parts.model != NULL && token_is(token, "having") && !token_is(token - 1, "."))
			parts.segment_column = text_in_parentheses(source, token);
	}
	return parts;
}

static void
append_dimensions(StringInfo out, const Cube *cube, List *dimensions)
{
	foreach_int(dimension, dimensions)
		appendStringInfo(out, "%s%s", foreach_current_index(dimension) > 0 ? ", " : "",
						 quote_identifier(cube->keys[dimension].name));
}

static void
append_group(StringInfo out, const Cube *cube, const AggregationGroup *group)
{
	appendStringInfoString(out, "AGGREGATION GROUP (");
	foreach_ptr(GroupItem, item, group->items)
	{
		appendStringInfoString(out, foreach_current_index(item) > 0 ? ", " : "");
		if (item->kind != ITEM_PLAIN)
			appendStringInfo(out, "%s (", group_item_keywords[item->kind]);
		append_dimensions(out, cube, item->dimensions);
		appendStringInfoString(out, item->kind != ITEM_PLAIN ? ")" : "");
	}
	appendStringInfoChar(out, ')');
	if (group->max_dimensions < MAX_DIMENSIONS)
		appendStringInfo(out, " MAX DIMENSIONS %d", group->max_dimensions);
}

void
append_groups(StringInfo out, const Cube *cube, List *groups, const char *separator)
{
	foreach_ptr(AggregationGroup, group, groups)
	{
		appendStringInfoString(out, separator);
		append_group(out, cube, group);
	}
}

void
append_cuboids(StringInfo out, const Cube *cube, const char *keyword, const DimSets *cuboids)
{
	for (int i = 0; i < cuboids->count; i++)
	{
		appendStringInfo(out, "\n    %s (", keyword);
		append_dimensions(out, cube, dimset_members(cuboids->sets[i]));
		appendStringInfoChar(out, ')');
	}
}

void
append_every_and_options(StringInfo out, const char *every, List *options)
{
	if (every != NULL)
		appendStringInfo(out, " EVERY %s", quote_literal_cstr(every));
	foreach_ptr(DefElem, option, options)
		appendStringInfo(out, "%s%s = %s",
						 foreach_current_index(option) == 0 ? "\n    WITH (" : ", ",
						 option->defname, quote_literal_cstr(strVal(option->arg)));
	appendStringInfoString(out, options ? ")" : "");
}

PG_FUNCTION_INFO_V1(cubeext_definition);

Datum
cubeext_definition(PG_FUNCTION_ARGS)
{
	/* The text and the design must be of one definition, and the name stay that cube's. */
	LockRelationOid(cube_require(PG_GETARG_OID(0))->oid, AccessShareLock);

	const Cube *cube = cube_require(PG_GETARG_OID(0));
	StringInfo out = makeStringInfo();

	/* A problem with its tables leaves the dimensions unread, and the rules without names. */
	if (cube->on_shards == NULL)
		cube_raise_problem(cube, NULL);

	ViewText parts = cut_view(cube->oid);

	appendStringInfo(out, "CREATE CUBE %s\n    %s", cube_name(cube->oid), parts.model);
	foreach_ptr(char, column, parts.columns)
	{
		int i = foreach_current_index(column);

		appendStringInfo(out, "%s%s%s",
						 i == 0					  ? "\n    DIMENSIONS ("
						 : i == cube->ndimensions ? ")\n    MEASURES ("
												  : ", ",
						 column,
						 i < cube->ndimensions && dimset_has(cube->design->derived, i) ? " DERIVED"
																					   : "");
	}
	appendStringInfoChar(out, ')');
	append_groups(out, cube, cube->design->groups, "\n    ");
	append_cuboids(out, cube, "CUBOID", &cube->design->added);
	append_cuboids(out, cube, "NO CUBOID", &cube->design->dropped);
	if (parts.segment_column != NULL)
		appendStringInfo(out, "\n    SEGMENT BY %s", parts.segment_column);
	append_every_and_options(out, cube->design->every, cube->design->options);
	PG_RETURN_TEXT_P(cstring_to_text(out->data));
}
