/*
 * grammar.c
 *	  Parses cube statements. FROM clauses and expressions go to PostgreSQL's parser.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"

#include "ddl/statement.h"

#define OPERATOR_CHARACTERS "~!@#^&|`?+-*/%<>="
#define MAX_OPERATOR_RUN 1000

static void
check_limit(const Tokens *tokens, List *list, int limit, const char *things)
{
	if (list_length(list) >= limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a cube can have at most %d %s", limit, things),
				errhint("Split it into several cubes."),
				parser_errposition(tokens->parse, tokens_peek(tokens)->location));
}

static RangeVar *
parse_cube_name(Tokens *tokens)
{
	const Token *first = tokens_name(tokens, "the name of a cube");
	const Token *second =
		tokens_accept(tokens, ".") ? tokens_name(tokens, "the name of a cube") : NULL;

	return makeRangeVar(second ? pstrdup(first->text) : NULL,
						pstrdup((second ? second : first)->text), first->location);
}

/*
 * Parses the tokens from "first" to the cursor as the rest of a SELECT, which may
 * have only some clauses.
 */
static SelectStmt *
parse_select(Tokens *tokens, int first, bool is_model)
{
	SelectStmt *select = (SelectStmt *) tokens_parse_fragment(
		tokens, "SELECT ", tokens->tokens[first].location, tokens_peek(tokens)->location);
	SelectStmt *allowed = makeNode(SelectStmt);

	allowed->targetList = is_model ? NIL : list_copy_head(select->targetList, 1);
	allowed->fromClause = is_model ? select->fromClause : NIL;
	allowed->whereClause = is_model ? select->whereClause : NULL;
	if (!equal(select, allowed) || (!is_model && select->targetList == NIL))
	{
		tokens->next = first;
		tokens_fail(tokens, is_model ? "only FROM and WHERE before DIMENSIONS"
									 : "an expression, perhaps with AS and a name");
	}
	return select;
}

static SelectStmt *
parse_model(Tokens *tokens)
{
	int first = tokens->next;

	tokens_expect(tokens, "FROM");
	for (const Token *token = tokens_peek(tokens);
		 token->depth != 0 || !token_is(token, "dimensions") || !token_is(token + 1, "(") ||
		 token_is(token - 1, "as");
		 token++, tokens->next++)
		if (token->kind == TOKEN_END)
			tokens_fail(tokens, "DIMENSIONS and a list in parentheses");

	SelectStmt *model = parse_select(tokens, first, true);

	/* Analysis compares every table's name with every other's. */
	check_limit(tokens, list_copy_tail(model->fromClause, 1), MAX_MODEL_TABLES, "tables");
	return model;
}

/* After anything else, the word DERIVED is a name. */
static bool
can_end_column(const Token *token)
{
	if (token->kind == TOKEN_RESERVED_WORD)
		return token_is(token, "end") || token_is(token, "null") || token_is(token, "true") ||
			   token_is(token, "false") || token_is(token - 1, "as") || token_is(token - 1, ".");
	return token->kind != TOKEN_OTHER || token_is(token, ")") || token_is(token, "]");
}

static bool
ends_in_star(const Node *value)
{
	return (IsA(value, ColumnRef) && IsA(llast(((const ColumnRef *) value)->fields), A_Star)) ||
		   (IsA(value, A_Indirection) &&
			IsA(llast(((const A_Indirection *) value)->indirection), A_Star));
}

/*
 * Parses up to the next comma or closing parenthesis. "derived" is NULL where that
 * word is not allowed.
 */
static ResTarget *
parse_column(Tokens *tokens, bool *derived)
{
	int first = tokens->next;
	int depth = tokens->tokens[first - 1].depth + token_is(&tokens->tokens[first - 1], "(");
	const Token *token = tokens_peek(tokens);

	for (; token->kind != TOKEN_END && token->depth >= depth &&
		   !(token->depth == depth && token_is(token, ","));
		 token++)
		tokens->next++;
	if (tokens->next == first)
		tokens_fail(tokens, "an expression");

	bool marked = derived != NULL && tokens->next - first > 1 && token_is(token - 1, "derived") &&
				  can_end_column(token - 2);

	tokens->next -= marked;

	ResTarget *column = linitial(parse_select(tokens, first, false)->targetList);

	if (ends_in_star(column->val))
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("a cube cannot list columns by \"*\""),
			errhint("Name each column. For a range without a bound, write MINVALUE or MAXVALUE."),
			parser_errposition(tokens->parse, column->location));
	tokens->next += marked;
	if (derived != NULL)
		*derived = marked;
	return column;
}

static void
parse_dimension(Tokens *tokens, CubeStatement *statement)
{
	bool derived;

	check_limit(tokens, statement->dimensions, MAX_DIMENSIONS, "dimensions");
	statement->dimensions = lappend(statement->dimensions, parse_column(tokens, &derived));
	if (derived)
		statement->derived |= dimset_of(list_length(statement->dimensions) - 1);
}

