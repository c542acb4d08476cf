/*
 * expression.h
 *	  Which expressions a cube may store.
 */
#ifndef CUBEEXT_EXPRESSION_H
#define CUBEEXT_EXPRESSION_H

#include "catalog/cube.h"

/* "needs_timezone" is NULL where the time zone may not matter. */
extern bool cube_check_expression(Cube *cube, Node *expression, bool *needs_timezone);

extern bool cube_check_measure(Cube *cube, Aggref *part);

/* Is the function STABLE for no other reason than the time zone? */
extern bool depends_only_on_timezone(Oid function, const Node *call);
extern bool calls_user_function(Node *expression);

#endif
