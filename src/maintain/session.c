/*
 * session.c
 *	  Locks, identity, the snapshot and the manifest around a command.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "parser/parse_node.h"
#include "storage/lmgr.h"
#include "storage/lockdefs.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "aggregate/accumulator.h"
#include "build/build.h"
#include "build/plan.h"
#include "build/splits.h"
#include "build/team.h"
#include "catalog/cache.h"
#include "catalog/cube.h"
#include "catalog/extension.h"
#include "catalog/hll_support.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "changes/capture.h"
#include "coverage/regions.h"
#include "lattice/range.h"
#include "maintain/maintain.h"
#include "maintain/session.h"
#include "roles.h"
#include "settings.h"
#include "source/slicer.h"
#include "storage/orphans.h"

#define MANY_RETIRED 32

List *last_build_steps = NIL;

typedef struct Command
{
	bool install;
	void (*function)(Maintenance *maintenance, void *argument);
	void *argument;
} Command;

void
check_model_privileges(const Cube *cube, ParseState *parse)
{
	cube_raise_problem(cube, parse);
	for (int t = 0; t < cube->ntables; t++)
	{
		Oid table = cube->tables[t].relid;
		AclMode needed = t == 0 ? ACL_SELECT : ACL_SELECT | ACL_TRIGGER;

		if (t == 0 && !relation_ownercheck(table, GetUserId()))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));
		if (pg_class_aclmask(table, GetUserId(), needed, ACLMASK_ALL) != needed)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for table %s", get_rel_name(table)),
					errhint("A cube's owner needs SELECT and TRIGGER on its tables."));
		if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row security hides rows of table \"%s\" from the cube's owner",
					   get_rel_name(table)),
				errhint(
					"A cube must read every row. Give it an owner that bypasses row security."));
	}
}

/* The definition may change while we wait for a lock, so repeat until it has not. */
static const Cube *
lock_model(Oid oid)
{
	List *locked = NIL;

	for (;;)
	{
		const Cube *cube = cube_require(oid);

		if (equal(locked, cube->relations))
			return cube;
		locked = list_copy(cube->relations);
		foreach_oid(relid, locked)
			LockRelationOid(relid, AccessShareLock);
	}
}

void
run_as_cube_owner(Oid oid, void (*function)(const Cube *cube, void *argument), void *argument)
{
	const Cube *cube = lock_model(oid);
	Caller caller = act_as_role(relation_owner(oid));

	cube_apply_settings(cube);
	check_model_privileges(cube, NULL);
	hll_require_defaults(cube->layout);
	function(cube, argument);
	return_to_caller(caller);
}

void
wait_point(const char *name)
{
	if (!setting_wait_points)
		return;

	Datum lock =
		Int64GetDatum((int32) hash_bytes((const unsigned char *) name, (int) strlen(name)));

	DirectFunctionCall1(pg_advisory_lock_shared_int8, lock);
	DirectFunctionCall1(pg_advisory_unlock_shared_int8, lock);
}

void
maintenance_assign(Maintenance *maintenance, Region region)
{
	List *old = maintenance->manifest->regions;

	/* A list left behind for each segment would take quadratic memory. */
	maintenance->manifest->regions = regions_assign(old, region);
	if (maintenance->manifest->regions != old)
		list_free(old);
}

List *
maintenance_regions(const Maintenance *maintenance, Range range)
{
	List *regions = maintenance->manifest->regions;
	List *found = NIL;

	for (int i = regions_find(regions, range.start), last = regions_find(regions, range.end - 1);
		 i <= last; i++)
		found = lappend(found, list_nth(regions, i));
	return found;
}

Builder *
maintenance_builder(Maintenance *maintenance, Range range)
{
	maintenance->builder.other_rows = 0;
	foreach_ptr(Region, region, maintenance->manifest->regions)
		if (!ranges_overlap(region->range, range))
			maintenance->builder.other_rows += region_summary(region).rows;
	return &maintenance->builder;
}

/* Its changes would be in the snapshot, and in the log afterwards. */
static void
check_not_writing(const Cube *cube)
{
	capture_flush();

	Oid table = capture_lagging(cube);

	if (OidIsValid(table))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot maintain cube %s because table \"%s\" has pending trigger events",
				   cube_name(cube->oid), get_rel_name(table)),
			errhint(
				"Do it after the statement that writes to the table, and after SET CONSTRAINTS ALL IMMEDIATE. From a trigger, use cubeext.submit()."));
}

