/*
 * combine.c
 *	  Makes a layer from other layers, without the fact table.
 *
 * Their dictionaries are merged. A cuboid then comes from an ancestor in the new
 * layer or from the inputs' smallest ancestors, whichever has fewer rows. The
 * inputs may sort their keys in different orders, so their rows are hashed.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "build/layer.h"
#include "build/plan.h"
#include "build/sample.h"
#include "build/team.h"
#include "catalog/cube.h"
#include "catalog/region.h"
#include "catalog/registry.h"
#include "lattice/dimset.h"
#include "storage/segment.h"

typedef struct Combining
{
	Builder *builder;
	const Combination *combination;
	List *inputs; /* OpenSegments */
	Layer *result;
} Combining;

int64
rows_of_layers(List *layers)
{
	int64 rows = 0;

	foreach_ptr(Layer, layer, layers)
		rows += layer->rows;
	return rows;
}

/* One that is gone has no segment. */
static List *
open_layers(List *layers)
{
	List *inputs = NIL;

	foreach_ptr(Layer, layer, layers)
	{
		Relation relation = try_table_open(layer->relation, AccessShareLock);
		Store *store = relation ? pages_open(relation) : NULL;

		inputs =
			lappend(inputs, copy_of(&((OpenSegment){store, store ? segment_get(store) : NULL})));
	}
	return inputs;
}

static void
close_layers(List *inputs)
{
	foreach_ptr(OpenSegment, input, inputs)
		registry_close_segment(*input);
}

/* The smallest cuboid that has these of the cube's keys, or -1. */
static int
find_cuboid(const Cube *cube, const Segment *segment, DimSet cube_keys)
{
	DimSet wanted = 0;

	foreach_member(key, cube_keys)
		wanted |= dimset_of(segment_find_key(segment, cube->keys[key].identity));
	return segment_find_cuboid(segment, wanted);
}

static bool
all_supply(const Cube *cube, List *inputs, DimSet cube_keys)
{
	foreach_ptr(OpenSegment, input, inputs)
		if (find_cuboid(cube, input->segment, cube_keys) < 0)
			return false;
	return true;
}

static bool
all_have_columns(const Cube *cube, List *inputs)
{
	int *lanes = palloc_array(int, cube->layout->nlanes);

	foreach_ptr(OpenSegment, input, inputs)
	{
		if (input->segment == NULL || !segment_map_lanes(input->segment, cube->layout, lanes))
			return false;
		foreach_member(key, cube_base_keys(cube))
			if (segment_find_key(input->segment, cube->keys[key].identity) < 0)
				return false;
	}
	return true;
}

static bool
allows_design(const Cube *cube, List *inputs)
{
	if (all_supply(cube, inputs, cube_base_keys(cube)))
		return true;

	CuboidPlan plan = cube->options.all_cuboids ? plan_cuboids(cube, NULL, 1) : (CuboidPlan){0};

	for (int i = 0; i < plan.count; i++)
		if (!all_supply(cube, inputs, plan.cuboids[i].keys))
			return false;
	return cube->options.all_cuboids;
}

/* Without a base cuboid to choose from, the cuboids that some input has and all can supply. */
static CuboidPlan
common_cuboids(const Cube *cube, List *inputs)
{
	DimSets sets = {0};
	CuboidPlan plan = {0};

	foreach_ptr(OpenSegment, input, inputs)
		for (int i = 0; i < input->segment->ncuboids; i++)
		{
			DimSet keys = 0;

			foreach_member(key, cube_base_keys(cube))
				if (dimset_has(input->segment->cuboids[i].keys,
							   segment_find_key(input->segment, cube->keys[key].identity)))
					keys |= dimset_of(key);
			dimsets_add(&sets, keys);
		}
	dimsets_normalize(&sets);
	plan.cuboids = palloc_array(PlannedCuboid, sets.count);
	for (int i = 0; i < sets.count; i++)
		if (all_supply(cube, inputs, sets.sets[i]))
			plan.cuboids[plan.count++] = (PlannedCuboid){sets.sets[i], false};
	return plan;
}

bool
can_combine(const Cube *cube, List *layers, bool exactly)
{
	List *inputs = open_layers(layers);
	bool possible =
		all_have_columns(cube, inputs) &&
		(allows_design(cube, inputs) || (!exactly && common_cuboids(cube, inputs).count > 0));

	close_layers(inputs);
	return possible;
}

static void
choose_order(LayerBuild *build, List *inputs)
{
	uint64 ranks[MAX_KEYS] = {0};
	int count = 0;

	foreach_member(key, cube_base_keys(build->cube))
	{
		int at = count++;

		foreach_ptr(OpenSegment, input, inputs)
		{
			int own = segment_find_key(input->segment, build->cube->keys[key].identity);
			uint32 size = dictionary_size(&input->segment->keys[own].dictionary);

			ranks[key] = Max(ranks[key], cube_sort_rank(build->cube, key, size));
		}
		for (; at > 0 && ranks[build->order[at - 1]] > ranks[key]; at--)
			build->order[at] = build->order[at - 1];
		build->order[at] = key;
	}
}

