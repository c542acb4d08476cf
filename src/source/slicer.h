/*
 * slicer.h
 *	  Divides rows among ranges of the segment column.
 */
#ifndef CUBEEXT_SLICER_H
#define CUBEEXT_SLICER_H

#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "catalog/region.h"
#include "lattice/range.h"
#include "source/column_scan.h"
#include "storage/key_set.h"

#define MAX_SEGMENTS 4000

typedef struct Target
{
	Range range;
	bool cut; /* into periods; else it is one slice */
} Target;

/* Flat, so that workers can share it. Rows outside the targets are left out. */
typedef struct Slicing
{
	int64 cell_size;
	Position horizon;
	int ntargets;
	Target targets[FLEXIBLE_ARRAY_MEMBER]; /* in order */
} Slicing;

extern Slicing *slicing_create(int max_targets);

static inline Size
slicing_size(int ntargets)
{
	return sizeof(Slicing) + sizeof(Target) * ntargets;
}

pg_noreturn extern void refuse_many_segments(void);

/* A range in which rows have turned up. */
typedef struct Slice
{
	Range range;
	bool wanted;
	RowSummary summary;
	KeySetBuilder *key_sets;

	int parts[2]; /* the slicer's: of the batch, for inserted and deleted rows */

	/* The grouper's */
	struct Groups *groups;
	Size memory;
} Slice;

typedef struct Slicer Slicer;

/* With "logged", the scan is of a change log. */
extern Slicer *slicer_create(const Cube *cube, const Slicing *slicing, ColumnScan *scan,
							 bool logged);

/* Advances the scan to some rows that are of one slice, and all inserted or all deleted. */
extern int slicer_next(Slicer *slicer, Slice **slice, bool *deleted);

/* In order. */
extern List *slicer_slices(const Slicer *slicer);

/* The wanted slices of some rows, with what can be said without joining or filtering them. */
extern List *survey_changes(const Cube *cube, const Slicing *slicing, const LogEntries *entries);
extern List *survey_pages(const Cube *cube, const Slicing *slicing, List *page_ranges);

#endif