static bool
is_watched(const Cube *cube)
{
	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
		if (leaf->token == 0)
			return false;
	return cube->lookup_tokens != 0;
}

/* ATTACH PARTITION does not wait for our locks. */
static const Cube *
take_snapshot(const Cube *cube, bool install)
{
	for (;;)
	{
		if (install)
			capture_install(cube);
		cube = lock_model(cube->oid);
		check_model_privileges(cube, NULL);
		wait_point("before snapshot");
		PushActiveSnapshot(GetLatestSnapshot());

		const Cube *now = list_length(cube->relations) > 1 ? cube_reload(cube->oid) : cube;

		if (now->fact_tokens == cube->fact_tokens && now->lookup_tokens == cube->lookup_tokens &&
			(!install || is_watched(cube)))
			return cube;
		PopActiveSnapshot();
		cube = lock_model(cube->oid);
		check_model_privileges(cube, NULL);
	}
}

static void
check_limits(const Manifest *manifest)
{
	int64 rows = 0;
	int segments = 0;

	foreach_ptr(Region, region, manifest->regions)
	{
		rows += region_summary(region).changes;
		segments += region->layers != NIL;
	}
	if (segments > MAX_SEGMENTS)
		refuse_many_segments();
	if (rows > MAX_SUMMED_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a cube can cover at most %lld fact rows", (long long) MAX_SUMMED_ROWS),
				errhint("Divide the rows among several cubes, with WHERE."));
}

static void
remember_steps(List *steps)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	list_free_deep(last_build_steps);
	last_build_steps = NIL;
	foreach_ptr(BuildStep, step, steps)
		last_build_steps = lappend(last_build_steps, copy_of(step));
	MemoryContextSwitchTo(caller);
}

static void
publish(Maintenance *maintenance)
{
	const Cube *cube = maintenance->cube;
	Manifest *manifest = maintenance->manifest;

	check_limits(manifest);

	registry_retire(manifest,
					list_concat(maintenance->old_relations, maintenance->builder.created));
	regions_settle(cube, manifest);
	if (maintenance->builder.created != NIL)
		manifest->header.source_bytes = (int64) fact_table_pages(cube) * BLCKSZ;

	/* What a backend has cached of the log is good only for one version of the manifest. */
	if (maintenance->folded)
		manifest->header.refreshed_at =
			Max(GetCurrentTimestamp(), manifest->header.refreshed_at + 1);
	manifest_write(manifest);
	if (maintenance->widened)
		cube_announce(cube);
	remember_steps(maintenance->builder.steps);
	if (maintenance->builder.spills > 0)
		ereport(NOTICE,
				errmsg("the build of cube \"%s\" did not fit in memory", get_rel_name(cube->oid)),
				errhint("Raising maintenance_work_mem may make it faster."));
}

static void
maintain_as_owner(const Cube *cube, void *argument)
{
	const Command *command = argument;

	check_not_writing(cube);
	plan_check_size(cube);
	cube = take_snapshot(cube, command->install);
	orphans_remove();

	Maintenance maintenance = {cube, manifest_read(cube->oid, NULL), {cube}};
	Manifest *manifest = maintenance.manifest;

	/*
	 * Dropping a relation means a pass over all shared buffers, which is left to
	 * upkeep unless that is behind.
	 */
	if (list_length(manifest->retired) > MANY_RETIRED)
		registry_drop_retired(manifest);
	maintenance.old_relations = manifest_relations(manifest, false);
	manifest->regions = regions_after_ddl(cube, manifest, GetActiveSnapshot());
	if (manifest->header.model_identity != cube->model_identity)
		manifest->header.cell_size = 0;
	wait_point("after snapshot");
	command->function(&maintenance, command->argument);
	wait_point("before publishing");
	publish(&maintenance);
	PopActiveSnapshot();
}

void
maintain(Oid cube, bool install, void (*function)(Maintenance *maintenance, void *argument),
		 void *argument)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext maintenance", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	LockRelationOid(cube, MAINTENANCE_LOCK);
	run_as_cube_owner(cube, maintain_as_owner, &(Command){install, function, argument});
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
