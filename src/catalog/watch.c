/*
 * watch.c
 *	  Reads and writes watches in pg_trigger.
 */
#include "postgres.h"

#include "access/attnum.h"
#include "access/genam.h"
#include "access/htup.h"
#include "access/htup_details.h"
#include "access/skey.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "lib/stringinfo.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "nodes/value.h"
#include "storage/lockdefs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/relcache.h"

#include "aggregate/value.h"
#include "catalog/extension.h"
#include "catalog/sources.h"
#include "catalog/watch.h"

enum
{
	ARGUMENT_LOG,
	ARGUMENT_TABLE,
	ARGUMENT_MODEL,
	ARGUMENT_TOKEN,
	ARGUMENT_SEAL,
	ARGUMENT_BEGAN_EMPTY,
	ARGUMENT_COLUMNS, /* their count, and then the three fields of each */
	ARGUMENTS
};

static List *
add_number(List *arguments, uint64 number)
{
	return lappend(arguments, makeString(psprintf(UINT64_FORMAT, number)));
}

List *
watch_arguments(const Watch *watch)
{
	const uint64 numbers[] = {watch->log,	watch->table, watch->model_identity,
							  watch->token, watch->seal,  watch->began_empty};
	StringInfo columns = makeStringInfo();
	List *arguments = NIL;

	for (Size i = 0; i < lengthof(numbers); i++)
		arguments = add_number(arguments, numbers[i]);
	appendStringInfo(columns, "%d", watch->ncolumns);
	for (const WatchedColumn *column = watch->columns; column < watch->columns + watch->ncolumns;
		 column++)
		appendStringInfo(columns, " %d %d %d", column->number, column->in_leaf, column->logged);
	return lappend(arguments, makeString(columns->data));
}

/* This runs for every statement that writes, where strtoul() would be felt. */
static uint64
next_number(const char **text)
{
	uint64 number = 0;

	for (; **text >= '0'; (*text)++)
		number = number * 10 + (**text - '0');
	*text += **text == ' ';
	return number;
}

static uint64
read_number(const char *text)
{
	return next_number(&text);
}

Watch
watch_named_by(char *const *arguments)
{
	return (Watch){read_number(arguments[ARGUMENT_LOG]),
				   (int) read_number(arguments[ARGUMENT_TABLE])};
}

Watch
watch_from_arguments(char *const *arguments)
{
	const char *columns = arguments[ARGUMENT_COLUMNS];
	Watch watch = {
		.log = read_number(arguments[ARGUMENT_LOG]),
		.table = (int) read_number(arguments[ARGUMENT_TABLE]),
		.model_identity = read_number(arguments[ARGUMENT_MODEL]),
		.token = read_number(arguments[ARGUMENT_TOKEN]),
		.seal = read_number(arguments[ARGUMENT_SEAL]),
		.began_empty = read_number(arguments[ARGUMENT_BEGAN_EMPTY]),
		.ncolumns = (int) next_number(&columns),
	};

	watch.columns = palloc_array(WatchedColumn, watch.ncolumns);
	for (int i = 0; i < watch.ncolumns; i++)
	{
		watch.columns[i].number = (AttrNumber) next_number(&columns);
		watch.columns[i].in_leaf = (AttrNumber) next_number(&columns);
		watch.columns[i].logged = next_number(&columns);
	}
	return watch;
}

static WatchTrigger
trigger_kind(int16 type)
{
	return TRIGGER_FOR_UPDATE(type)	  ? ON_UPDATE
		   : TRIGGER_FOR_INSERT(type) ? ON_INSERT
									  : ON_TRUNCATE;
}

bool
watch_from_relation(Relation leaf, Oid log, int table, Watch *watch)
{
	for (int i = 0; leaf->trigdesc != NULL && i < leaf->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &leaf->trigdesc->triggers[i];

		if (trigger->tgisinternal && trigger->tgnargs == ARGUMENTS &&
			trigger_kind(trigger->tgtype) == ON_UPDATE &&
			watch_named_by(trigger->tgargs).log == log &&
			watch_named_by(trigger->tgargs).table == table)
		{
			*watch = watch_from_arguments(trigger->tgargs);
			return true;
		}
	}
	return false;
}

