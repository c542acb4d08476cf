/*
 * build.h
 *	  Writes a cube's layers: from fact rows, from logged changes, or from other layers.
 *
 * Nothing here touches the manifest.
 */
#ifndef CUBEEXT_BUILD_H
#define CUBEEXT_BUILD_H

#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "source/slicer.h"

/* A layer of fewer rows than this may hold only its base cuboid. */
#define FEW_LAYER_ROWS 100000

/* What the builds of one command have in common. */
typedef struct Builder
{
	const Cube *cube;
	int64 other_rows; /* fact rows in the rest of the cube, which share the budget */
	List *created;	  /* the OIDs of the relations */
	List *steps;
	uint64 spills;
} Builder;

/* build.c. Each returns a Region of one layer for every slice that has rows. */
extern List *build_from_table(Builder *builder, const Slicing *slicing);

/* False if an expression raises an error for some change. */
extern bool build_from_changes(Builder *builder, const Slicing *slicing, const LogEntries *entries,
							   List **regions);

/* combine.c. The rows of all the cuboids of some layers. */
extern int64 rows_of_layers(List *layers);

typedef struct Combination
{
	List *layers;
	bool complete; /* else the result holds only its base cuboid */
	bool nets_out; /* every deleted row is in the layers too */
} Combination;

/*
 * Do the layers have all the cube's keys and measures? If "exactly", all that its
 * design calls for?
 */
extern bool can_combine(const Cube *cube, List *layers, bool exactly);
extern Layer *build_from_layers(Builder *builder, const Combination *combination);

#endif
