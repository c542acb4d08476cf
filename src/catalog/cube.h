/*
 * cube.h
 *	  A cube's definition, worked out from its view and its design.
 *
 * Expressions here are over the model's tables: varno 1 is the fact table.
 * Every lookup is stored as a LEFT join, with a hidden key that says whether
 * it matched, so inner, left and omitted joins can all be answered exactly.
 */
#ifndef CUBEEXT_CUBE_H
#define CUBEEXT_CUBE_H

#include "aggregate/measure.h"
#include "catalog/design.h"
#include "lattice/calendar.h"
#include "lattice/local_time.h"
#include "lattice/range.h"

#define MAX_MODEL_TABLES 32
#define MAX_JOIN_KEYS 16

typedef struct JoinKey
{
	OpExpr *condition; /* foreign = own */
	OpExpr *commuted;  /* own = foreign */
	Expr *foreign;	   /* over earlier tables */
	Expr *own;

	/* If the two are columns of equal values, and the cube uses just one: it, and the other. */
	Var *used;
	Var *twin;
} JoinKey;

/* A relation that holds rows of a model's table. */
typedef struct Leaf
{
	Oid relid;
	Range bounds; /* on the segment column */

	/* Of its watch; see watch.h */
	uint64 token;			   /* zero while some write could go unseen */
	TransactionId empty_as_of; /* who began it, if the leaf was empty then */
} Leaf;

typedef struct ModelTable
{
	Oid relid;
	char relkind;
	const char *alias;
	List *join_keys;
	int matched_key; /* for a lookup */
	List *leaves;
} ModelTable;

typedef struct CubeKey
{
	const char *name; /* NULL for a matched flag */
	Expr *expression;
	uint64 identity;
	uint32 tables; /* that it reads, as a bit each */
	bool needs_timezone;
	DimSet stored_as; /* itself, or the join keys for a DERIVED dimension */
} CubeKey;

typedef struct MeasurePart
{
	Aggref *call;
	Measure measure;
} MeasurePart;

typedef struct CubeMeasure
{
	const char *name;
	Aggref *call;
	List *parts; /* what is stored for it */
} CubeMeasure;

/* Why a definition, or the state of its tables, rules a cube out. */
typedef struct CubeProblem
{
	int sqlstate;
	const char *message;
	const char *hint;
	int location;
	const char *table; /* the alias of the one at fault, if any */
} CubeProblem;

typedef struct Cube
{
	Oid oid; /* invalid for a definition that is not stored */
	Query *query;
	CubeDesign *design;
	CubeOptions options;
	CubeProblem *problem; /* if set, the rest may be incomplete */

	int ntables;
	ModelTable tables[MAX_MODEL_TABLES];
	List *filters;
	Var *segment_column; /* or NULL; for a domain it has the base type */
	Expr *segment_value; /* the same, as a query must write it */
	Span every;
	List *relations; /* the OIDs of everything that it was worked out from */

	int ndimensions;
	int nkeys;
	CubeKey keys[MAX_KEYS];
	DimSet matched_keys;
	DimSet trailing_keys; /* queries seldom filter on these */

	List *measures;
	StateLayout *layout;

	/* If all the fact table's partitions are on other servers. It then has a problem here. */
	List *shards;			/* their OIDs */
	struct Cube *on_shards; /* what each of those stores; it has no problem */

	/* Only for a stored cube; see identity.c and sources.c. */
	Oid log;
	uint64 model_identity;
	uint64 lookup_tokens; /* a hash of them; zero if one is */
	uint64 fact_tokens;	  /* likewise, but never zero */
	uint64 design_identity;
	bool calls_user_functions;
} Cube;

extern void cube_raise_problem(const Cube *cube, ParseState *parse);

/* What in the cube depends on the time zone, or NULL. */
extern const char *cube_timezone_user(const Cube *cube);

/* The keys that a cuboid of these dimensions stores. */
extern DimSet cube_stored_keys(const Cube *cube, DimSet dimensions);

/* The dimensions that these keys give, and the DERIVED ones that bring a hidden one of them. */
extern DimSet cube_dimensions_of(const Cube *cube, DimSet keys);

/*
 * Keys are sorted by this. From few values to many, a filter on any of them can
 * skip blocks; those that nobody filters on would only be in the way.
 */
static inline uint64
cube_sort_rank(const Cube *cube, int key, uint32 cardinality)
{
	return (uint64) dimset_has(cube->trailing_keys, key) << 32 | cardinality;
}

/* All that it evaluates on its tables, as a List. */
extern Node *cube_expressions(const Cube *cube);

/* Every key that some cuboid could store. */
static inline DimSet
cube_base_keys(const Cube *cube)
{
	return cube_stored_keys(cube, dimset_first(cube->ndimensions));
}

/* The stored key with this expression or identity, or -1. */
extern int cube_find_key(const Cube *cube, const void *expression);
extern int cube_find_identity(const Cube *cube, uint64 identity);

/* The cube's keys for some of a segment's, less any that the cube no longer has. */
struct Segment;
extern DimSet cube_keys_of(const Cube *cube, const struct Segment *segment, DimSet segment_keys);
extern List *cube_key_names(const Cube *cube, DimSet keys);
extern char *cube_cuboid_name(const Cube *cube, DimSet keys);

/* segmenting.c. The cell size is for an integer column without EVERY. */
extern bool cube_chooses_cell_size(const Cube *cube);
extern Calendar cube_calendar(const Cube *cube, int64 cell_size);

/* Until the GUC nest level ends: the settings under which its expressions are evaluated. */
extern void cube_apply_settings(const Cube *cube);

#endif
