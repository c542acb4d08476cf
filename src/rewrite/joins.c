/*
 * joins.c
 *	  Finds the model's joins among a query's.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"

#include "rewrite/match.h"

typedef struct Renumbering
{
	const int *varnos;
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
renumber(void *expression, const int *varnos)
{
	Renumbering renumbering = {varnos, 0, true};

	renumber_vars(expression, &renumbering);
	return renumbering.complete ? expression : NULL;
}

Node *
match_translate(Match *match, Node *expression)
{
	Node *flat = star_translate(match->star, expression);

	if (match->star->refusal != NULL)
		match_miss(match, MISS_CONSTRUCT, match->star->refusal, NULL);
	return renumber(flat, match->varnos);
}

/* Takes a lookup's join keys out of the conditions. False if one is not there. */
static bool
remove_join(const ModelTable *lookup, const int *positions, List **conditions)
{
	foreach_ptr(JoinKey, key, lookup->join_keys)
	{
		Node *wanted = renumber(copyObject(key->condition), positions);

		if (wanted != NULL && !list_member(*conditions, wanted))
			wanted = renumber(copyObject(key->commuted), positions);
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

/* "positions" has the place in the star of each model table that is found so far. */
static void
find_lookup(Match *match, int t, int *positions)
{
	foreach_ptr(StarTable, table, match->star->tables)
	{
		int position = foreach_current_index(table) + 1;

		if (match->varnos[position] != 0 || !reads_whole_table(table->rte, &match->cube->tables[t]))
			continue;

		List *left = list_copy(table->nullable ? table->on : match->conditions);

		/* A LEFT JOIN with a further condition is another join. */
		positions[t + 1] = position;
		if (!remove_join(&match->cube->tables[t], positions, &left) ||
			(table->nullable && left != NIL))
			continue;
		match->varnos[position] = t + 1;
		match->joins.present |= 1U << t;
		if (!table->nullable)
		{
			match->joins.inner |= 1U << t;
			match->conditions = left;
		}
		return;
	}
	positions[t + 1] = 0;
}

static bool
keep_other_tables(Match *match)
{
	foreach_ptr(StarTable, table, match->star->tables)
	{
		int position = foreach_current_index(table) + 1;

		if (table->rte->securityQuals != NIL)
			return match_miss(match, MISS_CONSTRUCT, "a table with row security", NULL);
		if (match->varnos[position] != 0)
			continue;
		if (table->rte->rtekind == RTE_RELATION &&
			table->rte->relid == match->cube->tables[0].relid)
			return match_miss(match, MISS_CONSTRUCT, "a join of the fact table to itself", NULL);

		OtherTable *other = palloc_object(OtherTable);

		match->varnos[position] = FIRST_OTHER_TABLE + list_length(match->others);
		*other = (OtherTable){table, renumber(copyObject(table->on), match->varnos)};
		match->others = lappend(match->others, other);
	}
	return true;
}

bool
match_joins(Match *match, int fact_position)
{
	const StarTable *fact = list_nth(match->star->tables, fact_position - 1);
	int positions[MAX_MODEL_TABLES + 1] = {[1] = fact_position};

	if (fact->nullable)
		return match_miss(match, MISS_CONSTRUCT,
						  "the fact table on the nullable side of an outer join", NULL);
	if (!reads_whole_table(fact->rte, &match->cube->tables[0]))
		return match_miss(match, MISS_CONSTRUCT, "TABLESAMPLE or ONLY on the fact table", NULL);
	match->varnos = palloc0_array(int, list_length(match->star->tables) + 1);
	match->varnos[fact_position] = 1;
	match->joins.present = 1;
	match->conditions = match->star->conditions;
	for (int t = 1; t < match->cube->ntables; t++)
		if (((match->excluded_lookups >> t) & 1) == 0)
			find_lookup(match, t, positions);
	if (!keep_other_tables(match))
		return false;
	match->conditions = renumber(copyObject(match->conditions), match->varnos);
	return true;
}