static void
parse_measure(Tokens *tokens, CubeStatement *statement)
{
	check_limit(tokens, statement->measures, MAX_MEASURES, "measures");
	statement->measures = lappend(statement->measures, parse_column(tokens, NULL));
}

static void
parse_list(Tokens *tokens, void (*parse_item)(Tokens *tokens, CubeStatement *statement),
		   CubeStatement *statement)
{
	tokens_expect(tokens, "(");
	do
		parse_item(tokens, statement);
	while (tokens_accept(tokens, ","));
	tokens_expect(tokens, ")");
}

static List *
parse_names(Tokens *tokens, bool may_be_empty)
{
	List *names = NIL;

	if (may_be_empty && tokens_accept(tokens, "( )"))
		return NIL;
	tokens_expect(tokens, "(");
	do
		names = lappend(names, unconstify(Token *, tokens_name(tokens, "the name of a dimension")));
	while (tokens_accept(tokens, ","));
	tokens_expect(tokens, ")");
	return names;
}

static void
parse_group_item(Tokens *tokens, CubeStatement *statement)
{
	GroupClause *group = llast(statement->groups);
	ItemClause *item = palloc0_object(ItemClause);
	const Token *name = tokens_name(tokens, "a dimension, MANDATORY, HIERARCHY or JOINT");

	for (GroupItemKind kind = ITEM_MANDATORY; kind <= ITEM_JOINT; kind++)
		if (token_is(name, group_item_keywords[kind]) && token_is(tokens_peek(tokens), "("))
			item->kind = kind;
	item->names = item->kind == ITEM_PLAIN ? list_make1(unconstify(Token *, name))
										   : parse_names(tokens, false);
	group->items = lappend(group->items, item);
}

static void
parse_groups(Tokens *tokens, CubeStatement *statement)
{
	while (tokens_accept(tokens, "AGGREGATION GROUP"))
	{
		GroupClause *group = palloc_object(GroupClause);

		check_limit(tokens, statement->groups, MAX_GROUPS, "aggregation groups");
		*group = (GroupClause){NIL, MAX_DIMENSIONS};
		statement->groups = lappend(statement->groups, group);
		parse_list(tokens, parse_group_item, statement);
		if (!tokens_accept(tokens, "MAX DIMENSIONS"))
			continue;

		const Token *limit = tokens_peek(tokens);

		if (limit->kind != TOKEN_NUMBER || limit->text[strspn(limit->text, "0123456789")] != '\0')
			tokens_fail(tokens, "a whole number");
		group->max_dimensions = (int) Min(strtod(limit->text, NULL), MAX_DIMENSIONS);
		tokens->next++;
	}
}

/* A name without a value means "on", as in CREATE TABLE. */
static void
parse_option(Tokens *tokens, CubeStatement *statement)
{
	const Token *name = tokens_name(tokens, "the name of an option");
	const char *value = "on";

	if (statement->kind != ALTER_CUBE_RESET_OPTIONS && tokens_accept(tokens, "="))
	{
		tokens_accept(tokens, "INTERVAL");

		const Token *token = tokens_peek(tokens);

		if (token->kind == TOKEN_END || token->kind == TOKEN_OTHER)
			tokens_fail(tokens, "a word, a number or a quoted string");
		value = token->text;
		tokens->next++;
		if (token->kind == TOKEN_NUMBER && tokens_peek(tokens)->kind == TOKEN_WORD)
			tokens_fail(tokens, "quotes around a value with a unit");
	}
	statement->options = lappend(
		statement->options,
		makeDefElem(pstrdup(name->text), (Node *) makeString(pstrdup(value)), name->location));
}

/* A quoted interval, with or without the word INTERVAL; or a number, a unit, or both. */
static const char *
parse_span(Tokens *tokens)
{
	bool quoted = tokens_accept(tokens, "INTERVAL");
	const Token *first = tokens_peek(tokens);

	if (first->kind != TOKEN_STRING &&
		(quoted || (first->kind != TOKEN_NUMBER && first->kind != TOKEN_WORD)))
		tokens_fail(tokens, "a span, such as '1 month' or 1000");
	tokens->next++;
	if (first->kind == TOKEN_WORD || tokens_peek(tokens)->kind != TOKEN_WORD)
		return first->text[0] ? first->text : " ";
	return psprintf("%s %s", first->text, tokens->tokens[tokens->next++].text);
}

