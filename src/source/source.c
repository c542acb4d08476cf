/*
 * source.c
 *	  Joins, filters and encodes fact rows, a batch at a time.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "catalog/star.h"
#include "source/lookup.h"
#include "source/source.h"

#define MIN_LOOKUP_MEMORY (512 * 1024)

typedef struct SourceKey
{
	Lookup *lookup; /* if it has the codes ready */
	int lookup_number;
	VectorExpr *expression; /* otherwise */
	uint32 codes[BATCH_ROWS];
} SourceKey;

/* An expression that some accumulators are loaded from. */
typedef struct SourceInput
{
	Expr *source;
	bool decimals;
	VectorExpr *expression;
	const Vector *values;
} SourceInput;

/* Fact rows that wait for these partitions of the lookups up to some table. */
typedef struct Pass
{
	BufFile *rows;
	int last_table;
	uint32 partitions[MAX_MODEL_TABLES];
} Pass;

struct Source
{
	SourceSpec spec;
	const Cube *cube;
	MemoryContext context;
	MemoryContext batch_context;
	ColumnScan *facts;
	Slicer *slicer;
	List *joined;					   /* the numbers of the lookups that are needed */
	Lookup *lookups[MAX_MODEL_TABLES]; /* by table */
	VectorExpr *filter;
	int nkeys;
	SourceKey *keys;
	Interner **interners; /* the keys', and then the rosters' */
	List *inputs;
	List **inputs_of; /* by accumulator */
	Batch *batch;
	BufFile **spools[MAX_MODEL_TABLES]; /* this pass's, by table and partition */
	List *passes;						/* a stack */
	Pass *pass;							/* NULL during the first */
};

static Vector *
resolve_column(void *argument, const Var *column)
{
	Source *source = argument;

	if (column->varno == 1)
		return column_scan_need(source->facts, column->varattno);
	return lookup_need_values(source->lookups[column->varno - 1], column);
}

static void
add_key(Source *source, int number)
{
	const Cube *cube = source->cube;
	Expr *expression = cube->keys[number].expression;
	Interner *interner = source->interners[source->nkeys] =
		interner_create(exprType((Node *) expression));
	SourceKey *key = &source->keys[source->nkeys++];
	AttrNumber column = InvalidAttrNumber;

	for (int t = 1; t < cube->ntables; t++)
		if (cube->tables[t].matched_key == number)
			key->lookup = source->lookups[t];
	if (IsA(expression, Var))
	{
		key->lookup = source->lookups[((Var *) expression)->varno - 1];
		column = ((Var *) expression)->varattno;
	}
	if (key->lookup != NULL)
		key->lookup_number = lookup_need_codes(key->lookup, column, interner);
	else
		key->expression =
			vector_expr_compile(expression, (ColumnResolver){resolve_column, source}, false);
}

static SourceInput *
need_input(Source *source, Expr *expression, bool decimals)
{
	foreach_ptr(SourceInput, input, source->inputs)
		if (input->decimals == decimals && equal(input->source, expression))
			return input;

	SourceInput input = {
		expression, decimals,
		vector_expr_compile(expression, (ColumnResolver){resolve_column, source}, decimals)};

	source->inputs = lappend(source->inputs, copy_of(&input));
	return llast(source->inputs);
}

static void
add_accumulators(Source *source)
{
	const StateLayout *layout = source->spec.layout;

	source->inputs_of = palloc0_array(List *, list_length(layout->accumulators));
	foreach_ptr(Accumulator, accumulator, layout->accumulators)
	{
		List **inputs = &source->inputs_of[foreach_current_index(accumulator)];

		foreach_ptr(Expr, input, accumulator_inputs(accumulator))
			*inputs = lappend(*inputs, need_input(source, input, accumulator->kind->open == NULL));
		if (accumulator->roster >= 0)
			source->interners[source->nkeys + accumulator->roster] =
				interner_create(accumulator->spec.type);
	}
}

static List *
filters_on_table(const Cube *cube, int table)
{
	List *filters = NIL;

	foreach_ptr(Node, filter, cube->filters)
		if (bms_equal(star_tables_of(filter), bms_make_singleton(table + 1)))
			filters = lappend(filters, filter);
	return filters;
}

static uint32
tables_of(void *expression)
{
	uint32 tables = 0;

	foreach_ptr(Var, column, pull_vars_of_level(expression, 0))
		tables |= 1U << (column->varno - 1);
	return tables;
}

uint32
source_tables(const SourceSpec *spec)
{
	const Cube *cube = spec->cube;
	uint32 tables = 1 | tables_of(cube->filters);

	foreach_member(key, spec->keys)
		tables |= cube->keys[key].tables;
	foreach_ptr(Accumulator, accumulator, spec->layout->accumulators)
		tables |= tables_of(accumulator->argument);
	for (int t = cube->ntables - 1; t > 0; t--)
		foreach_ptr(JoinKey, key, (tables >> t) & 1 ? cube->tables[t].join_keys : NIL)
			tables |= tables_of(key->foreign);
	return tables;
}

