/*
 * assembly.h
 *	  Puts a Cube together from a query and a design.
 */
#ifndef CUBEEXT_ASSEMBLY_H
#define CUBEEXT_ASSEMBLY_H

#include "catalog/cube.h"
#include "catalog/star.h"

/* Never raises an error for a bad definition: see "problem". */
extern Cube *cube_from_query(Query *query, CubeDesign *design);

/* The rest are the steps of that. */
extern int cube_add_key(Cube *cube, const char *name, Expr *expression);
extern void cube_add_measure(Cube *cube, const char *name, Aggref *call);

/* Records the first problem, and returns false. */
extern bool cube_refuse(Cube *cube, int sqlstate, const void *where, const char *hint,
						const char *format, ...) pg_attribute_printf(5, 6);

/* model.c */
extern bool model_from_star(Cube *cube, Star *star);
extern void model_find_twins(Cube *cube);

/* segmenting.c */
extern bool cube_read_segmenting(Cube *cube, Star *star);

/* identity.c */
extern void cube_assign_identities(Cube *cube);

#endif
