/*
 * install.c
 *	  Puts watches on a model's leaves, and keeps them true through DDL.
 *
 * The triggers are internal, so they are not dumped, and ALWAYS, so logical
 * replication fires them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "nodes/makefuncs.h"
#include "nodes/nodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "storage/lockdefs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/relcache.h"

#include "aggregate/accumulator.h"
#include "catalog/cache.h"
#include "catalog/cube.h"
#include "catalog/extension.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "catalog/sources.h"
#include "catalog/watch.h"
#include "changes/capture.h"
#include "changes/log.h"
#include "lattice/dimset.h"

/* Then the tables are locked one after another. */
#define MAX_LOCK_ATTEMPTS 20

static void
create_trigger(const Cube *cube, const Watch *watch, Oid leaf, WatchTrigger kind)
{
	static const int16 events[WATCH_TRIGGERS] = {TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE,
												 TRIGGER_TYPE_INSERT, TRIGGER_TYPE_TRUNCATE};
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	statement->trigname = "cubeext_capture";
	statement->args = watch_arguments(watch);
	statement->row = kind != ON_TRUNCATE;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = events[kind];

	ObjectAddress trigger = CreateTriggerFiringOn(
		statement, NULL, leaf, InvalidOid, InvalidOid, InvalidOid,
		extension_objects()->capture_function, InvalidOid,
		kind == ON_INSERT ? insert_condition(watch) : NULL, true, false, TRIGGER_FIRES_ALWAYS);

	recordDependencyOn(&trigger, &(ObjectAddress){RelationRelationId, cube->oid, 0},
					   DEPENDENCY_AUTO);
	CommandCounterIncrement();
}

