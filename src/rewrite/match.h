/*
 * match.h
 *	  One attempt to answer one query level from one cube.
 *
 * The query's star is the fact table with the lookups that it joins as the
 * model does. That becomes a CubeScan. If nothing else is needed, the scan
 * finishes the aggregates. Otherwise it groups by whatever the rest of the
 * query reads, and the query's aggregates become roll-ups of the scan's.
 *
 * While matching, a Var of the star has its varno in the model, and a Var of
 * the n-th other table has FIRST_OTHER_TABLE + n. In the result, the scan is 1
 * and the other tables follow.
 */
#ifndef CUBEEXT_MATCH_H
#define CUBEEXT_MATCH_H

#include "catalog/star.h"
#include "rewrite/rewrite.h"
#include "scan/cube_scan.h"
#include "scan/reading.h"

#define FIRST_OTHER_TABLE (MAX_MODEL_TABLES + 1)

typedef enum MissKind
{
	MISS_NONE,
	MISS_CONSTRUCT, /* text: what the query has */
	MISS_DIMENSION, /* node: a column of the model */
	MISS_MEASURE,	/* node: an aggregate call */
	MISS_FILTER,
	MISS_GAP /* text: the reading's reason */
} MissKind;

typedef struct Miss
{
	MissKind kind;
	const char *text;
	Node *node;
} Miss;

/* A table of the query that stays above the scan. */
typedef struct OtherTable
{
	const StarTable *source;
	List *on;
} OtherTable;

typedef struct Match
{
	const Cube *cube;
	Query *query;
	Star *star;
	bool filtered_above; /* PostgreSQL may bring an outer query's condition down to this level */
	uint32 excluded_lookups; /* to be joined above the scan, as a bit per model table */
	bool rolls_up;
	bool needs_rollup; /* found while binding without it */
	Miss miss;

	/* Set by match_joins() */
	ModelJoins joins;
	int *varnos; /* by position in the star */
	List *others;
	List *conditions; /* all but the star's joins */

	/* The scan, as binding collects it. These lists are by column. */
	List *columns;
	List *sources; /* what each is in terms of the model */
	ScanRequest request;
	StateLayout *layout;
	DimSet dimensions;
	bool bounds_segments;
	List *filters; /* in terms of the model */

	/* The query above it */
	List *group_sources;
	List *group_results;
	List *residual;
	List *targets;
	Node *having;

	const char *cuboid;
	const char *partial_gap; /* why some rows come from the base tables, or NULL */
	GapKind gap_kind;
} Match;

/* Records the first miss, and returns false. */
extern bool match_miss(Match *match, MissKind kind, const char *text, void *node);

/* joins.c */
extern bool match_joins(Match *match, int fact_position);

/* One of the query's expressions, flattened and numbered for matching. */
extern Node *match_translate(Match *match, Node *expression);

/* bind.c. Each restates an expression in terms of the scan's columns, adding those it needs. */
extern bool runs_in_scan(Node *expression);
extern Expr *bind_in_scan(Match *match, Expr *expression);
extern Expr *bind_key(Match *match, Expr *expression);
extern Node *bind_row(Match *match, Node *expression);	  /* above the scan, for each of its rows */
extern Node *bind_result(Match *match, Node *expression); /* above the grouping */
extern Var *bind_column(Match *match, ScanColumn column, Expr *source, const char *name);

/* Is it a bound on a segment column that the cube has in no other way? */
extern bool bounds_only_segments(const Match *match, Expr *condition);

/* aggregates.c */
extern Node *bind_aggregate(Match *match, Aggref *call);

/* match.c. Takes one with its first four fields. The result can be applied, unless it has a miss.
 */
extern Match *match_cube(Match attempt, int fact_position, bool wants_names);

/* Is the cuboid large, while an index of the fact table leads with a dimension that the query
 * reads? */
extern bool match_rivals_index(const Match *match);

/* apply.c. Changes the query in place. */
extern void match_apply(Match *match);

/* reasons.c */
extern Verdict *match_verdict(const Match *match, bool used);

#endif
