/*
 * base_rows.c
 *	  Has PostgreSQL aggregate some ranges, and loads its totals into lanes.
 *
 * No total gives a distinct count's set or a transition state. Where the scan
 * has one of those, the rows come one by one.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "aggregate/formula.h"
#include "catalog/model_query.h"
#include "scan/base_ranges.h"
#include "scan/base_rows.h"
#include "scan/shard_query.h"

/* Where an accumulator's total (or first input) and its count of inputs are among the outputs. */
typedef struct TotalColumns
{
	int total;
	int inputs;
} TotalColumns;

struct BaseRows
{
	const ScanSpec *spec;
	StateLayout *layout; /* the scan's, with the plain query's arguments */
	Rosters *rosters;
	bool one_by_one;
	int *key_outputs;	  /* by the scan's column */
	TotalColumns *totals; /* by accumulator */
	Tuplestorestate *rows;
	TupleTableSlot *slot;
	MemoryContext batch_context;
};

static int
add_output(Query *query, void *expression)
{
	query_add_output(query, expression);
	return list_length(query->targetList) - 1;
}

static void
add_totals(BaseRows *rows, Query *query, Measure measure, Aggref *call)
{
	if (measure.nulls < 0)
		return;

	int inputs = add_output(query, make_measure_call(MEASURE_COUNT, call_argument(call)));

	rows->totals[measure.nulls] = (TotalColumns){inputs, inputs};
	if (measure.function == MEASURE_SUM || measure.function == MEASURE_AVG)
		call = make_wide_sum(call_argument(call));
	if (measure.value >= 0)
		rows->totals[measure.value] = (TotalColumns){add_output(query, call), inputs};
}

static void
add_inputs(BaseRows *rows, Query *query, int number, Aggref *call)
{
	Accumulator *accumulator = layout_accumulator(rows->layout, Max(number, 0));

	if (number < 0 || accumulator->argument != NULL)
		return;
	accumulator->argument =
		accumulator->spec.kind == ACCUMULATE_TRANSITION ? (Expr *) call : call_argument(call);

	/* A sum of reals may be wanted in double precision. */
	if (accumulator->spec.kind == ACCUMULATE_FLOAT_SUM &&
		exprType((Node *) accumulator->argument) != accumulator->spec.type)
		accumulator->argument = lossless_cast_input(accumulator->argument);
	rows->totals[number].total = list_length(query->targetList);
	foreach_ptr(Expr, input, accumulator_inputs(accumulator))
		add_output(query, input);
}

/* The plain query's keys, and what the accumulators are loaded from in place of its aggregates. */
static Query *
loading_query(BaseRows *rows, Query *plain)
{
	Query *query = copyObject(plain);
	List *outputs = query->targetList;
	int next = 0;

	query->targetList = query->groupClause = NIL;
	query->hasAggs = false;
	if (!rows->one_by_one)
		add_output(query, make_measure_call(MEASURE_COUNT, NULL));
	for (int c = 0; c < rows->spec->ncolumns; c++)
	{
		const ScanColumn *column = &rows->spec->columns[c];

		if (column->kind == COLUMN_FILTERED)
			continue;

		Expr *output = list_nth_node(TargetEntry, outputs, next++)->expr;
		Aggref *call =
			(Aggref *) (IsA(output, RelabelType) ? ((RelabelType *) output)->arg : output);

		rows->key_outputs[c] = list_length(query->targetList);
		if (column->kind != COLUMN_MEASURE)
			(rows->one_by_one ? query_add_output : query_add_key)(query, output);
		else if (!rows->one_by_one)
			add_totals(rows, query, column->measure, call);
		else
		{
			add_inputs(rows, query, column->measure.nulls, call);
			add_inputs(rows, query, column->measure.value, call);
		}
	}
	query_group_by_images(query);
	return query;
}

