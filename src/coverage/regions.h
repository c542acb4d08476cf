/*
 * regions.h
 *	  What a manifest's regions are worth, given what has happened to the tables since.
 */
#ifndef CUBEEXT_REGIONS_H
#define CUBEEXT_REGIONS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "aggregate/measure.h"
#include "catalog/cube.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "lattice/dimset.h"
#include "source/slicer.h"

/* After TRUNCATE, partition DDL and lapses of capture, none of which follow MVCC. */
extern List *regions_after_ddl(const Cube *cube, const Manifest *manifest, Snapshot snapshot);

/* Whatever is covered in the range, widened to whole segments, becomes lost. */
extern List *regions_lose(List *regions, Range range);

/* A hash of all that this depends on, apart from the manifest. */
extern uint64 regions_basis(const Cube *cube, Snapshot snapshot);

/* Records in a manifest that its regions are of the cube's present model and leaves. */
extern void regions_settle(const Cube *cube, Manifest *manifest);

/* Would that leave its leaves as they are? */
extern bool regions_are_settled(const Cube *cube, const Manifest *manifest);

/* Adds the effect of some LookupChanges to the regions' staleness, in place. */
extern void regions_judge(List *regions, List *lookup_changes);

/* Each covered region is a target, not to be cut. */
extern Slicing *regions_slicing(List *regions);

/*
 * Marks what the entries make stale, in place. Returns a Slice for each region
 * that they have fact rows for.
 */
extern List *regions_survey(const Cube *cube, List *regions, const LogEntries *entries,
							Snapshot snapshot, bool trusted);

/* Why a region cannot answer for some keys and accumulators, to follow "the cube"; or NULL. */
extern const char *region_gap(const Cube *cube, const Region *region, DimSet keys,
							  const StateLayout *layout);

#endif
