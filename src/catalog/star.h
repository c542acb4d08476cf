/*
 * star.h
 *	  A FROM clause as lists of tables.
 *
 * Views, subqueries and inner joins dissolve, so a model and a query can be
 * compared however each is spelled. What is left is a group: its members joined
 * in list order, and filtered by its conditions. A member is a table, or the
 * group on one side of an outer join. A Var's varno is its table's position.
 */
#ifndef CUBEEXT_STAR_H
#define CUBEEXT_STAR_H

#include "nodes/parsenodes.h"

typedef struct StarGroup
{
	List *members;
	List *conditions;
	struct StarMember *member; /* that it is, unless it is the outermost */
	bool nullable;			   /* an outer join may find no row of it */
} StarGroup;

typedef struct StarMember
{
	StarGroup *group; /* that it is in */
	JoinType join;	  /* to those before it: INNER without a condition, LEFT or FULL */
	List *on;
	StarGroup *nested;

	/* For a table: a relation, or anything else that could not be dissolved */
	RangeTblEntry *rte;
	int position; /* from 1 */
	struct StarScope *scope;
} StarMember;

typedef struct Star
{
	StarGroup root;
	List *tables;
	List *relations; /* RTEs of all dissolved levels' tables and views, to carry their checks */
	List *checks;
	List *fenced;		 /* the conditions that a materialized CTE would have applied first */
	List *fenced_tables; /* those that it would have joined first */
	bool sorted;		 /* one of those levels had an ORDER BY */
	int expansions;		 /* of their columns, so far */
	bool has_sublinks;
	const char *refusal; /* if set, the construct that cannot be flattened; all else is void */
	struct StarScope *scope;
} Star;

/* The query is left as it is. It has been through the rewriter unless it is a model's. */
extern Star *star_flatten(Query *query, bool is_model);

/* A copy of one of the query's expressions, in terms of the tables. May set the refusal. */
extern Node *star_translate(Star *star, Node *expression);

/* Likewise for a table's entry, as one of the outermost query. */
extern RangeTblEntry *star_translate_entry(Star *star, const StarMember *table);

/* Invalid if it is the current user. */
extern Oid star_checked_as(const StarMember *table);

/* Does the subquery only join, filter and project? */
extern bool query_is_row_level(const Query *query);

/* The cubes on the tables of a query, and of such subqueries in its FROM. */
extern List *star_cubes(const Query *query);

/* Is it NULL where its columns are? Then an outer join can come before or after it. */
extern bool follows_nulls(Node *expression);

/* The positions of the tables that an expression reads. */
extern Bitmapset *star_tables_of(Node *expression);

/* Takes no lock. NULL if the relation is not a view, or is gone. */
extern Query *read_view_query(Oid view);

#endif
