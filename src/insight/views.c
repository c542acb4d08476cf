/*
 * views.c
 *	  The rows of the views cubes, segments, gaps, cuboids, dimensions and progress.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "build/progress.h"
#include "catalog/cache.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "catalog/relations.h"
#include "changes/capture.h"
#include "insight/cuboids.h"
#include "insight/result.h"
#include "insight/survey.h"
#include "maintain/maintain.h"
#include "workload/uses.h"

static const char *const algorithm_names[] = {[ALGORITHM_LAYERED] = "layered",
											  [ALGORITHM_FAST] = "fast",
											  [ALGORITHM_DERIVED] = "derived",
											  [ALGORITHM_MERGED] = "merged"};

/* What a view needs beside the manifest. */
enum
{
	WITH_CHANGES = 1 << 0,
	WITH_USES = 1 << 1
};

/* Calls "list" for each cube that the user may see. */
static Datum
list_cubes(FunctionCallInfo call, int needs,
		   void (*list)(ResultRows *rows, const CubeSurvey *survey))
{
	ResultRows *rows = result_begin(call);
	List *cubes = all_cubes();
	List *queries = needs & WITH_USES ? query_log_read(MyDatabaseId, false) : NIL;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext view", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	foreach_oid(oid, cubes)
	{
		const Cube *cube = may_inspect(relation_owner(oid)) ? cube_get(oid) : NULL;

		if (cube == NULL)
			continue;

		CubeSurvey survey = cube_survey(cube, (needs & WITH_CHANGES) != 0);

		survey.uses = uses_of_cube(cube, queries);
		list(rows, &survey);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	return (Datum) 0;
}

static Layer
sum_layers(Layer total, List *layers)
{
	foreach_ptr(Layer, layer, layers)
	{
		total.rows += layer->rows;
		total.size_bytes += layer->size_bytes;
		total.built_at = Max(total.built_at, layer->built_at);
	}
	return total;
}

/* A statement counts once, however many of its levels use the cube. */
static int64
count_hits(List *uses)
{
	const LoggedQuery *counted = NULL;
	int64 hits = 0;

	foreach_ptr(CountedUse, use, uses)
	{
		hits += use->query != counted ? use->cube_hits : 0;
		counted = use->query;
	}
	return hits;
}

static void
list_cube(ResultRows *rows, const CubeSurvey *survey)
{
	const Cube *cube = survey->cube;
	const ManifestHeader *header = &survey->manifest->header;
	const char *gap = NULL;
	bool built = false;
	Layer total = {0};
	List *dimensions = NIL;
	List *measures = NIL;

	foreach_ptr(Region, region, survey->regions)
	{
		gap = gap ? gap : survey_gap(cube, region, &(List *){NIL}, &(List *){NIL});
		if (gap == NULL && region_needs_repair(cube, region))
			gap = "was built for an earlier definition";
		built |= region->state != REGION_UNBUILT;
		total = sum_layers(total, region->layers);
	}
	for (int d = 0; d < cube->ndimensions; d++)
		dimensions = lappend(dimensions, pstrdup(cube->keys[d].name));
	foreach_ptr(CubeMeasure, measure, cube->measures)
		measures = lappend(measures, pstrdup(measure->name));

	result_add(rows, ObjectIdGetDatum(cube->oid));
	result_add_text(rows, cube->design->disabled ? "disabled"
						  : cube->on_shards		 ? "sharded"
						  : !built				 ? "unbuilt"
						  : gap					 ? "partial"
												 : "ready");
	result_add_text(rows, gap && !cube->on_shards ? psprintf("the cube %s", gap) : NULL);
	result_add_nullable(rows, ObjectIdGetDatum(cube->tables[0].relid), cube->ntables == 0);
	result_add_texts(rows, dimensions);
	result_add_texts(rows, measures);
	result_add(rows, Int64GetDatum(total.size_bytes));
	result_add_nullable(
		rows,
		Float8GetDatum(100.0 * (double) total.size_bytes / (double) Max(header->source_bytes, 1)),
		!built || header->source_bytes == 0);
	result_add(rows, Int64GetDatum(survey->pending_changes));
	result_add_text(rows, survey->manifest->error);
	result_add(rows, Int64GetDatum(count_hits(survey->uses)));
}

static void
list_segments(ResultRows *rows, const CubeSurvey *survey)
{
	foreach_ptr(Region, region, survey->regions)
	{
		if (region->layers == NIL)
			continue;

		const Layer *first = linitial(region->layers);
		Layer total = sum_layers((Layer){0}, region->layers);

		result_add(rows, ObjectIdGetDatum(survey->cube->oid));
		result_add(rows, ObjectIdGetDatum(first->relation));
		result_add_range(rows, survey->cube, region->range);
		result_add(rows, Int32GetDatum(list_length(region->layers)));
		result_add(rows, Int64GetDatum(total.rows));
		result_add(rows, Int64GetDatum(region_summary(region).rows));
		result_add(rows, Int64GetDatum(total.size_bytes));
		result_add_text(rows, algorithm_names[first->algorithm]);
		result_add(rows, Float8GetDatum(first->overlap_ratio));
		result_add(rows, Int64GetDatum(first->spills));
		result_add(rows, TimestampTzGetDatum(total.built_at));
		result_add(rows, Float8GetDatum(first->build_seconds));
	}
}

static void
list_gaps(ResultRows *rows, const CubeSurvey *survey)
{
	foreach_ptr(Region, region, survey->regions)
	{
		List *names[2] = {NIL, NIL};
		const char *gap = survey_gap(survey->cube, region, &names[0], &names[1]);

		if (gap == NULL)
			continue;
		result_add(rows, ObjectIdGetDatum(survey->cube->oid));
		result_add_range(rows, survey->cube, region->range);
		for (Size i = 0; i < lengthof(names); i++)
			if (names[0] == NIL && names[1] == NIL)
				result_add_text(rows, NULL);
			else
				result_add_texts(rows, names[i]);
		result_add_text(rows, psprintf("the cube %s", gap));
	}
}

static void
list_cuboids(ResultRows *rows, const CubeSurvey *survey)
{
	List *cuboids = stored_cuboids(survey->cube, survey->regions, survey->uses);

	for (int i = list_length(cuboids) - 1; i >= 0; i--)
	{
		const StoredCuboid *cuboid = list_nth(cuboids, i);

		result_add(rows, ObjectIdGetDatum(survey->cube->oid));
		result_add_texts(rows, cube_key_names(survey->cube, cuboid->keys));
		result_add(rows, Int64GetDatum(cuboid->rows));
		result_add(rows, Int64GetDatum(cuboid->bytes));
		result_add(rows, Int64GetDatum(cuboid->hits));
		if (cuboid->parent < 0)
			result_add_text(rows, NULL);
		else
			result_add_texts(
				rows, cube_key_names(survey->cube,
									 ((StoredCuboid *) list_nth(cuboids, cuboid->parent))->keys));
	}
}

static void
list_dimensions(ResultRows *rows, const CubeSurvey *survey)
{
	const Cube *cube = survey->cube;
	int64 cardinalities[MAX_KEYS];

	stored_cardinalities(cube, survey->regions, cardinalities);
	for (int d = 0; d < cube->ndimensions; d++)
	{
		DimensionCalls calls = dimension_calls(cube, survey->uses, d);

		result_add(rows, ObjectIdGetDatum(cube->oid));
		result_add_text(rows, cube->keys[d].name);
		result_add_nullable(rows, Int64GetDatum(cardinalities[d]), cardinalities[d] == 0);
		result_add(rows, Int64GetDatum(calls.filtered));
		result_add(rows, Int64GetDatum(calls.grouped));
	}
}

PG_FUNCTION_INFO_V1(cubeext_list_dimensions);

Datum
cubeext_list_dimensions(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, WITH_USES, list_dimensions);
}

