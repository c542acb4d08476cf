/*
 * cuboid_scan.c
 *	  Filters one cuboid on its codes, and adds what passes to some totals.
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

/* How the codes of one of the totals' keys are found. */
typedef struct OutputKey
{
	TotalsKey *key;
	CodeExpr *expression; /* NULL for a dimension */
	uint32 *recode; /* for a dimension with other codes here: each plus one, or zero if not known */
	uint32 *codes;
} OutputKey;

struct CuboidScan
{
	const ScanStage *stage;
	MemoryContext context;
	CodeContext codes;
	int *positions;	   /* of each column among the input's keys, or -1 */
	RunReader *reader; /* or else */
	Totals *input;
	const Batch *input_batch;
	List *eager_filters;
	const Zone *zones; /* of the current block */
	List *lazy_filters;

	/* The rows of a block that have passed so far */
	List *carried_columns;
	const uint32 **columns;
	uint32 **column_space;
	int64 **lane_space;
	MemberRecoder *members;
	Batch *batch;
	OutputKey *keys;
	uint32 *selection;
};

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

static CuboidScan *
create_scan(const ScanStage *stage, const KeySpace *spaces, int *positions)
{
	int ncolumns = stage->spec->ncolumns;
	uint32 *cardinalities = palloc_array(uint32, ncolumns);
	TupleTableSlot *slot =
		stage->evaluator ? ((ScanState *) stage->evaluator->node)->ss_ScanTupleSlot : NULL;

	for (int c = 0; c < ncolumns; c++)
		cardinalities[c] = key_space_size(&spaces[c]);
	return copy_of(&((CuboidScan){stage,
								  CurrentMemoryContext,
								  {stage->evaluator, stage->spec->columns, slot, spaces,
								   cardinalities, (Size) work_mem * 1024 / 4},
								  positions}));
}

static CodeExpr *
carry_expression(CuboidScan *scan, Expr *expression, KeySpace *results)
{
	scan->carried_columns = list_concat_unique_int(scan->carried_columns, code_columns(expression));
	return code_expr_create(&scan->codes, expression, results);
}

static uint32
recode_one(const CuboidScan *scan, const OutputKey *key, uint32 code)
{
	bool isnull;
	Datum value = key_space_value(&scan->codes.spaces[key->key->column], code, &isnull);

	return key->recode[code] = key_space_encode(&key->key->space, value, isnull) + 1;
}

/* Dictionaries that are read a page at a time are only quick in order. */
static void
recode_in_order(const CuboidScan *scan, const OutputKey *key)
{
	const KeySpace *own = &scan->codes.spaces[key->key->column];
	const CodeFilter *filter = NULL;

	if (own->dictionary == NULL ||
		(own->dictionary->values != NULL && key->key->space.dictionary->values != NULL))
		return;
	foreach_ptr(CodeFilter, eager, scan->eager_filters)
		filter = eager->column == key->key->column ? eager : filter;
	for (uint32 code = 0; code < own->size; code++)
		if (filter == NULL || filter_passes(filter, code))
		{
			CHECK_FOR_INTERRUPTS();
			recode_one(scan, key, code);
		}
}

