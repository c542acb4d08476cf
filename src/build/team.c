/*
 * team.c
 *	  Runs the phases of a build in parallel workers.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "build/team.h"
#include "catalog/assembly.h"
#include "catalog/model_query.h"
#include "parallel_call.h"

/* As for an index, a worker is not worth having with less. */
#define MIN_PARTICIPANT_MEMORY (32 * 1024 * 1024)

typedef enum SharedKey
{
	KEY_HEADER = 1,
	KEY_QUERY,
	KEY_LABEL,
	KEY_LEAVES,
	KEY_SHARED
} SharedKey;

typedef struct PhaseHeader
{
	BuildPhase phase;
	FileSet files;
	Size memory;
	int progress;
	Oid segment;
	pg_atomic_uint64 spills;
	BuildStep steps[MAX_PARTICIPANTS];
} PhaseHeader;

static const PhaseFunction phase_functions[BUILD_PHASES] = {
	[PHASE_SCAN] = scan_phase,
	[PHASE_SPLITS] = split_cuboids_phase,
	[PHASE_BASE] = base_cuboid_phase,
	[PHASE_CUBOIDS] = cuboids_phase,
};

extern PGDLLEXPORT void cubeext_build_worker(dsm_segment *segment, shm_toc *toc);

static bool
is_parallel_safe_cube(const Cube *cube)
{
	Query *query = model_query(cube, (ModelJoins){PG_UINT32_MAX}, cube->filters);

	for (int key = 0; key < cube->nkeys; key++)
		query_add_output(query, cube->keys[key].expression);
	foreach_ptr(CubeMeasure, measure, cube->measures)
		query_add_output(query, (Expr *) measure->call);
	return max_parallel_hazard(query) == PROPARALLEL_SAFE;
}

/* The rules of CREATE INDEX: the table's parallel_workers, or else one more as its size triples. */
static int
choose_workers(const Cube *cube, uint64 pages)
{
	Relation facts = table_open(cube->tables[0].relid, NoLock);
	int workers =
		facts->rd_rel->relkind == RELKIND_RELATION ? RelationGetParallelWorkers(facts, -1) : -1;

	table_close(facts, NoLock);
	if (workers < 0)
	{
		workers = 0;
		for (uint64 size = Max(min_parallel_table_scan_size, 1); size <= pages; size *= 3)
			workers++;
		while (workers > 0 &&
			   (Size) maintenance_work_mem * 1024 / (workers + 1) < MIN_PARTICIPANT_MEMORY)
			workers--;
	}
	workers = Min(workers, Min(max_parallel_maintenance_workers, MAX_PARTICIPANTS - 1));
	return IsUnderPostmaster && is_parallel_safe_cube(cube) ? workers : 0;
}

Team *
team_begin(const Cube *cube, uint64 pages)
{
	Team *team = palloc0_object(Team);

	/* The files go when this segment does, on error too. */
	team->handle = dsm_create(sizeof(SharedFileSet), 0);
	team->files = dsm_segment_address(team->handle);
	SharedFileSetInit(team->files, team->handle);
	team->size = 1 + (pages > 0 ? choose_workers(cube, pages) : 0);
	team->context = CurrentMemoryContext;
	team->leader = (Participant){.cube = cube,
								 .memory = (Size) maintenance_work_mem * 1024 / team->size,
								 .progress = progress_begin(cube->oid),
								 .spill = spill_open_shared(&team->files->fs, 0)};
	return team;
}

void
team_end(Team *team)
{
	spill_close(team->leader.spill);
	dsm_detach(team->handle);
}

static void
add_step(Team *team, BuildStep step)
{
	MemoryContext caller = MemoryContextSwitchTo(team->context);

	team->steps = lappend(team->steps, copy_of(&step));
	MemoryContextSwitchTo(caller);
}

void
team_begin_step(Team *team, BuildPhase phase, double work)
{
	progress_enter_phase(phase, work);
	add_step(team, (BuildStep){phase, 0, GetCurrentTimestamp()});
}

void
team_end_step(Team *team)
{
	((BuildStep *) llast(team->steps))->finished = GetCurrentTimestamp();
}

