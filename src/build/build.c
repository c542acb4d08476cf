/*
 * build.c
 *	  The course of a build, from the scan to a finished segment.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/cuboids.h"
#include "build/plan.h"
#include "lattice/selection.h"
#include "settings.h"

/* The fast algorithm tracks a run for each split and cuboid. */
#define MAX_FAST_RUNS 1000000

typedef struct Build
{
	const Cube *cube;
	Team *team;
	int order[MAX_KEYS]; /* the cube's key for each of the segment's */
	Segment segment;
	CuboidPlan plan;
	CuboidWork *work;
	SegmentRow row;
} Build;

static DimSet
segment_keys_of(const Build *build, DimSet cube_keys)
{
	DimSet keys = 0;

	for (int key = 0; key < build->segment.nkeys; key++)
		if (dimset_has(cube_keys, build->order[key]))
			keys |= dimset_of(key);
	return keys;
}

static void
create_segment(Build *build)
{
	Segment *segment = &build->segment;

	segment->layout = build->cube->layout;
	segment->keys = palloc0_array(SegmentKey, segment->nkeys);
	for (int key = 0; key < segment->nkeys; key++)
	{
		const CubeKey *source = &build->cube->keys[build->order[key]];

		segment->keys[key].identity = source->identity;
		segment->keys[key].dictionary.type = exprType((Node *) source->expression);
	}
	build->team->leader.segment = pages_open(registry_create_segment(build->cube, segment));
}

static int
compare_tasks(const void *a, const void *b)
{
	return dimset_compare(((const CuboidTask *) a)->keys, ((const CuboidTask *) b)->keys);
}

