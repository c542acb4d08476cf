/*
 * model_query.c
 *	  Builds a Query over a model's base tables.
 *
 * It carries no privilege checks; its callers have made them.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"

#include "catalog/cube.h"
#include "catalog/model_query.h"

/* The operators *= and *< of records, which pg_operator_d.h does not name. */
#define RECORD_IMAGE_EQ_OP 3188
#define RECORD_IMAGE_LT_OP 3190

static Node *
add_entry(Query *query, RTEKind kind)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblRef *reference = makeNode(RangeTblRef);

	rte->rtekind = kind;
	rte->eref = makeAlias("model", NIL);
	query->rtable = lappend(query->rtable, rte);
	reference->rtindex = list_length(query->rtable);
	return (Node *) reference;
}

Node *
query_add_join(Query *query, Node *left, Node *right, JoinType type, List *conditions)
{
	JoinExpr *join = makeNode(JoinExpr);

	join->jointype = type;
	join->larg = left;
	join->rarg = right;
	join->quals = (Node *) make_ands_explicit(conditions);
	join->rtindex = ((RangeTblRef *) add_entry(query, RTE_JOIN))->rtindex;
	llast_node(RangeTblEntry, query->rtable)->jointype = type;
	return (Node *) join;
}

static List *
join_conditions(const ModelTable *lookup)
{
	List *conditions = NIL;

	foreach_ptr(JoinKey, key, lookup->join_keys)
		conditions = lappend(conditions, copyObject(key->condition));
	return conditions;
}

Query *
model_query(const Cube *cube, ModelJoins joins, List *filters)
{
	Query *query = makeNode(Query);
	Node *tables[MAX_MODEL_TABLES] = {0};

	/* A table that is left out keeps its place, so that the others keep their numbers. */
	for (int t = 0; t < cube->ntables; t++)
	{
		bool present = (joins.present >> t) & 1;

		tables[t] = add_entry(query, present ? RTE_RELATION : RTE_RESULT);
		if (present)
		{
			RangeTblEntry *rte = llast(query->rtable);

			rte->relid = cube->tables[t].relid;
			rte->relkind = cube->tables[t].relkind;
			rte->rellockmode = AccessShareLock;
			rte->inh = rte->relkind == RELKIND_PARTITIONED_TABLE;
			entry_check_nothing(rte, query);
		}
	}

	int first = pg_rightmost_one_pos32(joins.present);
	Node *from = tables[first];

	for (int t = first + 1; t < cube->ntables; t++)
		if ((joins.present >> t) & 1)
			from = query_add_join(query, from, tables[t],
								  (joins.inner >> t) & 1 ? JOIN_INNER : JOIN_LEFT,
								  join_conditions(&cube->tables[t]));
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree =
		makeFromExpr(list_make1(from), filters ? (Node *) make_ands_explicit(filters) : NULL);
	return query;
}

void
query_add_output(Query *query, Expr *expression)
{
	query->targetList =
		lappend(query->targetList,
				makeTargetEntry(expression, (AttrNumber) (list_length(query->targetList) + 1), NULL,
								false));
	query->hasAggs |= IsA(expression, Aggref);
}

static SortGroupClause *
add_group_clause(Query *query, Expr *key)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	query_add_output(query, key);
	clause->tleSortGroupRef = llast_node(TargetEntry, query->targetList)->ressortgroupref =
		list_length(query->targetList);
	query->groupClause = lappend(query->groupClause, clause);
	return clause;
}

void
query_add_key(Query *query, Expr *key)
{
	SortGroupClause *clause = add_group_clause(query, key);

	get_sort_group_operators(exprType((Node *) key), false, true, false, &clause->sortop,
							 &clause->eqop, NULL, &clause->hashable);
}

/* Only rows have operators that compare images, so each such key is repeated in one. */
void
query_group_by_images(Query *query)
{
	foreach_ptr(TargetEntry, entry, list_copy(query->targetList))
	{
		if (entry->ressortgroupref == 0 || image_decides_equality((Node *) entry->expr))
			continue;

		RowExpr *row = makeNode(RowExpr);
		SortGroupClause *clause = add_group_clause(query, (Expr *) row);

		row->args = list_make1(entry->expr);
		row->row_typeid = RECORDOID;
		row->colnames = list_make1(makeString("value"));
		row->location = -1;
		clause->eqop = RECORD_IMAGE_EQ_OP;
		clause->sortop = RECORD_IMAGE_LT_OP;
		llast_node(TargetEntry, query->targetList)->resjunk = true;
	}
}
