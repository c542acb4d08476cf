/*
 * estimate.c
 *	  cubeext.estimate(): what a CREATE CUBE would store.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "build/build.h"
#include "build/plan.h"
#include "build/splits.h"
#include "catalog/cache.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "insight/result.h"
#include "roles.h"

/* A cube that exists is built as its owner, and the statement may well be that role's text. */
static Oid
builder_of(const RangeVar *name)
{
	Oid cube = RangeVarGetRelid(name, NoLock, true);
	Oid owner = OidIsValid(cube) && cube_get(cube) != NULL ? relation_owner(cube) : InvalidOid;

	return OidIsValid(owner) && has_privs_of_role(GetUserId(), owner) ? owner : GetUserId();
}

static void
estimate(CubeStatement *statement, void *rows)
{
	if (statement->kind != CREATE_CUBE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cubeext.estimate() takes a CREATE CUBE statement"),
				errhint("For a cube that exists, pass cubeext.definition(cube)."));

	Caller caller = act_as_role_in_same_path(builder_of(statement->name));
	const Cube *cube = draft_check(draft_from_statement(statement));

	cube_apply_settings(cube);

	Sample *sample = sample_fact_table(cube);
	double base_rows = sample_rows(sample, cube_base_keys(cube));
	CuboidPlan plan = plan_cuboids(cube, sample, 1);

	return_to_caller(caller);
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
