/*
 * session.h
 *	  One command's changes to a manifest.
 *
 * The order matters:
 *
 *	1. take the cube's maintenance lock, and lock its tables against DDL;
 *	2. install any missing watch, which waits out that table's writers;
 *	3. take a snapshot, and make sure that no partition has come before it;
 *	4. build from that snapshot, and delete the log entries that it sees.
 *
 * A write that the snapshot does not see has thus left an entry that stays.
 */
#ifndef CUBEEXT_SESSION_H
#define CUBEEXT_SESSION_H

#include "nodes/pg_list.h"

#include "build/build.h"
#include "catalog/cube.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "lattice/range.h"

typedef struct Maintenance
{
	const Cube *cube;
	Manifest *manifest;
	Builder builder;
	List *old_relations;
	bool folded;  /* log entries were deleted */
	bool widened; /* the cube may answer queries that it could not */
} Maintenance;

/* Calls the function as the cube's owner, between steps 3 and 4, and writes the manifest. */
extern void maintain(Oid cube, bool install,
					 void (*function)(Maintenance *maintenance, void *argument), void *argument);

/* Frees the manifest's list of regions, though not the regions. */
extern void maintenance_assign(Maintenance *maintenance, Region region);

/* Those that overlap a range, in a list that outlasts assignments. */
extern List *maintenance_regions(const Maintenance *maintenance, Range range);

/* Sets the builder's count of the rows outside a range. */
extern Builder *maintenance_builder(Maintenance *maintenance, Range range);

/*
 * Stops here while another session holds the advisory lock hashtext(name), if
 * cubeext.wait_points is on.
 */
extern void wait_point(const char *name);

/* policy.c. "more" is of rows that the regions do not have yet. */
extern Position merge_horizon(const Maintenance *maintenance, RowSummary more);

/* Segments that end at or before this have expired. */
extern Position retention_cutoff(const Maintenance *maintenance, RowSummary more);

/* Widens a range to whole cells and segments. */
extern Range widen_to_segments(const Maintenance *maintenance, Range range);

/* Applies retention and auto_merge, and combines layers. */
extern void apply_policies(Maintenance *maintenance);

/* Makes one layer of all that are in a range, whose regions must all be covered. */
extern bool merge_range(Maintenance *maintenance, Range range);

#endif
