/*
 * manifest.c
 *	  Reads and writes cubeext.manifests.
 *
 * The contents are the format version, the header, and then the lists, each
 * after its length.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup.h"
#include "access/skey.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"
#include "nodes/pg_list.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/relcache.h"
#include "utils/snapmgr.h"
#include "utils/snapshot.h"

#include "catalog/extension.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "catalog/relations.h"

enum
{
	COLUMN_CUBE,
	COLUMN_CONTENTS,
	COLUMNS
};

typedef struct OwnWrite
{
	Oid cube;
	TransactionId xmax;
	List *running; /* their IDs, as integers */
} OwnWrite;

/* The latest snapshots that this transaction's manifests are of, in TopTransactionContext. */
static List *own_writes = NIL;
static LocalTransactionId own_writes_in = InvalidLocalTransactionId;

static void
write_structs(StringInfo out, List *list, int size)
{
	pq_sendint32(out, list_length(list));
	foreach_ptr(char, item, list)
		pq_sendbytes(out, item, size);
}

static List *
read_structs(StringInfo in, int size)
{
	List *list = NIL;

	for (uint32 count = pq_getmsgint(in, sizeof(int32)); count > 0; count--)
		list = lappend(list, memcpy(palloc(size), pq_getmsgbytes(in, size), size));
	return list;
}

static void
write_region(StringInfo out, const Region *region)
{
	pq_sendbytes(out, (const char *) &region->range, sizeof(Range));
	pq_sendbyte(out, region->state);
	pq_sendbyte(out, region->stale.deletions);
	pq_sendint32(out, region->stale.joins);
	pq_sendint32(out, list_length(region->stale.columns));
	foreach_int(column, region->stale.columns)
		pq_sendint32(out, column);
	write_structs(out, region->layers, sizeof(Layer));
}

static Region *
read_region(StringInfo in)
{
	Region *region = palloc0_object(Region);

	pq_copymsgbytes(in, (char *) &region->range, sizeof(Range));
	region->state = pq_getmsgbyte(in);
	region->stale.deletions = pq_getmsgbyte(in);
	region->stale.joins = pq_getmsgint(in, sizeof(int32));
	for (uint32 count = pq_getmsgint(in, sizeof(int32)); count > 0; count--)
		region->stale.columns =
			lappend_int(region->stale.columns, (int) pq_getmsgint(in, sizeof(int32)));
	region->layers = read_structs(in, sizeof(Layer));
	return region;
}

static bytea *
encode(const Manifest *manifest)
{
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendint32(&out, MANIFEST_FORMAT_VERSION);
	pq_sendbytes(&out, (const char *) &manifest->header, sizeof(ManifestHeader));
	write_structs(&out, manifest->leaves, sizeof(KnownLeaf));
	write_structs(&out, manifest->retired, sizeof(RetiredLayer));
	pq_sendint32(&out, list_length(manifest->regions));
	foreach_ptr(Region, region, manifest->regions)
		write_region(&out, region);
	appendStringInfoString(&out, manifest->error ? manifest->error : "");
	return pq_endtypsend(&out);
}

static void
decode(Manifest *manifest, bytea *contents)
{
	StringInfoData in = {VARDATA_ANY(contents), (int) VARSIZE_ANY_EXHDR(contents)};
	uint32 version = pq_getmsgint(&in, sizeof(int32));

	if (version != MANIFEST_FORMAT_VERSION)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg(
				"the manifest of cube %s has format version %u, and this library reads version %d",
				cube_name(manifest->cube), version, MANIFEST_FORMAT_VERSION),
			errhint("Install the version of cubeext that wrote it, or a later one."));
	pq_copymsgbytes(&in, (char *) &manifest->header, sizeof(ManifestHeader));
	manifest->leaves = read_structs(&in, sizeof(KnownLeaf));
	manifest->retired = read_structs(&in, sizeof(RetiredLayer));
	for (uint32 count = pq_getmsgint(&in, sizeof(int32)); count > 0; count--)
		manifest->regions = lappend(manifest->regions, read_region(&in));
	manifest->error = in.cursor < in.len ? pnstrdup(in.data + in.cursor, in.len - in.cursor) : NULL;
}

static bool
is_ours(HeapTuple tuple)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
}

