/*
 * splits.h
 *	  The first half of a build: fact rows to sorted pieces of the base cuboid.
 *
 * A split is what one process grouped before its memory filled or its pages
 * ran out. It has dictionaries of its own. Both they and the segment's are in
 * image order, so recoding a split leaves it sorted.
 */
#ifndef CUBEEXT_SPLITS_H
#define CUBEEXT_SPLITS_H

#include "build/sample.h"
#include "build/team.h"
#include "storage/segment.h"

typedef struct Split
{
	RunRef run;			 /* has every key, in sort order */
	Extent dictionaries; /* a DictionaryRef per key */
	Extent recodes;		 /* a RunRef per key, as in RunSource */
} Split;

typedef struct Splits
{
	int count;
	Split *splits;
	int nkeys;
	int order[MAX_KEYS]; /* the cube's keys, in sort order */
	int64 source_rows;
	Sample *sample;
} Splits;

extern uint64 fact_table_pages(const Cube *cube);

/* splits.c */
extern Splits *scan_into_splits(Team *team);

/* A finished sample from some of the fact rows, taken without workers or files. */
extern Sample *sample_fact_table(const Cube *cube);

/* dictionaries.c. Writes the segment's dictionaries, and sets the splits' recodes. */
extern void merge_dictionaries(Team *team, Splits *splits, Segment *segment);

#endif
