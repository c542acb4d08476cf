/*
 * cuboids.c
 *	  Adds up the layers' cuboids that have the same keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "catalog/region.h"
#include "catalog/registry.h"
#include "insight/cuboids.h"
#include "lattice/dimset.h"
#include "scan/time_use.h"
#include "storage/segment.h"
#include "workload/uses.h"

static int
by_keys(const ListCell *a, const ListCell *b)
{
	return dimset_compare(((StoredCuboid *) lfirst(b))->keys, ((StoredCuboid *) lfirst(a))->keys);
}

static int
by_rows(const ListCell *a, const ListCell *b)
{
	uint64 left = ((StoredCuboid *) lfirst(a))->rows;
	uint64 right = ((StoredCuboid *) lfirst(b))->rows;

	return left != right ? (left > right) - (left < right) : by_keys(a, b);
}

static List *
add_layer(List *cuboids, const Cube *cube, const Layer *layer)
{
	OpenSegment open = registry_open_segment(layer->relation);
	List *merged = NIL;

	for (int i = 0; open.segment != NULL && i < open.segment->ncuboids; i++)
	{
		const Cuboid *cuboid = &open.segment->cuboids[i];

		cuboids = lappend(cuboids,
						  copy_of(&((StoredCuboid){cube_keys_of(cube, open.segment, cuboid->keys),
												   cuboid->run.rows, cuboid->run.bytes, i})));
	}
	registry_close_segment(open);
	list_sort(cuboids, by_keys);
	foreach_ptr(StoredCuboid, cuboid, cuboids)
	{
		StoredCuboid *last = merged ? llast(merged) : NULL;

		if (last == NULL || last->keys != cuboid->keys)
			merged = lappend(merged, cuboid);
		else
		{
			last->rows += cuboid->rows;
			last->bytes += cuboid->bytes;
			pfree(cuboid);
		}
	}
	list_free(cuboids);
	return merged;
}

static int
smallest_ancestor(List *cuboids, const StoredCuboid *cuboid)
{
	CHECK_FOR_INTERRUPTS();
	foreach_ptr(StoredCuboid, other, cuboids)
		if (other != cuboid && dimset_within(cuboid->keys, other->keys))
			return foreach_current_index(other);
	return -1;
}

List *
stored_cuboids(const Cube *cube, List *regions, List *uses)
{
	List *cuboids = NIL;

	foreach_ptr(Region, region, regions)
		foreach_ptr(Layer, layer, region->layers)
		{
			CHECK_FOR_INTERRUPTS();
			cuboids = add_layer(cuboids, cube, layer);
		}
	list_sort(cuboids, by_rows);
	foreach_ptr(StoredCuboid, cuboid, cuboids)
	{
		cuboid->parent = smallest_ancestor(cuboids, cuboid);
		foreach_ptr(CountedUse, counted, uses)
			cuboid->hits += counted->use.cuboid == cuboid->keys ? counted->cuboid_hits : 0;
	}
	return cuboids;
}

/* Then no two segments have a value in common, unless they are shorter than a bucket. */
static bool
follows_segments(const Cube *cube, int key)
{
	Bucketing bucketing;

	return equal(bucketing_of_key(cube, key, &bucketing) ? (Expr *) bucketing.column
														 : cube->keys[key].expression,
				 cube->segment_column);
}

static void
count_values(const Cube *cube, const Layer *layer, int64 *most)
{
	OpenSegment open = registry_open_segment(layer->relation);

	for (int i = 0; open.segment != NULL && i < open.segment->nkeys; i++)
		foreach_member(key, cube_keys_of(cube, open.segment, dimset_of(i)))
			most[key] = Max(most[key], dictionary_size(&open.segment->keys[i].dictionary));
	registry_close_segment(open);
}

void
stored_cardinalities(const Cube *cube, List *regions, int64 cardinalities[MAX_KEYS])
{
	memset(cardinalities, 0, sizeof(int64) * MAX_KEYS);
	foreach_ptr(Region, region, regions)
	{
		int64 most[MAX_KEYS] = {0};

		foreach_ptr(Layer, layer, region->layers)
			count_values(cube, layer, most);
		for (int key = 0; key < cube->nkeys; key++)
			cardinalities[key] = follows_segments(cube, key) ? cardinalities[key] + most[key]
															 : Max(cardinalities[key], most[key]);
	}
}