PG_FUNCTION_INFO_V1(cubeext_list_gaps);

Datum
cubeext_list_gaps(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, WITH_CHANGES, list_gaps);
}

PG_FUNCTION_INFO_V1(cubeext_list_cubes);

Datum
cubeext_list_cubes(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, WITH_CHANGES | WITH_USES, list_cube);
}

PG_FUNCTION_INFO_V1(cubeext_list_segments);

Datum
cubeext_list_segments(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, 0, list_segments);
}

PG_FUNCTION_INFO_V1(cubeext_list_cuboids);

Datum
cubeext_list_cuboids(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, WITH_USES, list_cuboids);
}

PG_FUNCTION_INFO_V1(cubeext_list_progress);

Datum
cubeext_list_progress(PG_FUNCTION_ARGS)
{
	ResultRows *rows = result_begin(fcinfo);
	ProgressReport report;

	for (int slot = 0; slot < MaxBackends; slot++)
	{
		if (!progress_read(slot, &report) || report.database != MyDatabaseId ||
			!may_inspect(report.role))
			continue;
		result_add(rows, ObjectIdGetDatum(report.cube));
		result_add_text(rows, NameStr(report.cube_name));
		result_add_nullable(rows, Int64GetDatum(report.job), report.job == 0);
		result_add(rows, Int32GetDatum(report.pid));
		result_add_text(rows, build_phase_names[report.phase]);
		result_add(rows, Float8GetDatum(report.fraction));
		result_add(rows, TimestampTzGetDatum(report.started));
	}
	return (Datum) 0;
}
