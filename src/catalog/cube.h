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

#define MAX_MODEL_TABLES 32
#define MAX_JOIN_KEYS 16

typedef struct JoinKey
{
	OpExpr *condition; /* foreign = own */
	OpExpr *commuted;  /* own = foreign */
	Expr *foreign;	   /* over earlier tables */
	Expr *own;
} JoinKey;

typedef struct ModelTable
{
	Oid relid;
	char relkind;
	const char *alias;
	List *join_keys;
	int matched_key; /* for a lookup */
	List *leaves;	 /* the relations that hold its rows */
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

typedef struct CubeMeasure
{
	const char *name;
	Aggref *call;
	Measure measure;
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
	uint64 attachments; /* a hash of when each partition was attached */
	List *relations;	/* the OIDs of everything that it was worked out from */

	int ndimensions;
	int nkeys;
	CubeKey keys[MAX_KEYS];
	DimSet matched_keys;

	List *measures;
	StateLayout *layout;

	/* Only for a stored cube; see identity.c and sources.c. */
	Oid log;
	uint64 signature; /* of the model and of its triggers; 0 while some write could go unseen */
	uint64 design_identity;
} Cube;

/* cube.c. Never raises an error for a bad definition: see "problem". */
extern Cube *cube_from_query(Query *query, CubeDesign *design);
extern void cube_raise_problem(const Cube *cube, ParseState *parse);

/* Records the first problem, and returns false. */
extern bool cube_refuse(Cube *cube, int sqlstate, const void *where, const char *hint,
						const char *format, ...) pg_attribute_printf(5, 6);

/* The keys that a cuboid of these dimensions stores. */
extern DimSet cube_stored_keys(const Cube *cube, DimSet dimensions);

/* The stored key with this expression or identity, or -1. */
extern int cube_find_key(const Cube *cube, const void *expression);
extern int cube_find_identity(const Cube *cube, uint64 identity);

/* The names of a segment's keys, in the cube's order, less any that the cube no longer has. */
struct Segment;
extern List *cube_key_names(const Cube *cube, const struct Segment *segment, DimSet keys);
extern char *cube_cuboid_name(const Cube *cube, const struct Segment *segment, DimSet keys);

/* model.c */
struct Star;
extern bool model_from_star(Cube *cube, struct Star *star);

/* expression.c. "needs_timezone" is NULL where the time zone may not matter. */
extern bool cube_check_expression(Cube *cube, Node *expression, bool *needs_timezone);

/* identity.c. Returns that of the model. */
extern uint64 cube_assign_identities(Cube *cube);

/* cache.c. A cube stays valid until the end of the transaction. No lock is taken. */
extern Cube *cube_get(Oid oid); /* NULL unless the relation is a cube */
extern Cube *cube_require(Oid oid);
extern List *cubes_on_table(Oid fact_table);
extern List *all_cubes(void);

/* Makes the cube's fact table lead to it, and every backend plan afresh. */
extern void cube_announce(const Cube *cube);
extern char *cube_name(Oid oid);
extern List *relation_dependents(Oid relid); /* its rows of pg_depend */
extern void check_cube_ownership(Oid oid);	 /* passes if it is gone */
extern Oid relation_owner(Oid relid);		 /* invalid if it is gone */

/* model_query.c: SELECT over the base tables, for whatever a cube cannot be trusted with. */

typedef struct ModelJoins
{
	uint32 present; /* a bit per table */
	uint32 inner;
} ModelJoins;

extern Query *model_query(const Cube *cube, ModelJoins joins, List *filters);

/* Adds a range table entry for a join of two FROM items, and returns the join. */
extern Node *query_add_join(Query *query, Node *left, Node *right, JoinType type, List *conditions);

/* Each adds an output column; the first also groups by it. */
extern void query_add_key(Query *query, Expr *key);
extern void query_add_output(Query *query, Expr *expression);

/* Call last. Keeps apart keys that are equal but print differently, such as 1.0 and 1.00. */
extern void query_group_by_images(Query *query);

#endif
