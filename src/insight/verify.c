/*
 * verify.c
 *	  cubeext.verify(): compares each stored cuboid with the base tables.
 *
 * The expected rows come from PostgreSQL's own joins and aggregates, a query
 * per cuboid, so they share no code with the build. Both sides go into one
 * sort, by the images of their keys, where each row should meet its twin.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "build/build.h"
#include "insight/result.h"
#include "scan/cube_scan.h"

/* Float sums depend on the order of their additions. */
#define FLOAT_TOLERANCE 1e-7

/* A sorted row is the keys' images, whether it is the stored one, the keys, and the measures. */
#define LEADING_COLUMNS 2

typedef struct Comparison
{
	ResultRows *result;
	const Cube *cube;
	Coverage *open;
	int cuboid;
	const char *name;
	List *keys;		/* the segment's */
	List *measures; /* CubeMeasures, numbered as in the segment */
	MemoryContext row_context;
	TupleTableSlot *slot;
	Tuplesortstate *sort;
} Comparison;

static void
report(const Comparison *comparison, const char *key, const char *measure, const char *stored,
	   const char *expected)
{
	result_add_text(comparison->result, comparison->name);
	result_add_text(comparison->result, key);
	result_add_text(comparison->result, measure);
	result_add_text(comparison->result, stored);
	result_add_text(comparison->result, expected);
}

/* sum(real) loses too much in PostgreSQL to compare with, so both sides give double precision. */
static List *
measures_to_compare(const Cube *cube, const Segment *segment)
{
	List *measures = NIL;

	for (int i = 0; i < segment->nmeasures; i++)
	{
		CubeMeasure *measure = palloc_object(CubeMeasure);

		*measure = i > 0 ? *(CubeMeasure *) list_nth(cube->measures, i - 1)
						 : (CubeMeasure){"count(*)", make_measure_call(MEASURE_COUNT, NULL)};
		measure->measure = segment->measures[i];
		if (measure->measure.function == MEASURE_SUM)
			measure->call = make_wide_sum(linitial_node(TargetEntry, measure->call->args)->expr);
		measure->measure.type = measure->call->aggtype;
		measures = lappend(measures, measure);
	}
	return measures;
}

static const CubeKey *
cube_key(const Comparison *comparison, int key)
{
	return &comparison->cube->keys[cube_find_identity(
		comparison->cube, comparison->open->segment->keys[key].identity)];
}

/* Fills in the leading columns of the slot, and adds it to the sort. */
static void
add_row(Comparison *comparison, bool is_stored)
{
	TupleTableSlot *slot = comparison->slot;
	StringInfo images = makeStringInfo();

	for (int c = LEADING_COLUMNS; c < LEADING_COLUMNS + list_length(comparison->keys); c++)
	{
		ValueType type = value_type(TupleDescAttr(slot->tts_tupleDescriptor, c)->atttypid);
		const Box *box = slot->tts_isnull[c]
							 ? &(Box){0}
							 : box_value(&type, value_normalize(&type, slot->tts_values[c]));

		appendBinaryStringInfo(images, (const char *) box, (int) (sizeof(Box) + box->size));
	}
	slot->tts_values[0] = PointerGetDatum(cstring_to_text_with_len(images->data, images->len));
	slot->tts_values[1] = BoolGetDatum(is_stored);
	slot->tts_isnull[0] = slot->tts_isnull[1] = false;
	tuplesort_puttupleslot(comparison->sort, ExecStoreVirtualTuple(slot));
	ExecClearTuple(slot);
	MemoryContextReset(comparison->row_context);
}

static void
add_stored_rows(Comparison *comparison)
{
	CuboidRows *rows =
		cuboid_rows_begin(comparison->open->segment, comparison->open->store, comparison->cuboid);
	MemoryContext caller = MemoryContextSwitchTo(comparison->row_context);
	TupleTableSlot *slot = comparison->slot;

	while (cuboid_rows_next(rows))
	{
		int c = LEADING_COLUMNS;

		foreach_int(key, comparison->keys)
		{
			slot->tts_values[c] = cuboid_rows_key(rows, key, &slot->tts_isnull[c]);
			c++;
		}
		foreach_ptr(CubeMeasure, measure, comparison->measures)
		{
			slot->tts_values[c] = cuboid_rows_measure(rows, measure->measure, &slot->tts_isnull[c]);
			c++;
		}
		add_row(comparison, true);
	}
	MemoryContextSwitchTo(caller);
	cuboid_rows_end(rows);
}