static void
parse_segment_by(Tokens *tokens, CubeStatement *statement)
{
	ColumnRef *column = makeNode(ColumnRef);

	column->location = tokens_peek(tokens)->location;
	do
		column->fields =
			lappend(column->fields,
					makeString(pstrdup(tokens_name(tokens, "a column of the fact table")->text)));
	while (tokens_accept(tokens, "."));
	if (tokens_peek(tokens)->kind == TOKEN_OTHER)
		tokens_fail(tokens, "a column rather than an expression; EVERY says how long a segment is");
	statement->segment_column = (Node *) column;
	if (tokens_accept(tokens, "EVERY"))
		statement->every = parse_span(tokens);
}

static Node *
parse_bound(Tokens *tokens)
{
	tokens_expect(tokens, "(");

	const ResTarget *bound = parse_column(tokens, NULL);

	if (bound->name != NULL)
	{
		tokens->next--;
		tokens_fail(tokens, "\")\"");
	}
	tokens_expect(tokens, ")");
	return bound->val;
}

static void
parse_range(Tokens *tokens, CubeStatement *statement)
{
	if (!tokens_accept(tokens, "FROM"))
		return;
	statement->from = parse_bound(tokens);
	tokens_expect(tokens, "TO");
	statement->to = parse_bound(tokens);
}

static void
parse_named_cuboids(Tokens *tokens, CubeStatement *statement)
{
	for (;;)
	{
		bool added = tokens_accept(tokens, "CUBOID");
		List **cuboids = added ? &statement->added_cuboids : &statement->dropped_cuboids;

		if (!added && !tokens_accept(tokens, "NO CUBOID"))
			return;
		check_limit(tokens, *cuboids, MAX_NAMED_CUBOIDS, "named cuboids");
		*cuboids = lappend(*cuboids, parse_names(tokens, true));
	}
}

static void
parse_create(Tokens *tokens, CubeStatement *statement)
{
	statement->kind = CREATE_CUBE;
	statement->replace = tokens_accept(tokens, "OR REPLACE");
	tokens_expect(tokens, "CUBE");
	statement->if_not_exists = tokens_accept(tokens, "IF NOT EXISTS");
	statement->name = parse_cube_name(tokens);
	statement->model = parse_model(tokens);
	tokens_expect(tokens, "DIMENSIONS");
	parse_list(tokens, parse_dimension, statement);
	if (tokens_accept(tokens, "MEASURES"))
		parse_list(tokens, parse_measure, statement);
	parse_groups(tokens, statement);
	parse_named_cuboids(tokens, statement);
	if (tokens_accept(tokens, "SEGMENT BY"))
		parse_segment_by(tokens, statement);
	if (token_is(tokens_peek(tokens), "with") && token_is(tokens_peek(tokens) + 1, "(") &&
		tokens_accept(tokens, "WITH"))
		parse_list(tokens, parse_option, statement);
	statement->no_data = tokens_accept(tokens, "WITH NO DATA");
	if (!statement->no_data)
		tokens_accept(tokens, "WITH DATA");
	if (tokens_peek(tokens)->kind != TOKEN_END)
		tokens_fail(
			tokens,
			"MEASURES, AGGREGATION GROUP, CUBOID, SEGMENT BY, WITH (options) or WITH NO DATA, in that order");
}

/* Parses everything after the word CUBE as the same statement for a view. */
static void
parse_as_view(Tokens *tokens, CubeStatement *statement, const char *prefix)
{
	while (tokens_peek(tokens)->kind != TOKEN_END)
		tokens->next++;
	statement->view_statement =
		tokens_parse_fragment(tokens, prefix, tokens->tokens[1].location + (int) strlen("CUBE"),
							  tokens_peek(tokens)->location);
}

static StatementKind
parse_member_change(Tokens *tokens, CubeStatement *statement, bool add)
{
	if (tokens_accept(tokens, "CUBOID"))
	{
		*(add ? &statement->added_cuboids : &statement->dropped_cuboids) =
			list_make1(parse_names(tokens, true));
		return add ? ALTER_CUBE_ADD_CUBOID : ALTER_CUBE_DROP_CUBOID;
	}

	bool dimension = tokens_accept(tokens, "DIMENSION");

	if (!dimension && !tokens_accept(tokens, "MEASURE"))
		tokens_fail(tokens, add ? "DIMENSION, MEASURE or CUBOID"
								: "DIMENSION, MEASURE, CUBOID or SEGMENTS");
	if (!add)
	{
		statement->member = tokens_name(tokens, "a name");
		return dimension ? ALTER_CUBE_DROP_DIMENSION : ALTER_CUBE_DROP_MEASURE;
	}
	(dimension ? parse_dimension : parse_measure)(tokens, statement);
	return dimension ? ALTER_CUBE_ADD_DIMENSION : ALTER_CUBE_ADD_MEASURE;
}

