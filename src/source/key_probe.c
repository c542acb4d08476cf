/*
 * key_probe.c
 *	  Index scans on the leaves of a lookup.
 */
#include "postgres.h"

#include "access/attnum.h"
#include "access/genam.h"
#include "access/skey.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "executor/tuptable.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pg_list.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "aggregate/batch.h"
#include "aggregate/interner.h"
#include "aggregate/value.h"
#include "catalog/cube.h"
#include "catalog/sources.h"
#include "source/column_scan.h"
#include "source/join_index.h"
#include "source/key_probe.h"

/* A scan reads this many rows in the time of one probe. */
#define ROWS_PER_PROBE 40

typedef struct LeafIndex
{
	Relation leaf;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	ScanKeyData keys[MAX_JOIN_KEYS];
	int key_columns[MAX_JOIN_KEYS]; /* the join key that each scan key takes its value from */
	AttrNumber *numbers;			/* in the leaf, of the columns that are fed */
} LeafIndex;

struct KeyProbe
{
	const ModelTable *table;
	MemoryContext context;
	List *leaves;
	Interner *given; /* tuple identifiers */
	ValueType types[MAX_JOIN_KEYS];

	/* The batch: each of its distinct keys is looked for in each leaf */
	Vector columns[MAX_JOIN_KEYS];
	int ndistinct;
	uint16 distinct[BATCH_ROWS];
	int step;
	bool searching;
};

/* Sets up the scan key for a column of the index, if that is one of the join's. */
static bool
match_column(const ModelTable *table, JoinSide side, LeafIndex *leaf, int position)
{
	const char *name = get_attname(RelationGetRelid(leaf->leaf),
								   leaf->index->rd_index->indkey.values[position], true);

	foreach_ptr(JoinKey, key, name ? table->join_keys : NIL)
	{
		const Expr *own = IsA(key->own, RelabelType) ? ((RelabelType *) key->own)->arg : key->own;
		Oid family = leaf->index->rd_opfamily[position];
		Oid types[2];

		if (!IsA(own, Var) || ((Var *) own)->varattno != get_attnum(table->relid, name) ||
			get_op_opfamily_strategy(key->commuted->opno, family) != BTEqualStrategyNumber ||
			leaf->index->rd_indcollation[position] != key->commuted->inputcollid)
			continue;
		op_input_types(key->commuted->opno, &types[SIDE_OWN], &types[SIDE_FOREIGN]);

		Oid equality =
			get_opfamily_member(family, types[SIDE_OWN], types[side], BTEqualStrategyNumber);

		if (!OidIsValid(equality) || types[SIDE_OWN] != leaf->index->rd_opcintype[position])
			continue;
		ScanKeyEntryInitialize(&leaf->keys[position], 0, (AttrNumber) (position + 1),
							   BTEqualStrategyNumber, types[side], key->commuted->inputcollid,
							   get_opcode(equality), 0);
		leaf->key_columns[position] = foreach_current_index(key);
		return true;
	}
	return false;
}

static bool
index_fits(const ModelTable *table, JoinSide side, LeafIndex *leaf)
{
	Relation index = leaf->index;

	if (index->rd_rel->relam != BTREE_AM_OID || !index_is_usable(index) ||
		IndexRelationGetNumberOfKeyAttributes(index) < list_length(table->join_keys))
		return false;
	for (int position = 0; position < list_length(table->join_keys); position++)
		if (!match_column(table, side, leaf, position))
			return false;
	return true;
}

static LeafIndex *
open_leaf(const ModelTable *table, JoinSide side, Oid relid, Snapshot snapshot)
{
	LeafIndex *leaf = palloc0_object(LeafIndex);

	leaf->leaf = table_open(relid, AccessShareLock);
	foreach_oid(index, RelationGetIndexList(leaf->leaf))
	{
		if (!ConditionalLockRelationOid(index, AccessShareLock))
			continue;
		leaf->index = index_open(index, NoLock);
		if (index_fits(table, side, leaf))
		{
			leaf->scan = index_beginscan(leaf->leaf, leaf->index, snapshot, NULL,
										 list_length(table->join_keys), 0);
			leaf->slot = table_slot_create(leaf->leaf, NULL);
			return leaf;
		}
		index_close(leaf->index, AccessShareLock);
	}
	table_close(leaf->leaf, NoLock);
	return NULL;
}

