/*
 * registry.c
 *	  Creates and drops a cube's relations.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/registry.h"
#include "storage/access_method.h"

#define LOG_NAME_FORMAT "log_%u"

/* A snapshot that is older than this reads the base tables in place of a retired layer. */
#define RETIREMENT_MS 60000

OpenSegment
registry_open_segment(Oid relid)
{
	Relation relation =
		ConditionalLockRelationOid(relid, AccessShareLock) ? try_table_open(relid, NoLock) : NULL;

	if (relation == NULL || !is_segment_relation(relation))
	{
		if (relation != NULL)
			table_close(relation, NoLock);
		return (OpenSegment){0};
	}

	Store *store = pages_open(relation);

	return (OpenSegment){store, segment_get(store)};
}

/* A long transaction would otherwise collect a lock on every layer that comes and goes. */
void
registry_close_segment(OpenSegment open)
{
	if (open.store != NULL && open.store->relation != NULL)
		table_close(open.store->relation, AccessShareLock);
}

static void
drop_segment(Oid relid)
{
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
		member_relation_drop(relid);
	CommandCounterIncrement();
}

/* Locks a segment unless somebody is reading it, be that one of our own cursors. */
static bool
claim_idle(Oid relid)
{
	if (!ConditionalLockRelationOid(relid, AccessExclusiveLock))
		return false;

	Relation relation = try_table_open(relid, NoLock);
	bool idle = relation == NULL || relation->rd_refcnt == 1;

	if (relation != NULL)
		table_close(relation, NoLock);
	return idle;
}

void
registry_retire(Manifest *manifest, List *relations)
{
	foreach_oid(relid, list_difference_oid(relations, manifest_relations(manifest, true)))
		manifest->retired = lappend(
			manifest->retired,
			copy_of(&((RetiredLayer){relid, GetTopFullTransactionId(), GetCurrentTimestamp()})));
}

static bool
is_unwanted(const RetiredLayer *layer)
{
	if (FullTransactionIdEquals(layer->retired_by, GetTopFullTransactionIdIfAny()))
		return false;
	return GlobalVisCheckRemovableFullXid(NULL, layer->retired_by) ||
		   TimestampDifferenceExceeds(layer->retired_at, GetCurrentTimestamp(), RETIREMENT_MS);
}

/* Returns whether it dropped any. */
bool
registry_drop_retired(Manifest *manifest)
{
	List *retired = manifest->retired;

	manifest->retired = NIL;
	foreach_ptr(RetiredLayer, layer, retired)
		if (is_unwanted(layer) && claim_idle(layer->relation))
			drop_segment(layer->relation);
		else
			manifest->retired = lappend(manifest->retired, layer);
	return list_length(manifest->retired) < list_length(retired);
}

void
registry_drop_segments(Oid cube)
{
	Manifest *manifest = manifest_read(cube, NULL);

	manifest_delete(manifest);
	foreach_oid(relid, manifest_relations(manifest, true))
		drop_segment(relid);
}

void
registry_set_owner(Oid cube, Oid owner)
{
	/* "Recursing" skips the privilege checks, which the change of the cube's owner has passed. */
	foreach_oid(relid, manifest_relations(manifest_read(cube, NULL), true))
		ATExecChangeOwner(relid, owner, true, AccessExclusiveLock);
}

/* Adds a ColumnDef, and returns its number. */
static int
add_column(List **columns, const char *name, Oid type)
{
	const char *unique = name;
	int suffix = 0;

	for (int i = 0; i < list_length(*columns); i++)
		if (strcmp(list_nth_node(ColumnDef, *columns, i)->colname, unique) == 0)
		{
			unique = makeObjectName(name, NULL, psprintf("%d", ++suffix));
			i = -1;
		}
	type = type < FirstGenbkiObjectId && get_typtype(type) != TYPTYPE_PSEUDO ? type : TEXTOID;
	*columns = lappend(*columns, makeColumnDef(unique, type, -1, get_typcollation(type)));
	return list_length(*columns);
}

/* A segment must stay readable whatever becomes of an aggregate or an operator class. */
static bool
is_shown(const Cube *cube, const CubeMeasure *measure)
{
	int value = ((MeasurePart *) linitial(measure->parts))->measure.value;
	AccumulatorKindId kind = layout_accumulator(cube->layout, Max(value, 0))->spec.kind;

	return list_length(measure->parts) == 1 && kind != ACCUMULATE_DISTINCT_VALUES &&
		   kind != ACCUMULATE_TRANSITION;
}

static TupleDesc
segment_columns(const Cube *cube, Segment *segment)
{
	List *columns = NIL;

	add_column(&columns, "_cuboid", TEXTARRAYOID);
	for (int k = 0; k < cube->nkeys; k++)
	{
		const CubeKey *key = &cube->keys[k];

		if (key->name != NULL && key->stored_as == dimset_of(k))
			segment->keys[segment_find_key(segment, key->identity)].column =
				add_column(&columns, key->name, exprType((Node *) key->expression));
	}
	segment->measures = palloc_array(Measure, 1 + list_length(cube->measures));
	segment->measures[0] = (Measure){MEASURE_COUNT, -1, -1, INT8OID};
	segment->nmeasures = 1;
	add_column(&columns, "_count", INT8OID);
	foreach_ptr(CubeMeasure, measure, cube->measures)
	{
		const MeasurePart *part = linitial(measure->parts);

		if (!is_shown(cube, measure))
			continue;
		segment->measures[segment->nmeasures++] = part->measure;
		add_column(&columns, measure->name, measure->call->aggtype);
	}
	return BuildDescForRelation(columns);
}

Oid
registry_tablespace(const Cube *cube)
{
	const char *name = cube->options.tablespace;
	Oid tablespace = name ? get_tablespace_oid(name, false) : MyDatabaseTableSpace;

	if (tablespace != MyDatabaseTableSpace &&
		tablespace_aclcheck(tablespace, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLESPACE, name);
	return tablespace;
}

Relation
registry_create_segment(const Cube *cube, Segment *segment)
{
	Oid tablespace = registry_tablespace(cube);
	char *name =
		psprintf(SEGMENT_PREFIX "%u_" UINT64_FORMAT "_%u", cube->oid,
				 U64FromFullTransactionId(GetTopFullTransactionId()), GetCurrentCommandId(true));

	return table_open(member_relation_create(name, segment_columns(cube, segment),
											 ACCESS_METHOD_NAME, tablespace, GetUserId()),
					  NoLock);
}

Oid
registry_find_log(Oid cube)
{
	return get_relname_relid(psprintf(LOG_NAME_FORMAT, cube), extension_lasting_objects()->schema);
}

Oid
registry_create_log(Oid cube, TupleDesc columns)
{
	Oid log = member_relation_create(psprintf(LOG_NAME_FORMAT, cube), columns, "heap", InvalidOid,
									 extension_owner());

	NewRelationCreateToastTable(log, (Datum) 0);
	CacheInvalidateRelcacheByRelid(cube);
	CommandCounterIncrement();
	return log;
}
