/*
 * tokens.c
 *	  A statement as tokens of the core scanner.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/builtins.h"

#include "ddl/tokens.h"

#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define UTF8_NO_BREAK_SPACE "\xC2\xA0"

const char *
skip_byte_order_mark(const char *text)
{
	Size length = strlen(UTF8_BYTE_ORDER_MARK);

	return GetDatabaseEncoding() == PG_UTF8 && strncmp(text, UTF8_BYTE_ORDER_MARK, length) == 0
			   ? text + length
			   : text;
}

static Token
classify(const char *source, int code, const core_YYSTYPE *value, int location)
{
	if (code == CORE_IDENT)
		return (Token){source[location] == '"' ? TOKEN_QUOTED_NAME : TOKEN_WORD, value->str,
					   location};
	if (code == CORE_UIDENT || code == CORE_USCONST)
		return (Token){code == CORE_UIDENT ? TOKEN_QUOTED_NAME : TOKEN_STRING, NULL, location};
	if (code >= CORE_FIRST_KEYWORD)
	{
		bool reserved = ScanKeywordCategories[ScanKeywordLookup(value->keyword, &ScanKeywords)] ==
						RESERVED_KEYWORD;

		return (Token){reserved ? TOKEN_RESERVED_WORD : TOKEN_WORD, value->keyword, location};
	}
	if (code == CORE_SCONST || code == CORE_FCONST)
		return (Token){code == CORE_SCONST ? TOKEN_STRING : TOKEN_NUMBER, value->str, location};
	if (code == CORE_ICONST)
		return (Token){TOKEN_NUMBER, psprintf("%d", value->ival), location};
	return (Token){TOKEN_OTHER, code < CORE_IDENT ? psprintf("%c", code) : "", location};
}

/* The scanner leaves a U& name or string to the parser. */
static char *
decode_escapes(const Tokens *tokens, const Token *first, const Token *end)
{
	char *select =
		psprintf("SELECT %.*s", end->location - first->location, tokens->source + first->location);
	ParseCallbackState callback;

	setup_parser_errposition_callback(&callback, tokens->parse, first->location);

	Node *statement = linitial_node(RawStmt, raw_parser(select, RAW_PARSE_DEFAULT))->stmt;
	Node *value = linitial_node(ResTarget, castNode(SelectStmt, statement)->targetList)->val;

	cancel_parser_errposition_callback(&callback);
	return IsA(value, ColumnRef) ? strVal(linitial(((ColumnRef *) value)->fields))
								 : strVal(&castNode(A_Const, value)->val);
}

/* Gives a text to the tokens that have none yet, and drops their UESCAPE clauses. */
static void
resolve_escapes(Tokens *tokens)
{
	Token *kept = tokens->tokens;
	const Token *next = kept;

	while (next->kind != TOKEN_END)
	{
		Token token = *next++;

		CHECK_FOR_INTERRUPTS();
		if (token.text == NULL)
		{
			next += token_is(next, "uescape") && next[1].kind == TOKEN_STRING ? 2 : 0;
			token.text = decode_escapes(tokens, &token, next);
		}
		*kept++ = token;
	}
	*kept = *next;
}

Tokens *
tokens_scan(const char *source)
{
	Tokens *result = palloc0_object(Tokens);
	StringInfo tokens = makeStringInfo();
	Token end = {TOKEN_END, "", (int) strlen(source)};
	bool ended = false;
	int depth = 0;
	core_yy_extra_type extra;
	core_YYSTYPE value;
	YYLTYPE location;

	result->source = source;
	result->parse = make_parsestate(NULL);
	result->parse->p_sourcetext = source;

	core_yyscan_t scanner = scanner_init(source, &extra, &ScanKeywords, ScanKeywordTokens);

	for (int code; (code = core_yylex(&value, &location, scanner)) != 0;)
	{
		CHECK_FOR_INTERRUPTS();
		if (code == ';' && tokens->len == 0)
			continue;
		if (code == ';')
		{
			end.location = ended ? end.location : location;
			ended = true;
			continue;
		}
		if (ended)
			ereport(
				ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("a cube statement must be sent by itself"),
				errhint(
					"To combine it with others, write SELECT cubeext.execute($$ ... $$) for each."),
				parser_errposition(result->parse, location));

		Token token = classify(source, code, &value, location);

		depth -= code == ')' || code == ']';
		token.depth = depth;
		depth += code == '(' || code == '[';
		appendBinaryStringInfo(tokens, (char *) &token, sizeof(token));
	}
	scanner_finish(scanner);
	appendBinaryStringInfo(tokens, (char *) &end, sizeof(end));
	result->tokens = (Token *) tokens->data;
	resolve_escapes(result);
	return result;
}