static BuildStep
participate(Participant *self, BuildPhase phase, void *shared)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext build phase", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TimestampTz started = GetCurrentTimestamp();

	phase_functions[phase](self, shared);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return (BuildStep){phase, self->number, started, GetCurrentTimestamp()};
}

/* A partition that is attached to a lookup meanwhile is not part of this build. */
static char *
describe_leaves(const Cube *cube)
{
	List *lookups = NIL;

	for (int t = 1; t < cube->ntables; t++)
	{
		List *leaves = NIL;

		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			leaves = lappend_oid(leaves, leaf->relid);
		lookups = lappend(lookups, leaves);
	}
	return nodeToString(lookups);
}

static const Cube *
restore_cube(shm_toc *toc)
{
	Cube *cube = cube_from_query(stringToNode(shm_toc_lookup(toc, KEY_QUERY, false)),
								 design_from_label(shm_toc_lookup(toc, KEY_LABEL, false)));
	List *lookups = stringToNode(shm_toc_lookup(toc, KEY_LEAVES, false));

	cube_raise_problem(cube, NULL);
	for (int t = 1; t < cube->ntables; t++)
	{
		cube->tables[t].leaves = NIL;
		foreach_oid(leaf, list_nth(lookups, t - 1))
			cube->tables[t].leaves = lappend(cube->tables[t].leaves, copy_of(&((Leaf){leaf})));
	}
	return cube;
}

void
cubeext_build_worker(dsm_segment *segment, shm_toc *toc)
{
	parallel_worker_begin(toc);

	PhaseHeader *header = shm_toc_lookup(toc, KEY_HEADER, false);
	Participant self = {restore_cube(toc), ParallelWorkerNumber + 1, header->memory,
						header->progress};

	/* A phase comes again only for the next layer, which may overwrite its files. */
	self.spill =
		spill_open_shared(&header->files, (int) header->phase * MAX_PARTICIPANTS + self.number);
	if (OidIsValid(header->segment))
		self.segment = pages_open(table_open(header->segment, RowExclusiveLock));

	header->steps[self.number] =
		participate(&self, header->phase, shm_toc_lookup(toc, KEY_SHARED, false));

	pg_atomic_fetch_add_u64(&header->spills, (int64) self.spills);
	spill_close(self.spill);
	if (self.segment != NULL)
		table_close(self.segment->relation, NoLock);
	parallel_worker_end(toc);
}

static SharedPart
string_part(SharedKey key, const char *string)
{
	return (SharedPart){key, string, strlen(string) + 1};
}

static void
run_in_parallel(Team *team, BuildPhase phase, void *shared, Size size, int workers)
{
	Participant *leader = &team->leader;
	PhaseHeader initial = {phase, team->files->fs, leader->memory, leader->progress,
						   leader->segment ? RelationGetRelid(leader->segment->relation)
										   : InvalidOid};
	SharedPart parts[] = {{KEY_HEADER, &initial, sizeof(initial)},
						  string_part(KEY_QUERY, nodeToString(leader->cube->query)),
						  string_part(KEY_LABEL, design_to_label(leader->cube->design)),
						  string_part(KEY_LEAVES, describe_leaves(leader->cube)),
						  {KEY_SHARED, shared, size}};
	ParallelContext *context =
		parallel_call_begin("cubeext_build_worker", workers, parts, lengthof(parts));
	PhaseHeader *header = shm_toc_lookup(context->toc, KEY_HEADER, false);
	void *copy = shm_toc_lookup(context->toc, KEY_SHARED, false);

	pg_atomic_init_u64(&header->spills, 0);
	LaunchParallelWorkers(context);
	header->steps[0] = participate(leader, phase, copy);
	parallel_call_wait(context);

	memcpy(shared, copy, size);
	leader->spills += pg_atomic_read_u64(&header->spills);
	for (int i = 0; i <= workers; i++)
		if (header->steps[i].finished != 0)
			add_step(team, header->steps[i]);
	parallel_call_end(context);
}

void
team_run(Team *team, BuildPhase phase, void *shared, Size size, int tasks)
{
	/* Parallel mode forbids things that a function which is not parallel safe may do. */
	if (Min(team->size, tasks) > 1)
		run_in_parallel(team, phase, shared, size, Min(team->size, tasks) - 1);
	else
		add_step(team, participate(&team->leader, phase, shared));
}