/* Returns a LayerInput for each input that has rows. */
static List *
merge_input_dictionaries(LayerBuild *build, List *inputs)
{
	DictionarySource *sources = palloc_array(DictionarySource, list_length(inputs));
	List *with_rows = NIL;

	foreach_ptr(OpenSegment, input, inputs)
	{
		const Segment *segment = input->segment;
		DictionaryRef *dictionaries =
			palloc_array(DictionaryRef, segment_dictionaries(&build->segment));
		LayerInput *described = palloc0_object(LayerInput);
		int *lanes = palloc_array(int, build->cube->layout->nlanes);

		layer_add_key_sets(build, input->store, segment->key_sets);
		if (dictionary_size(&segment->keys[0].dictionary) == 0)
			continue;
		described->relation = RelationGetRelid(input->store->relation);
		for (int key = 0; key < build->segment.nkeys; key++)
		{
			described->keys[key] = segment_find_key(segment, build->segment.keys[key].identity);
			dictionaries[key] = segment->keys[described->keys[key]].dictionary;
		}
		foreach_ptr(Accumulator, accumulator, build->cube->layout->accumulators)
			if (accumulator->roster >= 0)
				dictionaries[build->segment.nkeys + accumulator->roster] =
					segment->keys[segment_find_roster(segment, accumulator)].dictionary;
		segment_map_lanes(segment, build->cube->layout, lanes);
		described->lanes =
			store_put(build->team->leader.spill, lanes, sizeof(int) * build->cube->layout->nlanes);
		sources[list_length(with_rows)] =
			(DictionarySource){input->store, dictionaries, &described->recodes};
		with_rows = lappend(with_rows, described);
	}
	merge_dictionaries(build->team, sources, list_length(with_rows), &build->segment);
	return with_rows;
}

static Sample *
sample_inputs(const LayerBuild *build, List *inputs)
{
	RowShape shape = layout_shape(build->cube->layout, build->segment.nkeys);
	Sample *sample = sample_create(cube_base_keys(build->cube), &shape, BUILD_SAMPLE_ROWS);

	foreach_ptr(LayerInput, input, inputs)
	{
		InputReader *reader =
			input_reader_begin(&build->team->leader, input, dimset_first(shape.nkeys));

		for (const Batch *batch; (batch = input_reader_next(reader)) != NULL;)
			sample_add(sample, batch, build->order, NULL, 0);
		input_reader_end(reader);
	}
	sample_finish(sample, 1);
	return sample;
}

static void
plan_combination(LayerBuild *build, const Combining *combining, List *with_rows)
{
	const Cube *cube = build->cube;

	if (allows_design(cube, combining->inputs))
	{
		layer_plan(build, build->layer.complete && !cube->options.all_cuboids
							  ? sample_inputs(build, with_rows)
							  : NULL);
		return;
	}
	build->plan = common_cuboids(cube, combining->inputs);
	foreach_ptr(Layer, layer, combining->combination->layers)
		if (layer->design_identity != cube->design_identity)
			build->layer.design_identity = layer->design_identity;
}

static void
combine(Team *team, void *argument)
{
	Combining *combining = argument;
	const Combination *combination = combining->combination;
	const Cube *cube = combining->builder->cube;
	LayerBuild *build = palloc0_object(LayerBuild);

	*build = (LayerBuild){combining->builder, cube, team, GetCurrentTimestamp()};
	build->layer =
		(Layer){InvalidOid,
				list_length(combination->layers) > 1 ? ALGORITHM_MERGED : ALGORITHM_DERIVED,
				combination->complete,
				cube->design_identity,
				NO_ROWS,
				.overlap_ratio = 1};
	foreach_ptr(Layer, layer, combination->layers)
		summary_add(&build->layer.summary, &layer->summary);
	if (combination->nets_out)
		build->layer.summary =
			(RowSummary){build->layer.summary.rows, build->layer.summary.rows,
						 build->layer.summary.values, build->layer.summary.newest_past};
	choose_order(build, combining->inputs);

	team_begin_step(team, PHASE_DICTIONARIES, dimset_size(cube_base_keys(cube)));
	layer_create(build);

	List *with_rows = merge_input_dictionaries(build, combining->inputs);

	team_end_step(team);
	team_begin_step(team, PHASE_CHOOSE, 1);
	plan_combination(build, combining, with_rows);
	layer_create_work(build, 0, list_length(with_rows), false);
	build->work->drops_empty_groups = combination->nets_out;
	foreach_ptr(LayerInput, input, with_rows)
		work_inputs(build->work)[foreach_current_index(input)] = *input;
	team_end_step(team);
	combining->result = layer_finish(build);
}

Layer *
build_from_layers(Builder *builder, const Combination *combination)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext layer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Builder own = {builder->cube, builder->other_rows};
	Combining combining = {&own, combination, open_layers(combination->layers)};

	with_team(&own, rows_as_pages(rows_of_layers(combination->layers)), combine, &combining);
	close_layers(combining.inputs);
	MemoryContextSwitchTo(caller);

	Layer *layer = copy_of(combining.result);

	foreach_ptr(BuildStep, step, own.steps)
		builder->steps = lappend(builder->steps, copy_of(step));
	builder->spills += own.spills;
	builder->created = lappend_oid(builder->created, layer->relation);
	MemoryContextDelete(context);
	return layer;
}
