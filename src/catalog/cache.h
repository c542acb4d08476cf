/*
 * cache.h
 *	  Finds cubes. One stays valid until the end of the transaction. No lock is taken.
 */
#ifndef CUBEEXT_CACHE_H
#define CUBEEXT_CACHE_H

#include "catalog/cube.h"

extern Cube *cube_get(Oid oid); /* NULL unless the relation is a cube */
extern Cube *cube_require(Oid oid);
extern Cube *cube_reload(Oid oid); /* from the catalogs as they are this moment */
extern List *cubes_on_table(Oid fact_table);
extern List *all_cubes(void);
extern uint64 cube_cache_generation(void); /* changes whenever a cube may have */

/*
 * While there is one, it is the only cube, and has the OID below. Queries are
 * matched against it as against any other, but it answers none.
 */
#define SUPPOSED_CUBE PG_UINT32_MAX
extern Cube *supposed_cube;

/* Makes the cube's fact table lead to it, and every backend plan afresh. */
extern void cube_announce(const Cube *cube);

#endif