static Watch
read_trigger(Relation catalog, HeapTuple tuple)
{
	Form_pg_trigger row = (Form_pg_trigger) GETSTRUCT(tuple);
	bool isnull;
	char *next = VARDATA_ANY(DatumGetByteaPP(
		heap_getattr(tuple, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &isnull)));
	char *arguments[ARGUMENTS];

	for (int i = 0; i < ARGUMENTS; i++, next += strlen(next) + 1)
		arguments[i] = next;

	Watch watch = watch_from_arguments(arguments);

	watch.triggers[trigger_kind(row->tgtype)] = row->oid;
	watch.xmins[trigger_kind(row->tgtype)] = HeapTupleHeaderGetRawXmin(tuple->t_data);
	watch.enabled = row->tgenabled == TRIGGER_FIRES_ALWAYS;
	watch.frozen = HeapTupleHeaderXminFrozen(tuple->t_data);
	return watch;
}

static List *
add_trigger(List *watches, Watch trigger)
{
	foreach_ptr(Watch, watch, watches)
		if (watch->log == trigger.log && watch->table == trigger.table)
		{
			Watch other = OidIsValid(trigger.triggers[ON_UPDATE]) ? *watch : trigger;

			if (OidIsValid(trigger.triggers[ON_UPDATE]))
				*watch = trigger;
			for (int kind = 0; kind < WATCH_TRIGGERS; kind++)
			{
				watch->triggers[kind] |= other.triggers[kind];
				watch->xmins[kind] |= other.xmins[kind];
			}
			watch->enabled &= other.enabled;
			return watches;
		}
	return lappend(watches, copy_of(&trigger));
}

List *
watches_on(Oid relid, Oid log)
{
	Oid function = extension_lasting_objects()->capture_function;
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *watches = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));

	SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		Form_pg_trigger row = (Form_pg_trigger) GETSTRUCT(tuple);

		if (row->tgfoid != function || !row->tgisinternal || row->tgnargs != ARGUMENTS)
			continue;

		Watch trigger = read_trigger(catalog, tuple);

		if (!OidIsValid(log) || trigger.log == log)
			watches = add_trigger(watches, trigger);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return watches;
}

Watch *
watch_find(Oid relid, Oid log, int table)
{
	foreach_ptr(Watch, watch, watches_on(relid, log))
		if (watch->table == table)
			return watch;
	return NULL;
}

static uint64
make_seal(const Watch *watch, Oid relid)
{
	uint64 seal = sources_attachment(relid);

	for (int kind = 0; kind < WATCH_TRIGGERS; kind++)
		seal = hash_word(seal + ((uint64) watch->triggers[kind] << 32 | watch->xmins[kind]));
	return seal;
}

bool
watch_is_sound(const Watch *watch, Oid relid)
{
	return watch != NULL && watch->token != 0 && watch->enabled &&
		   watch->seal == make_seal(watch, relid);
}

Bitmapset *
watch_lacks(const Watch *watch, Bitmapset *columns)
{
	for (int i = 0; i < watch->ncolumns; i++)
		columns = bms_del_member(columns, watch->columns[i].number);
	return columns;
}

void
watch_store(Watch *watch, Oid relid)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple =
		get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, watch->triggers[ON_UPDATE]);
	StringInfo bytes = makeStringInfo();

	watch->xmins[ON_UPDATE] = GetCurrentTransactionId();
	watch->seal = make_seal(watch, relid);
	foreach_ptr(String, argument, watch_arguments(watch))
		appendBinaryStringInfo(bytes, strVal(argument), (int) strlen(strVal(argument)) + 1);

	Datum arguments = PointerGetDatum(cstring_to_text_with_len(bytes->data, bytes->len));

	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 1,
									  &(int){Anum_pg_trigger_tgargs}, &arguments, &(bool){false});
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(relid);
	CommandCounterIncrement();
}
