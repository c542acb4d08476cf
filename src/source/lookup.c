/*
 * lookup.c
 *	  A lookup table in memory.
 *
 * The index leads from a key to an entry, which has the wanted codes and
 * values. When only codes are wanted, rows that agree on them share an entry,
 * so a million parts with a thousand brands cost four bytes each. Entry 0 is
 * for rows that have no match.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "aggregate/groups.h"
#include "catalog/watch.h"
#include "source/column_scan.h"
#include "source/join_index.h"
#include "source/key_probe.h"
#include "source/lookup.h"

#define MAX_PARTITION_BITS 10
#define BYTES_PER_FETCHED_ROW 128
#define MIN_ROWS_PER_SHOWN_KEY 4

typedef struct CodedColumn
{
	Vector *input; /* NULL for the matched flag */
	Interner *interner;
	uint32 *codes; /* by entry */
} CodedColumn;

typedef struct CarriedColumn
{
	Vector *input;
	ValueType type;
	Datum *values; /* by entry */
	bool *nulls;
	Vector output;
} CarriedColumn;

struct Lookup
{
	const ModelTable *table;
	MemoryContext context; /* of the entries */
	ColumnScan *scan;
	Snapshot snapshot;
	KeyProbe *probe; /* if set, rows are fetched as they are wanted */
	uint8 *wanted;	 /* if set, a bit by hash for the keys to load */
	int wanted_bits;
	JoinIndex *index;
	List *key_expressions[2]; /* by JoinSide */
	const Vector *key_columns[2][MAX_JOIN_KEYS];
	VectorExpr *filter;
	List *coded;
	List *carried;

	int partition_bits;
	uint32 partition;
	BufFile **spools; /* by partition, if there are several; NULL for an empty one */
	bool *was_loaded;
	uint32 nentries;
	uint32 capacity;
	bool has_orphans;
	Groups *shared_entries; /* while loading */

	uint32 entries[BATCH_ROWS];
};

Lookup *
lookup_create(const ModelTable *table, List *filters, Snapshot snapshot, ColumnResolver earlier)
{
	Lookup *lookup = palloc0_object(Lookup);

	lookup->table = table;
	lookup->snapshot = snapshot;
	lookup->context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext lookup", 0, 8192, 262144);
	lookup->scan = column_scan_create(table->relid, snapshot);
	lookup->index = join_index_create(table->join_keys);
	if (filters != NIL)
		lookup->filter =
			vector_expr_compile(make_ands_explicit(filters),
								(ColumnResolver){column_scan_resolve, lookup->scan}, false);
	foreach_ptr(JoinKey, key, table->join_keys)
	{
		List **sides = lookup->key_expressions;

		sides[SIDE_FOREIGN] =
			lappend(sides[SIDE_FOREIGN], vector_expr_compile(key->foreign, earlier, false));
		sides[SIDE_OWN] =
			lappend(sides[SIDE_OWN],
					vector_expr_compile(
						key->own, (ColumnResolver){column_scan_resolve, lookup->scan}, false));
	}
	return lookup;
}

Vector *
lookup_need_values(Lookup *lookup, const Var *var)
{
	Vector *input = column_scan_resolve(lookup->scan, var);

	foreach_ptr(CarriedColumn, column, lookup->carried)
		if (column->input == input)
			return &column->output;

	CarriedColumn *column = palloc_object(CarriedColumn);

	*column = (CarriedColumn){
		input, value_type(var->vartype),
		.output = {palloc_array(Datum, BATCH_ROWS), palloc_array(bool, BATCH_ROWS)}};
	lookup->carried = lappend(lookup->carried, column);
	return &column->output;
}

int
lookup_need_codes(Lookup *lookup, AttrNumber number, Interner *interner)
{
	CodedColumn *column = palloc_object(CodedColumn);

	*column = (CodedColumn){
		number == InvalidAttrNumber ? NULL : column_scan_need(lookup->scan, number), interner};
	lookup->coded = lappend(lookup->coded, column);
	return list_length(lookup->coded) - 1;
}