static Query *
expected_query(const Comparison *comparison)
{
	Query *query =
		model_query(comparison->cube, (ModelJoins){PG_UINT32_MAX}, comparison->cube->filters);

	foreach_int(key, comparison->keys)
		query_add_key(query, cube_key(comparison, key)->expression);
	foreach_ptr(CubeMeasure, measure, comparison->measures)
		query_add_output(query, (Expr *) measure->call);
	query_group_by_images(query);
	return query;
}

static void
add_expected_rows(Comparison *comparison, Query *query)
{
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	DestReceiver *destination = CreateDestReceiver(DestTuplestore);
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(ExecCleanTypeFromTL(query->targetList), &TTSOpsMinimalTuple);
	int ncolumns = row->tts_tupleDescriptor->natts;

	SetTuplestoreDestReceiverParams(destination, rows, CurrentMemoryContext, false, NULL, NULL);
	plain_query_run(plain_query_plan(query), NULL, GetActiveSnapshot(), destination);
	while (tuplestore_gettupleslot(rows, true, false, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(comparison->row_context);

		slot_getallattrs(row);
		memcpy(comparison->slot->tts_values + LEADING_COLUMNS, row->tts_values,
			   sizeof(Datum) * ncolumns);
		memcpy(comparison->slot->tts_isnull + LEADING_COLUMNS, row->tts_isnull,
			   sizeof(bool) * ncolumns);

		/* Without keys, the query has a row even for no input. */
		if (DatumGetInt64(row->tts_values[list_length(comparison->keys)]) > 0)
			add_row(comparison, false);
		MemoryContextSwitchTo(caller);
	}
	tuplestore_end(rows);
}

static char *
column_text(TupleTableSlot *row, int c)
{
	return row->tts_isnull[c]
			   ? "NULL"
			   : value_to_cstring(TupleDescAttr(row->tts_tupleDescriptor, c)->atttypid,
								  row->tts_values[c]);
}

static char *
key_text(const Comparison *comparison, TupleTableSlot *row)
{
	StringInfo text = makeStringInfo();

	foreach_int(key, comparison->keys)
		if (cube_key(comparison, key)->name != NULL)
			appendStringInfo(text, "%s%s = %s", text->len > 0 ? ", " : "",
							 cube_key(comparison, key)->name,
							 column_text(row, LEADING_COLUMNS + foreach_current_index(key)));
	return text->data;
}

static bool
values_agree(const CubeMeasure *measure, Datum stored, Datum expected)
{
	ValueType type = value_type(measure->measure.type);

	/* Either of two equal values may be the extreme. */
	if (measure->measure.function == MEASURE_MIN || measure->measure.function == MEASURE_MAX)
		return DatumGetInt32(FunctionCall2Coll(
				   &lookup_type_cache(type.oid, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo,
				   measure->call->inputcollid, stored, expected)) == 0;
	if (type.oid != FLOAT8OID)
		return value_compare(&type, stored, expected) == 0;

	double a = DatumGetFloat8(stored);
	double b = DatumGetFloat8(expected);

	return a == b || (isnan(a) && isnan(b)) ||
		   (isfinite(a - b) && fabs(a - b) <= FLOAT_TOLERANCE * Max(fabs(b), 1));
}

static void
compare_twins(const Comparison *comparison, TupleTableSlot *stored, TupleTableSlot *expected)
{
	foreach_ptr(CubeMeasure, measure, comparison->measures)
	{
		int c = LEADING_COLUMNS + list_length(comparison->keys) + foreach_current_index(measure);

		if (stored->tts_isnull[c] != expected->tts_isnull[c] ||
			(!stored->tts_isnull[c] &&
			 !values_agree(measure, stored->tts_values[c], expected->tts_values[c])))
			report(comparison, key_text(comparison, stored), measure->name, column_text(stored, c),
				   column_text(expected, c));
	}
}

static void
report_single(const Comparison *comparison, TupleTableSlot *row)
{
	bool is_stored = DatumGetBool(row->tts_values[1]);

	report(comparison, key_text(comparison, row), NULL, is_stored ? "a row" : "no row",
		   is_stored ? "no row" : "a row");
}

static void
compare_sorted(Comparison *comparison)
{
	static const ValueType varlena = {.length = -1};
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(comparison->slot->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	TupleTableSlot *waiting =
		MakeSingleTupleTableSlot(comparison->slot->tts_tupleDescriptor, &TTSOpsMinimalTuple);

	tuplesort_performsort(comparison->sort);
	while (tuplesort_gettupleslot(comparison->sort, true, false, row, NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(comparison->row_context);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		if (!TupIsNull(waiting) && !DatumGetBool(waiting->tts_values[1]) &&
			value_compare(&varlena, row->tts_values[0], waiting->tts_values[0]) == 0)
		{
			compare_twins(comparison, row, waiting);
			ExecClearTuple(waiting);
		}
		else
		{
			if (!TupIsNull(waiting))
				report_single(comparison, waiting);
			slot_getallattrs(ExecCopySlot(waiting, row));
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(comparison->row_context);
	}
	if (!TupIsNull(waiting))
		report_single(comparison, waiting);
}

static void
compare_cuboid(Comparison *comparison)
{
	Query *query = expected_query(comparison);
	List *columns =
		list_make2(makeNullConst(BYTEAOID, -1, InvalidOid), makeBoolConst(false, false));

	foreach_ptr(TargetEntry, entry, query->targetList)
		columns = entry->resjunk ? columns : lappend(columns, entry->expr);
	comparison->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext verify row", ALLOCSET_DEFAULT_SIZES);
	comparison->slot = MakeSingleTupleTableSlot(ExecTypeFromExprList(columns), &TTSOpsVirtual);
	comparison->sort = tuplesort_begin_heap(
		comparison->slot->tts_tupleDescriptor, LEADING_COLUMNS, (AttrNumber[]){1, 2},
		(Oid[]){lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
				lookup_type_cache(BOOLOID, TYPECACHE_LT_OPR)->lt_opr},
		(Oid[LEADING_COLUMNS]){0}, (bool[LEADING_COLUMNS]){0}, maintenance_work_mem, NULL,
		TUPLESORT_NONE);
	add_stored_rows(comparison);
	add_expected_rows(comparison, query);
	compare_sorted(comparison);
	tuplesort_end(comparison->sort);
}

/* Damage to one cuboid is a finding, and no reason to stop. */
static void
compare_guarded(Comparison *comparison)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	MemoryContext context = AllocSetContextCreate(caller, "cubeext verify", ALLOCSET_DEFAULT_SIZES);
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		compare_cuboid(comparison);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	MemoryContextDelete(context);
	if (error != NULL && error->sqlerrcode != ERRCODE_DATA_CORRUPTED)
		ReThrowError(error);
	if (error != NULL)
		report(comparison, NULL, NULL,
			   psprintf("%s%s%s", error->message, error->detail ? ": " : "",
						error->detail ? error->detail : ""),
			   NULL);
}

static void
verify_cube(const Cube *cube, void *result)
{
	PushActiveSnapshot(GetLatestSnapshot());

	SegmentRow *row = registry_published(cube->oid, GetActiveSnapshot());
	Coverage open = row && row->design_identity == cube->design_identity
						? coverage_open_segment(row)
						: (Coverage){0};

	if (open.segment == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cube %s is not built as it is now defined", cube_name(cube->oid)),
				errhint("Run REFRESH CUBE first."));

	Comparison comparison = {result, cube, &open,
							 .measures = measures_to_compare(cube, open.segment)};

	for (; comparison.cuboid < open.segment->ncuboids; comparison.cuboid++)
	{
		DimSet keys = open.segment->cuboids[comparison.cuboid].keys;

		comparison.name = cube_cuboid_name(cube, open.segment, keys);
		comparison.keys = dimset_members(keys);
		compare_guarded(&comparison);
	}
	coverage_close(&open);
	PopActiveSnapshot();
}

PG_FUNCTION_INFO_V1(cubeext_verify);

Datum
cubeext_verify(PG_FUNCTION_ARGS)
{
	ResultRows *result = result_begin(fcinfo);
	Oid cube = cube_require(PG_GETARG_OID(0))->oid;

	check_cube_ownership(cube);
	run_as_cube_owner(cube, verify_cube, result);
	return (Datum) 0;
}
