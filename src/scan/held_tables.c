/*
 * held_tables.c
 *	  Keeps a scan's later plans to the partitions and the user of its start.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "aggregate/formula.h"
#include "scan/held_tables.h"

static List *
tree_of(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION ? find_all_inheritors(rte->relid, AccessShareLock, NULL)
										: NIL;
}

HeldTables
held_tables_take(const Query *query)
{
	HeldTables held = {GetUserId()};

	foreach_ptr(RangeTblEntry, rte, query->rtable)
	{
		held.trees = lappend(held.trees, tree_of(rte));
		foreach_oid(table, (List *) llast(held.trees))
			if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
				held.open = lappend(held.open, table_open(table, NoLock));
	}
	return held;
}

void
held_tables_release(const HeldTables *held)
{
	foreach_ptr(RelationData, table, held->open)
		table_close(table, NoLock);
}

void
report_changed_partitions(Oid table)
{
	ereport(
		ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		errmsg("the partitions of \"%s\" have changed since the query began", get_rel_name(table)));
}

/* Unlike a WHERE, a security qual applies below outer joins. */
static void
keep_to_tree(RangeTblEntry *rte, int index, const List *tree)
{
	List *now = tree_of(rte);

	if (equal(now, tree))
		return;
	if (list_difference_oid(tree, now) != NIL)
		report_changed_partitions(rte->relid);
	foreach_oid(newer, list_difference_oid(now, tree))
	{
		Var *table = makeVar(index, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
		Const *oid =
			makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(newer), false, true);

		rte->securityQuals =
			lappend(rte->securityQuals, make_operation((Expr *) table, "<>", (Expr *) oid));
	}
}

Query *
held_tables_query(const HeldTables *held, Query *query)
{
	if (held->trees == NIL)
		return query;
	query = copyObject(query);
	for (int i = 0; i < list_length(held->trees); i++)
		keep_to_tree(list_nth(query->rtable, i), i + 1, list_nth(held->trees, i));

	/* That chooses the user mappings for shards. */
	Oid *user = entry_checked_as(linitial(query->rtable), query);

	if (!OidIsValid(*user))
		*user = held->user;
	return query;
}
