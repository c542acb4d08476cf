/*
 * code_filter.c
 *	  Sorts a scan's conditions, and turns the harmless ones into sets of codes.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "scan/buckets.h"
#include "scan/code_expr.h"
#include "scan/time_use.h"

/* Below the first, trying every value is quickest; above the second, it may be the slowest way. */
#define MIN_SEARCHED_VALUES 32
#define MAX_TRIED_VALUES 65536

/* The B-tree strategy of a built-in comparison, or 0. COMPARE_NE is one of them. */
static int
comparison_strategy(Oid operator)
{
	List *meanings = operator<FirstGenbkiObjectId ? get_op_index_interpretation(operator) : NIL;

	return meanings ? interpretation_strategy(linitial(meanings)) : 0;
}

static bool
operator_cannot_fail(Oid operator, List * arguments)
{
	return get_func_leakproof(get_opcode(operator)) ||
		   (comparison_strategy(operator) != 0 && !type_is_rowtype(exprType(linitial(arguments))) &&
			!type_is_array(exprType(linitial(arguments))));
}

/*
 * Does it read a column, or something of an outer query's row? Anything else the
 * planner has tried.
 */
static bool
varies(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, SubPlan) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC) ||
		   expression_tree_walker(node, varies, context);
}

static bool
may_fail(Node *node, Bitmapset *everyday_columns)
{
	TimeUse use;

	if (node == NULL ||
		(everyday_columns != NULL && time_use_parse((Expr *) node, &use) && use.operand == NULL &&
		 !use.may_overflow && bms_is_member(use.column->varattno - 1, everyday_columns)))
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
		case T_Const:
		case T_Param:
			return false;
		case T_List:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_RelabelType:
			break;
		case T_OpExpr:
		case T_DistinctExpr:
			if (!operator_cannot_fail(((OpExpr *) node)->opno, ((OpExpr *) node)->args))
				return varies(node, NULL);
			break;
		case T_ScalarArrayOpExpr:
			if (!operator_cannot_fail(((ScalarArrayOpExpr *) node)->opno,
									  ((ScalarArrayOpExpr *) node)->args))
				return varies(node, NULL);
			break;
		default:
			return varies(node, NULL);
	}
	return expression_tree_walker(node, may_fail, everyday_columns);
}

bool
condition_cannot_fail(Node *condition)
{
	return !may_fail(condition, NULL);
}

bool
condition_cannot_fail_on(Node *condition, Bitmapset *everyday_columns)
{
	return !may_fail(condition, everyday_columns);
}

static void
keep_range(uint64 *bits, uint32 cardinality, uint32 first, uint32 end)
{
	for (Size word = 0; word < bitmap_words(cardinality); word++)
		bits[word] &= range_in_word(word, first, end);
}

static bool
holds_for(const CodeContext *context, ExprState *state, int column, uint32 code)
{
	bool isnull;

	if (column >= 0)
		code_set_column(context, column, code);
	return DatumGetBool(code_evaluate(context, state, &isnull)) && !isnull;
}

static void
try_every_value(const CodeContext *context, Expr *condition, CodeFilter *filter)
{
	ExprState *state = evaluator_compile(context->evaluator, condition);

	for (Size word = 0; word < bitmap_words(context->cardinalities[filter->column]); word++)
	{
		CHECK_FOR_INTERRUPTS();
		for (uint64 left = filter->passes[word]; left != 0; left &= left - 1)
			if (!holds_for(context, state, filter->column,
						   word * 64 + pg_rightmost_one_pos64(left)))
				filter->passes[word] &= ~(left & -left);
	}
}

/* Where codes are in the type's own order, an inequality holds on one side of some code. */
static void
search_inequality(const CodeContext *context, Expr *condition, bool holds_below, CodeFilter *filter)
{
	ExprState *state = evaluator_compile(context->evaluator, condition);
	uint32 cardinality = context->cardinalities[filter->column];
	uint32 first = context->spaces[filter->column].dictionary->ref.has_null;
	uint32 low = first;
	uint32 high = cardinality;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (holds_for(context, state, filter->column, middle) == holds_below)
			low = middle + 1;
		else
			high = middle;
	}
	keep_range(filter->passes, cardinality, holds_below ? first : low,
			   holds_below ? low : cardinality);
}

