/*
 * lookup_changes.c
 *	  Reads the log's lookup rows, and sorts their keys by what has happened to them.
 */
#include "postgres.h"

#include "access/attnum.h"
#include "nodes/bitmapset.h"
#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/snapshot.h"

#include "aggregate/batch.h"
#include "aggregate/interner.h"
#include "aggregate/value.h"
#include "catalog/cube.h"
#include "catalog/expression.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "source/column_scan.h"
#include "source/join_index.h"
#include "source/key_probe.h"
#include "source/lookup_changes.h"
#include "source/vector_expr.h"
#include "storage/key_set.h"
#include "storage/segment.h"

/* A scan of some of a lookup's rows, for their keys. */
typedef struct KeyReader
{
	ColumnScan *scan;
	List *expressions;
	const Vector *columns[MAX_JOIN_KEYS];
	JoinBatch keys;
	JoinIndex *index;
	uint64 hashes[BATCH_ROWS];
} KeyReader;

typedef struct Judge
{
	const Cube *cube;
	int table;
	List *changes;
	List *tags; /* of each change */
	KeyReader *logged;
	KeyReader *current;
	KeyProbe *probe;
	Interner *inserted; /* hashes */
	Bitmapset *found;	/* those of their codes that a row of the lookup has */

	MemoryContext scratch;
} Judge;

static KeyReader *
key_reader_create(const ModelTable *table, Snapshot snapshot)
{
	KeyReader *reader = palloc0_object(KeyReader);

	reader->scan = column_scan_create(table->relid, snapshot);
	reader->index = join_index_create(table->join_keys);
	reader->keys = (JoinBatch){SIDE_OWN, 0, reader->columns};
	foreach_ptr(JoinKey, key, table->join_keys)
		reader->expressions =
			lappend(reader->expressions,
					vector_expr_compile(
						key->own, (ColumnResolver){column_scan_resolve, reader->scan}, false));
	return reader;
}

static bool
read_keys(KeyReader *reader, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	reader->keys.rows = column_scan_next(reader->scan);
	foreach_ptr(VectorExpr, expression, reader->expressions)
		reader->columns[foreach_current_index(expression)] =
			vector_expr_evaluate(expression, reader->keys.rows);
	join_index_hash(reader->index, &reader->keys, reader->hashes);
	MemoryContextSwitchTo(caller);
	return reader->keys.rows > 0;
}

/* A lookup that is joined through something stale is stale itself. */
static Staleness
effect_of(const Cube *cube, int table, int tag)
{
	Staleness effect = {0};

	if (tag > 0)
		effect.columns = list_make1_int(stale_column(table, (AttrNumber) tag));
	else
		effect.joins = 1U << table;
	for (int t = table + 1; t < cube->ntables; t++)
		foreach_ptr(JoinKey, key, cube->tables[t].join_keys)
			if (staleness_reaches(&effect, (Node *) key->foreign))
				effect.joins |= 1U << t;
	return effect;
}

static LookupChange *
change_for(Judge *judge, int tag)
{
	foreach_int(known, judge->tags)
		if (known == tag)
			return list_nth(judge->changes, foreach_current_index(known));

	LookupChange change = {
		key_set_number(judge->table, tag == TAG_INSERT ? KEYS_ORPHANED : KEYS_REFERENCED),
		.effect = effect_of(judge->cube, judge->table, tag)};

	judge->tags = lappend_int(judge->tags, tag);
	judge->changes = lappend(judge->changes, copy_of(&change));
	return llast(judge->changes);
}

static void
note_key(Judge *judge, int tag, uint64 hash)
{
	LookupChange *change = change_for(judge, tag);

	change->hashes = lappend_int(change->hashes, (int) key_set_hash(hash));
}

