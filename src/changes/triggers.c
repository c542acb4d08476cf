/*
 * triggers.c
 *	  The triggers on a model's tables.
 *
 * Each leaf has a row trigger and a TRUNCATE trigger per cube. They are
 * internal, so they are not dumped, and ALWAYS, so logical replication fires
 * them. Their argument is the log's OID.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "catalog/extension.h"
#include "catalog/registry.h"
#include "catalog/sources.h"
#include "changes/capture.h"

static void
create_trigger(Oid cube, Oid log, Oid table, bool for_rows)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	statement->trigname = "cubeext_capture";
	statement->args = list_make1(makeString(psprintf("%u", log)));
	statement->row = for_rows;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = for_rows ? TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE
								 : TRIGGER_TYPE_TRUNCATE;

	ObjectAddress trigger = CreateTriggerFiringOn(
		statement, NULL, table, InvalidOid, InvalidOid, InvalidOid,
		extension_objects()->capture_function, InvalidOid, NULL, true, false, TRIGGER_FIRES_ALWAYS);

	recordDependencyOn(&trigger, &(ObjectAddress){RelationRelationId, cube, 0}, DEPENDENCY_AUTO);
	CommandCounterIncrement();
}

/* Returns the OIDs of the two triggers that watch the leaf. */
static List *
watch_leaf(Oid cube, Oid log, Oid leaf)
{
	List *sound = NIL;

	foreach_ptr(CaptureTrigger, trigger, sources_triggers(leaf, log))
		if (trigger->always)
			sound = lappend_oid(sound, trigger->oid);
	if (list_length(sound) == 2)
		return sound;

	/* A statement of ours that is writing to the table would not fire new triggers. */
	Relation relation = table_open(leaf, ShareRowExclusiveLock);
	List *old = sources_triggers(leaf, log);

	CheckTableNotInUse(relation, "CREATE CUBE");
	table_close(relation, NoLock);
	foreach_ptr(CaptureTrigger, trigger, old)
		performDeletion(&(ObjectAddress){TriggerRelationId, trigger->oid, 0}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
	create_trigger(cube, log, leaf, true);
	create_trigger(cube, log, leaf, false);
	return watch_leaf(cube, log, leaf);
}

/* Drops the cube's triggers on tables that have left its model. */
static void
drop_other_triggers(Oid cube, List *wanted)
{
	Oid function = extension_objects()->capture_function;
	ObjectAddresses *unwanted = new_object_addresses();
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);

	foreach_ptr(FormData_pg_depend, row, relation_dependents(cube))
	{
		if (row->classid != TriggerRelationId || list_member_oid(wanted, row->objid))
			continue;

		HeapTuple trigger = get_catalog_object_by_oid(triggers, Anum_pg_trigger_oid, row->objid);

		if (HeapTupleIsValid(trigger) && ((Form_pg_trigger) GETSTRUCT(trigger))->tgfoid == function)
			add_exact_object_address(&(ObjectAddress){TriggerRelationId, row->objid, 0}, unwanted);
	}
	table_close(triggers, AccessShareLock);
	performMultipleDeletions(unwanted, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

void
capture_install(const Cube *cube)
{
	Oid log = registry_find_log(cube->oid);
	List *triggers = NIL;

	if (!OidIsValid(log))
		log = registry_create_log(cube->oid);
	foreach_oid(leaf, sources_leaves(cube))
	{
		CHECK_FOR_INTERRUPTS();
		triggers = list_concat(triggers, watch_leaf(cube->oid, log, leaf));
	}
	drop_other_triggers(cube->oid, triggers);
}

/*
 * Ends the use of whatever was built under this trigger, for every snapshot:
 * a new version of its catalog row has a new xmin. If we made the trigger in
 * this very transaction it does not, but then the log is enough.
 */
static void
break_watch(Oid table, Oid trigger, Oid log)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger);

	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(table);
	log_note_change(log, table);
	CommandCounterIncrement();
}

static bool
locked_by_us(Oid relid, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return LockHeldByMe(&tag, mode);
}

void
capture_check_altered(Oid relid)
{
	foreach_oid(table, find_all_inheritors(relid, NoLock, NULL))
	{
		if (!locked_by_us(table, AccessExclusiveLock) &&
			!locked_by_us(table, ShareRowExclusiveLock))
			continue;

		Relation relation = RelationIdGetRelation(table);
		bool rewritten = RelationHasNewStorage(relation);

		RelationClose(relation);
		foreach_ptr(CaptureTrigger, trigger, sources_triggers(table, InvalidOid))
			if (rewritten || !trigger->always)
				break_watch(table, trigger->oid, trigger->log);
	}
}

PG_FUNCTION_INFO_V1(cubeext_capture_change);

Datum
cubeext_capture_change(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !event->tg_trigger->tgisinternal)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("only CREATE CUBE may use cubeext.capture_change()"));

	Oid log = atooid(event->tg_trigger->tgargs[0]);

	/* TRUNCATE empties the table for older snapshots too. */
	if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event))
		break_watch(RelationGetRelid(event->tg_relation), event->tg_trigger->tgoid, log);
	else
		log_note_change(log, RelationGetRelid(event->tg_relation));
	return PointerGetDatum(NULL);
}