static void
search_values(const CodeContext *context, Expr *operand, bool is_array, CodeFilter *filter)
{
	const Dictionary *dictionary = context->spaces[filter->column].dictionary;
	uint32 cardinality = context->cardinalities[filter->column];
	uint64 *found = palloc0_array(uint64, bitmap_words(cardinality));
	bool isnull;
	Datum value = code_evaluate(context, evaluator_compile(context->evaluator, operand), &isnull);
	ArrayIterator elements =
		is_array && !isnull ? array_create_iterator(DatumGetArrayTypeP(value), 0, NULL) : NULL;

	for (bool more = !is_array || (elements && array_iterate(elements, &value, &isnull)); more;
		 more = elements && array_iterate(elements, &value, &isnull))
	{
		uint32 code = isnull ? NO_CODE : dictionary_find(dictionary, value);

		CHECK_FOR_INTERRUPTS();
		if (code != NO_CODE)
			found[code / 64] |= filter->passes[code / 64] & (UINT64CONST(1) << (code % 64));
	}
	pfree(filter->passes);
	filter->passes = found;
}

/* Decides a comparison of the column with a value by binary search, if it can. */
static bool
search(const CodeContext *context, Expr *condition, CodeFilter *filter)
{
	const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) condition;
	const OpExpr *comparison = (OpExpr *) condition;

	if (IsA(condition, ScalarArrayOpExpr) && any->useOr &&
		operator_compares_images(any->opfuncid, any->inputcollid) &&
		code_bare_column(linitial(any->args)) >= 0 && !contain_var_clause(lsecond(any->args)))
	{
		search_values(context, lsecond(any->args), true, filter);
		return true;
	}
	if (!IsA(condition, OpExpr) || list_length(comparison->args) != 2)
		return false;

	bool column_first = code_bare_column(linitial(comparison->args)) >= 0;
	Expr *column = list_nth(comparison->args, !column_first);
	Expr *operand = list_nth(comparison->args, column_first);

	if (code_bare_column(column) < 0 || contain_var_clause((Node *) operand))
		return false;
	if (operator_compares_images(comparison->opfuncid, comparison->inputcollid))
	{
		search_values(context, operand, false, filter);
		return true;
	}

	/* Local time is not monotonic, so a timestamp must not be compared with a timestamptz. */
	Oid type = exprType((Node *) column);
	bool zone_matters = type == TIMESTAMPOID && exprType((Node *) operand) == TIMESTAMPTZOID;
	int strategy =
		image_decides_order(type) && !zone_matters ? comparison_strategy(comparison->opno) : 0;

	if (strategy == 0 || strategy == BTEqualStrategyNumber || strategy > BTGreaterStrategyNumber)
		return false;
	search_inequality(context, condition, (strategy < BTEqualStrategyNumber) == column_first,
					  filter);
	return true;
}

static CodeFilter *
filter_for_column(const CodeContext *context, FilterSet *set, int column)
{
	foreach_ptr(CodeFilter, filter, set->eager)
		if (filter->column == column)
			return filter;

	CodeFilter *filter = palloc_object(CodeFilter);
	uint32 cardinality = context->cardinalities[column];

	*filter = (CodeFilter){column, palloc_array(uint64, bitmap_words(cardinality))};
	memset(filter->passes, 0xFF, sizeof(uint64) * bitmap_words(cardinality));
	keep_range(filter->passes, cardinality, 0, cardinality);
	set->eager = lappend(set->eager, filter);
	return filter;
}

static int
narrowest_first(const ListCell *a, const ListCell *b)
{
	const CodeFilter *left = lfirst(a);
	const CodeFilter *right = lfirst(b);

	return (left->share > right->share) - (left->share < right->share);
}

/* Fills in the filters' zones, and drops those that every code passes. */
static void
summarize(const CodeContext *context, FilterSet *set)
{
	List *selective = NIL;

	foreach_ptr(CodeFilter, filter, set->eager)
	{
		uint32 cardinality = context->cardinalities[filter->column];
		uint32 count = 0;

		filter->zone = (Zone){0};
		for (Size word = 0; word < bitmap_words(cardinality); word++)
		{
			uint64 bits = filter->passes[word];

			if (bits == 0)
				continue;
			if (count == 0)
				filter->zone.low = word * 64 + pg_rightmost_one_pos64(bits);
			filter->zone.high = word * 64 + pg_leftmost_one_pos64(bits);
			filter->zone.residues |= bits;
			count += pg_popcount64(bits);
		}
		filter->contiguous = count == filter->zone.high - filter->zone.low + 1;
		filter->share = (double) count / Max(cardinality, 1);
		set->never |= count == 0;
		if (count < cardinality)
			selective = lappend(selective, filter);
	}
	list_sort(selective, narrowest_first);
	set->eager = selective;
}