static void
expect_changes(Source *source, Size lookup_memory)
{
	List *curious = NIL;

	foreach_int(t, source->joined)
	{
		uint32 parents = 0;

		lookup_require_watched(source->lookups[t], source->cube->log, t);
		foreach_ptr(JoinKey, key, source->cube->tables[t].join_keys)
			parents |= tables_of(key->foreign);
		if (lookup_expect(source->lookups[t], source->spec.changes->fact_rows, parents == 1,
						  lookup_memory))
			curious = lappend(curious, source->lookups[t]);
	}
	if (curious == NIL)
		return;
	source_start_changes(source);

	MemoryContext caller = MemoryContextSwitchTo(source->batch_context);

	for (int rows; (rows = column_scan_next(source->facts)) > 0;
		 MemoryContextReset(source->batch_context))
		foreach_ptr(Lookup, lookup, curious)
			lookup_show(lookup, rows);
	MemoryContextSwitchTo(caller);
}

Source *
source_create(const SourceSpec *spec, Size lookup_memory)
{
	Source *source = palloc0_object(Source);
	ColumnResolver columns = {resolve_column, source};
	const Cube *cube = source->cube = spec->cube;
	uint32 tables = source_tables(spec);

	source->spec = *spec;
	source->context = CurrentMemoryContext;
	source->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext batch", 524288, 524288, 1048576);
	source->facts = column_scan_create(cube->tables[0].relid, spec->snapshot);
	source->slicer = slicer_create(cube, spec->slicing, source->facts, spec->changes != NULL);
	for (int t = 1; t < cube->ntables; t++)
		if ((tables >> t) & 1)
		{
			source->lookups[t] =
				lookup_create(&cube->tables[t], filters_on_table(cube, t), spec->snapshot, columns);
			source->joined = lappend_int(source->joined, t);
		}
	if (cube->filters != NIL)
		source->filter = vector_expr_compile(make_ands_explicit(cube->filters), columns, false);
	source->interners = palloc_array(Interner *, dimset_size(spec->keys) + spec->layout->nrosters);
	source->keys = palloc0_array(SourceKey, dimset_size(spec->keys));
	foreach_member(key, spec->keys)
		add_key(source, key);
	add_accumulators(source);

	RowShape shape = layout_shape(spec->layout, source->nkeys);

	source->batch = batch_create(&shape);

	if (spec->changes != NULL)
		expect_changes(source, lookup_memory);

	/* A lookup may take two thirds of what is left, and the last one all of it. */
	foreach_int(t, source->joined)
	{
		Size share = t == llast_int(source->joined) ? lookup_memory : lookup_memory / 3 * 2;

		lookup_load(source->lookups[t], Max(share, MIN_LOOKUP_MEMORY));
		source->spools[t] = palloc0_array(BufFile *, lookup_partitions(source->lookups[t]));
		lookup_memory -= Min(lookup_memory, lookup_memory_used(source->lookups[t]));
	}
	return source;
}

void
source_end(Source *source, bool check_lookups)
{
	column_scan_stop(source->facts);
	foreach_int(t, source->joined)
		lookup_end(source->lookups[t], check_lookups);
}

void
source_start(Source *source, PageRange range)
{
	column_scan_start(source->facts, range);
}

void
source_start_changes(Source *source)
{
	column_scan_start_log(source->facts, log_reader_begin(source->cube, source->spec.changes, 0));
}

/* Drops the other rows from the fact columns, and from the lookups before the given table. */
static void
keep_rows(Source *source, int table, const uint32 *rows, int count)
{
	column_scan_keep(source->facts, rows, count);
	foreach_int(t, source->joined)
		if (t < table)
			lookup_keep(source->lookups[t], rows, count);
}

/* Sets aside the rows that need another partition of the lookup, and returns how many stay. */
static int
route_rows(Source *source, int table, int rows)
{
	uint32 loaded = lookup_loaded_partition(source->lookups[table]);
	uint32 partitions[BATCH_ROWS];
	uint32 selected[BATCH_ROWS];
	int count = 0;

	lookup_route(source->lookups[table], rows, partitions);
	for (int i = 0; i < rows; i++)
		if (partitions[i] == loaded)
			selected[count++] = i;
		else
			column_scan_spool(source->facts, i, &source->spools[table][partitions[i]]);
	keep_rows(source, table, selected, count);
	return count;
}

static int
join_and_filter(Source *source, Slice *slice, int rows)
{
	uint32 selected[BATCH_ROWS];
	int count = 0;

	foreach_int(t, source->joined)
	{
		KeySetBuilder *key_sets = &slice->key_sets[key_set_number(t, 0)];

		key_sets[KEYS_REFERENCED].holds_all |= !source->spec.notes_references;
		if (lookup_partitions(source->lookups[t]) > 1)
			rows = route_rows(source, t, rows);
		lookup_join(source->lookups[t], rows, key_sets, source->context);
	}
	if (source->filter == NULL)
		return rows;

	const Vector *passed = vector_expr_evaluate(source->filter, rows);

	for (int i = 0; i < rows; i++)
	{
		selected[count] = i;
		count += DatumGetBool(passed->values[i]);
	}
	keep_rows(source, source->cube->ntables, selected, count);
	return count;
}

