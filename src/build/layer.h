/*
 * layer.h
 *	  The steps that every layer goes through, whatever its rows come from.
 */
#ifndef CUBEEXT_LAYER_H
#define CUBEEXT_LAYER_H

#include "datatype/timestamp.h"

#include "build/build.h"
#include "build/cuboids.h"
#include "build/plan.h"
#include "build/sample.h"
#include "build/team.h"
#include "catalog/cube.h"
#include "catalog/region.h"
#include "lattice/dimset.h"
#include "storage/key_set.h"
#include "storage/segment.h"
#include "storage/store.h"

typedef struct LayerBuild
{
	Builder *builder;
	const Cube *cube;
	Team *team;
	TimestampTz started;
	int order[MAX_KEYS]; /* the cube's key for each of the segment's */
	Segment segment;
	KeySetBuilder key_sets[MAX_MODEL_TABLES * KEY_SET_KINDS];
	CuboidPlan plan;
	CuboidWork *work;
	Layer layer;
} LayerBuild;

/* Creates the relation, once the order is set. */
extern void layer_create(LayerBuild *build);
extern void layer_add_key_sets(LayerBuild *build, Store *store, const KeySet *key_sets);

/* Chooses the cuboids. Without a sample, a layer that is not complete gets only the base cuboid. */
extern void layer_plan(LayerBuild *build, Sample *sample);

/* With splits the base cuboid is always a task, if only as an ancestor for the others. */
extern void layer_create_work(LayerBuild *build, int nsplits, int ninputs, bool fast);

/* Builds the cuboids, and completes the relation. */
extern Layer *layer_finish(LayerBuild *build);

extern DimSet layer_keys_of(const LayerBuild *build, DimSet cube_keys);

/*
 * Runs a function with a team, whose steps then go to the builder. "pages" is how
 * much there is to read.
 */
extern void with_team(Builder *builder, uint64 pages, void (*function)(Team *team, void *argument),
					  void *argument);

/* The "pages" for logged or stored rows. None if they are too few for workers. */
extern uint64 rows_as_pages(int64 rows);

#endif