/* A second row with an inserted key changes what its fact rows join to, as a delete would. */
static void
find_twins(Judge *judge)
{
	MemoryContext scratch =
		AllocSetContextCreate(judge->scratch, "cubeext lookup keys", ALLOCSET_DEFAULT_SIZES);

	for (; read_keys(judge->current, scratch); MemoryContextReset(scratch))
		for (int i = 0; i < judge->current->keys.rows; i++)
		{
			uint32 code = interner_find(judge->inserted, judge->current->hashes[i]);

			if (code != NO_CODE && bms_is_member((int) code, judge->found))
				note_key(judge, TAG_DELETE, judge->current->hashes[i]);
			else if (code != NO_CODE)
				judge->found = bms_add_member(judge->found, (int) code);
		}
	column_scan_stop(judge->current->scan);
}

static void
read_logged(Judge *judge, const Vector *tags)
{
	KeyReader *logged = judge->logged;

	for (; read_keys(logged, judge->scratch); MemoryContextReset(judge->scratch))
	{
		for (int i = 0; i < logged->keys.rows; i++)
		{
			if (logged->hashes[i] == 0)
				continue;
			note_key(judge, (int) tags->values[i], logged->hashes[i]);
			if ((int) tags->values[i] == TAG_INSERT)
				interner_encode_one(judge->inserted, logged->hashes[i], false);
			else
				logged->hashes[i] = 0;
		}
		if (judge->probe != NULL)
		{
			key_probe_start(judge->probe, judge->current->scan, &logged->keys, logged->hashes);
			find_twins(judge);
		}
	}
	column_scan_stop(logged->scan);
}

static void
read_table(Judge *judge, const LogEntries *entries, int64 rows, Snapshot snapshot)
{
	const ModelTable *table = &judge->cube->tables[judge->table];

	judge->logged = key_reader_create(table, snapshot);
	judge->current = key_reader_create(table, snapshot);
	judge->probe = key_probe_create(table, SIDE_OWN, (double) rows, snapshot);
	judge->inserted = interner_create(INT8OID);
	judge->scratch = AllocSetContextCreate(CurrentMemoryContext, "cubeext lookup changes",
										   ALLOCSET_DEFAULT_SIZES);

	const Vector *tags = column_scan_need(judge->logged->scan, TAG_COLUMN);

	column_scan_start_log(judge->logged->scan,
						  log_reader_begin(judge->cube, entries, judge->table));
	read_logged(judge, tags);
	if (judge->probe != NULL)
		key_probe_end(judge->probe);
	foreach_ptr(Leaf, leaf,
				judge->probe == NULL && judge->inserted->count > 0 ? table->leaves : NIL)
	{
		column_scan_start(judge->current->scan,
						  (PageRange){leaf->relid, 0, column_scan_pages(leaf->relid)});
		find_twins(judge);
	}
}

List *
lookup_changes_read(const Cube *cube, const LogEntries *entries, Snapshot snapshot, bool trusted)
{
	int64 rows[MAX_MODEL_TABLES] = {0};
	List *changes = NIL;

	for (int64 i = 0; entries->lookup_rows > 0 && i < entries->count; i++)
		if (entries->entries[i].table > 0)
			rows[entries->entries[i].table] += entries->entries[i].rows;
	for (int t = 1; t < cube->ntables; t++)
	{
		Judge judge = {cube, t};
		bool readable = true;

		foreach_ptr(JoinKey, key, cube->tables[t].join_keys)
			readable &= trusted || !calls_user_function((Node *) key->own);
		if (rows[t] > 0 && readable)
			read_table(&judge, entries, rows[t], snapshot);
		else if (rows[t] > 0)
			change_for(&judge, TAG_DELETE)->any_key = true;
		changes = list_concat(changes, judge.changes);
	}
	return changes;
}

bool
lookup_changes_judge(List *changes, OpenSegment open, Staleness *stale)
{
	bool affected = false;

	foreach_ptr(LookupChange, change, changes)
		if (change->any_key || open.segment == NULL ||
			key_set_has_any(open.store, open.segment->key_sets[change->key_set], change->hashes))
		{
			staleness_add(stale, &change->effect);
			affected = true;
		}
	return affected;
}
