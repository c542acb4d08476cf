/*
 * sources.h
 *	  The relations that hold a model's rows, and the triggers that watch them.
 *
 * These read the catalogs without locking any table, so a query never waits
 * for a lookup that it does not use.
 */
#ifndef CUBEEXT_SOURCES_H
#define CUBEEXT_SOURCES_H

#include "catalog/cube.h"
#include "lattice/range.h"

/* Fills table->leaves, or refuses a table whose writes cannot all be seen. */
extern bool sources_find_leaves(Cube *cube, ModelTable *table);

/* Fills in the leaves' tokens, and the hashes of them that the cube has. */
extern void sources_read_watches(Cube *cube);

/* Does the catalog still have those tokens, whatever invalidations have yet to come? */
extern bool sources_watches_hold(const Cube *cube);

/* Such a hash, which is never zero. */
extern uint64 sources_hash_leaves(List *leaves);
extern List *sources_lookup_leaves(const Cube *cube);

/* A partition's columns have its table's names, but may have other numbers. */
extern AttrNumber number_in_leaf(Oid table, AttrNumber number, Oid leaf);

/* A hash of when the relation, and each of its ancestors, became a partition. */
extern uint64 sources_attachment(Oid relid);

/* Where on the segment column the rows of a leaf of the fact table can lie. */
extern Range sources_leaf_bounds(const Cube *cube, Oid leaf);

#endif
