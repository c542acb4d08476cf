/*
 * registry.h
 *	  Which relations belong to a cube: its segments and its change log.
 *
 * A segment serves the snapshots that see its row published. Its relation is
 * dropped by a later transaction, and only when no reader holds it.
 */
#ifndef CUBEEXT_REGISTRY_H
#define CUBEEXT_REGISTRY_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "catalog/cube.h"
#include "storage/segment.h"

typedef struct SegmentRow
{
	Oid cube;
	Oid relation;
	bool published;
	uint64 signature; /* the cube's, when it was built */
	uint64 design_identity;
	int64 rows; /* of all cuboids */
	int64 size_bytes;
	int64 source_rows;
	int64 source_bytes;
	BuildAlgorithm algorithm;
	double overlap_ratio;
	int64 spills;
	TimestampTz built_at;
	double build_seconds;

	/* Not columns */
	ItemPointerData tid;
	bool written_by_us;
} SegmentRow;

/* A NULL snapshot gives the latest committed state, with this transaction's changes. */
extern SegmentRow *registry_published(Oid cube, Snapshot snapshot);

/* Where segments go. Raises an error unless the current user may create them there. */
extern Oid registry_tablespace(const Cube *cube);

/* Creates an empty relation for a segment that has its keys, and fills in its columns and measures.
 */
extern Relation registry_create_segment(const Cube *cube, Segment *segment);

/* These need the cube's maintenance lock. Publishing a segment withdraws the one before. */
extern void registry_publish(const SegmentRow *row);
extern void registry_drop_superseded(Oid cube);
extern void registry_drop_segments(Oid cube);
extern void registry_set_owner(Oid cube, Oid owner);

/* The cubes that have a segment which is no longer published. */
extern List *registry_cubes_to_sweep(void);

extern Oid registry_find_log(Oid cube);
extern Oid registry_create_log(Oid cube);

/* Conflicts with itself and with ALTER and DROP, but not with queries or writes. */
#define MAINTENANCE_LOCK ShareUpdateExclusiveLock

#endif
