/*
 * base_rows.c
 *	  Has PostgreSQL aggregate some ranges, and loads its totals into lanes.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/nodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"

#include "aggregate/batch.h"
#include "aggregate/measure.h"
#include "aggregate/value.h"
#include "catalog/cube.h"
#include "catalog/star.h"
#include "lattice/range.h"
#include "scan/base_rows.h"
#include "scan/buckets.h"
#include "scan/code_expr.h"
#include "scan/cube_scan.h"
#include "scan/reading.h"
#include "scan/totals.h"

/* Where an accumulator's total, and its count of inputs, are among the query's outputs. */
typedef struct TotalColumns
{
	int total;
	int inputs;
} TotalColumns;

struct BaseRows
{
	const ScanSpec *spec;
	const StateLayout *layout;
	int *key_outputs;	  /* by the scan's column */
	TotalColumns *totals; /* by accumulator */
	Tuplestorestate *rows;
	TupleTableSlot *slot;
	MemoryContext batch_context;
};

static Expr *
compare_with(Expr *column, StrategyNumber strategy, Datum bound)
{
	Oid type = exprType((Node *) column);
	Oid operator= get_opfamily_member(lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf,
									  type, type, strategy);

	return make_opclause(operator, BOOLOID, false, column,
						 (Expr *) makeConst(type, -1, InvalidOid, get_typlen(type), bound, false,
											true),
						 InvalidOid, InvalidOid);
}