KeyProbe *
key_probe_create(const ModelTable *table, JoinSide side, double keys, Snapshot snapshot)
{
	double rows = 0;

	foreach_ptr(Leaf, leaf, table->leaves)
		rows += column_scan_estimate_rows(leaf->relid);
	if (keys * list_length(table->leaves) * ROWS_PER_PROBE >= rows)
		return NULL;

	KeyProbe *probe = palloc0_object(KeyProbe);

	probe->table = table;
	probe->context = CurrentMemoryContext;
	probe->given = interner_create(INT8OID);
	foreach_ptr(JoinKey, key, table->join_keys)
		probe->types[foreach_current_index(key)] =
			value_type(exprType((Node *) (side == SIDE_OWN ? key->own : key->foreign)));
	foreach_ptr(Leaf, leaf, table->leaves)
	{
		LeafIndex *index = open_leaf(table, side, leaf->relid, snapshot);

		if (index == NULL)
		{
			key_probe_end(probe);
			return NULL;
		}
		probe->leaves = lappend(probe->leaves, index);
	}
	return probe;
}

void
key_probe_end(KeyProbe *probe)
{
	foreach_ptr(LeafIndex, leaf, probe->leaves)
	{
		ExecDropSingleTupleTableSlot(leaf->slot);
		index_endscan(leaf->scan);
		index_close(leaf->index, AccessShareLock);
		table_close(leaf->leaf, NoLock);
	}
}

/* The leaf whose slot has the next row, or NULL. */
static LeafIndex *
next_row(KeyProbe *probe)
{
	int nleaves = list_length(probe->leaves);
	int nkeys = list_length(probe->table->join_keys);

	for (; probe->step < probe->ndistinct * nleaves; probe->step++, probe->searching = false)
	{
		LeafIndex *leaf = list_nth(probe->leaves, probe->step % nleaves);

		for (int k = 0; !probe->searching && k < nkeys; k++)
			leaf->keys[k].sk_argument =
				probe->columns[leaf->key_columns[k]].values[probe->distinct[probe->step / nleaves]];
		if (!probe->searching)
			index_rescan(leaf->scan, leaf->keys, nkeys, NULL, 0);
		probe->searching = true;
		while (index_getnext_slot(leaf->scan, ForwardScanDirection, leaf->slot))
		{
			uint32 known = probe->given->count;
			int64 identifier =
				(int64) (probe->step % nleaves) << 48 | itemptr_encode(&leaf->slot->tts_tid);

			if (interner_encode_one(probe->given, Int64GetDatum(identifier), false) == known)
				return leaf;
		}
	}
	return NULL;
}

static int
feed_rows(void *argument, List *columns)
{
	KeyProbe *probe = argument;
	MemoryContext caller = CurrentMemoryContext;
	int rows = 0;

	for (; rows < BATCH_ROWS; rows++)
	{
		MemoryContextSwitchTo(probe->context);

		LeafIndex *leaf = next_row(probe);

		if (leaf != NULL && leaf->numbers == NULL)
		{
			leaf->numbers = palloc_array(AttrNumber, list_length(columns));
			foreach_ptr(Column, column, columns)
				leaf->numbers[foreach_current_index(column)] = number_in_leaf(
					probe->table->relid, column->number, RelationGetRelid(leaf->leaf));
		}
		MemoryContextSwitchTo(caller);
		if (leaf == NULL)
			break;
		foreach_ptr(Column, column, columns)
			column_copy_from_slot(column, rows, leaf->slot,
								  leaf->numbers[foreach_current_index(column)]);
	}
	return rows;
}

static bool
same_key(const KeyProbe *probe, int a, int b)
{
	for (int k = 0; k < list_length(probe->table->join_keys); k++)
		if (value_compare(&probe->types[k], probe->columns[k].values[a],
						  probe->columns[k].values[b]) != 0)
			return false;
	return true;
}

void
key_probe_start(KeyProbe *probe, ColumnScan *scan, const JoinBatch *keys, const uint64 *hashes)
{
	uint16 latest[BATCH_ROWS] = {0}; /* by hash: a row plus one */

	for (int k = 0; k < list_length(probe->table->join_keys); k++)
		probe->columns[k] = *keys->columns[k];
	probe->ndistinct = probe->step = 0;
	probe->searching = false;
	for (int i = 0; i < keys->rows; i++)
	{
		uint16 *earlier = &latest[(hashes[i] >> 32) % BATCH_ROWS];

		if (hashes[i] == 0 || (*earlier != 0 && same_key(probe, *earlier - 1, i)))
			continue;
		*earlier = i + 1;
		probe->distinct[probe->ndistinct++] = i;
	}
	column_scan_feed(scan, feed_rows, probe);
}