static void
prepare_output(CuboidScan *scan, List *lazy_conditions)
{
	Totals *totals = scan->stage->totals;
	RowShape shape = layout_shape(totals->layout, totals->nkeys);

	foreach_ptr(Expr, condition, lazy_conditions)
		scan->lazy_filters = lappend(scan->lazy_filters, carry_expression(scan, condition, NULL));
	if (!totals->has_codes)
		totals_adopt_codes(totals, scan->codes.spaces);
	scan->keys = palloc0_array(OutputKey, totals->nkeys);
	for (int k = 0; k < totals->nkeys; k++)
	{
		OutputKey *key = &scan->keys[k];
		const KeySpace *own = &scan->codes.spaces[(key->key = &totals->keys[k])->column];

		if (key->key->expression != NULL)
			key->expression = carry_expression(scan, key->key->expression, &key->key->space);
		else
			scan->carried_columns = list_append_unique_int(scan->carried_columns, key->key->column);
		if (key->expression == NULL && own->dictionary == key->key->space.dictionary &&
			own->others == NULL)
			continue;
		key->codes = palloc_array(uint32, BATCH_ROWS);
		if (key->expression != NULL)
			continue;
		key->recode = palloc_extended(sizeof(uint32) * key_space_size(own),
									  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
		if (own->dictionary != key->key->space.dictionary)
			recode_in_order(scan, key);
	}
	scan->batch = batch_create(&shape);
	scan->selection = palloc_array(uint32, BATCH_ROWS);
	scan->columns = palloc0_array(const uint32 *, scan->stage->spec->ncolumns);
	scan->column_space = palloc0_array(uint32 *, scan->stage->spec->ncolumns);
	scan->lane_space = palloc0_array(int64 *, shape.nlanes);
}

/*
 * So they are if each stored key is an output, or is filtered down to one value.
 * Reading a large dictionary out of order would cost more than grouping, though.
 */
static bool
rows_are_groups(const CuboidScan *scan, const Piece *piece, DimSet stored)
{
	const Totals *totals = scan->stage->totals;

	for (const TotalsKey *key = totals->keys; key < totals->keys + totals->nkeys; key++)
	{
		if (key->expression != NULL || (key->space.dictionary->values == NULL &&
										totals->nkeys > 1 && scan->stage->spec->order.column == 0))
			return false;
		stored &= ~dimset_of(piece->keys[key->column]);
	}
	foreach_ptr(CodeFilter, filter, scan->eager_filters)
		if (filter->zone.low == filter->zone.high)
			stored &= ~dimset_of(piece->keys[filter->column]);
	return stored == 0;
}

CuboidScan *
cuboid_scan_begin(const ScanStage *stage, const Piece *piece)
{
	Segment *segment = piece->open.segment;
	DimSet stored = segment->cuboids[piece->cuboid].keys & segment->varying;
	int ncolumns = stage->spec->ncolumns;
	KeySpace *spaces = palloc0_array(KeySpace, ncolumns);
	int *positions = palloc_array(int, ncolumns);

	for (int c = 0; c < ncolumns; c++)
	{
		positions[c] = piece->keys[c] < 0 ? -1 : key_position(stored, piece->keys[c]);
		spaces[c].dictionary = piece->keys[c] < 0 ? NULL : piece_dictionary(piece, c);
		spaces[c].size = piece->keys[c] < 0 ? 0 : dictionary_size(&spaces[c].dictionary->ref);
	}

	CuboidScan *scan = create_scan(stage, spaces, positions);
	FilterSet filters = filters_prepare(&scan->codes, stage->conditions, stage->cuts);

	if (filters.never || piece_rows(piece) == 0)
		return NULL;
	scan->eager_filters = filters.eager;
	prepare_output(scan, filters.lazy);
	stage->totals->passes_through = stage->one_piece && rows_are_groups(scan, piece, stored);
	scan->members = rosters_recoder(stage->rosters, piece);
	scan->reader = run_reader_begin(
		piece->open.store, segment_run(segment, piece->open.store, piece->cuboid),
		&(RunProjection){layout_shape(stage->totals->layout, ncolumns), positions, piece->lanes,
						 scan->codes.cardinalities, zones_may_pass, scan});
	return scan;
}

CuboidScan *
cuboid_scan_regroup(const ScanStage *stage, Totals *input)
{
	KeySpace *spaces = palloc0_array(KeySpace, stage->spec->ncolumns);
	int *positions = palloc0_array(int, stage->spec->ncolumns);

	if (!input->has_codes)
		return NULL;
	for (int k = 0; k < input->nkeys; k++)
	{
		spaces[input->keys[k].column] = input->keys[k].space;
		positions[input->keys[k].column] = k;
	}

	CuboidScan *scan = create_scan(stage, spaces, positions);

	scan->input = input;
	prepare_output(scan, filters_prepare(&scan->codes, stage->conditions, NIL).lazy);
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
		scan->columns[c] = scan->reader ? run_reader_key(scan->reader, c)
										: scan->input_batch->keys[scan->positions[c]];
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
	const Batch *block = scan->reader ? run_reader_lanes(scan->reader) : scan->input_batch;

	for (int l = 0; l < scan->stage->totals->layout->nlanes; l++)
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

static int
select_groups_with_rows(CuboidScan *scan, int rows)
{
	int count = 0;

	for (int i = 0; i < rows; i++)
	{
		scan->selection[count] = i;
		count += batch_row_count(scan->input_batch, i) != 0;
	}
	return count;
}

static const uint32 *
output_codes(const CuboidScan *scan, const OutputKey *key, int count)
{
	const uint32 *own = scan->columns[key->key->column];

	if (key->expression != NULL)
		code_expr_apply(key->expression, scan->columns, count, key->codes);
	for (int i = 0; key->recode != NULL && i < count; i++)
		key->codes[i] = (likely(key->recode[own[i]] != 0) ? key->recode[own[i]]
														  : recode_one(scan, key, own[i])) -
						1;
	return key->codes ? key->codes : own;
}

static void
group_block(CuboidScan *scan, int rows)
{
	int count = scan->reader ? select_rows(scan, rows) : select_groups_with_rows(scan, rows);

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
	for (int k = 0; k < scan->stage->totals->nkeys; k++)
		scan->batch->keys[k] = output_codes(scan, &scan->keys[k], count);
	gather_lanes(scan, rows, count);
	scan->batch->rows = count;
	member_recoder_apply(scan->members, scan->batch);
	totals_add(scan->stage->totals, scan->batch);
}

bool
cuboid_scan_step(CuboidScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	ScanCounts *counts = scan->stage->counts;
	int rows;

	if (scan->reader == NULL)
	{
		scan->input_batch = rollup_next(scan->input->rollup);
		rows = scan->input_batch ? scan->input_batch->rows : 0;
	}
	else
	{
		rows = run_reader_advance(scan->reader);
		counts->blocks_read += rows > 0;
		counts->rows_scanned += rows;
		counts->rows_skipped -= rows;
	}
	if (rows > 0)
		group_block(scan, rows);
	MemoryContextSwitchTo(caller);
	return rows > 0;
}

void
cuboid_scan_forget(CuboidScan *scan)
{
	for (const OutputKey *key = scan->keys; key < scan->keys + scan->stage->totals->nkeys; key++)
		if (key->expression != NULL)
			code_expr_forget(key->expression);
		else if (key->recode != NULL)
			memset(key->recode, 0, sizeof(uint32) * scan->codes.cardinalities[key->key->column]);
}
