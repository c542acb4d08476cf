/*
 * tokens.h
 *	  A statement as tokens of the core scanner, with a cursor over them.
 */
#ifndef CUBEEXT_TOKENS_H
#define CUBEEXT_TOKENS_H

#include "lib/stringinfo.h"
#include "nodes/parsenodes.h"
#include "parser/parse_node.h"

#define MAX_STATEMENT_BYTES (1024 * 1024)

/* scanner.h promises these numbers. Keywords follow the operators. */
enum
{
	CORE_IDENT = 258,
	CORE_UIDENT = 259,
	CORE_FCONST = 260,
	CORE_SCONST = 261,
	CORE_USCONST = 262,
	CORE_XCONST = 264, /* the last kind of string */
	CORE_ICONST = 266,
	CORE_FIRST_KEYWORD = 275
};

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_RESERVED_WORD,
	TOKEN_QUOTED_NAME,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_OTHER
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	const char *text; /* words are in lower case; "" for an operator of several characters */
	int location;
	int depth; /* of the brackets around it */
} Token;

typedef struct Tokens
{
	const char *source;
	ParseState *parse; /* for error positions */
	Token *tokens;	   /* ends with a TOKEN_END */
	int next;
} Tokens;

/* What follows the byte order mark that an editor may have put first. */
extern const char *skip_byte_order_mark(const char *text);

/* Semicolons around the statement are dropped; a second one is an error. */
extern Tokens *tokens_scan(const char *source);

static inline const Token *
tokens_peek(const Tokens *tokens)
{
	return &tokens->tokens[tokens->next];
}

/* Is it this unquoted word or punctuation mark? */
extern bool token_is(const Token *token, const char *text);

/* Skips these blank-separated words or marks, if all come next. */
extern bool tokens_accept(Tokens *tokens, const char *words);
extern void tokens_expect(Tokens *tokens, const char *words);
pg_noreturn extern void tokens_fail(const Tokens *tokens, const char *expected);
extern const Token *tokens_name(Tokens *tokens, const char *expected);

/*
 * Hands source[start, end) to PostgreSQL's parser, with "prefix" at the start of
 * the blanks before it. Locations in the result are those in the source.
 */
extern Node *tokens_parse_fragment(const Tokens *tokens, const char *prefix, int start, int end);

#endif