BaseRows *
base_rows_begin(const ReadingRequest *request, const Reading *reading, Query *plain,
				Rosters *rosters)
{
	BaseRows *rows = copy_of(
		&((BaseRows){request->spec, layout_copy(request->layout), rosters, false,
					 palloc_array(int, request->spec->ncolumns),
					 palloc0_array(TotalColumns, list_length(request->layout->accumulators))}));

	foreach_ptr(Accumulator, accumulator, rows->layout->accumulators)
		rows->one_by_one |= accumulator->kind->open != NULL;

	Query *query = loading_query(rows, plain);

	if (!reading->everything)
		query->jointree->quals =
			make_and_qual(query->jointree->quals,
						  (Node *) ranges_condition(request->cube, reading->gaps, reading->cuts));
	rows->rows = reading->on_shards
					 ? shard_query_collect(query, request->cube->shards, request->parameters,
										   request->snapshot, &rows->slot)
					 : plain_query_collect(plain_query_plan(query), request->parameters,
										   request->snapshot, &rows->slot);
	rows->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext base rows", ALLOCSET_DEFAULT_SIZES);
	return rows;
}

/* Reads a batch, as a Vector for each output. */
static int
read_outputs(BaseRows *rows, Vector *outputs)
{
	TupleDesc descriptor = rows->slot->tts_tupleDescriptor;
	int count = 0;

	for (int i = 0; i < descriptor->natts; i++)
		outputs[i] = (Vector){palloc_array(Datum, BATCH_ROWS), palloc_array(bool, BATCH_ROWS)};
	for (; count < BATCH_ROWS && tuplestore_gettupleslot(rows->rows, true, false, rows->slot);
		 count++)
	{
		slot_getallattrs(rows->slot);
		for (int i = 0; i < descriptor->natts; i++)
		{
			Form_pg_attribute column = TupleDescAttr(descriptor, i);
			ValueType type = {column->atttypid, column->attlen, column->attbyval};

			outputs[i].nulls[count] = rows->slot->tts_isnull[i];
			outputs[i].values[count] =
				rows->slot->tts_isnull[i]
					? 0
					: value_normalize(&type, value_copy(&type, rows->slot->tts_values[i]));
		}
	}
	ExecClearTuple(rows->slot);
	return count;
}

static void
load_totals(const BaseRows *rows, const Vector *outputs, Batch *batch)
{
	foreach_ptr(Accumulator, accumulator, rows->layout->accumulators)
	{
		TotalColumns columns = rows->totals[foreach_current_index(accumulator)];
		const int64 *inputs = (const int64 *) outputs[columns.inputs].values;
		const int64 **lanes = batch->lanes + accumulator->first_lane;
		Vector totals = outputs[columns.total];

		if (rows->one_by_one)
		{
			accumulator_load(accumulator, &outputs[columns.total], rosters_encoder(rows->rosters),
							 batch);
			continue;
		}
		if (accumulator->spec.kind == ACCUMULATE_NULLS)
		{
			totals.values = palloc_array(Datum, batch->rows);
			for (int i = 0; i < batch->rows; i++)
				totals.values[i] = batch->lanes[0][i] - inputs[i];
		}
		if (accumulator->kind->load_totals != NULL)
			accumulator->kind->load_totals(accumulator, &totals, inputs, batch->rows, lanes);
		else
			accumulator->kind->load(accumulator, &totals, batch->rows, lanes);
	}
}

bool
base_rows_step(BaseRows *rows, Totals *totals, int64 *fact_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->batch_context);
	Vector *outputs = palloc_array(Vector, rows->slot->tts_tupleDescriptor->natts);
	RowShape shape = layout_shape(rows->layout, totals->nkeys);
	Batch *batch = batch_create(&shape);
	int count = batch->rows = read_outputs(rows, outputs);

	for (int k = 0; k < totals->nkeys; k++)
	{
		const Vector *values = &outputs[rows->key_outputs[totals->keys[k].column]];
		uint32 *codes = palloc_array(uint32, count);

		for (int i = 0; i < count; i++)
			codes[i] =
				key_space_encode(&totals->keys[k].space, values->values[i], values->nulls[i]);
		batch->keys[k] = codes;
	}
	if (count > 0)
	{
		load_totals(rows, outputs, batch);
		totals_add(totals, batch);
	}
	for (int i = 0; i < count; i++)
		*fact_rows += batch->lanes[0][i];
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rows->batch_context);
	return count > 0;
}

void
base_rows_end(BaseRows *rows)
{
	tuplestore_end(rows->rows);
}
