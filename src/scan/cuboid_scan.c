/*
 * cuboid_scan.c
 *	  Filters and groups one cuboid, on codes.
 *
 * Blocks are skipped by their zones. Of the others, the filtered keys are
 * decoded first, and the rest only if some row passes. Values are fetched from
 * the dictionaries only for the output.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "scan/code_expr.h"
#include "scan/cuboid_scan.h"
#include "storage/rollup.h"

typedef struct OutputKey
{
	int column;
	CodeExpr *expression; /* NULL for a dimension */
	Interner *values;
	uint32 *codes;
} OutputKey;

struct CuboidScan
{
	MemoryContext context;
	const ScanSpec *spec;
	const StateLayout *layout;
	ScanCounts *counts;
	CodeContext codes;
	RunReader *reader; /* NULL once it is exhausted */
	int *positions;	   /* of each column among the run's keys, or -1 */

	List *eager_filters;
	const Zone *zones; /* of the current block */
	List *lazy_filters;

	/* The rows of a block that have passed so far */
	uint32 selection[BATCH_ROWS];
	List *carried_columns;
	const uint32 **columns;
	uint32 **column_space;
	int64 **lane_space;
	Batch *batch;

	int nkeys;
	OutputKey *keys;
	uint32 cardinalities[MAX_KEYS];
	Rollup *rollup;
	bool draining;
	const Batch *output;
	int output_row;
	bool any_output;
};

bool
cuboid_choose(const ScanSpec *spec, Store *store, Segment *segment, CuboidChoice *choice)
{
	StateLayout *layout = scan_spec_layout(spec);

	*choice = (CuboidChoice){store,
							 segment,
							 -1,
							 layout,
							 palloc_array(int, spec->ncolumns),
							 palloc_array(int, layout->nlanes)};
	if (segment_map_lanes(segment, layout, choice->lanes))
		choice->cuboid = scan_spec_find_cuboid(spec, segment, choice->keys);
	return choice->cuboid >= 0;
}

static bool
zones_may_pass(void *argument, const Zone *zones)
{
	CuboidScan *scan = argument;

	scan->zones = zones;
	foreach_ptr(CodeFilter, filter, scan->eager_filters)
		if (!filter_overlaps(filter, &zones[scan->positions[filter->column]]))
			return false;
	return true;
}

static void
open_columns(CuboidScan *scan, Evaluator *evaluator, const CuboidChoice *choice)
{
	int ncolumns = scan->spec->ncolumns;
	DimSet stored = choice->segment->cuboids[choice->cuboid].keys & choice->segment->varying;
	const Dictionary **dictionaries = palloc0_array(const Dictionary *, ncolumns);
	uint32 *cardinalities = palloc0_array(uint32, ncolumns);
	Size memory = (Size) work_mem * 1024 / 4;

	scan->positions = palloc_array(int, ncolumns);
	scan->columns = palloc0_array(const uint32 *, ncolumns);
	scan->column_space = palloc0_array(uint32 *, ncolumns);
	for (int c = 0; c < ncolumns; c++)
	{
		int key = choice->keys[c];

		scan->positions[c] = key < 0 ? -1 : key_position(stored, key);
		if (key < 0)
			continue;
		dictionaries[c] = segment_dictionary(choice->segment, choice->store, key, memory);
		cardinalities[c] = dictionary_size(&dictionaries[c]->ref);
	}
	scan->codes = (CodeContext){
		evaluator,	  scan->spec->columns, ((ScanState *) evaluator->node)->ss_ScanTupleSlot,
		dictionaries, cardinalities,	   memory};
}

static CodeExpr *
carry_expression(CuboidScan *scan, Expr *expression, Interner *results)
{
	scan->carried_columns = list_concat_unique_int(scan->carried_columns, code_columns(expression));
	return code_expr_create(&scan->codes, expression, results);
}

/* A dictionary too large to cache is best read in order, so its key goes first. */
static void
prepare_keys(CuboidScan *scan, List *expressions)
{
	ListCell *next = list_head(expressions);

	scan->keys = palloc_array(OutputKey, scan->spec->ncolumns);
	for (int c = 0; c < scan->spec->ncolumns; c++)
	{
		ColumnKind kind = scan->spec->columns[c].kind;
		OutputKey key = {c};

		if (kind == COLUMN_GROUPED)
			scan->carried_columns = list_append_unique_int(scan->carried_columns, c);
		else if (kind == COLUMN_EXPRESSION)
		{
			key.values = interner_create(exprType(lfirst(next)));
			key.expression = carry_expression(scan, lfirst(next), key.values);
			key.codes = palloc_array(uint32, BATCH_ROWS);
			next = lnext(expressions, next);
		}
		else
			continue;
		scan->keys[scan->nkeys++] = key;
		if (kind == COLUMN_GROUPED && scan->codes.dictionaries[c]->values == NULL &&
			(scan->keys[0].expression != NULL ||
			 scan->codes.dictionaries[c]->ref.value_bytes >
				 scan->codes.dictionaries[scan->keys[0].column]->ref.value_bytes))
		{
			scan->keys[scan->nkeys - 1] = scan->keys[0];
			scan->keys[0] = key;
		}
	}
	for (int k = 0; k < scan->nkeys; k++)
		scan->cardinalities[k] = scan->codes.cardinalities[scan->keys[k].column];
}

