/*
 * team.h
 *	  The processes of a build: the leader and its parallel workers.
 *
 * Each phase has workers of its own, which share the leader's snapshot and
 * locks. Between phases the leader is alone, and may write to the catalogs.
 * Results travel through a set of temporary files that outlives the workers:
 * one for the leader, and one for each worker of each phase.
 */
#ifndef CUBEEXT_TEAM_H
#define CUBEEXT_TEAM_H

#include "storage/dsm.h"
#include "storage/sharedfileset.h"

#include "build/progress.h"
#include "catalog/cube.h"
#include "storage/store.h"

#define MAX_PARTICIPANTS 64

/* What one participant spent on one phase. */
typedef struct BuildStep
{
	BuildPhase phase;
	int participant; /* 0 is the leader */
	TimestampTz started;
	TimestampTz finished;
} BuildStep;

/* One process's view of the build. */
typedef struct Participant
{
	const Cube *cube;
	int number;
	Size memory;
	int progress;
	Store *spill;
	Store *segment; /* NULL until it is created */
	uint64 spills;	/* how often memory ran short */
} Participant;

typedef struct Team
{
	Participant leader;
	int size; /* the most that there will be */
	List *steps;

	/* private */
	MemoryContext context;
	dsm_segment *handle;
	SharedFileSet *files;
} Team;

/* Every participant runs this. It finds the rest of what it needs in "shared". */
typedef void (*PhaseFunction)(Participant *self, void *shared);

/* With no pages to read, the leader is alone. */
extern Team *team_begin(const Cube *cube, uint64 pages);
extern void team_end(Team *team);

/* Runs a phase with at most "tasks" participants. "shared" is copied out to them, and back. */
extern void team_run(Team *team, BuildPhase phase, void *shared, Size size, int tasks);

/* Brackets a phase that the leader does alone. */
extern void team_begin_step(Team *team, BuildPhase phase, double work);
extern void team_end_step(Team *team);

/* The parallel phases: splits.c, base_cuboid.c and cuboids.c. */
extern void scan_phase(Participant *self, void *argument);
extern void split_cuboids_phase(Participant *self, void *shared);
extern void base_cuboid_phase(Participant *self, void *shared);
extern void cuboids_phase(Participant *self, void *shared);

#endif
