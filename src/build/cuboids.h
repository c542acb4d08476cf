/*
 * cuboids.h
 *	  The second half of a build: splits, or other layers, to cuboids.
 *
 * Layered: merge the splits into the base cuboid, and derive each other cuboid
 * from its smallest finished ancestor. Fast: derive every cuboid of each split
 * in that same way, and then merge each cuboid once.
 *
 * DimSets here are of the segment's keys, which are in sort order.
 */
#ifndef CUBEEXT_CUBOIDS_H
#define CUBEEXT_CUBOIDS_H

#include "storage/condition_variable.h"

#include "build/splits.h"
#include "build/team.h"
#include "lattice/dimset.h"
#include "source/grouper.h"
#include "storage/merge.h"

#define MAX_BASE_PARTS 16

typedef struct CuboidTask
{
	DimSet keys;
	bool in_segment; /* else it is written to a temporary file */
	bool optional;	 /* it may be copied from there to the segment */
	bool done;
	RunRef run;
} CuboidTask;

/* A layer that the new one is combined from. */
typedef struct LayerInput
{
	Oid relation;
	uint8 keys[MAX_KEYS]; /* its key for each of the new layer's */
	Extent lanes;		  /* likewise, as ints */
	Extent recodes;		  /* as in a Split */
} LayerInput;

/* Shared by the participants, and followed by its arrays. */
typedef struct CuboidWork
{
	bool fast;
	bool serial;
	DimSet all_keys;
	DimSet varying;
	uint32 cardinalities[MAX_KEYS];
	int nsplits;
	int ntasks;

	/* In place of splits */
	int ninputs;
	bool drops_empty_groups;

	/* The base cuboid is merged in ranges; part i starts at base_bounds[i] */
	int base_parts;
	uint32 base_bounds[MAX_BASE_PARTS][MAX_KEYS];
	RunRef base_runs[MAX_BASE_PARTS];

	pg_atomic_uint32 next; /* task, split or part */
	slock_t lock;		   /* for the tasks' "done" */
	ConditionVariable task_done;

	/* Each after its ancestors. With splits, the first has all keys. */
	CuboidTask tasks[FLEXIBLE_ARRAY_MEMBER];
} CuboidWork;

static inline Split *
work_splits(const CuboidWork *work)
{
	return (Split *) &work->tasks[work->ntasks];
}

/* Under the fast algorithm, a split's run for each task. */
static inline RunRef *
work_split_runs(const CuboidWork *work, int split)
{
	return (RunRef *) &work_splits(work)[work->nsplits] + (Size) split * work->ntasks;
}

static inline LayerInput *
work_inputs(const CuboidWork *work)
{
	return (LayerInput *) &work->tasks[work->ntasks];
}

static inline Size
work_size(int ntasks, int nsplits, int ninputs, bool fast)
{
	return sizeof(CuboidWork) + sizeof(LayerInput) * ninputs + sizeof(CuboidTask) * ntasks +
		   (sizeof(Split) + (fast ? sizeof(RunRef) * ntasks : 0)) * nsplits;
}

/* cuboids.c. Runs the phases; afterwards every task that is needed is done. */
extern void build_cuboids(Team *team, CuboidWork *work);

/* base_cuboid.c. Merges the splits for the first task, which has all keys. */
extern void build_base_cuboid(Team *team, CuboidWork *work);

/* derive.c: what the phases are made of. */

/* The varying keys of a cuboid, as a run holds them. */
typedef struct CuboidShape
{
	DimSet keys;
	RowShape rows;
	uint32 cardinalities[MAX_KEYS];
} CuboidShape;

extern CuboidShape cuboid_shape(const Participant *self, const CuboidWork *work, DimSet keys);

/* Sources for a cuboid: a split, or a run that stores the given keys. */
extern RunSource *split_source(const Participant *self, const CuboidWork *work, int number,
							   const CuboidShape *shape);
extern RunSource *run_source(Store *store, RunRef run, DimSet stored, const CuboidShape *shape);

extern RunWriter *task_writer(const Participant *self, const CuboidTask *task,
							  const CuboidShape *shape);

/* Rolls up a source that is sorted on "source_keys". */
extern void derive_rows(Participant *self, const RunSource *source, DimSet source_keys,
						const CuboidShape *shape, RunWriter *writer);
extern void merge_rows(const Participant *self, List *sources, const CuboidShape *shape,
					   const uint32 *from, const uint32 *to, RunWriter *writer);

/*
 * inputs.c. A reader gives some of the new layer's keys, from the input's smallest
 * cuboid that has them.
 */
typedef struct InputReader InputReader;

extern InputReader *input_reader_begin(const Participant *self, const LayerInput *input,
									   DimSet keys);
extern const Batch *input_reader_next(InputReader *reader);
extern void input_reader_end(InputReader *reader);
extern uint64 inputs_rows(const CuboidWork *work, DimSet keys);
extern void combine_inputs(Participant *self, const CuboidWork *work, const CuboidShape *shape,
						   RunWriter *writer);

#endif
