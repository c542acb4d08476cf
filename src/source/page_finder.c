/*
 * page_finder.c
 *	  Narrows a build's scan by partition bounds and by bitmap index scans.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/skey.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/lmgr.h"
#include "storage/lockdefs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/relcache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "catalog/cube.h"
#include "catalog/sources.h"
#include "lattice/range.h"
#include "source/column_scan.h"
#include "source/page_finder.h"
#include "source/slicer.h"

/* Ranges that are closer than this are read as one. */
#define JOINED_GAP_PAGES 16

static bool
add_bound(Relation index, Oid type, Position position, int16 strategy, ScanKey key)
{
	Datum value;

	if (!position_as_bound(type, position, &value))
		return false;
	ScanKeyEntryInitialize(
		key, 0, 1, strategy, type, InvalidOid,
		get_opcode(get_opfamily_member(index->rd_opfamily[0], type, type, strategy)), value);
	return true;
}

/* B-tree and BRIN's minmax classes number the comparisons alike. */
static Relation
open_index(const Cube *cube, Relation leaf)
{
	Oid type = cube->segment_column->vartype;
	AttrNumber column = number_in_leaf(cube->tables[0].relid, cube->segment_column->varattno,
									   RelationGetRelid(leaf));

	foreach_oid(oid,
				leaf->rd_tableam == GetHeapamTableAmRoutine() ? RelationGetIndexList(leaf) : NIL)
	{
		if (!ConditionalLockRelationOid(oid, AccessShareLock))
			continue;

		Relation index = index_open(oid, NoLock);

		if ((index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == BRIN_AM_OID) &&
			index_is_usable(index) && index->rd_index->indkey.values[0] == column &&
			get_opfamily_member(index->rd_opfamily[0], type, type, BTLessStrategyNumber) ==
				lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr)
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

static void
search_index(Relation index, Oid type, Range range, TIDBitmap *pages)
{
	ScanKeyData keys[2];
	int nkeys = 0;

	if (range_has(range, NULL_POSITION))
	{
		ScanKeyEntryInitialize(&keys[nkeys++], SK_ISNULL | SK_SEARCHNULL, 1, InvalidStrategy,
							   InvalidOid, InvalidOid, InvalidOid, 0);
		if (range.end > FIRST_POSITION)
			search_index(index, type, range_common(range, ALL_VALUES), pages);
	}
	else
	{
		nkeys += add_bound(index, type, range.start, BTGreaterEqualStrategyNumber, &keys[nkeys]);
		nkeys += add_bound(index, type, range.end, BTLessStrategyNumber, &keys[nkeys]);
	}

	IndexScanDesc scan = index_beginscan_bitmap(index, GetActiveSnapshot(), NULL, nkeys);

	index_rescan(scan, keys, nkeys, NULL, 0);
	index_getbitmap(scan, pages);
	index_endscan(scan);
}

static List *
add_indexed_pages(List *found, const Cube *cube, Relation index, List *ranges, PageRange whole)
{
	TIDBitmap *pages = tbm_create(maintenance_work_mem * 1024L / 4, NULL);
	PageRange *last = NULL;

	foreach_ptr(Range, range, ranges)
		search_index(index, cube->segment_column->vartype, *range, pages);

	TBMPrivateIterator *iterator = tbm_begin_private_iterate(pages);

	for (BlockNumber page; (page = bitmap_next_page(iterator)) < whole.end;)
		if (last != NULL && page < last->end + JOINED_GAP_PAGES)
			last->end = page + 1;
		else
			found = lappend(found, last = copy_of(&((PageRange){whole.leaf, page, page + 1})));
	tbm_end_private_iterate(iterator);
	tbm_free(pages);
	return found;
}

List *
find_pages(const Cube *cube, const Slicing *slicing)
{
	List *found = NIL;

	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
	{
		List *ranges = NIL;

		for (int i = 0; i < slicing->ntargets; i++)
			ranges = ranges_add(ranges, range_common(slicing->targets[i].range, leaf->bounds));
		if (ranges == NIL)
			continue;

		PageRange whole = {leaf->relid, 0, column_scan_pages(leaf->relid)};
		Relation relation = table_open(leaf->relid, NoLock);
		Relation index = ranges_equal(*(Range *) linitial(ranges), leaf->bounds)
							 ? NULL
							 : open_index(cube, relation);

		found = index ? add_indexed_pages(found, cube, index, ranges, whole)
					  : lappend(found, copy_of(&whole));
		if (index != NULL)
			index_close(index, AccessShareLock);
		table_close(relation, NoLock);
	}
	return found;
}

uint64
count_pages(List *ranges)
{
	uint64 pages = 0;

	foreach_ptr(PageRange, range, ranges)
		pages += range->end - range->first;
	return pages;
}

List *
sample_pages(List *ranges, uint64 wanted)
{
	uint64 stride = count_pages(ranges) / wanted + 1;
	List *sample = NIL;

	foreach_ptr(PageRange, range, stride > 1 ? ranges : NIL)
		for (int64 page = (int64) range->end - 1; page >= range->first; page -= (int64) stride)
			sample = lappend(sample, copy_of(&((PageRange){range->leaf, page, page + 1})));
	return stride > 1 ? sample : ranges;
}
