/*
 * advisor.h
 *	  Finds what would make cubes better, by trying it.
 *
 * The advisor has no rules of its own for what a cube answers. It applies a
 * statement to a draft, and has the planner hook match the queries against that.
 * Each finding's statement is tried on the result of those before it, so they
 * can be run in order.
 *
 * A query is analyzed as the role that sent it, and a table is sampled as its
 * owner. Nothing that a less trusted role has written passes from one to the other.
 */
#ifndef CUBEEXT_ADVISOR_H
#define CUBEEXT_ADVISOR_H

#include "utils/builtins.h"

#include "build/sample.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "ddl/statement.h"
#include "rewrite/match.h"
#include "workload/sample_query.h"
#include "workload/uses.h"

/* A cube cannot do much for a smaller table. */
#define MIN_ADVISED_ROWS 1000

/* Nor for a query whose groups, or filtered values, are over this share of the rows. */
#define MAX_USEFUL_SHARE 0.25

/* A query of the workload. */
typedef struct Asked
{
	SampleQuery sample;
	QueryKey key; /* zero unless it is logged */
	int64 calls;
	double total_ms;
	List *cubes;	  /* the OIDs of those that answer it */
	Oid missed_table; /* invalid if cubes answer it, or will */
	Oid caller;		  /* of advise() */
} Asked;

typedef struct Finding
{
	Oid cube; /* invalid for a new one */
	const char *finding;
	const char *evidence;
	const char *statement;
} Finding;

/* A definition that is not stored. It is never changed in place, so a copy keeps its state. */
typedef struct Trial
{
	const char *name;
	Draft *draft;
	Cube *cube;
	List *clauses;	/* of ALTER CUBE, that have led to it */
	List *too_fine; /* Vars that are not to become dimensions as they are */
} Trial;

/* trial.c. These are false, and change nothing, if PostgreSQL or cubeext would refuse. */
extern bool trial_create(Trial *trial, const char *statement);
extern bool trial_of_cube(Trial *trial, const Cube *cube);
extern bool trial_alter(Trial *trial, const char *format, ...) pg_attribute_printf(2, 3);
extern bool trial_set_groups(Trial *trial, List *groups);

/* A copy that can be changed; one group of all the dimensions if it has none. */
extern List *trial_groups(const Trial *trial);

/* NULL if the table's rows make the definition fail. */
extern Sample *trial_sample(const Trial *trial);

/* False if a fact row, of all or of a sample, makes the last measure fail. */
extern bool trial_computes_last_measure(const Trial *trial, bool on_every_row);

/* How a query fits a cube. */
typedef struct Fit
{
	List *matches;	   /* one for each level that reads the fact table */
	bool binds;		   /* there are some, and they lack nothing */
	List *uses;		   /* CubeUses, of the levels that lack nothing */
	List *cut_columns; /* the raw times of which some expression varies within its bucket */
	bool cuts_bounds;  /* a bound lies within a bucket */
} Fit;

/* It is valid until the next call. */
extern Fit trial_fit(const Trial *trial, const Asked *asked);

/* CountedUses of all the levels that bind. */
extern List *trial_uses(const Trial *trial, List *workload);

/* needs.c */

/* Adds what the queries lack, and returns those that it then answers. */
extern List *trial_grow(Trial *trial, List *workload);

/* Those of them that a cuboid would speed up. */
extern List *worth_answering(const Trial *trial, const Sample *sample, List *workload);

/* The sets of dimensions that would save much work, beside the cuboids of these keys. */
extern DimSets missing_cuboids(const Cube *cube, const Sample *sample, List *uses, DimSets stored);

/* trust.c. Has it the privileges of both the caller of advise() and the current user? */
extern bool role_is_trusted(Oid role, Oid caller);

/* Are all its functions, operators and types those of such roles? */
extern bool is_trusted(Node *expression, Oid caller);

/* For the current user. */
extern void check_may_analyze_as(Oid role);

/* grains.c */
extern void check_buckets(const Match *match, ParamListInfo parameters, Fit *fit);

/* Adds the coarsest bucket of a column that serves the queries; if "exactly", that none cuts. */
extern bool trial_add_bucket(Trial *trial, Var *column, List *workload, bool exactly);

/* new_cube.c. NULL if no cube would help. */
extern Finding *propose_cube(Oid table, List *workload, List *earlier_findings);

/* A look at a cube, which leaves findings. */
typedef struct Review
{
	const Cube *cube;
	Trial trial;	/* has no draft unless the caller owns the cube */
	List *workload; /* the queries that it answers, or will */
	List *logged;	/* CountedUses, of all roles */
	const Manifest *manifest;
	List *regions;
	int64 fact_rows;
	int64 cardinalities[MAX_KEYS];
	List *findings;
	bool needs_refresh;
} Review;

/* review.c */
extern List *review_cube(const Cube *cube, List *workload, List *log, List *jobs, bool owned);
extern void review_report(Review *review, const char *finding, const char *evidence,
						  const char *statement);

/* Reports the trial's latest clause. */
extern void review_report_change(Review *review, const char *finding, const char *evidence);
extern char *describe_workload(List *workload);

/* dimensions.c */
extern void add_missing_members(Review *review, List *workload);
extern void replace_raw_times(Review *review);
extern void drop_useless_dimensions(Review *review);

/* CountedUses in terms of the trial, of the workload and of logged queries outside it. */
extern List *review_uses(const Review *review);

/* groups.c */

/* The calls that do not need a dimension, which is MANDATORY in each group that has theirs. */
extern int64 calls_burdened(const Cube *cube, List *uses, int dimension);

/* These are false if they find nothing to change. */
extern bool free_mandatory(Trial *trial, int dimension);
extern bool replace_in_groups(Trial *trial, int dimension, int replacement);
extern bool isolate_dimension(Trial *trial, int dimension);
extern void tighten_groups(Review *review, const Sample *sample);

/* storage.c */
extern void review_storage(Review *review);
extern void review_hits(Review *review);
extern void review_failures(Review *review, List *jobs);

/* StoredCuboids; none if no layer has the present design. */
extern List *largest_layer_cuboids(const Review *review);

/* Fewer calls say nothing of what is never needed. */
#define MIN_CALLS_SEEN 3

static inline bool
has_base_cuboid(const Cube *cube)
{
	return cube->options.base_cuboid &&
		   !dimsets_contain(&cube->design->dropped, cube_dimensions_of(cube, cube_base_keys(cube)));
}

static inline const char *
dimension_name(const Cube *cube, int dimension)
{
	return quote_identifier(cube->keys[dimension].name);
}

#endif
