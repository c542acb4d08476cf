/*
 * views.c
 *	  The rows of the views cubes, segments, cuboids and progress.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "build/progress.h"
#include "changes/capture.h"
#include "changes/coverage.h"
#include "insight/result.h"

static const char *const algorithm_names[] = {
	[ALGORITHM_LAYERED] = "layered", [ALGORITHM_FAST] = "fast", [ALGORITHM_DERIVED] = "derived"};

/* Calls "list" for each cube that the user may see, with its segment's row or NULL. */
static Datum
list_cubes(FunctionCallInfo call, void (*list)(ResultRows *rows, const Cube *cube, SegmentRow *row))
{
	ResultRows *rows = result_begin(call);

	foreach_oid(oid, all_cubes())
	{
		const Cube *cube = may_inspect(relation_owner(oid)) ? cube_get(oid) : NULL;

		if (cube != NULL)
			list(rows, cube, registry_published(oid, GetActiveSnapshot()));
	}
	return (Datum) 0;
}

static void
list_cube(ResultRows *rows, const Cube *cube, SegmentRow *row)
{
	const char *gap = coverage_gap(cube, row, GetActiveSnapshot());
	List *dimensions = NIL;
	List *measures = NIL;

	for (int d = 0; d < cube->ndimensions; d++)
		dimensions = lappend(dimensions, pstrdup(cube->keys[d].name));
	foreach_ptr(CubeMeasure, measure, cube->measures)
		measures = lappend(measures, pstrdup(measure->name));
	if (gap == NULL && row->design_identity != cube->design_identity)
		gap = "was built for an earlier definition";

	result_add(rows, ObjectIdGetDatum(cube->oid));
	result_add_text(rows, cube->design->disabled ? "disabled"
						  : row == NULL			 ? "unbuilt"
						  : gap					 ? "partial"
												 : "ready");
	result_add_text(rows, gap ? psprintf("the cube %s", gap) : NULL);
	result_add_nullable(rows, ObjectIdGetDatum(cube->tables[0].relid), cube->ntables == 0);
	result_add_texts(rows, dimensions);
	result_add_texts(rows, measures);
	result_add(rows, Int64GetDatum(row ? row->size_bytes : 0));
	result_add_nullable(
		rows,
		row && row->source_bytes > 0
			? Float8GetDatum(100.0 * (double) row->size_bytes / (double) row->source_bytes)
			: 0,
		row == NULL || row->source_bytes == 0);
	result_add(rows, Int64GetDatum(OidIsValid(cube->log)
									   ? log_count(cube->log, GetActiveSnapshot(), PG_INT64_MAX)
									   : 0));
}

static void
list_segment(ResultRows *rows, const Cube *cube, SegmentRow *row)
{
	if (row == NULL)
		return;
	result_add(rows, ObjectIdGetDatum(cube->oid));
	result_add(rows, ObjectIdGetDatum(row->relation));
	result_add_text(rows, NULL);
	result_add_text(rows, NULL);
	result_add(rows, Int64GetDatum(row->rows));
	result_add(rows, Int64GetDatum(row->source_rows));
	result_add(rows, Int64GetDatum(row->size_bytes));
	result_add_text(rows, algorithm_names[row->algorithm]);
	result_add(rows, Float8GetDatum(row->overlap_ratio));
	result_add(rows, Int64GetDatum(row->spills));
	result_add(rows, TimestampTzGetDatum(row->built_at));
	result_add(rows, Float8GetDatum(row->build_seconds));
}

static void
list_cuboids(ResultRows *rows, const Cube *cube, SegmentRow *row)
{
	Coverage open = row ? coverage_open_segment(row) : (Coverage){0};

	for (int i = open.segment ? open.segment->ncuboids - 1 : -1; i >= 0; i--)
	{
		const Cuboid *cuboid = &open.segment->cuboids[i];

		result_add(rows, ObjectIdGetDatum(cube->oid));
		result_add_texts(rows, cube_key_names(cube, open.segment, cuboid->keys));
		result_add(rows, Int64GetDatum(cuboid->run.rows));
		result_add(rows, Int64GetDatum(cuboid->run.bytes));
	}
	coverage_close(&open);
}

PG_FUNCTION_INFO_V1(cubeext_list_cubes);

Datum
cubeext_list_cubes(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, list_cube);
}

PG_FUNCTION_INFO_V1(cubeext_list_segments);

Datum
cubeext_list_segments(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, list_segment);
}

PG_FUNCTION_INFO_V1(cubeext_list_cuboids);

Datum
cubeext_list_cuboids(PG_FUNCTION_ARGS)
{
	return list_cubes(fcinfo, list_cuboids);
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
