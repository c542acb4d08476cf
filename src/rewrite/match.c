/*
 * match.c
 *	  Divides a query level between a CubeScan and what stays above it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "rewrite/match.h"
#include "scan/code_expr.h"
#include "scan/cuboid_scan.h"

/* What a distinct value of a computed key takes in memory, with its slot. */
#define KEY_VALUE_BYTES 96

/* Segments mostly share the values of a dimension that has fewer. */
#define MANY_VALUES 16384

/* A smaller cuboid is scanned in less time than it takes to plan the query without it. */
#define LARGE_CUBOID_ROWS 100000

/* Conditions on codes are not estimated; this stands in for each. */
#define FILTER_SELECTIVITY 0.33

bool
match_miss(Match *match, MissKind kind, const char *text, void *node)
{
	if (match->miss.kind == MISS_NONE)
		match->miss = (Miss){kind, text, node};
	return false;
}

static bool
is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

static bool
has_correlated_subquery(Node *node, void *context)
{
	if (node != NULL && IsA(node, Query))
		return contain_vars_of_level(node, 1);
	return expression_tree_walker(node, has_correlated_subquery, context);
}

/* As PostgreSQL does, treat a HAVING without aggregates as a WHERE: it may guard a key. */
static List *
split_having(Match *match)
{
	const Query *query = match->query;
	List *having = NIL;

	foreach_ptr(Node, condition,
				make_ands_implicit((Expr *) match_translate(match, query->havingQual)))
		if (query->groupClause != NIL && query->groupingSets == NIL &&
			!contain_aggs_of_level(condition, 0) && !has_correlated_subquery(condition, NULL) &&
			!contain_volatile_functions(condition))
			match->conditions = lappend(match->conditions, condition);
		else
			having = lappend(having, condition);
	return having;
}

/* What the cube's own WHERE says need not be checked again, nor could it be. */
static List *
apply_cube_filters(Match *match)
{
	List *unmet = list_difference(match->cube->filters, match->conditions);
	List *known = NIL;

	foreach_ptr(Node, condition, unmet ? match->conditions : NIL)
		if (runs_in_scan(condition))
			known = lappend(known, condition);
	if (unmet != NIL &&
		!predicate_implied_by(unmet, (List *) eval_const_expressions(NULL, (Node *) known), false))
		match_miss(match, MISS_FILTER, NULL, NULL);
	match->filters = list_intersection(match->conditions, match->cube->filters);
	return list_difference(match->conditions, match->cube->filters);
}

/* A condition that might fail goes into the scan only if nothing that could guard it stays above.
 */
static void
bind_conditions(Match *match)
{
	List *conditions = apply_cube_filters(match);
	bool all_in_scan =
		match->others == NIL && !match->filtered_above && runs_in_scan((Node *) conditions);
	List *bound = NIL;

	for (int t = 1; t < match->cube->ntables; t++)
		if ((match->joins.inner >> t) & 1)
			bound = lappend(
				bound,
				bind_in_scan(match,
							 match->cube->keys[match->cube->tables[t].matched_key].expression));
	foreach_ptr(Node, condition, conditions)
		if (bounds_only_segments(match, (Expr *) condition))
		{
			match->filters = lappend(match->filters, condition);
			match->bounds_segments = true;
		}
		else if (all_in_scan || (runs_in_scan(condition) && condition_cannot_fail(condition)))
		{
			match->filters = lappend(match->filters, condition);
			bound = lappend(bound, bind_in_scan(match, (Expr *) condition));
		}
		else
			match->residual = lappend(match->residual, bind_row(match, condition));
	match->request.filter = make_ands_explicit(bound);
	foreach_ptr(OtherTable, other, match->others)
	{
		if (contain_volatile_functions((Node *) other->on))
			match_miss(match, MISS_CONSTRUCT, "a VOLATILE function", NULL);
		other->on = (List *) bind_row(match, (Node *) other->on);
	}
	match->needs_rollup |= match->others != NIL || match->residual != NIL;
}

