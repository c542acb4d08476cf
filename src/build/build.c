/*
 * build.c
 *	  The course of a build from rows: one scan into splits, and then a layer for each slice.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/layer.h"
#include "build/splits.h"
#include "build/team.h"
#include "catalog/design.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "guarded.h"
#include "lattice/range.h"
#include "settings.h"
#include "source/grouper.h"
#include "source/page_finder.h"
#include "source/slicer.h"

/* The fast algorithm tracks a run for each split and cuboid. */
#define MAX_FAST_RUNS 1000000

typedef struct Scanned
{
	Builder *builder;
	const Slicing *slicing;
	List *pages;
	const LogEntries *entries; /* in place of pages */
	Team *team;
	TimestampTz started;
	Splits *splits;
	List *regions;
} Scanned;

static BuildAlgorithm
choose_algorithm(const LayerBuild *build, int nsplits)
{
	if (build->cube->options.algorithm != ALGORITHM_AUTO)
		return build->cube->options.algorithm;
	if (nsplits < 2 || (double) nsplits * build->plan.count > MAX_FAST_RUNS)
		return ALGORITHM_LAYERED;
	return build->layer.overlap_ratio > setting_overlap_threshold ? ALGORITHM_LAYERED
																  : ALGORITHM_FAST;
}

/* Keeps the splits that have rows, and returns how many that is. */
static int
merge_split_dictionaries(LayerBuild *build, Split *splits, int count)
{
	Store *spill = build->team->leader.spill;
	DictionarySource *sources = palloc_array(DictionarySource, count);
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		layer_add_key_sets(build, spill, store_get(spill, splits[i].key_sets));
		if (splits[i].run.rows == 0)
			continue;
		splits[kept] = splits[i];
		sources[kept] = (DictionarySource){spill, store_get(spill, splits[kept].dictionaries),
										   &splits[kept].recodes};
		kept++;
	}
	merge_dictionaries(build->team, sources, kept, &build->segment);
	return kept;
}

static Layer *
build_layer(const Scanned *scanned, Range range, Split *splits, int count)
{
	const Cube *cube = scanned->builder->cube;
	Team *team = scanned->team;
	LayerBuild build = {scanned->builder, cube, team, scanned->started,
						.layer = {.design_identity = cube->design_identity,
								  .summary = NO_ROWS,
								  .overlap_ratio = 1}};
	uint64 rows = 0;

	for (int i = 0; i < count; i++)
	{
		summary_add(&build.layer.summary, &splits[i].summary);
		rows += splits[i].run.rows;
	}
	build.layer.complete = (int16) (scanned->entries == NULL || rows >= FEW_LAYER_ROWS);
	memcpy(build.order, scanned->splits->order.keys, sizeof(build.order));

	team_begin_step(team, PHASE_DICTIONARIES, dimset_size(cube_base_keys(cube)));
	layer_create(&build);
	count = merge_split_dictionaries(&build, splits, count);
	team_end_step(team);

	team_begin_step(team, PHASE_CHOOSE, 1);

	Sample *sample = build.layer.complete ? splits_sample(team, scanned->splits, range) : NULL;

	scanned->builder->other_rows -= build.layer.summary.changes;
	layer_plan(&build, sample);
	if (sample != NULL)
	{
		build.layer.overlap_ratio = plan_overlap(&build.plan, sample, count);
		sample_destroy(sample);
	}
	build.layer.algorithm = (int16) choose_algorithm(&build, count);
	layer_create_work(&build, count, 0, build.layer.algorithm == ALGORITHM_FAST);
	memcpy(work_splits(build.work), splits, sizeof(Split) * count);

	/* Workers take longer to start than one of many small slices takes to build. */
	build.work->serial = count < scanned->splits->count && rows * build.plan.count < FEW_LAYER_ROWS;
	team_end_step(team);

	Layer *layer = layer_finish(&build);

	scanned->builder->other_rows += layer->summary.changes;
	return copy_of(layer);
}

static void
add_region(Scanned *scanned, Range range, Split *splits, int count)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext layer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Layer *layer = build_layer(scanned, range, splits, count);

	MemoryContextSwitchTo(caller);
	if (scanned->regions != NIL && ((Region *) llast(scanned->regions))->range.end > range.start)
		elog(ERROR, "the processes of a build disagree about its segments");
	scanned->regions = lappend(
		scanned->regions, copy_of(&((Region){range, REGION_COVERED, list_make1(copy_of(layer))})));
	scanned->builder->created = lappend_oid(scanned->builder->created, layer->relation);
	scanned->started = layer->built_at;
	MemoryContextDelete(context);
}

static void
build_layers(Scanned *scanned)
{
	Split *splits = scanned->splits->splits;
	int count = scanned->splits->count;
	int slices = 0;

	for (int i = 0; i < count; i++)
	{
		scanned->builder->other_rows += splits[i].summary.changes;
		slices += i == 0 || !ranges_equal(splits[i].range, splits[i - 1].range);
	}
	if (slices > MAX_SEGMENTS)
		refuse_many_segments();
	for (int first = 0, end = 1; first < count; first = end++)
	{
		while (end < count && ranges_equal(splits[end].range, splits[first].range))
			end++;
		add_region(scanned, splits[first].range, splits + first, end - first);
	}

	/* A cube without a segment column has its one segment even without rows. */
	if (count == 0 && scanned->entries == NULL && scanned->builder->cube->segment_column == NULL)
		add_region(scanned, ALL_POSITIONS, splits, 0);
}

static void
build_table(Team *team, void *argument)
{
	Scanned *scanned = argument;

	scanned->team = team;
	scanned->splits = scan_into_splits(team, scanned->slicing, scanned->pages);
	build_layers(scanned);
}

List *
build_from_table(Builder *builder, const Slicing *slicing)
{
	Scanned scanned = {builder, slicing, find_pages(builder->cube, slicing),
					   .started = GetCurrentTimestamp()};

	with_team(builder, Max(count_pages(scanned.pages), 1), build_table, &scanned);
	return scanned.regions;
}

static void
read_changes(void *argument)
{
	Scanned *scanned = argument;

	scanned->splits = changes_into_splits(scanned->team, scanned->slicing, scanned->entries);
}

static void
build_changes(Team *team, void *argument)
{
	Scanned *scanned = argument;

	scanned->team = team;
	if (run_guarded(read_changes, scanned) == NULL)
		build_layers(scanned);
}

bool
build_from_changes(Builder *builder, const Slicing *slicing, const LogEntries *entries,
				   List **regions)
{
	Scanned scanned = {builder, slicing, NIL, entries, .started = GetCurrentTimestamp()};

	with_team(builder, rows_as_pages(entries->fact_rows), build_changes, &scanned);
	*regions = scanned.regions;
	return scanned.splits != NULL;
}