CuboidScan *
cuboid_scan_begin(Evaluator *evaluator, const ScanSpec *spec, List *conditions, List *keys,
				  const CuboidChoice *choice, ScanCounts *counts)
{
	CuboidScan *scan = palloc0_object(CuboidScan);
	const Run *run = segment_run(choice->segment, choice->store, choice->cuboid);

	scan->context = CurrentMemoryContext;
	scan->spec = spec;
	scan->layout = choice->layout;
	scan->counts = counts;
	open_columns(scan, evaluator, choice);
	ExecStoreAllNullTuple(scan->codes.slot);

	FilterSet filters = filters_prepare(&scan->codes, conditions);

	scan->eager_filters = filters.eager;
	foreach_ptr(Expr, condition, filters.lazy)
		scan->lazy_filters = lappend(scan->lazy_filters, carry_expression(scan, condition, NULL));
	prepare_keys(scan, keys);

	RowShape shape = layout_shape(scan->layout, scan->nkeys);
	RunProjection projection = {layout_shape(scan->layout, spec->ncolumns),
								scan->positions,
								choice->lanes,
								scan->codes.cardinalities,
								zones_may_pass,
								scan};

	scan->batch = batch_create(&shape);
	scan->lane_space = palloc0_array(int64 *, shape.nlanes);
	scan->rollup = rollup_create(&shape, scan->cardinalities, (Size) work_mem * 1024);
	scan->reader = filters.never ? NULL : run_reader_begin(choice->store, run, &projection);
	counts->segments++;
	counts->rows_skipped += (int64) run->rows;
	return scan;
}

/* Lists the rows that pass the eager filters. */
static int
select_rows(CuboidScan *scan, int rows)
{
	uint8 mask[BATCH_ROWS + sizeof(uint64)];
	bool all = true;
	int count = 0;

	memset(mask, 1, rows);
	memset(mask + rows, 0, sizeof(uint64));
	foreach_ptr(CodeFilter, filter, scan->eager_filters)
	{
		if (filter_covers(filter, &scan->zones[scan->positions[filter->column]]))
			continue;
		all = false;
		filter_apply(filter, run_reader_key(scan->reader, filter->column), rows, mask);
		if (memchr(mask, 1, rows) == NULL)
			return 0;
	}
	if (all && scan->lazy_filters == NIL)
		return rows;
	for (int first = 0; first < rows; first += sizeof(uint64))
	{
		uint64 eight;

		memcpy(&eight, mask + first, sizeof(eight));
		for (int i = first; eight != 0 && i < Min(first + (int) sizeof(uint64), rows); i++)
		{
			scan->selection[count] = i;
			count += mask[i];
		}
	}
	return count;
}

/* Fetches the selected rows of the columns that are still needed. */
static void
gather_columns(CuboidScan *scan, int rows, int count)
{
	foreach_int(c, scan->carried_columns)
	{
		scan->columns[c] = run_reader_key(scan->reader, c);
		if (count == rows)
			continue;
		if (scan->column_space[c] == NULL)
			scan->column_space[c] = palloc_array(uint32, BATCH_ROWS);
		gather_codes(scan->column_space[c], scan->columns[c], scan->selection, count);
		scan->columns[c] = scan->column_space[c];
	}
}

static void
gather_lanes(CuboidScan *scan, int rows, int count)
{
	const Batch *block = run_reader_lanes(scan->reader);

	for (int l = 0; l < scan->layout->nlanes; l++)
	{
		scan->batch->lanes[l] = block->lanes[l];
		if (count == rows || block->lanes[l] == NULL)
			continue;
		if (scan->lane_space[l] == NULL)
			scan->lane_space[l] = palloc_array(int64, BATCH_ROWS);
		gather_words(scan->lane_space[l], block->lanes[l], scan->selection, count);
		scan->batch->lanes[l] = scan->lane_space[l];
	}
}

