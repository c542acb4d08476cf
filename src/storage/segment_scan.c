/*
 * segment_scan.c
 *	  SELECT from a segment: the rows of each cuboid in turn.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "storage/access_method.h"
#include "storage/segment.h"

typedef struct SegmentScan
{
	TableScanDescData base;
	MemoryContext context;
	MemoryContext row_context;
	Store *store;
	Segment *segment; /* NULL until the first row */
	uint64 next_cuboid;
	CuboidRows *rows;
	Datum cuboid_name;
} SegmentScan;

TableScanDesc
segment_scan_begin(Relation relation, Snapshot snapshot, int nkeys, struct ScanKeyData *keys,
				   ParallelTableScanDesc parallel, uint32 flags)
{
	SegmentScan *scan = palloc0_object(SegmentScan);

	scan->base = (TableScanDescData){
		.rs_rd = relation, .rs_snapshot = snapshot, .rs_flags = flags, .rs_parallel = parallel};
	scan->context = CurrentMemoryContext;
	scan->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext segment row", ALLOCSET_DEFAULT_SIZES);
	scan->store = pages_open(relation);
	return &scan->base;
}

static void
leave_cuboid(SegmentScan *scan)
{
	if (scan->rows != NULL)
	{
		cuboid_rows_end(scan->rows);
		pfree(DatumGetPointer(scan->cuboid_name));
	}
	scan->rows = NULL;
}

void
segment_scan_end(TableScanDesc base)
{
	SegmentScan *scan = (SegmentScan *) base;

	leave_cuboid(scan);
	MemoryContextDelete(scan->row_context);
	if (base->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(base->rs_snapshot);
	pfree(scan);
}

void
segment_scan_rescan(TableScanDesc base, struct ScanKeyData *keys, bool set_params,
					bool allow_strategy, bool allow_sync, bool allow_pagemode)
{
	leave_cuboid((SegmentScan *) base);
	((SegmentScan *) base)->next_cuboid = 0;
}

static Datum
name_cuboid(const SegmentScan *scan, DimSet keys)
{
	TupleDesc columns = RelationGetDescr(scan->base.rs_rd);
	Datum names[MAX_KEYS];
	int count = 0;

	for (int column = 1; column <= columns->natts; column++)
		foreach_member(key, keys)
			if (scan->segment->keys[key].column == column)
				names[count++] =
					CStringGetTextDatum(NameStr(TupleDescAttr(columns, column - 1)->attname));
	return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

static void
require_type(const SegmentScan *scan, Oid type)
{
	if (!SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(type)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("segment \"%s\" has values of a type that was dropped",
					   RelationGetRelationName(scan->base.rs_rd)),
				errhint("Use REFRESH CUBE, and read the new segment."));
}

static void
open_segment(SegmentScan *scan)
{
	scan->segment = segment_get(scan->store);
	for (int key = 0; key < scan->segment->nkeys; key++)
		require_type(scan, scan->segment->keys[key].dictionary.type);
	for (int i = 0; i < scan->segment->nmeasures; i++)
		require_type(scan, scan->segment->measures[i].type);
}

/* A parallel scan hands out whole cuboids. */
static bool
enter_next_cuboid(SegmentScan *scan)
{
	ParallelBlockTableScanDesc parallel = (ParallelBlockTableScanDesc) scan->base.rs_parallel;
	uint64 cuboid =
		parallel ? pg_atomic_fetch_add_u64(&parallel->phs_nallocated, 1) : scan->next_cuboid++;

	leave_cuboid(scan);
	if (scan->segment == NULL)
		open_segment(scan);
	if (cuboid >= (uint64) scan->segment->ncuboids)
		return false;

	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	scan->cuboid_name = name_cuboid(scan, scan->segment->cuboids[cuboid].keys);
	scan->rows = cuboid_rows_begin(scan->segment, scan->store, (int) cuboid);
	MemoryContextSwitchTo(caller);
	return true;
}

/* A column is text where the value's own type is one that could be dropped. */
static void
set_column(TupleTableSlot *slot, int column, Oid type, Datum value, bool isnull)
{
	if (!isnull && TupleDescAttr(slot->tts_tupleDescriptor, column - 1)->atttypid != type)
		value = CStringGetTextDatum(value_to_cstring(type, value));
	slot->tts_values[column - 1] = value;
	slot->tts_isnull[column - 1] = isnull;
}

bool
segment_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	SegmentScan *scan = (SegmentScan *) base;
	int ncolumns = slot->tts_tupleDescriptor->natts;
	bool isnull;

	if (ScanDirectionIsBackward(direction))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a cube segment cannot be scanned backward"));
	ExecClearTuple(slot);
	while (scan->rows == NULL || !cuboid_rows_next(scan->rows))
		if (!enter_next_cuboid(scan))
			return false;

	const Segment *segment = scan->segment;
	MemoryContext caller = MemoryContextSwitchTo(scan->row_context);

	MemoryContextReset(scan->row_context);
	set_column(slot, 1, TEXTARRAYOID, scan->cuboid_name, false);
	for (int key = 0; key < segment->nkeys; key++)
	{
		Datum value = cuboid_rows_key(scan->rows, key, &isnull);

		if (segment->keys[key].column > 0)
			set_column(slot, segment->keys[key].column, segment->keys[key].dictionary.type, value,
					   isnull);
	}
	for (int i = 0; i < segment->nmeasures; i++)
	{
		Datum value = cuboid_rows_measure(scan->rows, segment->measures[i], &isnull);

		set_column(slot, ncolumns - segment->nmeasures + i + 1, segment->measures[i].type, value,
				   isnull);
	}
	MemoryContextSwitchTo(caller);
	slot->tts_tableOid = RelationGetRelid(base->rs_rd);
	ExecStoreVirtualTuple(slot);
	return true;
}
