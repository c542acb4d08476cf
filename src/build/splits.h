/*
 * splits.h
 *	  The first half of a build: rows to sorted pieces of each slice's base cuboid.
 */
#ifndef CUBEEXT_SPLITS_H
#define CUBEEXT_SPLITS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "build/sample.h"
#include "build/team.h"
#include "catalog/cube.h"
#include "changes/log.h"
#include "lattice/range.h"
#include "source/grouper.h"
#include "source/slicer.h"
#include "storage/dictionary.h"
#include "storage/segment.h"
#include "storage/store.h"

typedef struct Splits
{
	int count;
	Split *splits; /* by slice */
	SortOrder order;
	StringInfo samples;
} Splits;

extern uint64 fact_table_pages(const Cube *cube);

/* splits.c */
extern Splits *scan_into_splits(Team *team, const Slicing *slicing, List *page_ranges);
extern Splits *changes_into_splits(Team *team, const Slicing *slicing, const LogEntries *entries);

/* A finished sample of one slice. For changes there is one only if they are many. */
extern Sample *splits_sample(Team *team, const Splits *splits, Range slice);

/* A finished sample from some of the fact rows, taken without workers or files. */
extern Sample *sample_fact_table(const Cube *cube);

/* Something with a dictionary for each of a segment's keys and rosters, none of them empty. */
typedef struct DictionarySource
{
	Store *store;
	const DictionaryRef *dictionaries;
	Extent *recodes; /* is set to a RunRef for each, as in RunSource */
} DictionarySource;

/* dictionaries.c. Writes the segment's dictionaries. */
extern void merge_dictionaries(Team *team, const DictionarySource *sources, int count,
							   Segment *segment);

#endif
