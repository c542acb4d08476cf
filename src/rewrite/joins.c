/*
 * joins.c
 *	  Finds the model's joins among a query's.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "rewrite/match.h"

typedef struct Renumbering
{
	const int *varnos;
	List *twins;
	Index sublevels;
	bool complete;
} Renumbering;

static bool
renumber_vars(Node *node, Renumbering *renumbering)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == renumbering->sublevels)
	{
		Var *var = (Var *) node;

		var->varnosyn = var->varno = renumbering->varnos[var->varno];
		renumbering->complete &= var->varno != 0;
		foreach_ptr(JoinKey, key, renumbering->twins)
			if (var->varno == key->twin->varno && var->varattno == key->twin->varattno)
			{
				var->varnosyn = var->varno = key->used->varno;
				var->varattnosyn = var->varattno = key->used->varattno;
			}
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, renumber_vars, renumbering);
	renumbering->sublevels++;
	query_tree_walker((Query *) node, renumber_vars, renumbering, 0);
	renumbering->sublevels--;
	return false;
}

/* Changes the expression in place. NULL if one of its tables has no new number. */
static void *
renumber(void *expression, const int *varnos, List *twins)
{
	Renumbering renumbering = {varnos, twins, 0, true};

	renumber_vars(expression, &renumbering);
	return renumbering.complete ? expression : NULL;
}

static void *
renumber_for_matching(const Match *match, void *expression)
{
	return renumber(expression, match->varnos, match->twins);
}

Node *
match_translate(Match *match, Node *expression)
{
	Node *flat = star_translate(match->star, expression);

	if (match->star->refusal != NULL)
		match_miss(match, MISS_CONSTRUCT, match->star->refusal, NULL);
	return renumber_for_matching(match, flat);
}

/* Takes a lookup's join keys out of the conditions. False if one is not there. */
static bool
remove_join(const ModelTable *lookup, const int *positions, List **conditions)
{
	foreach_ptr(JoinKey, key, lookup->join_keys)
	{
		Node *wanted = renumber(copyObject(key->condition), positions, NIL);

		if (wanted != NULL && !list_member(*conditions, wanted))
			wanted = renumber(copyObject(key->commuted), positions, NIL);
		if (wanted == NULL || !list_member(*conditions, wanted))
			return false;
		*conditions = list_delete(*conditions, wanted);
	}
	return true;
}

static bool
reads_whole_table(const RangeTblEntry *rte, const ModelTable *table)
{
	return rte->rtekind == RTE_RELATION && rte->relid == table->relid && rte->tablesample == NULL &&
		   (rte->inh || table->relkind != RELKIND_PARTITIONED_TABLE);
}

/*
 * An inner join must be in the fact table's group. A left join may also come
 * after an outer join that the fact table is nullable in, since NULL keys find no row.
 */
static bool
can_join_in_scan(const StarMember *fact, const StarMember *lookup, const ModelTable *table)
{
	if (fact->join == JOIN_INNER && lookup->group == fact->group)
		return true;
	foreach_ptr(JoinKey, key, table->join_keys)
		if (!follows_nulls((Node *) key->foreign))
			return false;
	return lookup->join == JOIN_LEFT;
}

/* "positions" has the place in the star of each model table that is found so far. */
static void
find_lookup(Match *match, const StarMember *fact, int t, int *positions)
{
	const ModelTable *lookup = &match->cube->tables[t];

	foreach_ptr(StarMember, table, match->star->tables)
	{
		if (match->varnos[table->position] != 0 || !reads_whole_table(table->rte, lookup) ||
			!can_join_in_scan(fact, table, lookup))
			continue;

		bool is_inner = table->join == JOIN_INNER;
		List *left = list_copy(is_inner ? match->conditions : table->on);

		/* A LEFT JOIN with a further condition is another join. */
		positions[t + 1] = table->position;
		if (!remove_join(lookup, positions, &left) || (!is_inner && left != NIL))
			continue;
		match->varnos[table->position] = t + 1;
		match->joins.present |= 1U << t;
		if (!is_inner)
			return;
		match->joins.inner |= 1U << t;
		match->conditions = left;
		foreach_ptr(JoinKey, key, lookup->join_keys)
			match->twins = key->twin ? lappend(match->twins, key) : match->twins;
		return;
	}
	positions[t + 1] = 0;
}

