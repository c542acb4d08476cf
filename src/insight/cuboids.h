/*
 * cuboids.h
 *	  A cube's cuboids, summed over all its layers.
 */
#ifndef CUBEEXT_CUBOIDS_H
#define CUBEEXT_CUBOIDS_H

#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "lattice/dimset.h"

typedef struct StoredCuboid
{
	DimSet keys; /* the cube's; those that it no longer has are left out */
	uint64 rows;
	uint64 bytes;
	int number; /* in its layer, if there is only one */
	int64 hits;
	int parent; /* the place in the list of its smallest ancestor, or -1 */
} StoredCuboid;

/* Fewest rows first, and a subset before a superset that has as many. Takes CountedUses. */
extern List *stored_cuboids(const Cube *cube, List *regions, List *uses);

/*
 * For each of the cube's keys, the most values in any segment; for the segment
 * column, their sum.
 */
extern void stored_cardinalities(const Cube *cube, List *regions, int64 cardinalities[MAX_KEYS]);

#endif
