/*
 * registry.c
 *	  The catalog cubeext.segment_catalog, and the relations that it lists.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/registry.h"
#include "storage/access_method.h"

#define LOG_NAME_FORMAT "log_%u"

enum
{
	COLUMN_CUBE,
	COLUMN_RELATION,
	COLUMN_PUBLISHED,
	COLUMN_SIGNATURE,
	COLUMN_DESIGN,
	COLUMN_ROWS,
	COLUMN_SIZE_BYTES,
	COLUMN_SOURCE_ROWS,
	COLUMN_SOURCE_BYTES,
	COLUMN_ALGORITHM,
	COLUMN_OVERLAP,
	COLUMN_SPILLS,
	COLUMN_BUILT_AT,
	COLUMN_BUILD_SECONDS,
	COLUMNS
};

static SegmentRow *
read_row(Relation catalog, HeapTuple tuple)
{
	SegmentRow *row = palloc_object(SegmentRow);
	Datum values[COLUMNS];
	bool nulls[COLUMNS];

	heap_deform_tuple(tuple, RelationGetDescr(catalog), values, nulls);
	*row = (SegmentRow){
		.cube = DatumGetObjectId(values[COLUMN_CUBE]),
		.relation = DatumGetObjectId(values[COLUMN_RELATION]),
		.published = DatumGetBool(values[COLUMN_PUBLISHED]),
		.signature = DatumGetUInt64(values[COLUMN_SIGNATURE]),
		.design_identity = DatumGetUInt64(values[COLUMN_DESIGN]),
		.rows = DatumGetInt64(values[COLUMN_ROWS]),
		.size_bytes = DatumGetInt64(values[COLUMN_SIZE_BYTES]),
		.source_rows = DatumGetInt64(values[COLUMN_SOURCE_ROWS]),
		.source_bytes = DatumGetInt64(values[COLUMN_SOURCE_BYTES]),
		.algorithm = DatumGetInt32(values[COLUMN_ALGORITHM]),
		.overlap_ratio = DatumGetFloat8(values[COLUMN_OVERLAP]),
		.spills = DatumGetInt64(values[COLUMN_SPILLS]),
		.built_at = DatumGetTimestampTz(values[COLUMN_BUILT_AT]),
		.build_seconds = DatumGetFloat8(values[COLUMN_BUILD_SECONDS]),
		.tid = tuple->t_self,
		.written_by_us = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data)),
	};
	return row;
}

static HeapTuple
form_row(Relation catalog, const SegmentRow *row)
{
	bool nulls[COLUMNS] = {0};
	Datum values[COLUMNS] = {
		[COLUMN_CUBE] = ObjectIdGetDatum(row->cube),
		[COLUMN_RELATION] = ObjectIdGetDatum(row->relation),
		[COLUMN_PUBLISHED] = BoolGetDatum(row->published),
		[COLUMN_SIGNATURE] = UInt64GetDatum(row->signature),
		[COLUMN_DESIGN] = UInt64GetDatum(row->design_identity),
		[COLUMN_ROWS] = Int64GetDatum(row->rows),
		[COLUMN_SIZE_BYTES] = Int64GetDatum(row->size_bytes),
		[COLUMN_SOURCE_ROWS] = Int64GetDatum(row->source_rows),
		[COLUMN_SOURCE_BYTES] = Int64GetDatum(row->source_bytes),
		[COLUMN_ALGORITHM] = Int32GetDatum(row->algorithm),
		[COLUMN_OVERLAP] = Float8GetDatum(row->overlap_ratio),
		[COLUMN_SPILLS] = Int64GetDatum(row->spills),
		[COLUMN_BUILT_AT] = TimestampTzGetDatum(row->built_at),
		[COLUMN_BUILD_SECONDS] = Float8GetDatum(row->build_seconds),
	};

	return heap_form_tuple(RelationGetDescr(catalog), values, nulls);
}

static Relation
open_catalog(LOCKMODE mode)
{
	return table_open(extension_objects()->segment_catalog, mode);
}

/* For InvalidOid, those of all cubes. */
static List *
read_segments(Oid cube, Snapshot snapshot)
{
	Relation catalog = open_catalog(AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_CUBE + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(cube));

	SysScanDesc scan = systable_beginscan(catalog, extension_objects()->segment_index, true,
										  snapshot, OidIsValid(cube), &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		rows = lappend(rows, read_row(catalog, tuple));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

/* The catalog snapshot is renewed by invalidations, and changes to our catalog send none. */
static List *
latest_segments(Oid cube)
{
	InvalidateCatalogSnapshot();
	return read_segments(cube, NULL);
}

/* An old snapshot sees two if we have replaced a segment that came after it. Ours goes with the
 * log. */
SegmentRow *
registry_published(Oid cube, Snapshot snapshot)
{
	SegmentRow *found = NULL;

	foreach_ptr(SegmentRow, row, snapshot ? read_segments(cube, snapshot) : latest_segments(cube))
		if (row->published && (found == NULL || row->written_by_us))
			found = row;
	return found;
}

void
registry_publish(const SegmentRow *row)
{
	SegmentRow *old = registry_published(row->cube, NULL);
	Relation catalog = open_catalog(RowExclusiveLock);

	if (old != NULL)
	{
		old->published = false;
		CatalogTupleUpdate(catalog, &old->tid, form_row(catalog, old));
	}
	CatalogTupleInsert(catalog, form_row(catalog, row));
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
drop_segment(SegmentRow *row)
{
	Relation catalog = open_catalog(RowExclusiveLock);

	CatalogTupleDelete(catalog, &row->tid);
	table_close(catalog, RowExclusiveLock);
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(row->relation)))
		member_relation_drop(row->relation);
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

/* Until our own transaction commits, others still need what it has withdrawn. */
void
registry_drop_superseded(Oid cube)
{
	foreach_ptr(SegmentRow, row, latest_segments(cube))
		if (!row->published && !row->written_by_us && claim_idle(row->relation))
			drop_segment(row);
}

void
registry_drop_segments(Oid cube)
{
	foreach_ptr(SegmentRow, row, latest_segments(cube))
		drop_segment(row);
}

List *
registry_cubes_to_sweep(void)
{
	List *cubes = NIL;

	foreach_ptr(SegmentRow, row, latest_segments(InvalidOid))
		if (!row->published)
			cubes = list_append_unique_oid(cubes, row->cube);
	return cubes;
}

void
registry_set_owner(Oid cube, Oid owner)
{
	/* "Recursing" skips the privilege checks, which the change of the cube's owner has passed. */
	foreach_ptr(SegmentRow, row, latest_segments(cube))
		ATExecChangeOwner(row->relation, owner, true, AccessExclusiveLock);
}

static bool
has_column(TupleDesc columns, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (namestrcmp(&TupleDescAttr(columns, i)->attname, name) == 0)
			return true;
	return false;
}

static int
add_column(TupleDesc columns, const char *name, Oid type)
{
	const char *unique = name;

	for (int suffix = 1; has_column(columns, columns->natts, unique); suffix++)
		unique = makeObjectName(name, NULL, psprintf("%d", suffix));
	columns->natts++;
	TupleDescInitEntry(
		columns, (AttrNumber) columns->natts, unique,
		type < FirstGenbkiObjectId && get_typtype(type) != TYPTYPE_PSEUDO ? type : TEXTOID, -1, 0);
	return columns->natts;
}

static TupleDesc
segment_columns(const Cube *cube, Segment *segment)
{
	TupleDesc columns = CreateTemplateTupleDesc(2 + cube->nkeys + list_length(cube->measures));

	columns->natts = 0;
	add_column(columns, "_cuboid", TEXTARRAYOID);
	for (int k = 0; k < cube->nkeys; k++)
	{
		const CubeKey *key = &cube->keys[k];

		if (key->name != NULL && key->stored_as == dimset_of(k))
			segment->keys[segment_find_key(segment, key->identity)].column =
				add_column(columns, key->name, exprType((Node *) key->expression));
	}
	segment->measures = palloc_array(Measure, 1 + list_length(cube->measures));
	segment->measures[0] = (Measure){MEASURE_COUNT, -1, -1, INT8OID};
	segment->nmeasures = 1;
	add_column(columns, "_count", INT8OID);
	foreach_ptr(CubeMeasure, measure, cube->measures)
	{
		segment->measures[segment->nmeasures++] = measure->measure;
		add_column(columns, measure->name, measure->call->aggtype);
	}
	return columns;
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
	char *prefix = psprintf(SEGMENT_PREFIX "%u", cube->oid);
	char *name = NULL;

	for (int number = 1;
		 name == NULL || OidIsValid(get_relname_relid(name, extension_objects()->schema)); number++)
		name = psprintf("%s_%d", prefix, number);
	return table_open(member_relation_create(name, segment_columns(cube, segment),
											 ACCESS_METHOD_NAME, tablespace, GetUserId()),
					  NoLock);
}

Oid
registry_find_log(Oid cube)
{
	return get_relname_relid(psprintf(LOG_NAME_FORMAT, cube), extension_objects()->schema);
}

Oid
registry_create_log(Oid cube)
{
	TupleDesc columns = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(columns, 1, "source", REGCLASSOID, -1, 0);
	return member_relation_create(psprintf(LOG_NAME_FORMAT, cube), columns, "heap", InvalidOid,
								  extension_owner());
}