static void
drop_trigger(Oid trigger)
{
	if (OidIsValid(trigger))
		performDeletion(&(ObjectAddress){TriggerRelationId, trigger, 0}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
}

/* Gives it a new token. */
static void
start_watch(Watch *watch, Relation leaf)
{
	watch->token = pg_prng_uint64(&pg_global_prng_state) | 1;
	watch->began_empty = table_relation_size(leaf, MAIN_FORKNUM) == 0;
	watch_store(watch, RelationGetRelid(leaf));
}

static Bitmapset *
columns_of(Node *expressions, int table)
{
	Bitmapset *columns = NULL;

	foreach_ptr(Var, column, pull_vars_of_level(expressions, 0))
		if (column->varno == table + 1)
			columns = bms_add_member(columns, column->varattno);
	return columns;
}

/*
 * The columns of a table that a watch lacks. It never loses one, since segments
 * that were built with a dimension would serve it again if it came back.
 */
static Bitmapset *
missing_columns(const Cube *cube, int table, const Watch *watch)
{
	return watch_lacks(watch, columns_of(cube_expressions(cube), table));
}

static int
logged_first(const void *a, const void *b)
{
	return ((const WatchedColumn *) b)->logged - ((const WatchedColumn *) a)->logged;
}

static void
add_columns(const Cube *cube, Watch *watch, Oid leaf)
{
	const ModelTable *table = &cube->tables[watch->table];
	Bitmapset *missing = missing_columns(cube, watch->table, watch);
	Bitmapset *key_columns = NULL;

	foreach_ptr(JoinKey, key, table->join_keys)
		key_columns = bms_join(key_columns, columns_of((Node *) key->own, watch->table));
	watch->columns =
		repalloc_array(watch->columns, WatchedColumn, watch->ncolumns + bms_num_members(missing));
	for (int number = -1; (number = bms_next_member(missing, number)) >= 0;)
		watch->columns[watch->ncolumns++] = (WatchedColumn){
			(AttrNumber) number, number_in_leaf(table->relid, (AttrNumber) number, leaf),
			watch->table == 0 || bms_is_member(number, key_columns)};
	qsort(watch->columns, watch->ncolumns, sizeof(WatchedColumn), logged_first);
}

static bool
watches_model(const Cube *cube, const Watch *watch, Oid leaf)
{
	return watch_is_sound(watch, leaf) && watch->model_identity == cube->model_identity;
}

static bool
is_complete(const Cube *cube, const Watch *watch, Oid leaf)
{
	return watches_model(cube, watch, leaf) &&
		   bms_is_empty(missing_columns(cube, watch->table, watch));
}

static Watch *
watch_leaf(const Cube *cube, Oid log, int table, Oid leaf)
{
	Watch *watch = watch_find(leaf, log, table);

	if (is_complete(cube, watch, leaf))
		return watch;

	/* A statement of ours that is writing to the table would not notice. */
	Relation relation = table_open(leaf, ShareRowExclusiveLock);

	CheckTableNotInUse(relation, "CREATE CUBE");
	watch = watch_find(leaf, log, table);
	if (watches_model(cube, watch, leaf))
	{
		add_columns(cube, watch, leaf);
		watch_store(watch, leaf);
	}
	else
	{
		Watch fresh = {log, table, cube->model_identity, .columns = palloc(0)};

		add_columns(cube, &fresh, leaf);
		for (WatchTrigger kind = 0; watch != NULL && kind < WATCH_TRIGGERS; kind++)
			drop_trigger(watch->triggers[kind]);
		for (WatchTrigger kind = 0; kind < WATCH_TRIGGERS; kind++)
			create_trigger(cube, &fresh, leaf, kind);
		start_watch(watch = watch_find(leaf, log, table), relation);
	}
	table_close(relation, NoLock);
	return watch;
}

/* Drops the cube's triggers on tables that have left its model, unless those are in use. */
static void
drop_other_triggers(Oid cube, List *wanted)
{
	Oid function = extension_objects()->capture_function;
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);

	foreach_ptr(FormData_pg_depend, row, relation_dependents(cube))
	{
		if (row->classid != TriggerRelationId || list_member_oid(wanted, row->objid))
			continue;

		HeapTuple tuple = get_catalog_object_by_oid(triggers, Anum_pg_trigger_oid, row->objid);
		Form_pg_trigger trigger =
			HeapTupleIsValid(tuple) ? (Form_pg_trigger) GETSTRUCT(tuple) : NULL;

		/* Whoever attaches a partition holds such a lock, and may have just watched it. */
		if (trigger != NULL && trigger->tgfoid == function &&
			ConditionalLockRelationOid(trigger->tgrelid, AccessExclusiveLock) &&
			HeapTupleIsValid(get_catalog_object_by_oid(triggers, Anum_pg_trigger_oid, row->objid)))
			drop_trigger(row->objid);
	}
	table_close(triggers, AccessShareLock);
}

/* Waiting for one table while holding another could deadlock with a writer of both. */
static void
lock_together(List *leaves)
{
	Oid awaited = InvalidOid;

	for (int attempt = 0; attempt < MAX_LOCK_ATTEMPTS; attempt++)
	{
		List *held = OidIsValid(awaited) ? list_make1_oid(awaited) : NIL;

		if (OidIsValid(awaited))
			LockRelationOid(awaited, ShareRowExclusiveLock);
		awaited = InvalidOid;
		foreach_oid(leaf, leaves)
			if (!OidIsValid(awaited) && ConditionalLockRelationOid(leaf, ShareRowExclusiveLock))
				held = lappend_oid(held, leaf);
			else if (!OidIsValid(awaited))
				awaited = leaf;
		if (!OidIsValid(awaited))
			return;
		foreach_oid(leaf, held)
			UnlockRelationOid(leaf, ShareRowExclusiveLock);
	}
}

void
capture_install(const Cube *cube)
{
	Oid log = OidIsValid(cube->log) ? cube->log : log_create(cube->oid);
	List *triggers = NIL;

	lock_together(capture_missing(cube));

	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
		{
			const Watch *watch = watch_leaf(cube, log, t, leaf->relid);

			CHECK_FOR_INTERRUPTS();
			for (WatchTrigger kind = 0; kind < WATCH_TRIGGERS; kind++)
				triggers = lappend_oid(triggers, watch->triggers[kind]);
		}
	drop_other_triggers(cube->oid, triggers);
	CommandCounterIncrement();
}

