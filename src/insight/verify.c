/*
 * verify.c
 *	  cubeext.verify(): compares each segment's cuboids, with their changes, with the base tables.
 *
 * The base tables are read once for a segment, where its measures allow: a cuboid's
 * expected rows are then rolled up from those of its smallest ancestor.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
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
#include "catalog/cache.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "coverage/coverage.h"
#include "coverage/pending.h"
#include "coverage/regions.h"
#include "guarded.h"
#include "insight/cuboids.h"
#include "insight/expected.h"
#include "insight/result.h"
#include "maintain/maintain.h"
#include "scan/answer.h"
#include "scan/cube_scan.h"
#include "scan/cuboid_scan.h"
#include "scan/reading.h"
#include "settings.h"

/* Float sums depend on the order of their additions. */
#define FLOAT_TOLERANCE 1e-7

/* A sorted row is the keys' images, whether it is the stored one, the keys, and the measures. */
#define LEADING_COLUMNS 2

typedef struct CheckedMeasure
{
	const char *name;
	Aggref *call;
	Measure measure; /* in the comparison's layout */
} CheckedMeasure;

typedef struct Comparison
{
	ResultRows *result;
	const Cube *cube;
	const Region *region;
	List *pending;
	const Layer *layer; /* the one with most cuboids */
	List *measures;
	List *calls; /* theirs */
	StateLayout *layout;

	int cuboid;
	const char *name;
	List *keys; /* the cube's */
	ExpectedRows expected;
	int ncolumns; /* the keys and the measures */
	ValueType *types;
	MemoryContext row_context;
	uint64 digests[2]; /* of the expected rows, and of the stored */
	TupleTableSlot *slot;
	Tuplesortstate *sort;
} Comparison;

typedef void (*RowTaker)(Comparison *comparison, const TupleTableSlot *row, bool is_stored);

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
static void
add_measure(Comparison *comparison, const char *name, Aggref *call)
{
	CheckedMeasure checked = {name, call, layout_add_measure(comparison->layout, call)};

	if (checked.measure.function == MEASURE_SUM)
		checked.call = make_wide_sum(call_argument(call));
	checked.measure.type = checked.call->aggtype;
	comparison->measures = lappend(comparison->measures, copy_of(&checked));
	comparison->calls = lappend(comparison->calls, checked.call);
}

static void
choose_measures(Comparison *comparison)
{
	const Cube *cube = comparison->cube;
	const Staleness *stale = &comparison->region->stale;

	comparison->layout = layout_create();
	add_measure(comparison, "count(*)", make_measure_call(MEASURE_COUNT, NULL));
	foreach_ptr(CubeMeasure, measure, cube->measures)
		foreach_ptr(MeasurePart, part, measure->parts)
			if (call_is_reproducible(part->call) &&
				!staleness_reaches(stale, (Node *) part->call) &&
				(part->measure.value < 0 ||
				 !staleness_spoils(stale, layout_accumulator(cube->layout, part->measure.value))))
				add_measure(comparison, measure->name, part->call);
	layout_take_identities(comparison->layout, cube->layout);
}

/* A sum of the rows' hashes, so their order does not matter. */
static void
digest_row(Comparison *comparison, const TupleTableSlot *row, bool is_stored)
{
	uint64 hash = 0;

	for (int c = 0; c < comparison->ncolumns; c++)
	{
		const ValueType *type = &comparison->types[c];

		hash = hash_word(hash + row->tts_isnull[c]);
		if (!row->tts_isnull[c])
			hash ^= value_hash(type, value_normalize(type, row->tts_values[c]));
	}
	comparison->digests[is_stored] += hash_word(hash);
}

