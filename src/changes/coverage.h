/*
 * coverage.h
 *	  Decides whether a cube's segment gives the base tables' answer under a snapshot.
 */
#ifndef CUBEEXT_COVERAGE_H
#define CUBEEXT_COVERAGE_H

#include "catalog/registry.h"

typedef struct Coverage
{
	const char *gap; /* NULL if covered; else why not, to follow the cube's name */
	SegmentRow *row;
	Store *store; /* the open segment, if covered */
	Segment *segment;
} Coverage;

/* For a query. Never waits for a refresh. */
extern Coverage coverage_open(const Cube *cube, Snapshot snapshot);

/* For maintenance: the same, without regard to ENABLE or to this transaction's isolation. */
extern Coverage coverage_open_stored(const Cube *cube, Snapshot snapshot);

/* Its two halves, to inspect a cube that may be out of date. For the first, "row" may be NULL. */
extern const char *coverage_gap(const Cube *cube, const SegmentRow *row, Snapshot snapshot);
extern Coverage coverage_open_segment(SegmentRow *row);

extern void coverage_close(Coverage *coverage);

/* Tells this transaction that it has built a segment from the given snapshot. */
extern void coverage_note_build(Oid segment, Snapshot snapshot);

#endif
