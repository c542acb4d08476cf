/*
 * sources.c
 *	  The relations that hold a model's rows, and the triggers that watch them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "catalog/sources.h"

/* Unlike find_inheritance_children(), the same under every snapshot. */
static List *
children_of(Cube *cube, Oid parent, bool *detaching)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *children = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(parent));

	SysScanDesc scan = systable_beginscan(catalog, InheritsParentIndexId, true, NULL, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		children = lappend_oid(children, ((Form_pg_inherits) GETSTRUCT(tuple))->inhrelid);
		*detaching |= ((Form_pg_inherits) GETSTRUCT(tuple))->inhdetachpending;

		/* While a partition was detached, its columns could be replaced unseen. */
		cube->attachments += hash_word((uint64) HeapTupleHeaderGetRawXmin(tuple->t_data) << 32 |
									   HeapTupleHeaderGetRawCommandId(tuple->t_data));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(children, list_oid_cmp);
	return children;
}

static const char *
why_unwatchable(const FormData_pg_class *class, bool has_children, bool detaching)
{
	if (class->relkind == RELKIND_MATVIEW)
		return "is a materialized view";
	if (class->relkind == RELKIND_FOREIGN_TABLE)
		return "is a foreign table";
	if (class->oid < FirstNormalObjectId ||
		(class->relkind != RELKIND_RELATION && class->relkind != RELKIND_PARTITIONED_TABLE))
		return "is not an ordinary table";
	if (class->relpersistence != RELPERSISTENCE_PERMANENT)
		return class->relpersistence == RELPERSISTENCE_TEMP ? "is temporary" : "is unlogged";
	if (class->relkind == RELKIND_RELATION && has_children)
		return "has inheritance children";
	return detaching ? "has a partition that is being detached" : NULL;
}

static bool
add_leaves(Cube *cube, ModelTable *table, Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	bool detaching = false;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	cube->relations = lappend_oid(cube->relations, relid);
	if (!HeapTupleIsValid(tuple))
		return cube_refuse(cube, ERRCODE_UNDEFINED_TABLE, NULL, "Try again.",
						   "a table of the cube was just dropped");

	Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
	List *children = class->relhassubclass ? children_of(cube, relid, &detaching) : NIL;
	const char *reason = why_unwatchable(class, children != NIL, detaching);

	/* Dropping a child invalidates only the child. */
	if (reason != NULL)
	{
		cube->relations = list_concat(cube->relations, children);
		return cube_refuse(
			cube, ERRCODE_WRONG_OBJECT_TYPE, NULL,
			"A cube must see every change, so it needs logged tables, plain or partitioned.",
			"a cube cannot read \"%s\", because it %s", NameStr(class->relname), reason);
	}
	if (class->relkind == RELKIND_RELATION)
		table->leaves = lappend_oid(table->leaves, relid);
	foreach_oid(child, children)
		if (!add_leaves(cube, table, child))
			return false;
	return true;
}

bool
sources_find_leaves(Cube *cube, ModelTable *table)
{
	return add_leaves(cube, table, table->relid);
}

List *
sources_leaves(const Cube *cube)
{
	List *leaves = NIL;

	for (int t = 0; t < cube->ntables; t++)
		leaves = list_concat(leaves, cube->tables[t].leaves);
	list_sort(leaves, list_oid_cmp);
	list_deduplicate_oid(leaves);
	return leaves;
}

List *
sources_triggers(Oid relid, Oid log)
{
	Oid function = extension_objects()->capture_function;
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));

	SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		Form_pg_trigger row = (Form_pg_trigger) GETSTRUCT(tuple);
		bool isnull;

		if (row->tgfoid != function || !row->tgisinternal)
			continue;

		Datum arguments =
			heap_getattr(tuple, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &isnull);
		CaptureTrigger trigger = {row->oid, atooid(VARDATA_ANY(DatumGetByteaPP(arguments))),
								  TRIGGER_FOR_ROW(row->tgtype) != 0,
								  row->tgenabled == TRIGGER_FIRES_ALWAYS,
								  HeapTupleHeaderGetRawXmin(tuple->t_data)};

		if (!OidIsValid(log) || trigger.log == log)
			triggers =
				lappend(triggers, memcpy(palloc(sizeof(trigger)), &trigger, sizeof(trigger)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

/* A trigger's xmin gives away that it was disabled and enabled again. */
uint64
sources_signature(const Cube *cube, uint64 model_identity)
{
	uint64 hash = model_identity + cube->attachments;

	if (!OidIsValid(cube->log))
		return 0;
	for (int t = 0; t < cube->ntables; t++)
		foreach_oid(leaf, cube->tables[t].leaves)
		{
			List *triggers = sources_triggers(leaf, cube->log);

			if (list_length(triggers) != 2)
				return 0;
			foreach_ptr(CaptureTrigger, trigger, triggers)
			{
				if (!trigger->always)
					return 0;
				hash = hash_word(hash ^ ((uint64) trigger->oid << 32 | trigger->xmin)) + t;
			}
			list_free_deep(triggers);
		}
	return hash | 1;
}