static bool
token_starts_with(const Token *token, const char *text, Size length)
{
	return (token->kind == TOKEN_WORD || token->kind == TOKEN_RESERVED_WORD ||
			token->kind == TOKEN_OTHER) &&
		   strlen(token->text) == length && pg_strncasecmp(token->text, text, length) == 0;
}

bool
token_is(const Token *token, const char *text)
{
	return token_starts_with(token, text, strlen(text));
}

bool
tokens_accept(Tokens *tokens, const char *words)
{
	int next = tokens->next;

	for (Size length; *words != '\0'; words += length + (words[length] == ' '))
	{
		length = strcspn(words, " ");
		if (!token_starts_with(&tokens->tokens[next++], words, length))
			return false;
	}
	tokens->next = next;
	return true;
}

void
tokens_expect(Tokens *tokens, const char *words)
{
	if (!tokens_accept(tokens, words))
		tokens_fail(tokens, isalpha((unsigned char) words[0]) ? words : psprintf("\"%s\"", words));
}

/* It comes with text that is pasted from a web page, and the scanner takes it for a letter. */
static bool
has_no_break_space(const Tokens *tokens)
{
	for (const Token *token = tokens->tokens; token->kind != TOKEN_END; token++)
		if (token->kind == TOKEN_WORD && strstr(token->text, UTF8_NO_BREAK_SPACE) != NULL)
			return GetDatabaseEncoding() == PG_UTF8;
	return false;
}

void
tokens_fail(const Tokens *tokens, const char *expected)
{
	const Token *token = tokens_peek(tokens);
	const char *start = tokens->source + token->location;

	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			token->kind == TOKEN_END
				? errmsg("syntax error at end of input")
				: errmsg("syntax error at or near \"%.*s\"",
						 (int) Min(token[1].location - token->location, strcspn(start, " \t\r\n")),
						 start),
			has_no_break_space(tokens)
				? errdetail(
					  "The statement has a no-break space (U+00A0), which does not separate words.")
				: 0,
			errhint("Expected %s.", expected), parser_errposition(tokens->parse, token->location));
}

const Token *
tokens_name(Tokens *tokens, const char *expected)
{
	const Token *token = tokens_peek(tokens);

	if (token->kind != TOKEN_WORD && token->kind != TOKEN_QUOTED_NAME &&
		!(token->kind == TOKEN_RESERVED_WORD && token_is(token - 1, ".")))
		tokens_fail(tokens, expected);
	return &tokens->tokens[tokens->next++];
}

typedef struct Fragment
{
	const char *source;
	int start;
} Fragment;

/* The parser has counted a character for every byte that was blanked. */
static void
correct_position(void *argument)
{
	const Fragment *fragment = argument;

	if (geterrposition() > fragment->start)
		errposition(geterrposition() - fragment->start +
					pg_mbstrlen_with_len(fragment->source, fragment->start));
}

Node *
tokens_parse_fragment(const Tokens *tokens, const char *prefix, int start, int end)
{
	char *padded = psprintf("%-*s%.*s", start, prefix, end - start, tokens->source + start);
	ErrorContextCallback callback = {error_context_stack, correct_position,
									 &(Fragment){tokens->source, start}};

	Assert((int) strlen(prefix) <= start);
	error_context_stack = &callback;

	List *statements = raw_parser(padded, RAW_PARSE_DEFAULT);

	error_context_stack = callback.previous;
	pfree(padded);
	return linitial_node(RawStmt, statements)->stmt;
}