static JoinBatch
evaluate_keys(Lookup *lookup, JoinSide side, int rows)
{
	foreach_ptr(VectorExpr, expression, lookup->key_expressions[side])
		lookup->key_columns[side][foreach_current_index(expression)] =
			vector_expr_evaluate(expression, rows);
	return (JoinBatch){side, rows, lookup->key_columns[side]};
}

static void *
resize(const Lookup *lookup, void *array, Size element)
{
	if (lookup->nentries == 0)
		return MemoryContextAllocZero(lookup->context, element * lookup->capacity);
	return repalloc_huge(array, element * lookup->capacity);
}

/* Makes room for another batch. */
static void
reserve_entries(Lookup *lookup)
{
	if (lookup->nentries + BATCH_ROWS < lookup->capacity)
		return;
	lookup->capacity += Max(lookup->capacity / 4, 2 * BATCH_ROWS);
	foreach_ptr(CodedColumn, column, lookup->coded)
		column->codes = resize(lookup, column->codes, sizeof(uint32));
	foreach_ptr(CarriedColumn, column, lookup->carried)
	{
		column->values = resize(lookup, column->values, sizeof(Datum));
		column->nulls = resize(lookup, column->nulls, sizeof(bool));
	}
}

static void
report_duplicate(const Lookup *lookup, const JoinBatch *keys, int row)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	foreach_ptr(JoinKey, key, lookup->table->join_keys)
	{
		int i = foreach_current_index(key);
		Node *own = strip_implicit_coercions((Node *) key->own);

		appendStringInfo(names, "%s%s", i > 0 ? ", " : "",
						 IsA(own, Var) ? quote_identifier(get_attname(
											 lookup->table->relid, ((Var *) own)->varattno, false))
									   : "expression");
		appendStringInfo(
			values, "%s%s", i > 0 ? ", " : "",
			value_to_cstring(exprType((Node *) key->own), keys->columns[i]->values[row]));
	}
	ereport(
		ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
		errmsg("lookup \"%s\" has more than one row with key (%s)=(%s)",
			   get_rel_name(lookup->table->relid), names->data, values->data),
		errhint(
			"A fact row may match at most one row of a lookup. Remove the duplicates, or join by the whole key."));
}

/* Sets lookup->entries for a batch of the lookup's own rows, and stores the codes. */
static void
enter_codes(Lookup *lookup, int rows)
{
	const uint32 *codes[MAX_KEYS];
	uint32 cardinalities[MAX_KEYS];

	foreach_ptr(CodedColumn, column, lookup->coded)
	{
		uint32 *batch = palloc0_array(uint32, rows);

		if (column->input != NULL)
			interner_encode(column->interner, column->input, rows, batch);
		codes[foreach_current_index(column)] = batch;
		cardinalities[foreach_current_index(column)] = column->interner->count;
	}
	if (lookup->shared_entries != NULL)
	{
		groups_set_cardinalities(lookup->shared_entries, cardinalities);
		groups_find(lookup->shared_entries, codes, rows, lookup->entries);
	}
	for (int i = 0; i < rows; i++)
		lookup->entries[i] = lookup->shared_entries ? lookup->entries[i] + 1 : lookup->nentries + i;
	foreach_ptr(CodedColumn, column, lookup->coded)
		for (int i = 0; i < rows; i++)
			column->codes[lookup->entries[i]] = codes[foreach_current_index(column)][i];
	lookup->nentries =
		lookup->shared_entries ? groups_count(lookup->shared_entries) + 1 : lookup->nentries + rows;
}

/* Takes the rows that no fact row refers to out of their partitions. */
static void
skip_unwanted(const Lookup *lookup, const JoinBatch *keys, uint32 *partitions)
{
	uint64 hashes[BATCH_ROWS];

	join_index_hash(lookup->index, keys, hashes);
	for (int i = 0; i < keys->rows; i++)
	{
		uint64 bit = hashes[i] >> (64 - lookup->wanted_bits);

		partitions[i] |= ((lookup->wanted[bit / BITS_PER_BYTE] >> (bit % BITS_PER_BYTE)) & 1) - 1;
	}
}