static Expr *
null_test(Expr *argument, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = argument;
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

/* Appends conditions of which one holds for each value in the ranges. */
static List *
add_alternatives(List *alternatives, Expr *column, List *ranges)
{
	Oid type = exprType((Node *) column);
	foreach_ptr(Range, range, ranges)
	{
		Range values =
			range_common(*range, is_time_type(type) ? ALL_VALUES : finite_positions(type));
		List *bounds = NIL;
		Datum bound;

		if (range_has(*range, NULL_POSITION))
			alternatives = lappend(alternatives, null_test(column, IS_NULL));
		if (position_as_bound(type, values.start, &bound))
			bounds = lappend(bounds, compare_with(column, BTGreaterEqualStrategyNumber, bound));
		if (position_as_bound(type, values.end, &bound))
			bounds = lappend(bounds, compare_with(column, BTLessStrategyNumber, bound));
		if (!range_is_empty(values))
			alternatives = lappend(alternatives, bounds ? make_ands_explicit(bounds)
														: null_test(column, IS_NOT_NULL));
	}
	return alternatives;
}

Expr *
ranges_condition(const Cube *cube, List *gaps, List *cuts)
{
	if (cube->segment_column == NULL && gaps != NIL)
		return (Expr *) makeBoolConst(true, false);

	List *alternatives = add_alternatives(NIL, cube->segment_value, gaps);

	foreach_ptr(CutBuckets, cut, cuts)
		alternatives = add_alternatives(alternatives, (Expr *) cut->raw_column, cut->ranges);
	return make_orclause(lappend(alternatives, makeBoolConst(false, false)));
}

/* The lookup's column that equals the segment column, or NULL. */
static Var *
segment_twin(const Cube *cube, int table)
{
	foreach_ptr(JoinKey, key, cube->tables[table].join_keys)
		if (equal(key->foreign, cube->segment_column) && IsA(key->own, Var) &&
			is_position_type(exprType((Node *) key->own)) &&
			operator_compares_images(key->condition->opfuncid, InvalidOid))
			return (Var *) key->own;
	return NULL;
}

static Range
reach_of_table(const ReadingRequest *request, int table, Var *twin)
{
	List *conditions = NIL;
	bool rejects_orphans = (request->spec->joins.inner >> table) & 1;

	/* These must be harmless, since they may meet rows that the query would not. */
	foreach_ptr(Node, condition, request->conditions)
		if (bms_equal(star_tables_of(condition), bms_make_singleton(table + 1)) &&
			condition_cannot_fail(condition) && !calls_user_function(condition) &&
			(request->parameters != NULL || !has_parameters(condition)))
		{
			conditions = lappend(conditions, copyObject(condition));
			rejects_orphans |= bms_is_member(table + 1, find_nonnullable_rels(condition));
		}
	if (conditions == NIL || !rejects_orphans)
		return ALL_POSITIONS;

	Query *query = model_query(request->cube, (ModelJoins){1U << table}, conditions);
	TupleTableSlot *slot;

	query_add_output(query, (Expr *) make_measure_call(MEASURE_MIN, (Expr *) twin));
	query_add_output(query, (Expr *) make_measure_call(MEASURE_MAX, (Expr *) twin));

	Tuplestorestate *rows =
		plain_query_collect(plain_query_plan(query), request->parameters, request->snapshot, &slot);

	tuplestore_gettupleslot(rows, true, false, slot);
	slot_getallattrs(slot);

	ValueType type = value_type(twin->vartype);
	Range reach = {(int64) value_normalize(&type, slot->tts_values[0]),
				   (Position) (int64) value_normalize(&type, slot->tts_values[1]) + 1};

	tuplestore_end(rows);
	return slot->tts_isnull[0] ? NO_POSITIONS : reach;
}

Range
lookup_reach(const ReadingRequest *request)
{
	const Cube *cube = request->cube;
	Range reach = ALL_POSITIONS;

	for (int t = 1; cube->segment_column != NULL && t < cube->ntables; t++)
		if (((request->spec->joins.present >> t) & 1) && segment_twin(cube, t) != NULL)
			reach = range_common(reach, reach_of_table(request, t, segment_twin(cube, t)));
	return reach;
}

static int
add_output(Query *query, Aggref *call)
{
	query_add_output(query, (Expr *) call);
	return list_length(query->targetList) - 1;
}

/* The plain query's keys, and then the totals in place of its aggregates. */
static Query *
totals_query(BaseRows *rows, Query *plain)
{
	Query *query = copyObject(plain);
	List *outputs = query->targetList;
	List *calls = NIL;
	int next = 0;

	query->targetList = query->groupClause = NIL;
	for (int c = 0; c < rows->spec->ncolumns; c++)
	{
		ColumnKind kind = rows->spec->columns[c].kind;
		Expr *output =
			kind == COLUMN_FILTERED ? NULL : list_nth_node(TargetEntry, outputs, next++)->expr;

		rows->key_outputs[c] = list_length(query->targetList);
		calls = lappend(calls, kind == COLUMN_MEASURE ? output : NULL);
		if (kind == COLUMN_GROUPED || kind == COLUMN_EXPRESSION)
			query_add_key(query, output);
	}
	rows->totals[0].total = rows->totals[0].inputs =
		add_output(query, make_measure_call(MEASURE_COUNT, NULL));
	foreach_ptr(Aggref, call, calls)
	{
		Measure measure = rows->spec->columns[foreach_current_index(call)].measure;

		if (call == NULL || measure.nulls < 0)
			continue;

		Expr *argument = linitial_node(TargetEntry, call->args)->expr;
		int inputs = add_output(query, make_measure_call(MEASURE_COUNT, argument));

		rows->totals[measure.nulls] = (TotalColumns){inputs, inputs};
		if (measure.value >= 0)
			rows->totals[measure.value] = (TotalColumns){
				add_output(query, measure.function == MEASURE_SUM || measure.function == MEASURE_AVG
									  ? make_wide_sum(argument)
									  : call),
				inputs};
	}
	query_group_by_images(query);
	return query;
}

BaseRows *
base_rows_begin(const ReadingRequest *request, const Reading *reading, Query *plain)
{
	BaseRows *rows = copy_of(
		&((BaseRows){request->spec, request->layout, palloc_array(int, request->spec->ncolumns),
					 palloc0_array(TotalColumns, list_length(request->layout->accumulators))}));
	Query *query = totals_query(rows, plain);

	query->jointree->quals =
		make_and_qual(query->jointree->quals,
					  (Node *) ranges_condition(request->cube, reading->gaps, reading->cuts));
	rows->rows = plain_query_collect(plain_query_plan(query), request->parameters,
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
