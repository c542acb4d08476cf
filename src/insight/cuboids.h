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
} StoredCuboid;

/* Fewest rows first, and a subset before a superset that has as many. */
extern List *stored_cuboids(const Cube *cube, List *regions);

#endif