/* An old snapshot sees two rows if we have replaced a later one. Ours goes with the log. */
static HeapTuple
find_row(Relation catalog, Oid cube, Snapshot snapshot)
{
	HeapTuple found = NULL;
	ScanKeyData key;

	/* The catalog snapshot is renewed by invalidations, and changes to our catalog send none. */
	if (snapshot == NULL)
		InvalidateCatalogSnapshot();
	ScanKeyInit(&key, COLUMN_CUBE + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(cube));

	SysScanDesc scan =
		systable_beginscan(catalog, extension_objects()->manifest_index, true, snapshot, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		if (found == NULL || is_ours(tuple))
			found = heap_copytuple(tuple);
	systable_endscan(scan);
	return found;
}

static uint64
row_version(HeapTuple tuple)
{
	return tuple ? hash_word(itemptr_encode(&tuple->t_self)) +
					   HeapTupleHeaderGetRawXmin(tuple->t_data)
				 : 0;
}

uint64
manifest_version(Oid cube, Snapshot snapshot)
{
	Relation catalog = table_open(extension_objects()->manifests, AccessShareLock);
	uint64 version = row_version(find_row(catalog, cube, snapshot));

	table_close(catalog, AccessShareLock);
	return version;
}

Manifest *
manifest_read(Oid cube, Snapshot snapshot)
{
	Relation catalog = table_open(extension_objects()->manifests, AccessShareLock);
	HeapTuple tuple = find_row(catalog, cube, snapshot);
	Manifest *manifest = palloc0_object(Manifest);
	bool isnull;

	manifest->cube = cube;

	if (tuple == NULL)
		manifest->regions = list_make1(copy_of(&((Region){ALL_POSITIONS, REGION_UNBUILT})));
	else
	{
		manifest->stored = DatumGetByteaP(
			heap_getattr(tuple, COLUMN_CONTENTS + 1, RelationGetDescr(catalog), &isnull));
		decode(manifest, manifest->stored);
		manifest->tid = tuple->t_self;
	}
	table_close(catalog, AccessShareLock);
	return manifest;
}

static void
note_own_write(Oid cube)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Snapshot latest = GetLatestSnapshot();
	OwnWrite write = {cube, latest->xmax};

	for (uint32 i = 0; i < latest->xcnt; i++)
		write.running = lappend_int(write.running, (int) latest->xip[i]);
	own_writes = lappend(own_writes_in == MyLocalTransactionId ? own_writes : NIL, copy_of(&write));
	own_writes_in = MyLocalTransactionId;
	MemoryContextSwitchTo(caller);
}

/* As transactions end, xmax rises or, failing that, they leave the list of those running. */
static bool
is_older(Snapshot snapshot, const OwnWrite *write)
{
	for (uint32 i = 0; snapshot->xmax == write->xmax && i < snapshot->xcnt; i++)
		if (!list_member_int(write->running, (int) snapshot->xip[i]))
			return true;
	return TransactionIdPrecedes(snapshot->xmax, write->xmax);
}

bool
manifest_outruns(Oid cube, Snapshot snapshot)
{
	foreach_ptr(OwnWrite, write, own_writes_in == MyLocalTransactionId ? own_writes : NIL)
		if (write->cube == cube && is_older(snapshot, write))
			return true;
	return false;
}

void
manifest_write(Manifest *manifest)
{
	bytea *contents = encode(manifest);

	if (manifest->stored != NULL &&
		datumIsEqual(PointerGetDatum(contents), PointerGetDatum(manifest->stored), false, -1))
		return;

	Relation catalog = table_open(extension_objects()->manifests, RowExclusiveLock);
	Datum values[COLUMNS] = {ObjectIdGetDatum(manifest->cube), PointerGetDatum(contents)};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(catalog), values, (bool[COLUMNS]){0});

	if (ItemPointerIsValid(&manifest->tid))
		CatalogTupleUpdate(catalog, &manifest->tid, tuple);
	else
		CatalogTupleInsert(catalog, tuple);
	manifest->tid = tuple->t_self;
	manifest->stored = contents;
	table_close(catalog, RowExclusiveLock);
	note_own_write(manifest->cube);
	CommandCounterIncrement();
}

void
manifest_delete(Manifest *manifest)
{
	Relation catalog = table_open(extension_objects()->manifests, RowExclusiveLock);

	if (ItemPointerIsValid(&manifest->tid))
		CatalogTupleDelete(catalog, &manifest->tid);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

int
manifest_fact_leaves(const Manifest *manifest)
{
	int count = 0;

	foreach_ptr(KnownLeaf, leaf, manifest->leaves)
		count += !ranges_equal(leaf->bounds, NO_POSITIONS);
	return count;
}

List *
manifest_relations(const Manifest *manifest, bool with_retired)
{
	List *relations = NIL;

	foreach_ptr(Region, region, manifest->regions)
		foreach_ptr(Layer, layer, region->layers)
			relations = lappend_oid(relations, layer->relation);
	foreach_ptr(RetiredLayer, layer, with_retired ? manifest->retired : NIL)
		relations = lappend_oid(relations, layer->relation);
	return relations;
}