static void
bind_group_keys(Match *match)
{
	const Query *query = match->query;
	bool computes_keys = match->others == NIL && match->residual == NIL && !match->filtered_above;

	foreach_ptr(SortGroupClause, clause, query->groupClause)
	{
		Node *key = match_translate(match, get_sortgroupclause_expr(clause, query->targetList));
		bool in_scan = runs_in_scan(key) && (computes_keys || condition_cannot_fail(key) ||
											 cube_find_key(match->cube, key) >= 0);

		/* Grouping sets tell keys apart by their spelling, which flattening has lost. */
		if (query->groupingSets != NIL && (match->star->dissolved || !contain_var_clause(key) ||
										   list_member(match->group_sources, key)))
			match_miss(match, MISS_CONSTRUCT, "grouping sets over a subquery or a constant", NULL);

		/* The scan groups by image; where equality is looser, PostgreSQL regroups. */
		match->needs_rollup |= !in_scan || !image_decides_equality(key);
		match->group_sources = lappend(match->group_sources, key);
		match->group_results =
			lappend(match->group_results,
					in_scan ? (Node *) bind_key(match, (Expr *) key) : bind_row(match, key));
	}
	match->needs_rollup |= query->groupingSets != NIL || !is_grouped(query);
}

static int
count_keys(const Match *match)
{
	int count = 0;

	foreach_ptr(ScanColumn, column, match->columns)
		count += column->kind == COLUMN_GROUPED || column->kind == COLUMN_EXPRESSION;
	return count;
}

/* The plain query could not group by it together with a key that needs sorting. */
static bool
has_unsortable_key(const Match *match)
{
	foreach_ptr(Var, var, match->request.vars)
	{
		ColumnKind kind =
			((ScanColumn *) list_nth(match->columns, foreach_current_index(var)))->kind;

		if ((kind == COLUMN_GROUPED || kind == COLUMN_EXPRESSION) &&
			!OidIsValid(lookup_type_cache(var->vartype, TYPECACHE_LT_OPR)->lt_opr))
			return true;
	}
	return false;
}

static bool
bind_query(Match *match)
{
	Query *query = match->query;
	List *having = split_having(match);
	Node *targets = match_translate(match, (Node *) query->targetList);

	match->layout = layout_create();
	bind_conditions(match);
	bind_group_keys(match);
	match->targets = (List *) (is_grouped(query) ? bind_result : bind_row)(match, targets);
	/* Even HAVING true makes one group of all rows. */
	match->having =
		query->havingQual ? bind_result(match, (Node *) make_ands_explicit(having)) : NULL;
	if (contain_volatile_functions((Node *) list_make3(match->conditions, match->group_sources,
													   is_grouped(query) ? NULL : targets)))
		match_miss(match, MISS_CONSTRUCT, "a VOLATILE function", NULL);
	if (!is_grouped(query) && query->hasWindowFuncs)
		match_miss(match, MISS_CONSTRUCT, "a window over the rows of the fact table", NULL);

	/* With no key at all, the scan would give a row even for no input. */
	if (match->rolls_up && count_keys(match) == 0)
		bind_key(match, (Expr *) makeBoolConst(true, false));
	if (match->columns == NIL)
		bind_aggregate(match, make_measure_call(MEASURE_COUNT, NULL));
	if (match->rolls_up && has_unsortable_key(match))
		match_miss(match, MISS_CONSTRUCT, "a key of a type that cannot be sorted", NULL);
	if (count_keys(match) > MAX_KEYS)
		match_miss(match, MISS_CONSTRUCT, "too many grouping keys", NULL);
	return match->miss.kind == MISS_NONE;
}

/* The values of a column in any one piece, and in the others that the largest may lack. */
static void
count_values(const Reading *reading, int column, double *largest, double *others)
{
	*largest = *others = 0;
	foreach_ptr(Piece, piece, reading->pieces)
	{
		double size = dictionary_size(&piece->open.segment->keys[piece->keys[column]].dictionary);

		*largest = Max(*largest, size);
		*others += foreach_current_index(piece) > 0 ? size : 0;
	}
}

static double
count_combinations(const Match *match, const Reading *reading, List *columns)
{
	double product = 1;
	double largest;
	double others;

	foreach_int(column, columns)
	{
		count_values(reading, column, &largest, &others);
		product *= largest;
	}
	return Min(product, match->request.scanned_rows);
}