static void
sort_row(Comparison *comparison, const TupleTableSlot *row, bool is_stored)
{
	TupleTableSlot *slot = comparison->slot;
	int ncolumns = comparison->ncolumns;

	memcpy(slot->tts_values + LEADING_COLUMNS, row->tts_values, sizeof(Datum) * ncolumns);
	memcpy(slot->tts_isnull + LEADING_COLUMNS, row->tts_isnull, sizeof(bool) * ncolumns);

	StringInfo images = makeStringInfo();

	for (int c = LEADING_COLUMNS; c < LEADING_COLUMNS + list_length(comparison->keys); c++)
	{
		const ValueType *type = &comparison->types[c - LEADING_COLUMNS];
		const Box *box = slot->tts_isnull[c]
							 ? &(Box){0}
							 : box_value(type, value_normalize(type, slot->tts_values[c]));

		appendBinaryStringInfo(images, (const char *) box, (int) (sizeof(Box) + box->size));
	}
	slot->tts_values[0] = PointerGetDatum(cstring_to_text_with_len(images->data, images->len));
	slot->tts_values[1] = BoolGetDatum(is_stored);
	slot->tts_isnull[0] = slot->tts_isnull[1] = false;
	tuplesort_puttupleslot(comparison->sort, ExecStoreVirtualTuple(slot));
	ExecClearTuple(slot);
}

static List *
compared_columns(const Comparison *comparison)
{
	List *columns = NIL;

	foreach_int(key, comparison->keys)
		columns = lappend(columns, comparison->cube->keys[key].expression);
	return list_concat(columns, comparison->calls);
}

static const ScanSpec *
stored_spec(const Comparison *comparison)
{
	List *columns = NIL;

	foreach_int(key, comparison->keys)
		columns =
			lappend(columns,
					copy_of(&((ScanColumn){COLUMN_GROUPED, comparison->cube->keys[key].identity})));
	foreach_ptr(CheckedMeasure, measure, comparison->measures)
		columns =
			lappend(columns, copy_of(&((ScanColumn){COLUMN_MEASURE, .measure = measure->measure})));
	return scan_spec_create(&(ScanSpec){0}, columns, comparison->layout);
}

/* False if some layer cannot give the cuboid, so that no query would get it either. */
static bool
open_pieces(const Comparison *comparison, const ScanSpec *spec, Reading *reading)
{
	bool complete = true;
	GapKind failure;

	foreach_ptr(Layer, layer, comparison->region->layers)
	{
		reading->pieces = lappend(reading->pieces, palloc_object(Piece));
		complete &= piece_choose(spec, comparison->layout, registry_open_segment(layer->relation),
								 llast(reading->pieces), &failure);
		if (layer == comparison->layer)
			((Piece *) llast(reading->pieces))->cuboid = comparison->cuboid;
	}
	foreach_ptr(PendingPart, part, comparison->pending)
		if (range_has(comparison->region->range, part->position) &&
			part->open.segment->ncuboids > 0)
		{
			reading->pieces = lappend(reading->pieces, palloc_object(Piece));
			complete &= piece_choose(spec, comparison->layout, part->open, llast(reading->pieces),
									 &failure);
		}
	return complete;
}

/* Without keys, there is a row even for no input. */
static void
offer_row(Comparison *comparison, RowTaker take, TupleTableSlot *row, bool is_stored)
{
	MemoryContext caller = MemoryContextSwitchTo(comparison->row_context);
	int count = list_length(comparison->keys);

	CHECK_FOR_INTERRUPTS();
	slot_getallattrs(row);
	if (!row->tts_isnull[count] && DatumGetInt64(row->tts_values[count]) != 0)
		take(comparison, row, is_stored);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(comparison->row_context);
}

static void
read_stored_rows(Comparison *comparison, const ScanSpec *spec, const Reading *reading,
				 RowTaker take)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(
		ExecTypeFromExprList(compared_columns(comparison)), &TTSOpsVirtual);
	ReadingRequest request = {comparison->cube, spec, comparison->layout};
	ScanCounts counts = {0};
	Answer *answer = answer_begin(
		&(AnswerSpec){
			.slot = row, .counts = &counts, .rosters = rosters_create(comparison->layout, reading)},
		&request, reading);
	MemoryContext caller = MemoryContextSwitchTo(comparison->row_context);

	while (answer_next(answer))
		offer_row(comparison, take, row, true);
	MemoryContextSwitchTo(caller);
	answer_end(answer);
}

