/*
 * model.c
 *	  Reads a flattened FROM clause as a fact table, its lookups and a filter.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/formula.h"
#include "catalog/assembly.h"
#include "catalog/cube.h"
#include "catalog/expression.h"
#include "catalog/sources.h"
#include "catalog/star.h"

#define JOIN_HINT "Join each lookup to tables before it, by equality of their columns."

static OpExpr *
commute(const OpExpr *condition)
{
	OpExpr *commuted = copyObject(unconstify(OpExpr *, condition));

	commuted->opno = get_commutator(condition->opno);
	commuted->opfuncid = get_opcode(commuted->opno);
	commuted->args = list_make2(lsecond(condition->args), linitial(condition->args));
	return commuted;
}

static bool
joins_from_left(const OpExpr *condition, int table)
{
	Bitmapset *foreign = star_tables_of(linitial(condition->args));

	/* The lookup's side is strict, so it is NULL exactly where no row matched. */
	return foreign != NULL && bms_prev_member(foreign, -1) < table &&
		   bms_equal(star_tables_of(lsecond(condition->args)), bms_make_singleton(table)) &&
		   !contain_nonstrict_functions(lsecond(condition->args));
}

/* The condition as a key of the lookup at this position, or NULL. */
static JoinKey *
as_join_key(Node *node, int table)
{
	OpExpr *condition = (OpExpr *) node;

	if (!IsA(node, OpExpr) || list_length(condition->args) != 2 ||
		!OidIsValid(get_commutator(condition->opno)) ||
		!op_hashjoinable(condition->opno, exprType(linitial(condition->args))) ||
		!op_strict(condition->opno))
		return NULL;
	if (!joins_from_left(condition, table))
		condition = commute(condition);
	if (!joins_from_left(condition, table))
		return NULL;

	JoinKey *key = palloc_object(JoinKey);

	*key = (JoinKey){condition, commute(condition), linitial(condition->args),
					 lsecond(condition->args)};
	return key;
}

/* Takes the lookup's join keys out of the conditions. */
static bool
read_join(Cube *cube, int position, const StarMember *source)
{
	ModelTable *table = &cube->tables[position - 1];
	const char *name = source->rte->eref->aliasname;
	List *others = NIL;

	foreach_ptr(Node, condition, source->join == JOIN_LEFT ? source->on : cube->filters)
	{
		JoinKey *key = as_join_key(condition, position);

		if (key == NULL)
			others = lappend(others, condition);
		else if (cube_check_expression(cube, condition, NULL))
			table->join_keys = lappend(table->join_keys, key);
	}
	if (source->join != JOIN_LEFT)
		cube->filters = others;
	else if (others != NIL)
		return cube_refuse(
			cube, ERRCODE_FEATURE_NOT_SUPPORTED, linitial(others), JOIN_HINT,
			"the LEFT JOIN to \"%s\" has a condition that is not a hashable equality of keys",
			name);
	if (table->join_keys == NIL)
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION,
						   others ? linitial(others) : NULL, JOIN_HINT,
						   "lookup \"%s\" is not joined by a hashable equality of keys", name);
	if (list_length(table->join_keys) > MAX_JOIN_KEYS)
		return cube_refuse(cube, ERRCODE_PROGRAM_LIMIT_EXCEEDED, NULL, "Join it by a shorter key.",
						   "lookup \"%s\" is joined by more than %d columns", name, MAX_JOIN_KEYS);
	return cube->problem == NULL;
}

static bool
add_table(Cube *cube, const StarMember *source)
{
	const RangeTblEntry *rte = source->rte;
	ModelTable *table = &cube->tables[cube->ntables];

	if (cube->ntables == MAX_MODEL_TABLES)
		return cube_refuse(cube, ERRCODE_PROGRAM_LIMIT_EXCEEDED, NULL,
						   "Split it into several cubes.", "a cube can join at most %d tables",
						   MAX_MODEL_TABLES);
	if (rte->rtekind != RTE_RELATION || rte->relkind == RELKIND_VIEW || rte->tablesample != NULL ||
		(rte->relkind == RELKIND_PARTITIONED_TABLE && !rte->inh))
		return cube_refuse(
			cube, ERRCODE_FEATURE_NOT_SUPPORTED, NULL,
			"A model is made of whole tables, and of views and subqueries that only join, filter and rename them.",
			"\"%s\" cannot be part of a cube's model", rte->eref->aliasname);
	table->relid = rte->relid;
	table->relkind = rte->relkind;
	table->alias = rte->eref->aliasname;
	cube->ntables++;
	return sources_find_leaves(cube, table) &&
		   (cube->ntables == 1 || read_join(cube, cube->ntables, source));
}

bool
model_from_star(Cube *cube, Star *star)
{
	foreach_ptr(StarMember, member, star->root.members)
		if (member->nested != NULL)
			star->refusal = member->join == JOIN_LEFT
								? "a join on the nullable side of an outer join"
								: "a FULL JOIN";
		else if (member->rte->lateral)
			star->refusal = "a LATERAL item";
	if (star->refusal != NULL || star->tables == NIL)
		return cube_refuse(cube, ERRCODE_FEATURE_NOT_SUPPORTED, NULL,
						   "Start with the fact table, and add lookups by JOIN or LEFT JOIN.",
						   "a cube's model cannot contain %s",
						   star->refusal ? star->refusal : "no table");
	cube->filters = star->root.conditions;
	foreach_ptr(StarMember, source, star->tables)
		if (!add_table(cube, source))
		{
			cube->problem->table = source->rte->eref->aliasname;
			return false;
		}
	return cube_check_expression(cube, (Node *) cube->filters, NULL);
}

/* Equal values of the two must be the same value, and compare alike. */
static bool
joins_twins(const JoinKey *key)
{
	const Var *foreign = (Var *) nullness_source(key->foreign);
	const Var *own = (Var *) nullness_source(key->own);

	return IsA(foreign, Var) && IsA(own, Var) && foreign->vartype == own->vartype &&
		   foreign->vartypmod == own->vartypmod && foreign->varcollid == own->varcollid &&
		   (operator_compares_images(key->condition->opfuncid, key->condition->inputcollid) ||
			(key->condition->opfuncid == F_BPCHAREQ && image_decides_equality((Node *) own) &&
			 key->condition->inputcollid == own->varcollid));
}

void
model_find_twins(Cube *cube)
{
	List *expressions = list_make1(cube->filters);

	foreach_member(key, cube_base_keys(cube) & ~cube->matched_keys)
		expressions = lappend(expressions, cube->keys[key].expression);
	foreach_ptr(CubeMeasure, measure, cube->measures)
		expressions = lappend(expressions, measure->call);

	List *columns = pull_vars_of_level((Node *) expressions, 0);

	for (int t = 1; t < cube->ntables; t++)
		foreach_ptr(JoinKey, key, cube->tables[t].join_keys)
		{
			Var *foreign = (Var *) nullness_source(key->foreign);
			Var *own = (Var *) nullness_source(key->own);
			bool uses_own = list_member(columns, own);
			bool uses_foreign = list_member(columns, foreign) ||
								(!uses_own && equal(foreign, cube->segment_column));

			if (uses_own == uses_foreign || !joins_twins(key))
				continue;
			key->used = uses_own ? own : foreign;
			key->twin = uses_own ? foreign : own;
		}
}