static void
enter_batch(Lookup *lookup, int rows)
{
	JoinBatch keys = evaluate_keys(lookup, SIDE_OWN, rows);
	uint32 partitions[BATCH_ROWS];
	uint32 selected[BATCH_ROWS];
	int count = 0;

	join_index_partitions(lookup->index, &keys, partitions);
	if (lookup->wanted != NULL)
		skip_unwanted(lookup, &keys, partitions);
	for (int i = 0; i < rows; i++)
	{
		selected[count] = i;
		count += partitions[i] == lookup->partition;
	}

	if (count < rows)
	{
		column_scan_keep(lookup->scan, selected, count);
		keys = evaluate_keys(lookup, SIDE_OWN, count);
	}
	reserve_entries(lookup);
	enter_codes(lookup, count);

	MemoryContext caller = MemoryContextSwitchTo(lookup->context);

	foreach_ptr(CarriedColumn, column, lookup->carried)
		for (int i = 0; i < count; i++)
		{
			bool isnull = vector_is_null(column->input, i);

			column->nulls[lookup->entries[i]] = isnull;
			column->values[lookup->entries[i]] =
				isnull ? 0 : value_copy(&column->type, column->input->values[i]);
		}
	MemoryContextSwitchTo(caller);

	const Vector *passed = lookup->filter ? vector_expr_evaluate(lookup->filter, count) : NULL;

	for (int i = 0; passed != NULL && i < count; i++)
		lookup->entries[i] |= DatumGetBool(passed->values[i]) ? 0 : WEAK_ENTRY;

	int duplicate = join_index_insert(lookup->index, &keys, lookup->entries);

	if (duplicate >= 0)
		report_duplicate(lookup, &keys, duplicate);
}

static void
survey_batch(Lookup *lookup, int rows)
{
	JoinBatch keys = evaluate_keys(lookup, SIDE_OWN, rows);

	join_index_survey(lookup->index, &keys);
}

static void
spool_batch(Lookup *lookup, int rows)
{
	JoinBatch keys = evaluate_keys(lookup, SIDE_OWN, rows);
	uint32 partitions[BATCH_ROWS];

	join_index_partitions(lookup->index, &keys, partitions);
	for (int i = 0; i < rows; i++)
		if (partitions[i] != NO_PARTITION)
			column_scan_spool(lookup->scan, i, &lookup->spools[partitions[i]]);
}

/* Stops, and returns false, once the lookup takes more than the given memory. */
static bool
read_batches(Lookup *lookup, void (*visit)(Lookup *lookup, int rows), Size memory)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext lookup batch", 65536, 65536, 1048576);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool fits = true;

	for (int rows; fits && (rows = column_scan_next(lookup->scan)) > 0;)
	{
		visit(lookup, rows);
		MemoryContextReset(scratch);
		fits = lookup_memory_used(lookup) <= memory;
	}
	column_scan_stop(lookup->scan);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return fits;
}

static bool
read_table(Lookup *lookup, void (*visit)(Lookup *lookup, int rows), Size memory)
{
	foreach_ptr(Leaf, leaf, lookup->table->leaves)
	{
		column_scan_start(lookup->scan,
						  (PageRange){leaf->relid, 0, column_scan_pages(leaf->relid)});
		if (!read_batches(lookup, visit, memory))
			return false;
	}
	return true;
}

static bool
load_partition(Lookup *lookup, Size memory)
{
	MemoryContextReset(lookup->context);
	lookup->nentries = lookup->capacity = 0;
	lookup->has_orphans = false;
	reserve_entries(lookup);
	lookup->nentries = 1;
	foreach_ptr(CarriedColumn, column, lookup->carried)
		column->nulls[0] = true;
	foreach_ptr(CodedColumn, column, lookup->coded)
	{
		interner_reset(column->interner);
		if (column->input == NULL)
			interner_encode_one(column->interner, BoolGetDatum(true), false);
	}
	if (!join_index_reset(lookup->index, lookup->partition_bits, memory))
		return false;
	if (lookup->probe != NULL)
		return true;
	if (lookup->carried == NIL)
		lookup->shared_entries =
			groups_create(&(RowShape){list_length(lookup->coded)}, Min(memory, MaxAllocSize) / 4);

	if (lookup->spools != NULL && lookup->spools[lookup->partition] != NULL)
		column_scan_replay(lookup->scan, lookup->spools[lookup->partition]);

	bool fits = (lookup->spools ? read_batches : read_table)(lookup, enter_batch, memory);

	if (lookup->shared_entries != NULL)
		groups_destroy(lookup->shared_entries);
	lookup->shared_entries = NULL;
	return fits;
}