/* With splits the base cuboid is always a task, if only as an ancestor for the others. */
static void
create_work(Build *build, const Splits *splits, bool fast)
{
	int nsplits = splits ? splits->count : 0;
	CuboidWork *work = build->work = palloc_extended(
		work_size(build->plan.count + 1, nsplits, fast), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	bool has_base = false;

	work->fast = fast;
	work->nsplits = nsplits;
	work->all_keys = dimset_first(build->segment.nkeys);
	for (int key = 0; key < build->segment.nkeys; key++)
	{
		work->cardinalities[key] = dictionary_size(&build->segment.keys[key].dictionary);
		work->varying |= work->cardinalities[key] > 1 ? dimset_of(key) : 0;
	}
	for (const PlannedCuboid *planned = build->plan.cuboids; work->ntasks < build->plan.count;
		 planned++)
	{
		work->tasks[work->ntasks++] = (CuboidTask){segment_keys_of(build, planned->keys),
												   !planned->optional, planned->optional};
		has_base |= planned->keys == cube_base_keys(build->cube);
	}
	if (splits != NULL && !has_base)
		work->tasks[work->ntasks++].keys = work->all_keys;
	qsort(work->tasks, work->ntasks, sizeof(CuboidTask), compare_tasks);
	if (splits != NULL)
		memcpy(work_splits(work), splits->splits, sizeof(Split) * nsplits);
}

static BuildAlgorithm
choose_algorithm(const Build *build, int nsplits)
{
	if (build->cube->options.algorithm != ALGORITHM_AUTO)
		return build->cube->options.algorithm;
	if (nsplits < 2 || (double) nsplits * build->plan.count > MAX_FAST_RUNS)
		return ALGORITHM_LAYERED;
	return build->row.overlap_ratio > setting_overlap_threshold ? ALGORITHM_LAYERED
																: ALGORITHM_FAST;
}

static void
prepare_from_tables(Build *build)
{
	Splits *splits = scan_into_splits(build->team);

	if (splits->source_rows > MAX_SUMMED_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a cube can cover at most %lld fact rows", (long long) MAX_SUMMED_ROWS),
				errhint("Divide the rows among several cubes, with WHERE."));
	build->row.source_rows = splits->source_rows;
	build->segment.nkeys = splits->nkeys;
	memcpy(build->order, splits->order, sizeof(build->order));

	team_begin_step(build->team, PHASE_DICTIONARIES, splits->nkeys);
	create_segment(build);
	merge_dictionaries(build->team, splits, &build->segment);
	team_end_step(build->team);

	team_begin_step(build->team, PHASE_CHOOSE, 1);
	sample_finish(splits->sample, 1);
	build->plan = plan_cuboids(build->cube, splits->sample);
	build->row.overlap_ratio = plan_overlap(&build->plan, splits->sample, splits->count);
	build->row.algorithm = choose_algorithm(build, splits->count);
	create_work(build, splits, build->row.algorithm == ALGORITHM_FAST);
	sample_destroy(splits->sample);
	team_end_step(build->team);
}

/* The old segment's smallest cuboid that has these of the cube's keys, or -1. */
static int
find_old_cuboid(const Build *build, const int *old_keys, const Segment *old, DimSet cube_keys)
{
	DimSet wanted = 0;

	foreach_member(key, segment_keys_of(build, cube_keys))
		wanted |= dimset_of(old_keys[key]);
	return segment_find_cuboid(old, wanted);
}

static Sample *
sample_old_cuboid(const Build *build, const int *old_keys, const int *old_lanes,
				  const Coverage *old, int cuboid)
{
	int positions[MAX_KEYS];
	RunProjection projection = {layout_shape(build->cube->layout, build->segment.nkeys), positions,
								old_lanes};
	Sample *sample =
		sample_create(cube_base_keys(build->cube), &projection.shape, BUILD_SAMPLE_ROWS);

	for (int key = 0; key < build->segment.nkeys; key++)
		positions[key] =
			key_position(old->segment->cuboids[cuboid].keys & old->segment->varying, old_keys[key]);

	RunReader *reader =
		run_reader_begin(old->store, segment_run(old->segment, old->store, cuboid), &projection);

	for (const Batch *block; (block = run_reader_next(reader)) != NULL;)
		sample_add(sample, block, build->order, NULL, 0);
	run_reader_end(reader);
	sample_finish(sample, 1);
	return sample;
}

/* Plans a build that keeps the old segment's sort order. False if it lacks something. */
static bool
plan_from_segment(Build *build, const Coverage *old, int *old_keys, int *old_lanes)
{
	const Cube *cube = build->cube;
	Sample *sample = NULL;

	for (int key = 0; key < old->segment->nkeys; key++)
		if ((build->order[build->segment.nkeys] =
				 cube_find_identity(cube, old->segment->keys[key].identity)) >= 0)
			old_keys[build->segment.nkeys++] = key;
	if (build->segment.nkeys != dimset_size(cube_base_keys(cube)) ||
		!segment_map_lanes(old->segment, cube->layout, old_lanes))
		return false;
	if (!cube->options.all_cuboids)
	{
		int base = find_old_cuboid(build, old_keys, old->segment, cube_base_keys(cube));

		if (base < 0)
			return false;
		sample = sample_old_cuboid(build, old_keys, old_lanes, old, base);
	}
	build->plan = plan_cuboids(cube, sample);
	for (int i = 0; i < build->plan.count; i++)
		if (find_old_cuboid(build, old_keys, old->segment, build->plan.cuboids[i].keys) < 0)
			return false;
	return true;
}

static bool
prepare_from_segment(Build *build, const Coverage *old)
{
	int old_keys[MAX_KEYS] = {0};
	int old_lanes[MAX_LANES] = {0};

	if (!plan_from_segment(build, old, old_keys, old_lanes))
		return false;

	team_begin_step(build->team, PHASE_DICTIONARIES, 1);
	create_segment(build);
	for (int key = 0; key < build->segment.nkeys; key++)
	{
		DictionaryRef *dictionary = &build->segment.keys[key].dictionary;

		*dictionary = old->segment->keys[old_keys[key]].dictionary;
		dictionary->run = run_copy(old->store, dictionary->run, build->team->leader.segment);
	}
	team_end_step(build->team);

	create_work(build, NULL, false);
	build->work->old_segment = old->row->relation;
	memcpy(build->work->old_keys, old_keys, sizeof(old_keys));
	memcpy(build->work->old_lanes, old_lanes, sizeof(old_lanes));
	build->row.source_rows = old->row->source_rows;
	build->row.algorithm = ALGORITHM_DERIVED;
	build->row.overlap_ratio = 1;
	return true;
}

/* Clears "optional" on the cuboids that, now that their sizes are known, do not pay. */
static void
review_optional_cuboids(Build *build)
{
	CuboidWork *work = build->work;
	CuboidTask *tasks = work->tasks;
	bool base_known = work->ntasks > 0 && tasks[0].keys == work->all_keys && tasks[0].in_segment;
	double budget =
		plan_budget(build->cube, base_known ? (double) tasks[0].run.bytes : build->plan.base_bytes);

	for (int i = 0; i < build->plan.count; i++)
	{
		CuboidTask *task =
			bsearch(&(CuboidTask){segment_keys_of(build, build->plan.cuboids[i].keys)}, tasks,
					work->ntasks, sizeof(CuboidTask), compare_tasks);

		task->optional &= (double) task->run.bytes <= budget;
		budget -= task->optional ? (double) task->run.bytes : 0;
	}
	for (CuboidTask *task = tasks; task < tasks + work->ntasks; task++)
		for (const CuboidTask *wider = tasks; task->optional && wider < task; wider++)
			if ((wider->in_segment || wider->optional) && dimset_within(task->keys, wider->keys) &&
				barely_shrinks((double) task->run.rows, (double) wider->run.rows))
				task->optional = false;
}

static void
finish_segment(Build *build)
{
	const Participant *leader = &build->team->leader;
	Segment *segment = &build->segment;

	team_begin_step(build->team, PHASE_WRITE, 1);
	review_optional_cuboids(build);
	segment->cuboids = palloc0_array(Cuboid, build->work->ntasks);
	for (const CuboidTask *task = build->work->tasks;
		 task < build->work->tasks + build->work->ntasks; task++)
		if (task->in_segment || task->optional)
			segment->cuboids[segment->ncuboids++] = (Cuboid){
				task->keys,
				task->in_segment ? task->run : run_copy(leader->spill, task->run, leader->segment)};
	segment_finish(leader->segment, segment);
	for (int i = 0; i < segment->ncuboids; i++)
		build->row.rows += (int64) segment->cuboids[i].run.rows;
	build->row.size_bytes = (int64) RelationGetNumberOfBlocks(leader->segment->relation) * BLCKSZ;
	build->row.relation = RelationGetRelid(leader->segment->relation);
	table_close(leader->segment->relation, NoLock);
	team_end_step(build->team);
}

SegmentRow
build_segment(const Cube *cube, const Coverage *old, List **steps)
{
	TimestampTz started = GetCurrentTimestamp();
	uint64 pages = fact_table_pages(cube);
	Build build = {.cube = cube,
				   .row = {cube->oid, InvalidOid, true, cube->signature, cube->design_identity}};

	PG_TRY();
	{
		build.team = team_begin(cube, pages);
		if (old->gap != NULL || !prepare_from_segment(&build, old))
			prepare_from_tables(&build);
		build_cuboids(build.team, build.work);
		finish_segment(&build);
		team_end(build.team);
	}
	PG_FINALLY();
	{
		progress_end();
	}
	PG_END_TRY();

	build.row.source_bytes = (int64) pages * BLCKSZ;
	build.row.spills = (int64) build.team->leader.spills;
	build.row.built_at = GetCurrentTimestamp();
	build.row.build_seconds = (double) (build.row.built_at - started) / USECS_PER_SEC;
	*steps = build.team->steps;
	return build.row;
}