/* Both sides. False, and none, if the cuboid cannot be had. */
static bool
read_rows(Comparison *comparison, RowTaker take)
{
	const ExpectedRows *expected = &comparison->expected;
	const ScanSpec *spec = stored_spec(comparison);
	Reading reading = {0};
	bool complete = open_pieces(comparison, spec, &reading);

	if (complete)
		read_stored_rows(comparison, spec, &reading, take);
	reading_close(&reading);
	tuplestore_rescan(expected->store);
	while (complete && tuplestore_gettupleslot(expected->store, true, false, expected->slot))
		offer_row(comparison, take, expected->slot, false);
	ExecClearTuple(expected->slot);
	return complete;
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
		if (comparison->cube->keys[key].name != NULL)
			appendStringInfo(text, "%s%s = %s", text->len > 0 ? ", " : "",
							 comparison->cube->keys[key].name,
							 column_text(row, LEADING_COLUMNS + foreach_current_index(key)));
	return text->data;
}

static bool
values_agree(const CheckedMeasure *measure, Datum stored, Datum expected)
{
	ValueType type = value_type(measure->measure.type);

	/* Either of two equal values may be the extreme. */
	if (measure->measure.function == MEASURE_MIN || measure->measure.function == MEASURE_MAX)
		return DatumGetInt32(FunctionCall2Coll(
				   &lookup_type_cache(type.oid, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo,
				   measure->call->inputcollid, stored, expected)) == 0;
	if (type.oid != FLOAT8OID)
		return value_compare(&type, value_normalize(&type, stored),
							 value_normalize(&type, expected)) == 0;

	double a = DatumGetFloat8(stored);
	double b = DatumGetFloat8(expected);

	return a == b || (isnan(a) && isnan(b)) ||
		   (isfinite(a - b) && fabs(a - b) <= FLOAT_TOLERANCE * Max(fabs(b), 1));
}

static void
compare_twins(const Comparison *comparison, TupleTableSlot *stored, TupleTableSlot *expected)
{
	foreach_ptr(CheckedMeasure, measure, comparison->measures)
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
report_differences(Comparison *comparison)
{
	List *columns = list_concat(
		list_make2(makeNullConst(BYTEAOID, -1, InvalidOid), makeBoolConst(false, false)),
		compared_columns(comparison));

	comparison->slot = MakeSingleTupleTableSlot(ExecTypeFromExprList(columns), &TTSOpsVirtual);
	comparison->sort = tuplesort_begin_heap(
		comparison->slot->tts_tupleDescriptor, LEADING_COLUMNS, (AttrNumber[]){1, 2},
		(Oid[]){lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
				lookup_type_cache(BOOLOID, TYPECACHE_LT_OPR)->lt_opr},
		(Oid[LEADING_COLUMNS]){0}, (bool[LEADING_COLUMNS]){0}, maintenance_work_mem, NULL,
		TUPLESORT_NONE);
	read_rows(comparison, sort_row);
	compare_sorted(comparison);
	tuplesort_end(comparison->sort);
}

static bool
has_rounded_measure(const Comparison *comparison)
{
	foreach_ptr(CheckedMeasure, measure, comparison->measures)
		if (measure->measure.type == FLOAT8OID && measure->measure.function != MEASURE_MIN &&
			measure->measure.function != MEASURE_MAX)
			return true;
	return false;
}

/* Equal digests spare the sort. Others prove nothing, since equal values may differ in image. */
static void
compare_cuboid(void *argument)
{
	Comparison *comparison = argument;
	List *columns = compared_columns(comparison);

	comparison->ncolumns = list_length(columns);
	comparison->types = palloc_array(ValueType, comparison->ncolumns);
	foreach_ptr(Node, column, columns)
		comparison->types[foreach_current_index(column)] = value_type(exprType(column));
	comparison->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext verify row", ALLOCSET_DEFAULT_SIZES);
	if (has_rounded_measure(comparison) ||
		(read_rows(comparison, digest_row) && comparison->digests[0] != comparison->digests[1]))
		report_differences(comparison);
}

/* Damage to one cuboid is a finding, and no reason to stop. */
static void
compare_guarded(Comparison *comparison)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext verify", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ErrorData *error = run_guarded(compare_cuboid, comparison);

	if (error != NULL && error->sqlerrcode != ERRCODE_DATA_CORRUPTED)
		ReThrowError(error);
	if (error != NULL)
		report(comparison, NULL, NULL,
			   psprintf("%s%s%s", error->message, error->detail ? ": " : "",
						error->detail ? error->detail : ""),
			   NULL);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/*
 * A cuboid, and those whose smallest ancestor it is. Depth first, so that few sets of
 * expected rows are kept. "ancestor" may be NULL.
 */
static void
verify_family(Comparison comparison, const StoredCuboid *cuboid, List **children,
			  const ExpectedRows *ancestor)
{
	const Cube *cube = comparison.cube;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext expected", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Comparison own = comparison;
	Tuplestorestate **store = &own.expected.store;

	if (region_gap(cube, own.region, cuboid->keys, own.layout) == NULL)
	{
		own.cuboid = cuboid->number;
		own.name = cube_cuboid_name(cube, cuboid->keys);
		own.keys = dimset_members(cuboid->keys);
		own.expected = ancestor
						   ? expected_from_ancestor(ancestor, cuboid->keys)
						   : expected_from_tables(cube, own.region->range, cuboid->keys, own.calls);
		compare_guarded(&own);
	}
	if (*store != NULL && !expected_rolls_up(own.calls))
	{
		tuplestore_end(*store);
		*store = NULL;
	}
	foreach_ptr(StoredCuboid, child, children[cuboid->number])
		verify_family(comparison, child, children, *store ? &own.expected : NULL);
	if (*store != NULL)
		tuplestore_end(*store);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
refuse(const Cube *cube, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cube %s %s", cube_name(cube->oid), reason), errhint("Run REFRESH CUBE first."));
}

/* What is known to be stale is left out: no query reads it. */
static void
verify_region(Comparison comparison)
{
	const Cube *cube = comparison.cube;

	foreach_ptr(Layer, layer, comparison.region->layers)
	{
		if (layer->design_identity != cube->design_identity)
			refuse(cube, "is not built as it is now defined");
		if (comparison.layer == NULL || layer->complete > comparison.layer->complete)
			comparison.layer = layer;
	}
	choose_measures(&comparison);

	OpenSegment open = registry_open_segment(comparison.layer->relation);

	if (open.segment == NULL)
		refuse(cube, "has a segment that is being moved or has been dropped");

	List *cuboids = stored_cuboids(
		cube, list_make1(&(Region){.layers = list_make1(unconstify(Layer *, comparison.layer))}),
		NIL);
	List **children = palloc0_array(List *, open.segment->ncuboids);

	foreach_ptr(StoredCuboid, cuboid, cuboids)
		if (cuboid->parent >= 0)
		{
			List **siblings =
				&children[((StoredCuboid *) list_nth(cuboids, cuboid->parent))->number];

			*siblings = lappend(*siblings, cuboid);
		}
	foreach_ptr(StoredCuboid, cuboid, cuboids)
		if (cuboid->parent < 0)
			verify_family(comparison, cuboid, children, NULL);
	registry_close_segment(open);
}

static void
verify_cube(const Cube *cube, void *result)
{
	bool any_covered = false;

	set_until_nest_ends("work_mem", psprintf("%d", Max(work_mem, maintenance_work_mem / 4)));
	PushActiveSnapshot(GetLatestSnapshot());

	Coverage coverage =
		coverage_get(cube, (Needs){cube_base_keys(cube), cube->layout}, GetActiveSnapshot());

	if (coverage.gap != NULL)
		refuse(cube, coverage.gap);
	foreach_ptr(Region, region, coverage.regions)
	{
		any_covered |= region->state == REGION_COVERED;
		if (region->layers != NIL)
			verify_region((Comparison){result, cube, region, coverage.pending});
	}
	if (!any_covered)
		refuse(cube, "is not built as it is now defined");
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
