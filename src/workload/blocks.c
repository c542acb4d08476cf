/*
 * blocks.c
 *	  The catalog cubeext.block_catalog, and each backend's copy of it.
 *
 * It is not in the log's shared memory, since a block must outlast a crash and
 * reach the standbys.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "relation_cache.h"
#include "workload/blocks.h"
#include "workload/query_log.h"

typedef struct Block
{
	int64 query_id;
	ItemPointerData tid;
} Block;

static RelationCache cache = {"cubeext blocks"};

static List *
read_blocks(Oid relid)
{
	/* No invalidation is taken in between this and the end of the scan. */
	Relation catalog = table_open(relid, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext blocks", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	List *blocks = NIL;

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
		blocks = lappend(blocks, copy_of(&((Block){*(int64 *) GETSTRUCT(row), row->t_self})));
	MemoryContextSwitchTo(caller);
	relation_cache_add(&cache, relid, blocks, context);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return blocks;
}

static const Block *
find_block(int64 query_id)
{
	Oid catalog = extension_objects()->block_catalog;
	void *cached;
	List *blocks = relation_cache_find(&cache, catalog, &cached) ? cached : read_blocks(catalog);

	foreach_ptr(Block, block, blocks)
		if (block->query_id == query_id)
			return block;
	return NULL;
}

bool
query_is_blocked(int64 query_id)
{
	return extension_installed() && find_block(query_id) != NULL;
}

void
refuse_if_blocked(int64 query_id)
{
	if (query_is_blocked(query_id))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("query %lld is blocked", (long long) query_id),
				errhint("An administrator can lift that with SELECT cubeext.unblock(%lld).",
						(long long) query_id));
}

/* Writers take turns, and leave readers alone. */
static Relation
open_for_change(const char *function)
{
	PreventCommandDuringRecovery(function);
	PreventCommandIfReadOnly(function);

	Relation catalog = table_open(extension_objects()->block_catalog, ShareUpdateExclusiveLock);

	CacheInvalidateRelcache(catalog);
	return catalog;
}

static bool
is_logged(int64 query_id)
{
	foreach_ptr(LoggedQuery, query, query_log_read(MyDatabaseId, false))
		if (query->key.query_id == query_id)
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(cubeext_block);

Datum
cubeext_block(PG_FUNCTION_ARGS)
{
	int64 query_id = PG_GETARG_INT64(0);
	Relation catalog = open_for_change("cubeext.block()");
	Datum values[] = {Int64GetDatum(query_id), ObjectIdGetDatum(GetUserId()),
					  TimestampTzGetDatum(GetCurrentTimestamp())};
	bool nulls[lengthof(values)] = {0};
	bool is_new = find_block(query_id) == NULL;

	if (is_new && !PG_GETARG_BOOL(1) && !is_logged(query_id))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("query %lld is not in cubeext.queries", (long long) query_id),
				errhint("For one that a standby has logged, pass force => true."));
	if (is_new)
		CatalogTupleInsert(catalog, heap_form_tuple(RelationGetDescr(catalog), values, nulls));
	table_close(catalog, NoLock);
	CommandCounterIncrement();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(cubeext_unblock);

Datum
cubeext_unblock(PG_FUNCTION_ARGS)
{
	Relation catalog = open_for_change("cubeext.unblock()");
	const Block *block = find_block(PG_GETARG_INT64(0));

	if (block == NULL)
		ereport(NOTICE, errmsg("query %lld is not blocked", (long long) PG_GETARG_INT64(0)));
	else
		CatalogTupleDelete(catalog, &(ItemPointerData){block->tid.ip_blkid, block->tid.ip_posid});
	table_close(catalog, NoLock);
	CommandCounterIncrement();
	PG_RETURN_VOID();
}