typedef struct LazyCondition
{
	Expr *condition;
	int stage;
	Cost cost;
	int position;
} LazyCondition;

static int
compare_conditions(const ListCell *a, const ListCell *b)
{
	const LazyCondition *left = lfirst(a);
	const LazyCondition *right = lfirst(b);

	if (left->stage != right->stage)
		return left->stage - right->stage;
	return left->cost != right->cost ? (left->cost < right->cost ? -1 : 1)
									 : left->position - right->position;
}

/* Harmless; on the fact table; on one lookup; after a join. */
static int
condition_stage(const CodeContext *context, Expr *condition)
{
	uint32 tables = 0;

	foreach_int(column, code_columns(condition))
		tables |= context->columns[column].tables;
	return condition_cannot_fail((Node *) condition) ? 0
		   : tables == 1							 ? 1
													 : pg_popcount32(tables) + 1;
}

/* As PostgreSQL would reach them, so that one guards another as it does there. */
static List *
order_conditions(const CodeContext *context, List *conditions)
{
	List *entries = NIL;

	foreach_ptr(Expr, condition, conditions)
	{
		LazyCondition *entry = palloc_object(LazyCondition);
		QualCost cost;

		cost_qual_eval_node(&cost, (Node *) condition, NULL);
		*entry = (LazyCondition){condition, condition_stage(context, condition), cost.per_tuple,
								 foreach_current_index(condition)};
		entries = lappend(entries, entry);
	}
	list_sort(entries, compare_conditions);
	conditions = NIL;
	foreach_ptr(LazyCondition, entry, entries)
		conditions = lappend(conditions, entry->condition);
	return conditions;
}

static void
exclude_buckets(const CodeContext *context, FilterSet *set, const CutBuckets *cut)
{
	CodeFilter *filter = filter_for_column(context, set, cut->column);

	for (int i = 0; i < cut->count; i++)
	{
		uint32 code = dictionary_find(context->spaces[cut->column].dictionary, cut->values[i]);

		if (code != NO_CODE)
			filter->passes[code / 64] &= ~(UINT64CONST(1) << (code % 64));
	}
}

FilterSet
filters_prepare(const CodeContext *context, List *conditions, List *cuts)
{
	FilterSet set = {0};
	List *of_large_columns = NIL;

	foreach_ptr(Condition, condition, conditions)
		if (condition->columns == NIL &&
			!holds_for(context, evaluator_compile(context->evaluator, condition->expression), -1,
					   0))
			return (FilterSet){.never = true};
	foreach_ptr(CutBuckets, cut, cuts)
		exclude_buckets(context, &set, cut);
	foreach_ptr(Condition, entry, conditions)
	{
		Expr *condition = entry->expression;
		List *columns = entry->columns;

		if (columns == NIL)
			continue;
		if (list_length(columns) > 1 || !entry->harmless)
		{
			set.lazy = lappend(set.lazy, condition);
			continue;
		}

		CodeFilter *filter = filter_for_column(context, &set, linitial_int(columns));
		uint32 cardinality = context->cardinalities[filter->column];

		if (cardinality >= MIN_SEARCHED_VALUES && search(context, condition, filter))
			continue;
		if (cardinality > MAX_TRIED_VALUES)
			of_large_columns = lappend(of_large_columns, condition);
		else
			try_every_value(context, condition, filter);
	}
	summarize(context, &set);

	/* If nothing else narrows the scan, every value would be reached anyway. */
	if (set.eager == NIL && of_large_columns != NIL && !set.never)
	{
		foreach_ptr(Expr, condition, of_large_columns)
			try_every_value(
				context, condition,
				filter_for_column(context, &set, linitial_int(code_columns(condition))));
		summarize(context, &set);
		of_large_columns = NIL;
	}
	set.lazy = order_conditions(context, list_concat(of_large_columns, set.lazy));
	return set;
}
