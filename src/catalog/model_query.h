/*
 * model_query.h
 *	  SELECT over the base tables, for whatever a cube cannot be trusted with.
 */
#ifndef CUBEEXT_MODEL_QUERY_H
#define CUBEEXT_MODEL_QUERY_H

#include "catalog/cube.h"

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
