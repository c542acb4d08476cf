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

#include "aggregate/formula.h"
#include "catalog/model_query.h"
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
	MISS_FILTER,	/* node: the cube's conditions that the query lacks */
	MISS_GAP		/* text: the reading's reason */
} MissKind;

typedef struct Miss
{
	MissKind kind;
	const char *text;
	Node *node;
} Miss;

typedef struct Match
{
	const Cube *cube;
	Query *query;
	Star *star;
	bool filtered_above; /* PostgreSQL may bring an outer query's condition down to this level */
	List *outer_levels;	 /* the innermost first */
	uint32 excluded_lookups; /* to be joined above the scan, as a bit per model table */
	bool rolls_up;
	bool needs_rollup; /* found while binding without it */
	Miss miss;		   /* the first of */
	List *misses;

	/* Set by match_joins() */
	ModelJoins joins;
	bool nullable;	  /* an outer join may find no row of the scan */
	Oid checked_as;	  /* the role of the view that the fact table is read through, if any */
	int *varnos;	  /* by position in the star */
	List *twins;	  /* the JoinKeys that have one, of the inner joins */
	List *others;	  /* the RTEs that stay above the scan */
	FromExpr *from;	  /* of the result; its quals are lists, and its joins have no entries yet */
	FromExpr *around; /* the innermost one that has the scan */
	List *conditions; /* of that one, but for the star's joins */

	/* The scan, as binding collects it. These lists are by column. */
	List *columns;
	List *sources; /* what each is in terms of the model */
	ScanRequest request;
	ScanSpec *header; /* of its spec */
	StateLayout *layout;
	DimSet dimensions;
	List *filters; /* in terms of the model */

	/* The query above it */
	List *group_sources;
	List *group_results;
	List *targets;
	Node *having;

	DimSet cuboid_keys;
	const char *partial_gap; /* why some rows come from the base tables, or NULL */
	GapKind gap_kind;
	bool may_lose; /* to the plain query, so that their costs should be compared */
	bool must_lose;
} Match;

/* Returns false. */
extern bool match_miss(Match *match, MissKind kind, const char *text, void *node);

/* Records a miss if the expression has one. */
extern void refuse_volatile(Match *match, void *expression);

/* ctes.c. Returns the statement as it was, if it inlined one that PostgreSQL would materialize. */
extern Query *inline_ctes(Query *statement);
extern bool has_materializable_copy(Query *statement);

/* guards.c. Will the planner replace this outer column by an expression that may fail? */
extern bool outer_column_may_fail(const Match *match, Var *column);

/* Could a condition raise an error on a row that a materialized CTE would have kept from it? */
extern bool breaks_fence(Match *match, const StarMember *fact, List *fenced);

/* A scan runs its subqueries first, so a condition without columns must keep it from starting. */
extern void guard_subqueries(Match *match);

/* joins.c */
extern bool match_joins(Match *match, int fact_position);

/* Those of its conditions that come from a materialized CTE. */
extern List *match_fenced_conditions(const Match *match);

/* One of the query's expressions, flattened and numbered for matching. */
extern Node *match_translate(Match *match, Node *expression);

/* bind.c. Each restates an expression in terms of the scan's columns, adding those it needs. */
extern bool runs_in_scan(const Match *match, Node *expression);
extern Expr *bind_in_scan(Match *match, Expr *expression);
extern Expr *bind_key(Match *match, Expr *expression);
extern Node *bind_row(Match *match, Node *expression);	  /* above the scan, for each of its rows */
extern Node *bind_result(Match *match, Node *expression); /* above the grouping */
extern Var *bind_column(Match *match, ScanColumn column, Expr *source, const char *name);
extern int count_keys(const Match *match);

/* Would bind_row() succeed? With "joins_lookups", if lookups were joined above the scan. */
extern bool can_bind_row(const Match *match, void *expression, bool joins_lookups);

/* Is it the test by which a subquery's rows are told from those that an outer join makes up? */
extern bool is_row_marker(const Node *node);

/* Is it a bound on a segment column that the cube has in no other way? */
extern bool bounds_only_segments(const Match *match, Expr *condition);

/* conditions.c */
extern void bind_conditions(Match *match);

/* grouping.c. The first takes the place of match_translate() for what is above the grouping. */
extern Node *translate_grouped(Match *match, Node *expression);
extern List *split_having(Match *match);
extern void bind_group_keys(Match *match);
extern void bind_order(Match *match);

static inline bool
query_is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

/* aggregates.c */
extern Node *bind_aggregate(Match *match, Aggref *written);
extern Node *bind_measure(Match *match, Aggref *stored);

/* partials.c */
typedef struct Derivation
{
	const Match *match;
	const Aggref *call;
	bool joins_lookups;
	bool nullable;
	int depth_left; /* of operations, each of which can double the formula */
	Expr **missing; /* is set to an argument for which a measure would help */
} Derivation;

/* The value, or NULL where the count is zero. */
extern Expr *unless_none(Expr *count, Expr *value);

extern bool cube_stores(const Cube *cube, const Aggref *call);

/*
 * For one row of the scan, an argument's count, sum, minimum, maximum or (for
 * MEASURE_VARIANCE) sum of squares, in terms of dimensions and stored calls.
 * NULL if they do not give it. Sums are bigint, numeric or double precision.
 */
extern Expr *derive_partial(Derivation derivation, MeasureFunction part, Expr *argument);

/*
 * match.c. Takes one with its first five fields. The result can be applied, unless
 * it has a miss.
 */
extern Match *match_cube(Match attempt, int fact_position, bool thorough);

/* estimate.c. It may find that the scan cannot finish the aggregates. */
extern void estimate_scan(Match *match, const Reading *reading);

/* apply.c. Changes the query in place. */
extern void match_apply(Match *match);

/* reasons.c. As it would be written in the cube's definition; NULL if it cannot be. */
extern char *deparse_in_model(const Cube *cube, Node *expression);

#endif
