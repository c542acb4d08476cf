/*
 * star.h
 *	  A FROM clause as a flat list of tables.
 *
 * Views, subqueries and join nesting dissolve, so a model and a query can be
 * compared however each is spelled. The rows are the cross product of the
 * tables that are not nullable, left-joined to the others in list order, and
 * filtered by the conditions. A Var's varno is its table's position, from 1.
 */
#ifndef CUBEEXT_STAR_H
#define CUBEEXT_STAR_H

#include "nodes/parsenodes.h"

typedef struct StarTable
{
	RangeTblEntry *rte; /* a relation, or anything else that could not be dissolved */
	int depth;			/* how many subqueries down it was */
	bool nullable;
	List *on; /* if nullable */
} StarTable;

typedef struct Star
{
	List *tables;
	List *conditions;
	List
		*relations; /* the relation RTEs of all dissolved levels: they carry the privilege checks */
	bool dissolved; /* there was such a level */
	const char *refusal; /* if set, the construct that cannot be flattened; all else is void */
	struct StarScope *scope;
} Star;

/* The query is left as it is. It has been through the rewriter unless "expand_views". */
extern Star *star_flatten(Query *query, bool expand_views);

/* A copy of one of the query's expressions, in terms of the tables. May set the refusal. */
extern Node *star_translate(Star *star, Node *expression);

/* The positions of the tables that an expression reads. */
extern Bitmapset *star_tables_of(Node *expression);

/* Takes no lock. NULL if the relation is not a view, or is gone. */
extern Query *read_view_query(Oid view);

#endif