void
lookup_require_watched(const Lookup *lookup, Oid log, int table)
{
	foreach_ptr(Leaf, leaf, lookup->table->leaves)
	{
		Relation relation = table_open(leaf->relid, AccessShareLock);
		Watch watch;

		if (!watch_from_relation(relation, log, table, &watch) ||
			!bms_is_empty(watch_lacks(&watch, column_scan_numbers(lookup->scan))))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the cube reads a column of \"%s\" whose changes are not logged yet",
						   RelationGetRelationName(relation)));
		table_close(relation, NoLock);
	}
}

bool
lookup_expect(Lookup *lookup, int64 fact_rows, bool can_show, Size memory)
{
	double rows = 0;

	if ((double) fact_rows * BYTES_PER_FETCHED_ROW > (double) memory)
		return false;
	lookup->probe =
		key_probe_create(lookup->table, SIDE_FOREIGN, (double) fact_rows, lookup->snapshot);
	foreach_ptr(Leaf, leaf, lookup->table->leaves)
		rows += column_scan_estimate_rows(leaf->relid);
	if (lookup->probe != NULL || !can_show || (double) fact_rows * MIN_ROWS_PER_SHOWN_KEY > rows)
		return false;
	lookup->wanted_bits = (int) pg_ceil_log2_64(fact_rows) + 4;
	lookup->wanted = palloc0(((Size) 1 << lookup->wanted_bits) / BITS_PER_BYTE);
	return true;
}

void
lookup_show(Lookup *lookup, int rows)
{
	JoinBatch keys = evaluate_keys(lookup, SIDE_FOREIGN, rows);
	uint64 hashes[BATCH_ROWS];

	join_index_hash(lookup->index, &keys, hashes);
	for (int i = 0; i < rows; i++)
	{
		uint64 bit = hashes[i] >> (64 - lookup->wanted_bits);

		lookup->wanted[bit / BITS_PER_BYTE] |= 1 << (bit % BITS_PER_BYTE);
	}
}

void
lookup_load(Lookup *lookup, Size memory)
{
	if (lookup->probe == NULL && lookup->wanted == NULL && join_index_wants_survey(lookup->index))
		read_table(lookup, survey_batch, SIZE_MAX);
	while (!load_partition(lookup, lookup->partition_bits < MAX_PARTITION_BITS ? memory : SIZE_MAX))
		lookup->partition_bits++;
	if (lookup->partition_bits == 0)
		return;
	lookup->spools = palloc0_array(BufFile *, lookup_partitions(lookup));
	lookup->was_loaded = palloc0_array(bool, lookup_partitions(lookup));
	lookup->was_loaded[0] = true;
	read_table(lookup, spool_batch, SIZE_MAX);
}

void
lookup_switch(Lookup *lookup, uint32 partition)
{
	if (partition == lookup->partition)
		return;
	lookup->partition = partition;
	lookup->was_loaded[partition] = true;
	load_partition(lookup, SIZE_MAX);
}

void
lookup_end(Lookup *lookup, bool check)
{
	if (lookup->probe != NULL)
		key_probe_end(lookup->probe);
	for (uint32 partition = 0; lookup->spools != NULL && partition < lookup_partitions(lookup);
		 partition++)
	{
		if (check && !lookup->was_loaded[partition])
			lookup_switch(lookup, partition);
		if (lookup->spools[partition] != NULL)
			BufFileClose(lookup->spools[partition]);
	}
}

uint32
lookup_loaded_partition(const Lookup *lookup)
{
	return lookup->partition;
}

uint32
lookup_partitions(const Lookup *lookup)
{
	return 1U << lookup->partition_bits;
}

