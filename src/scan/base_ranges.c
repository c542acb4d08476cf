/*
 * base_ranges.c
 *	  Turns ranges into conditions on the base tables, and a lookup's conditions into a range.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"

#include "aggregate/formula.h"
#include "catalog/expression.h"
#include "catalog/model_query.h"
#include "catalog/star.h"
#include "scan/base_ranges.h"
#include "scan/buckets.h"
#include "scan/code_expr.h"

static Expr *
compare_with(Expr *column, int16 strategy, Datum bound)
{
	Oid type = exprType((Node *) column);
	Oid operator= get_opfamily_member(lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf,
									  type, type, strategy);

	return make_opclause(operator, BOOLOID, false, column,
						 (Expr *) makeConst(type, -1, InvalidOid, get_typlen(type), bound, false,
											true),
						 InvalidOid, InvalidOid);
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
			alternatives = lappend(alternatives, make_null_test(column, IS_NULL));
		if (position_as_bound(type, values.start, &bound))
			bounds = lappend(bounds, compare_with(column, BTGreaterEqualStrategyNumber, bound));
		if (position_as_bound(type, values.end, &bound))
			bounds = lappend(bounds, compare_with(column, BTLessStrategyNumber, bound));
		if (!range_is_empty(values))
			alternatives = lappend(alternatives, bounds ? make_ands_explicit(bounds)
														: make_null_test(column, IS_NOT_NULL));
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
		if (equal(key->foreign, cube->segment_value) && IsA(key->own, Var) &&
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
