/*
 * levels.h
 *	  The walk through a statement's levels, and the choice of a cube for each.
 */
#ifndef CUBEEXT_LEVELS_H
#define CUBEEXT_LEVELS_H

#include "rewrite/match.h"
#include "rewrite/rewrite.h"
#include "settings.h"

typedef enum LevelKind
{
	TOP_LEVEL,
	IN_FROM,
	IN_EXPRESSION
} LevelKind;

/* How much the query around a level sees of its rows. */
typedef enum Interest
{
	ALL_ROWS,
	DISTINCT_ROWS,
	ANY_ROW
} Interest;

typedef struct Rewrite
{
	RewriteMode mode;
	bool thorough; /* find out all that the executor would */
	bool under_aggregate;
	List *outer_levels;
	bool filtered_above;
	bool where_above;
	bool aggregate_reads_cte;
	Outcome outcome;
	List *cubes_used;
	bool found_gap;
	Query *statement;
	Query *alternative; /* the statement before a rewrite that may not pay */
	int verdicts_in_both;
} Rewrite;

static inline bool
aggregates_rows(const Query *query)
{
	return query->commandType == CMD_SELECT && query->setOperations == NULL &&
		   (query_is_grouped(query) || query->distinctClause != NIL);
}

/* levels.c. Returns what inline_ctes() does. */
extern Query *visit_statement(Query *query, Rewrite *rewrite);

/* choice.c */
extern void rewrite_level(Query *query, LevelKind kind, Interest interest, Rewrite *rewrite);

/* Marks the verdicts from "first" on as not used after all. */
extern void retract_verdicts(Outcome *outcome, int first, const char *reason);

/* Raises the error of cubeext.rewrite = require, if the table has cubes. */
extern void refuse_fact_table(Oid table, const Outcome *outcome);

#endif