static void
encode_keys(Source *source, int rows)
{
	for (int k = 0; k < source->nkeys; k++)
	{
		SourceKey *key = &source->keys[k];

		source->batch->keys[k] = key->codes;
		if (key->lookup == NULL)
			interner_encode(source->interners[k], vector_expr_evaluate(key->expression, rows), rows,
							key->codes);
		else if (source->interners[k]->count > 1)
			lookup_codes(key->lookup, key->lookup_number, rows, key->codes);
		else
			source->batch->keys[k] = zero_codes;
	}
}

static void
encode_members(void *argument, int roster, const Vector *values, int rows, uint32 *codes)
{
	Source *source = argument;

	interner_encode(source->interners[source->nkeys + roster], values, rows, codes);
}

static void
load_lanes(Source *source, int rows)
{
	const StateLayout *layout = source->spec.layout;

	memset(source->batch->lanes, 0, sizeof(int64 *) * layout->nlanes);
	foreach_ptr(SourceInput, input, source->inputs)
		input->values = vector_expr_evaluate(input->expression, rows);
	foreach_ptr(Accumulator, accumulator, layout->accumulators)
	{
		Vector vectors[MAX_AGGREGATE_INPUTS + 1];

		foreach_ptr(SourceInput, input, source->inputs_of[foreach_current_index(accumulator)])
			vectors[foreach_current_index(input)] = *input->values;
		accumulator_load(accumulator, vectors, (RosterEncoder){encode_members, source},
						 source->batch);
	}
}

const Batch *
source_next(Source *source, Slice **slice)
{
	MemoryContext caller = MemoryContextSwitchTo(source->batch_context);
	Batch *batch = source->batch;
	bool deleted;

	MemoryContextReset(source->batch_context);

	int rows = slicer_next(source->slicer, slice, &deleted);

	batch->rows = rows > 0 ? join_and_filter(source, *slice, rows) : 0;
	if (batch->rows > 0)
	{
		encode_keys(source, batch->rows);
		load_lanes(source, batch->rows);
		if (deleted)
			layout_negate(source->spec.layout, batch);
		(*slice)->summary.rows += deleted ? -batch->rows : batch->rows;
		(*slice)->summary.changes += batch->rows;
	}
	MemoryContextSwitchTo(caller);
	return rows > 0 ? batch : NULL;
}

List *
source_slices(const Source *source)
{
	return slicer_slices(source->slicer);
}

/* Later tables go on top, so their passes come while the earlier partitions are still loaded. */
static void
push_passes(Source *source)
{
	Pass pass = {0};

	foreach_int(t, source->joined)
	{
		pass.last_table = t;
		for (pass.partitions[t] = 0; pass.partitions[t] < lookup_partitions(source->lookups[t]);
			 pass.partitions[t]++)
		{
			pass.rows = source->spools[t][pass.partitions[t]];
			source->spools[t][pass.partitions[t]] = NULL;
			if (pass.rows != NULL)
				source->passes =
					lappend(source->passes, memcpy(palloc_object(Pass), &pass, sizeof(pass)));
		}
		pass.partitions[t] = lookup_loaded_partition(source->lookups[t]);
	}
}

bool
source_next_pass(Source *source)
{
	if (source->pass != NULL)
	{
		BufFileClose(source->pass->rows);
		pfree(source->pass);
	}
	push_passes(source);
	source->pass = source->passes ? llast(source->passes) : NULL;
	if (source->pass == NULL)
		return false;
	source->passes = list_delete_last(source->passes);
	foreach_int(t, source->joined)
		if (t <= source->pass->last_table)
			lookup_switch(source->lookups[t], source->pass->partitions[t]);
	column_scan_replay(source->facts, source->pass->rows);
	return true;
}

/* A lookup keeps the codes that it has given. */
static bool
can_forget(const Source *source, int interner)
{
	return interner >= source->nkeys || source->keys[interner].lookup == NULL;
}

void
source_forget_codes(Source *source)
{
	for (int k = 0; k < source->nkeys + source->spec.layout->nrosters; k++)
		if (can_forget(source, k))
			interner_reset(source->interners[k]);
}

Interner *const *
source_interners(const Source *source)
{
	return source->interners;
}

Size
source_lookup_memory(const Source *source)
{
	Size memory = 0;

	foreach_int(t, source->joined)
		memory += lookup_memory_used(source->lookups[t]);
	return memory;
}

Size
source_code_memory(const Source *source)
{
	Size memory = 0;

	for (int k = 0; k < source->nkeys + source->spec.layout->nrosters; k++)
		if (can_forget(source, k))
			memory += interner_memory(source->interners[k]);
	return memory;
}