List *
capture_missing(const Cube *cube)
{
	List *leaves = NIL;

	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			if (leaf->token == 0 ||
				!is_complete(cube, watch_find(leaf->relid, cube->log, t), leaf->relid))
				leaves = lappend_oid(leaves, leaf->relid);
	return leaves;
}

static bool
locked_by_us(Oid relid, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return LockHeldByMe(&tag, mode, false);
}

static void
end_watch(Watch *watch, Oid leaf)
{
	if (watch == NULL || watch->token == 0 || !OidIsValid(watch->triggers[ON_UPDATE]))
		return;
	log_note_end_of_watch(watch->log);
	watch->token = 0;
	watch_store(watch, leaf);
}

void
capture_truncate(const Watch *fired, Relation leaf)
{
	Watch *watch = watch_find(RelationGetRelid(leaf), fired->log, fired->table);

	/* A broken one may have the columns of another model, or from before a detach. */
	bool was_sound = watch_is_sound(watch, RelationGetRelid(leaf));

	end_watch(watch, RelationGetRelid(leaf));
	if (was_sound)
		start_watch(watch, leaf);
}

static void
break_watches(Oid leaf, bool only_disabled)
{
	foreach_ptr(Watch, watch, watches_on(leaf, InvalidOid))
		if (!(only_disabled && watch->enabled))
			end_watch(watch, leaf);
}

void
capture_break(Oid leaf)
{
	break_watches(leaf, false);
}

/* The seal does not show a trigger that was disabled in the transaction that last sealed it. */
void
capture_check_triggers(Oid relid)
{
	foreach_oid(table, find_all_inheritors(relid, NoLock, NULL))
		if (locked_by_us(table, AccessExclusiveLock) || locked_by_us(table, ShareRowExclusiveLock))
			break_watches(table, true);
}

/* The view that a row of pg_depend is of, or InvalidOid. */
static Oid
dependent_view(const FormData_pg_depend *row)
{
	if (row->classid != RewriteRelationId)
		return InvalidOid;

	Relation catalog = table_open(RewriteRelationId, AccessShareLock);
	HeapTuple rule = get_catalog_object_by_oid(catalog, Anum_pg_rewrite_oid, row->objid);
	Oid relid = HeapTupleIsValid(rule) ? ((Form_pg_rewrite) GETSTRUCT(rule))->ev_class : InvalidOid;

	table_close(catalog, AccessShareLock);
	return get_rel_relkind(relid) == RELKIND_VIEW ? relid : InvalidOid;
}

/* Those that read any of the tables, as a fact table or a lookup, through any number of views. */
static List *
cubes_reading(List *tables)
{
	List *relations = list_copy(tables);
	List *cubes = NIL;

	for (int i = 0; i < list_length(relations); i++)
	{
		Oid relid = list_nth_oid(relations, i);

		if (OidIsValid(registry_find_log(relid)))
			cubes = lappend_oid(cubes, relid);
		foreach_ptr(FormData_pg_depend, row, relation_dependents(relid))
		{
			Oid view = dependent_view(row);

			relations = OidIsValid(view) ? list_append_unique_oid(relations, view) : relations;
		}
	}
	return cubes;
}

void
capture_adopt(Oid partition)
{
	List *arrivals = find_all_inheritors(partition, NoLock, NULL);

	/* Nor does it show a partition that was attached twice in one transaction. */
	foreach_oid(leaf, arrivals)
		capture_break(leaf);
	foreach_oid(oid,
				extension_installed() ? cubes_reading(get_partition_ancestors(partition)) : NIL)
	{
		/* A cube that is being dropped or redefined is left to its next refresh. */
		const Cube *cube = ConditionalLockRelationOid(oid, AccessShareLock) ? cube_get(oid) : NULL;

		if (cube == NULL || cube->problem != NULL || !OidIsValid(cube->log))
			continue;
		for (int t = 0; t < cube->ntables; t++)
			foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
				if (list_member_oid(arrivals, leaf->relid))
					watch_leaf(cube, cube->log, t, leaf->relid);
	}
}
