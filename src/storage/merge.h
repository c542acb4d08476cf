/*
 * merge.h
 *	  Merges sorted runs into one sorted stream of groups, in bounded memory.
 */
#ifndef CUBEEXT_MERGE_H
#define CUBEEXT_MERGE_H

#include "nodes/pg_list.h"

#include "aggregate/member_set.h"
#include "storage/run.h"

/* A run, and how to see it with the keys, codes and lanes that its reader wants. */
typedef struct RunSource
{
	Store *store;
	RunRef run;
	const int *keys;  /* as in RunProjection */
	const int *lanes; /* likewise */

	/*
	 * If set, a run per wanted key and roster, whose lane gives the wanted code for
	 * each stored one, in ascending order. One without rows leaves the codes alone.
	 */
	const RunRef *recodes;
	Store *recode_store;
} RunSource;

/* One of those runs, as an array. */
extern uint32 *recode_load(Store *store, RunRef ref);

/* Takes one for each of the shape's rosters. */
extern MemberRecoder *recode_load_rosters(Store *store, const RunRef *recodes,
										  const RowShape *shape);

typedef struct SourceReader SourceReader;

/* Reads the rows whose wanted keys are in [from, to). Either bound may be NULL. */
extern SourceReader *source_reader_begin(const RunSource *source, const RowShape *shape,
										 const uint32 *from, const uint32 *to);
extern const Batch *source_reader_next(SourceReader *reader);

/* Fetches the wanted keys of one row. Do not mix with source_reader_next(). */
extern void source_reader_peek(SourceReader *reader, uint64 row, uint32 *codes);
extern void source_reader_end(SourceReader *reader);
extern Size source_reader_memory(const RunSource *source, const RowShape *shape);

typedef struct Merge Merge;

typedef struct MergeOptions
{
	RowShape shape;
	const uint32 *cardinalities;
	Size memory;
	Store *spill; /* for merging in several passes */
	const uint32 *from;
	const uint32 *to;
} MergeOptions;

/* Each RunSource must be sorted on the wanted keys. */
extern Merge *merge_begin(List *sources, const MergeOptions *options);
extern const Batch *merge_next(Merge *merge);
extern void merge_end(Merge *merge);

#endif