Size
lookup_memory_used(const Lookup *lookup)
{
	Size memory =
		MemoryContextMemAllocated(lookup->context, false) + join_index_memory(lookup->index);

	foreach_ptr(CodedColumn, column, lookup->coded)
		memory += interner_memory(column->interner);
	return memory + (lookup->shared_entries ? groups_memory(lookup->shared_entries) : 0);
}

void
lookup_route(Lookup *lookup, int rows, uint32 *partitions)
{
	JoinBatch keys = evaluate_keys(lookup, SIDE_FOREIGN, rows);

	join_index_partitions(lookup->index, &keys, partitions);
	for (int i = 0; i < rows; i++)
		partitions[i] = partitions[i] == NO_PARTITION ? lookup->partition : partitions[i];
}

static bool
any_unmatched(const Lookup *lookup, int rows)
{
	uint32 unmatched = 0;

	for (int i = 0; i < rows; i++)
		unmatched |= lookup->entries[i] == 0;
	return unmatched;
}

/* NULL gets a code only where it is needed, or every key would have two values or more. */
static void
notice_orphans(Lookup *lookup)
{
	lookup->has_orphans = true;
	foreach_ptr(CodedColumn, column, lookup->coded)
		column->codes[0] =
			interner_encode_one(column->interner, BoolGetDatum(false), column->input != NULL);
}

static void
fetch_unmatched(Lookup *lookup, const JoinBatch *keys)
{
	uint64 hashes[BATCH_ROWS];

	join_index_hash(lookup->index, keys, hashes);
	for (int i = 0; i < keys->rows; i++)
		hashes[i] = lookup->entries[i] == 0 ? hashes[i] : 0;
	key_probe_start(lookup->probe, lookup->scan, keys, hashes);
	read_batches(lookup, enter_batch, SIZE_MAX);
	join_index_probe(lookup->index, keys, lookup->entries);
}

static void
note_keys(const Lookup *lookup, const JoinBatch *keys, KeySetBuilder *key_sets, KeySetKind kind,
		  MemoryContext context)
{
	uint64 hashes[BATCH_ROWS];
	uint32 noted[BATCH_ROWS];
	int count = 0;

	if (key_sets[kind].holds_all)
		return;
	join_index_hash(lookup->index, keys, hashes);
	for (int i = 0; i < keys->rows; i++)
	{
		noted[count] = key_set_hash(hashes[i]);
		count += hashes[i] != 0 && (kind == KEYS_REFERENCED || lookup->entries[i] == 0) &&
				 (count == 0 || noted[count - 1] != noted[count]);
	}

	MemoryContext caller = MemoryContextSwitchTo(context);

	key_set_add(&key_sets[kind], kind, noted, count);
	MemoryContextSwitchTo(caller);
}

void
lookup_join(Lookup *lookup, int rows, KeySetBuilder *key_sets, MemoryContext key_set_context)
{
	JoinBatch keys = evaluate_keys(lookup, SIDE_FOREIGN, rows);

	join_index_probe(lookup->index, &keys, lookup->entries);
	if (lookup->probe != NULL && any_unmatched(lookup, rows))
		fetch_unmatched(lookup, &keys);
	note_keys(lookup, &keys, key_sets, KEYS_REFERENCED, key_set_context);
	if (any_unmatched(lookup, rows))
	{
		note_keys(lookup, &keys, key_sets, KEYS_ORPHANED, key_set_context);
		if (!lookup->has_orphans)
			notice_orphans(lookup);
	}
	foreach_ptr(CarriedColumn, column, lookup->carried)
		for (int i = 0; i < rows; i++)
		{
			column->output.values[i] = column->values[lookup->entries[i]];
			column->output.nulls[i] = column->nulls[lookup->entries[i]];
		}
}

void
lookup_keep(Lookup *lookup, const uint32 *rows, int count)
{
	gather_codes(lookup->entries, lookup->entries, rows, count);
	foreach_ptr(CarriedColumn, column, lookup->carried)
		vector_keep(&column->output, rows, count);
}

void
lookup_codes(const Lookup *lookup, int number, int rows, uint32 *codes)
{
	gather_codes(codes, ((CodedColumn *) list_nth(lookup->coded, number))->codes, lookup->entries,
				 rows);
}