static void
group_block(CuboidScan *scan, int rows)
{
	int count = select_rows(scan, rows);

	foreach_ptr(CodeExpr, filter, scan->lazy_filters)
	{
		uint32 passed[BATCH_ROWS];
		int candidates = count;

		if (count == 0)
			return;
		gather_columns(scan, rows, count);
		code_expr_apply(filter, scan->columns, count, passed);
		count = 0;
		for (int i = 0; i < candidates; i++)
		{
			scan->selection[count] = scan->selection[i];
			count += (int) passed[i];
		}
	}
	if (count == 0)
		return;
	gather_columns(scan, rows, count);
	for (int k = 0; k < scan->nkeys; k++)
	{
		const OutputKey *key = &scan->keys[k];

		scan->batch->keys[k] = key->expression ? key->codes : scan->columns[key->column];
		if (key->expression == NULL)
			continue;
		code_expr_apply(key->expression, scan->columns, count, key->codes);
		scan->cardinalities[k] = key->values->count;
	}
	gather_lanes(scan, rows, count);
	scan->batch->rows = count;
	rollup_add(scan->rollup, scan->batch);
}

static Size
key_value_memory(const CuboidScan *scan)
{
	Size memory = 0;

	for (int k = 0; k < scan->nkeys; k++)
		memory += scan->keys[k].values ? interner_memory(scan->keys[k].values) : 0;
	return memory;
}

/* Groups can spill, but the values of computed keys cannot: a partial scan starts afresh instead.
 */
static void
group_rows(CuboidScan *scan)
{
	for (int k = 0; scan->any_output && k < scan->nkeys; k++)
		if (scan->keys[k].expression != NULL)
		{
			interner_reset(scan->keys[k].values);
			code_expr_forget(scan->keys[k].expression);
		}
	ExecStoreAllNullTuple(scan->codes.slot);
	for (int rows; (rows = run_reader_advance(scan->reader)) > 0;)
	{
		scan->counts->blocks_read++;
		scan->counts->rows_scanned += rows;
		scan->counts->rows_skipped -= rows;
		group_block(scan, rows);
		if (scan->spec->partial && key_value_memory(scan) > (Size) work_mem * 1024 / 2)
			return;
	}
	run_reader_end(scan->reader);
	scan->reader = NULL;
}

/* Finds the next batch of groups. Without keys there is one group, even of no rows. */
static bool
advance_output(CuboidScan *scan)
{
	scan->output_row = 0;
	scan->output = scan->draining ? rollup_next(scan->rollup) : NULL;
	while (scan->output == NULL && scan->reader != NULL)
	{
		group_rows(scan);
		scan->output = rollup_next(scan->rollup);
	}
	scan->draining = scan->output != NULL;
	if (scan->output == NULL && scan->nkeys == 0 && !scan->any_output)
	{
		memset(scan->batch->lanes, 0, sizeof(int64 *) * scan->layout->nlanes);
		scan->batch->rows = 1;
		scan->output = scan->batch;
	}
	scan->any_output = true;
	return scan->output != NULL;
}

bool
cuboid_scan_next(CuboidScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	TupleTableSlot *slot = scan->codes.slot;
	bool found =
		(scan->output != NULL && ++scan->output_row < scan->output->rows) || advance_output(scan);

	MemoryContextSwitchTo(scan->codes.evaluator->node->ps_ExprContext->ecxt_per_tuple_memory);
	ExecClearTuple(slot);
	for (int k = 0; found && k < scan->nkeys; k++)
	{
		const OutputKey *key = &scan->keys[k];
		uint32 code = scan->output->keys[k][scan->output_row];

		if (key->expression == NULL)
			code_set_column(&scan->codes, key->column, code);
		else
		{
			slot->tts_values[key->column] = key->values->values[code];
			slot->tts_isnull[key->column] = code == key->values->null_code;
		}
	}
	for (int c = 0; found && c < scan->spec->ncolumns; c++)
		if (scan->spec->columns[c].kind == COLUMN_MEASURE)
			slot->tts_values[c] =
				measure_finish(scan->layout, scan->spec->columns[c].measure, scan->output,
							   scan->output_row, &slot->tts_isnull[c]);
		else if (scan->spec->columns[c].kind == COLUMN_FILTERED)
			slot->tts_isnull[c] = true;
	MemoryContextSwitchTo(caller);
	if (found)
		ExecStoreVirtualTuple(slot);
	return found;
}

void
cuboid_scan_end(CuboidScan *scan)
{
	scan->counts->spills += (int64) rollup_spills(scan->rollup);
	rollup_destroy(scan->rollup);
}