static void
estimate_rows(Match *match, const Reading *reading)
{
	ScanRequest *request = &match->request;
	List *grouped = code_columns((Expr *) request->keys);
	double key_values = 0;
	double largest;
	double others;

	foreach_ptr(Piece, piece, reading->pieces)
		request->scanned_rows += (double) piece_rows(piece);
	foreach_ptr(Expr, key, request->keys)
		key_values += count_combinations(match, reading, code_columns(key));
	foreach_ptr(ScanColumn, column, match->columns)
		if (column->kind == COLUMN_GROUPED)
		{
			grouped = list_append_unique_int(grouped, foreach_current_index(column));
			count_values(reading, foreach_current_index(column), &largest, &others);
			key_values += largest > MANY_VALUES ? others : 0;
		}
	match->needs_rollup |= key_values * KEY_VALUE_BYTES > work_mem * 1024.0 / 2;
	request->output_rows = request->scanned_rows;
	for (int i = 0; i < list_length(match->filters); i++)
		request->output_rows *= FILTER_SELECTIVITY;
	request->output_rows =
		clamp_row_est(Min(request->output_rows, count_combinations(match, reading, grouped)));
}

/* A plan is made if the cube has anything to give; the executor decides again. */
static void
choose_cuboid(Match *match, bool wants_names)
{
	const Cube *cube = match->cube;

	ScanSpec header = {
		0, cube->oid, cube->model_identity, match->joins, match->bounds_segments, match->rolls_up};

	match->request.spec = scan_spec_create(&header, match->columns, match->layout);

	ReadingRequest request = {
		cube, match->request.spec, match->layout, match->filters, match->request.bucket_uses,
		NULL, GetActiveSnapshot(), true,		  wants_names};
	Reading opened = reading_open(&request);
	Reading reading = wants_names ? reading_cut_buckets(&request, opened) : opened;

	match->gap_kind = reading.kind;
	match->partial_gap = reading.reason;
	if (reading.everything)
		match_miss(match, MISS_GAP, reading.reason, NULL);
	else
	{
		estimate_rows(match, &reading);
		match->cuboid = wants_names ? reading_cuboid_name(&reading, cube, request.spec) : NULL;
	}
	reading_close(&opened);
}

/*
 * Two findings call for another attempt. One is that the scan cannot finish the
 * aggregates. The other is a lookup's column that the cube lacks: the lookup
 * may still be joined above the scan, if its foreign key is stored. That is how
 * DERIVED dimensions are answered.
 */
Match *
match_cube(Match attempt, int fact_position, bool wants_names)
{
	const Cube *cube = attempt.cube;
	const Star *star = attempt.star;
	Miss first_miss = {MISS_NONE};

	for (;;)
	{
		Match *match = memcpy(palloc_object(Match), &attempt, sizeof(Match));

		if (cube->problem != NULL)
			match_miss(match, MISS_GAP, psprintf("cannot be used: %s", cube->problem->message),
					   NULL);
		else if (star->refusal != NULL)
			match_miss(match, MISS_CONSTRUCT, star->refusal, NULL);
		else if (match_joins(match, fact_position) && bind_query(match) &&
				 match->rolls_up >= match->needs_rollup)
			choose_cuboid(match, wants_names);

		if (match->miss.kind == MISS_DIMENSION && ((Var *) match->miss.node)->varno > 1)
		{
			first_miss = first_miss.kind == MISS_NONE ? match->miss : first_miss;
			attempt.excluded_lookups |= 1U << (((Var *) match->miss.node)->varno - 1);
		}
		else if (match->miss.kind == MISS_NONE && match->needs_rollup && !match->rolls_up)
			attempt.rolls_up = true;
		else
		{
			if (first_miss.kind != MISS_NONE &&
				(match->miss.kind == MISS_DIMENSION || match->miss.kind == MISS_FILTER))
				match->miss = first_miss;
			return match;
		}
	}
}

bool
match_rivals_index(const Match *match)
{
	if (match->request.scanned_rows < LARGE_CUBOID_ROWS)
		return false;

	Relation facts = table_open(match->cube->tables[0].relid, NoLock);
	List *indexes = RelationGetIndexList(facts);
	Bitmapset *columns = NULL;

	table_close(facts, NoLock);
	foreach_member(key, indexes ? match->dimensions : 0)
		pull_varattnos((Node *) match->cube->keys[key].expression, 1, &columns);
	foreach_oid(index, indexes)
	{
		HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

		if (HeapTupleIsValid(tuple) &&
			bms_is_member(((Form_pg_index) GETSTRUCT(tuple))->indkey.values[0] -
							  FirstLowInvalidHeapAttributeNumber,
						  columns))
			return true;
	}
	return false;
}