static bool
keep_other_tables(Match *match)
{
	foreach_ptr(StarMember, table, match->star->tables)
	{
		if (table->rte->securityQuals != NIL)
			return match_miss(match, MISS_CONSTRUCT, "a table with row security", NULL);
		if (match->varnos[table->position] != 0)
			continue;
		if (table->rte->rtekind == RTE_RELATION &&
			table->rte->relid == match->cube->tables[0].relid)
			return match_miss(match, MISS_CONSTRUCT, "a join of the fact table to itself", NULL);
		match->varnos[table->position] = FIRST_OTHER_TABLE + list_length(match->others);
		match->others = lappend(match->others, star_translate_entry(match->star, table));
	}
	foreach_ptr(RangeTblEntry, rte, match->others)
		if (rte->lateral)
			renumber_for_matching(match, list_make1(*lateral_part(rte)));
	return match->star->refusal == NULL ||
		   match_miss(match, MISS_CONSTRUCT, match->star->refusal, NULL);
}

static Node *
make_reference(int index)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = index;
	return (Node *) reference;
}

/* What the ON says of the scan's side alone filters that side first. */
static List *
lower_conditions(Match *match, List *on)
{
	List *kept = NIL;

	foreach_ptr(Node, condition, on)
		if (runs_in_scan(match, condition))
			match->conditions = lappend(match->conditions, condition);
		else
			kept = lappend(kept, condition);
	return kept;
}

static FromExpr *arrange_group(Match *match, const StarGroup *group, const StarMember *fact);

/* NULL for a table that the scan has taken in. */
static Node *
arrange_member(Match *match, const StarMember *member, const StarMember *fact)
{
	if (member->nested != NULL)
		return (Node *) arrange_group(match, member->nested, fact);
	if (member == fact && fact->join == JOIN_LEFT)
		return (Node *) (match->around = makeFromExpr(list_make1(make_reference(1)), NULL));
	return match->varnos[member->position] < FIRST_OTHER_TABLE
			   ? NULL
			   : make_reference(match->varnos[member->position] - FIRST_OTHER_TABLE + 2);
}

static FromExpr *
arrange_group(Match *match, const StarGroup *group, const StarMember *fact)
{
	bool has_scan = group == fact->group && fact->join == JOIN_INNER;
	Node *tree = has_scan ? make_reference(1) : NULL;

	check_stack_depth();
	foreach_ptr(StarMember, member, group->members)
	{
		Node *item = arrange_member(match, member, fact);

		if (item == NULL || tree == NULL)
		{
			tree = tree ? tree : item;
			continue;
		}

		JoinExpr *join = makeNode(JoinExpr);
		List *on = renumber_for_matching(match, copyObject(member->on));

		join->jointype = member->join;
		join->larg = tree;
		join->rarg = item;
		join->quals = (Node *) (item == (Node *) match->around && member->join == JOIN_LEFT
									? lower_conditions(match, on)
									: on);
		tree = (Node *) join;
	}
	if (has_scan)
		return match->around = makeFromExpr(list_make1(tree), NULL);
	return makeFromExpr(list_make1(tree),
						renumber_for_matching(match, copyObject(group->conditions)));
}

bool
match_joins(Match *match, int fact_position)
{
	const StarMember *fact = list_nth(match->star->tables, fact_position - 1);
	int positions[MAX_MODEL_TABLES + 1] = {[1] = fact_position};

	if (!reads_whole_table(fact->rte, &match->cube->tables[0]))
		return match_miss(match, MISS_CONSTRUCT, "TABLESAMPLE or ONLY on the fact table", NULL);
	match->checked_as = star_checked_as(fact);
	match->nullable = fact->join != JOIN_INNER || fact->group->nullable;
	match->varnos = palloc0_array(int, list_length(match->star->tables) + 1);
	match->varnos[fact_position] = 1;
	match->joins.present = 1;
	match->conditions = fact->join == JOIN_INNER ? fact->group->conditions : NIL;
	for (int t = 1; t < match->cube->ntables; t++)
		if (((match->excluded_lookups >> t) & 1) == 0)
			find_lookup(match, fact, t, positions);
	if (!keep_other_tables(match))
		return false;
	match->conditions = renumber_for_matching(match, copyObject(match->conditions));
	match->from = arrange_group(match, &match->star->root, fact);
	if (breaks_fence(match, fact, renumber_for_matching(match, copyObject(match->star->fenced))))
		return match_miss(match, MISS_CONSTRUCT,
						  "a condition that may fail, above a materialized CTE", NULL);
	return true;
}

List *
match_fenced_conditions(const Match *match)
{
	return list_intersection(renumber_for_matching(match, copyObject(match->star->fenced)),
							 match->conditions);
}
