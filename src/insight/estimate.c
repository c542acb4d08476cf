/*
 * estimate.c
 *	  cubeext.estimate(): what a CREATE CUBE would store.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"

#include "build/build.h"
#include "build/plan.h"
#include "build/splits.h"
#include "ddl/statement.h"
#include "insight/result.h"

static void
estimate(CubeStatement *statement, void *rows)
{
	if (statement->kind != CREATE_CUBE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cubeext.estimate() takes a CREATE CUBE statement"),
				errhint("For a cube that exists, pass cubeext.definition(cube)."));

	const Cube *cube = draft_check(draft_from_statement(statement));
	int nest_level = NewGUCNestLevel();

	cube_apply_settings(cube);

	Sample *sample = sample_fact_table(cube);
	double base_rows = sample_rows(sample, cube_base_keys(cube));
	CuboidPlan plan = plan_cuboids(cube, sample, 1);

	AtEOXact_GUC(false, nest_level);
	sample_limit_for(sample, plan.count);
	for (const PlannedCuboid *cuboid = plan.cuboids; cuboid < plan.cuboids + plan.count; cuboid++)
	{
		double count = cuboid->keys == cube_base_keys(cube)
						   ? base_rows
						   : Min(base_rows, sample_rows(sample, cuboid->keys));

		result_add_texts(rows, cube_key_names(cube, cuboid->keys));
		result_add(rows, Int64GetDatum((int64) count));
		result_add(rows, Int64GetDatum((int64) sample_bytes(sample, cuboid->keys, count)));
	}
}

PG_FUNCTION_INFO_V1(cubeext_estimate);

Datum
cubeext_estimate(PG_FUNCTION_ARGS)
{
	with_statement(text_to_cstring(PG_GETARG_TEXT_PP(0)), estimate, result_begin(fcinfo));
	return (Datum) 0;
}
