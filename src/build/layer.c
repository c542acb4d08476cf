/*
 * layer.c
 *	  From a sort order and a plan to a finished segment relation.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/cuboids.h"
#include "build/layer.h"
#include "build/sample.h"
#include "build/team.h"
#include "catalog/region.h"
#include "catalog/registry.h"
#include "lattice/dimset.h"
#include "lattice/selection.h"
#include "storage/key_set.h"
#include "storage/orphans.h"
#include "storage/store.h"

/* Rows that take about as long as a page of the fact table takes to scan. */
#define ROWS_PER_PAGE 64

DimSet
layer_keys_of(const LayerBuild *build, DimSet cube_keys)
{
	DimSet keys = 0;

	for (int key = 0; key < build->segment.nkeys; key++)
		if (dimset_has(cube_keys, build->order[key]))
			keys |= dimset_of(key);
	return keys;
}

void
layer_create(LayerBuild *build)
{
	Segment *segment = &build->segment;

	segment->layout = build->cube->layout;
	segment->nkeys = dimset_size(cube_base_keys(build->cube));
	segment->keys = palloc0_array(SegmentKey, segment_dictionaries(segment));
	segment->nkey_sets = key_set_number(build->cube->ntables, 0);
	for (int key = 0; key < segment->nkeys; key++)
	{
		const CubeKey *source = &build->cube->keys[build->order[key]];

		segment->keys[key].identity = source->identity;
		segment->keys[key].dictionary.type = exprType((Node *) source->expression);
	}
	foreach_ptr(Accumulator, accumulator, segment->layout->accumulators)
		if (accumulator->roster >= 0)
			segment->keys[segment->nkeys + accumulator->roster].dictionary.type =
				accumulator->spec.type;
	build->team->leader.segment = pages_open(registry_create_segment(build->cube, segment));
	orphans_watch(build->team->leader.segment->relation);
	build->layer.relation = RelationGetRelid(build->team->leader.segment->relation);
}

void
layer_add_key_sets(LayerBuild *build, Store *store, const KeySet *key_sets)
{
	for (int i = 0; i < build->segment.nkey_sets; i++)
		key_set_add_stored(&build->key_sets[i], i % KEY_SET_KINDS, store, key_sets[i]);
}

static double
budget_share(const LayerBuild *build)
{
	double rows = (double) Max(build->layer.summary.changes, 1);

	return rows / (rows + (double) Max(build->builder->other_rows, 0));
}

void
layer_plan(LayerBuild *build, Sample *sample)
{
	if (build->layer.complete)
		build->plan = plan_cuboids(build->cube, sample, budget_share(build));
	else
		build->plan = (CuboidPlan){1, copy_of(&((PlannedCuboid){cube_base_keys(build->cube)}))};
}

static int
compare_tasks(const void *a, const void *b)
{
	return dimset_compare(((const CuboidTask *) a)->keys, ((const CuboidTask *) b)->keys);
}

void
layer_create_work(LayerBuild *build, int nsplits, int ninputs, bool fast)
{
	CuboidWork *work = build->work =
		palloc_extended(work_size(build->plan.count + 1, nsplits, ninputs, fast),
						MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	bool has_base = false;

	work->fast = fast;
	work->nsplits = nsplits;
	work->ninputs = ninputs;
	work->all_keys = dimset_first(build->segment.nkeys);
	for (int key = 0; key < build->segment.nkeys; key++)
	{
		work->cardinalities[key] = dictionary_size(&build->segment.keys[key].dictionary);
		work->varying |= work->cardinalities[key] > 1 ? dimset_of(key) : 0;
	}
	for (const PlannedCuboid *planned = build->plan.cuboids; work->ntasks < build->plan.count;
		 planned++)
	{
		work->tasks[work->ntasks++] = (CuboidTask){layer_keys_of(build, planned->keys),
												   !planned->optional, planned->optional};
		has_base |= planned->keys == cube_base_keys(build->cube);
	}
	if (ninputs == 0 && !has_base)
		work->tasks[work->ntasks++].keys = work->all_keys;
	qsort(work->tasks, work->ntasks, sizeof(CuboidTask), compare_tasks);
}

/* Clears "optional" on the cuboids that, now that their sizes are known, do not pay. */
static void
review_optional_cuboids(LayerBuild *build)
{
	CuboidWork *work = build->work;
	CuboidTask *tasks = work->tasks;
	bool base_known = work->ntasks > 0 && tasks[0].keys == work->all_keys && tasks[0].in_segment;
	double budget =
		plan_budget(build->cube, base_known ? (double) tasks[0].run.bytes : build->plan.base_bytes,
					budget_share(build));

	for (int i = 0; i < build->plan.count; i++)
	{
		CuboidTask *task = bsearch(&(CuboidTask){layer_keys_of(build, build->plan.cuboids[i].keys)},
								   tasks, work->ntasks, sizeof(CuboidTask), compare_tasks);

		task->optional &= (double) task->run.bytes <= budget;
		budget -= task->optional ? (double) task->run.bytes : 0;
	}
	for (CuboidTask *task = tasks; task < tasks + work->ntasks; task++)
		for (const CuboidTask *wider = tasks; task->optional && wider < task; wider++)
			if ((wider->in_segment || wider->optional) && dimset_within(task->keys, wider->keys) &&
				barely_shrinks((double) task->run.rows, (double) wider->run.rows))
				task->optional = false;
}

Layer *
layer_finish(LayerBuild *build)
{
	Participant *leader = &build->team->leader;
	Segment *segment = &build->segment;
	Layer *layer = &build->layer;

	build_cuboids(build->team, build->work);
	team_begin_step(build->team, PHASE_WRITE, 1);
	review_optional_cuboids(build);
	segment->cuboids = palloc0_array(Cuboid, build->work->ntasks);
	for (const CuboidTask *task = build->work->tasks;
		 task < build->work->tasks + build->work->ntasks; task++)
		if (task->in_segment || task->optional)
			segment->cuboids[segment->ncuboids++] = (Cuboid){
				task->keys,
				task->in_segment ? task->run : run_copy(leader->spill, task->run, leader->segment)};
	segment->key_sets = palloc_array(KeySet, segment->nkey_sets);
	for (int i = 0; i < segment->nkey_sets; i++)
		segment->key_sets[i] = key_set_write(&build->key_sets[i], leader->segment);
	segment_finish(leader->segment, segment);
	for (int i = 0; i < segment->ncuboids; i++)
		layer->rows += (int64) segment->cuboids[i].run.rows;
	layer->size_bytes = (int64) RelationGetNumberOfBlocks(leader->segment->relation) * BLCKSZ;
	layer->spills = (int64) leader->spills;
	layer->built_at = GetCurrentTimestamp();
	layer->build_seconds = (double) (layer->built_at - build->started) / USECS_PER_SEC;
	table_close(leader->segment->relation, NoLock);
	leader->segment = NULL;
	team_end_step(build->team);
	return layer;
}

uint64
rows_as_pages(int64 rows)
{
	return rows < FEW_LAYER_ROWS ? 0 : rows / ROWS_PER_PAGE;
}

void
with_team(Builder *builder, uint64 pages, void (*function)(Team *team, void *argument),
		  void *argument)
{
	PG_TRY();
	{
		Team *team = team_begin(builder->cube, pages);

		function(team, argument);
		team_end(team);
		builder->steps = list_concat(builder->steps, team->steps);
		builder->spills += team->leader.spills;
	}
	PG_FINALLY();
	{
		progress_end();
	}
	PG_END_TRY();
}
