/*
 * pending.h
 *	  Logged fact rows, grouped into segments in memory.
 */
#ifndef CUBEEXT_PENDING_H
#define CUBEEXT_PENDING_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "aggregate/measure.h"
#include "catalog/cube.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "lattice/dimset.h"
#include "lattice/range.h"
#include "storage/segment.h"

/* The keys and the accumulators that are wanted of them. */
typedef struct Needs
{
	DimSet keys;
	const StateLayout *layout; /* with arguments */
} Needs;

/* Some pending changes to one region. Its segment has one cuboid. */
typedef struct PendingPart
{
	Position position; /* in the region */
	RowSummary summary;

	OpenSegment open;
} PendingPart;

/* Returns PendingParts in the current context. Any error of the cube's expressions is raised. */
extern List *pending_group(const Cube *cube, Needs needs, List *regions, const LogEntries *entries,
						   Snapshot snapshot);

/* Locks the lookups that it, or lookup_changes_read(), would read. False if that means waiting. */
extern bool pending_lock_lookups(const Cube *cube, Needs needs, const LogEntries *entries);

#endif
