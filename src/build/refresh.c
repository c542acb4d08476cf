/*
 * refresh.c
 *	  Brings a cube up to date.
 *
 * The order matters:
 *
 *	1. take the cube's maintenance lock, and lock its tables against DDL;
 *	2. install any missing trigger, which waits out that table's writers;
 *	3. work out the signature, and only then take a snapshot;
 *	4. build from that snapshot, and delete the log rows that it sees.
 *
 * A write that the snapshot does not see has thus left a log row that stays.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "build/build.h"
#include "build/plan.h"
#include "build/team.h"
#include "changes/capture.h"
#include "settings.h"

List *last_build_steps = NIL;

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

void
apply_cube_settings(const Cube *cube)
{
	set_until_nest_ends("search_path", "pg_catalog, pg_temp");
	set_until_nest_ends("row_security", "off");
	if (cube->options.timezone != NULL)
		set_until_nest_ends("timezone", cube->options.timezone);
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
	int nest_level = NewGUCNestLevel();
	Oid caller;
	int security;

	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(relation_owner(oid), security | SECURITY_RESTRICTED_OPERATION);
	apply_cube_settings(cube);
	check_model_privileges(cube, NULL);
	function(cube, argument);
	AtEOXact_GUC(false, nest_level);
	SetUserIdAndSecContext(caller, security);
}

static void
remember_steps(List *steps)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	list_free_deep(last_build_steps);
	last_build_steps = NIL;
	foreach_ptr(BuildStep, step, steps)
		last_build_steps =
			lappend(last_build_steps, memcpy(palloc_object(BuildStep), step, sizeof(BuildStep)));
	MemoryContextSwitchTo(caller);
}

static void
replace_segment(const Cube *cube, const Coverage *old)
{
	List *steps;
	SegmentRow row = build_segment(cube, old, &steps);

	log_clear(cube->log, GetActiveSnapshot());
	registry_publish(&row);
	coverage_note_build(row.relation, GetActiveSnapshot());
	cube_announce(cube);
	remember_steps(steps);
	if (row.spills > 0)
		ereport(NOTICE,
				errmsg("the build of cube \"%s\" did not fit in memory", get_rel_name(cube->oid)),
				errhint("Raising maintenance_work_mem may make it faster."));
}

static void
refresh_as_owner(const Cube *cube, void *full)
{
	plan_check_size(cube);
	do
	{
		capture_install(cube);
		CommandCounterIncrement();
		cube = lock_model(cube->oid);
		check_model_privileges(cube, NULL);
	} while (cube->signature == 0); /* a partition was attached meanwhile */
	registry_drop_superseded(cube->oid);

	PushActiveSnapshot(GetLatestSnapshot());

	Coverage old = *(bool *) full ? (Coverage){"is being rebuilt"}
								  : coverage_open_stored(cube, GetActiveSnapshot());

	if (old.gap != NULL || old.row->design_identity != cube->design_identity)
		replace_segment(cube, &old);
	coverage_close(&old);
	PopActiveSnapshot();
}

void
refresh_cube(Oid cube, bool full)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	LockRelationOid(cube, MAINTENANCE_LOCK);
	run_as_cube_owner(cube, refresh_as_owner, &full);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