static void
parse_alter(Tokens *tokens, CubeStatement *statement)
{
	statement->name = parse_cube_name(tokens);

	const Token *verb = tokens_peek(tokens);

	if (tokens_accept(tokens, "RENAME TO") || tokens_accept(tokens, "SET SCHEMA") ||
		tokens_accept(tokens, "OWNER TO"))
	{
		statement->kind = ALTER_CUBE_VIEW;
		if (tokens_peek(tokens)->kind != TOKEN_END &&
			tokens->tokens[++tokens->next].kind != TOKEN_END)
			tokens_fail(tokens, "the end of the statement");
		parse_as_view(tokens, statement, "ALTER VIEW");
	}
	else if (tokens_accept(tokens, "MERGE") || tokens_accept(tokens, "DROP SEGMENTS"))
	{
		statement->kind = token_is(verb, "merge") ? ALTER_CUBE_MERGE : ALTER_CUBE_DROP_SEGMENTS;
		parse_range(tokens, statement);
	}
	else if (tokens_accept(tokens, "ADD") || tokens_accept(tokens, "DROP"))
		statement->kind = parse_member_change(tokens, statement, token_is(verb, "add"));
	else if (tokens_accept(tokens, "ENABLE") || tokens_accept(tokens, "DISABLE"))
		statement->kind = token_is(verb, "enable") ? ALTER_CUBE_ENABLE : ALTER_CUBE_DISABLE;
	else if (tokens_accept(tokens, "OPTIMIZE"))
		statement->kind = ALTER_CUBE_OPTIMIZE;
	else if (tokens_accept(tokens, "RESET AGGREGATION GROUP"))
		statement->kind = ALTER_CUBE_SET_GROUPS;
	else if (tokens_accept(tokens, "SET") || tokens_accept(tokens, "RESET"))
	{
		if (token_is(verb, "set"))
			parse_groups(tokens, statement);
		statement->kind = statement->groups		  ? ALTER_CUBE_SET_GROUPS
						  : token_is(verb, "set") ? ALTER_CUBE_SET_OPTIONS
												  : ALTER_CUBE_RESET_OPTIONS;
		if (statement->groups == NIL)
			parse_list(tokens, parse_option, statement);
	}
	else
		tokens_fail(
			tokens,
			"ADD, DROP, MERGE, OPTIMIZE, SET, RESET, ENABLE, DISABLE, RENAME TO or OWNER TO");
}

static void
check_size(const char *text)
{
	if (strnlen(text, MAX_STATEMENT_BYTES + 1) > MAX_STATEMENT_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a cube statement can be at most %d bytes long", MAX_STATEMENT_BYTES),
				errhint("Move long expressions into IMMUTABLE functions."));

	/* The scanner takes quadratic time over such a run, and cannot be cancelled meanwhile. */
	for (const char *at = text; (at = strpbrk(at, OPERATOR_CHARACTERS)) != NULL;
		 at += strspn(at, OPERATOR_CHARACTERS))
		if (strspn(at, OPERATOR_CHARACTERS) > MAX_OPERATOR_RUN)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a cube statement can have at most %d operator characters in a row",
						   MAX_OPERATOR_RUN),
					errhint("Break them up with blanks, or use repeat() for a string."),
					errposition(pg_mbstrlen_with_len(text, (int) (at - text)) + 1));
}

CubeStatement *
statement_parse(const char *text)
{
	const char *start = skip_byte_order_mark(text);

	check_size(text);

	/* With a blank for the mark, error positions stay right. */
	Tokens *tokens = tokens_scan(start == text ? text : psprintf(" %s", start));
	CubeStatement *statement = palloc0_object(CubeStatement);

	statement->parse = tokens->parse;
	if (tokens_accept(tokens, "CREATE"))
		parse_create(tokens, statement);
	else if (tokens_accept(tokens, "ALTER CUBE"))
		parse_alter(tokens, statement);
	else if (tokens_accept(tokens, "REFRESH CUBE"))
	{
		statement->kind = REFRESH_CUBE;
		statement->name = parse_cube_name(tokens);
		statement->full = tokens_accept(tokens, "FULL");
		if (!statement->full)
			parse_range(tokens, statement);
	}
	else if (tokens_accept(tokens, "DROP CUBE"))
	{
		statement->kind = DROP_CUBE;
		tokens_accept(tokens, "IF EXISTS");
		statement->name = parse_cube_name(tokens);
		parse_as_view(tokens, statement, "DROP VIEW");
	}
	else
		tokens_fail(tokens, "CREATE CUBE, ALTER CUBE, REFRESH CUBE or DROP CUBE");
	if (tokens_peek(tokens)->kind != TOKEN_END)
		tokens_fail(tokens, "the end of the statement");
	return statement;
}

const char *
statement_tag(const CubeStatement *statement)
{
	switch (statement->kind)
	{
		case CREATE_CUBE:
			return "CREATE CUBE";
		case REFRESH_CUBE:
			return "REFRESH CUBE";
		case DROP_CUBE:
			return "DROP CUBE";
		default:
			return "ALTER CUBE";
	}
}
