/*
 * shard_query.c
 *	  Sends our own SQL through postgres_fdw's scans.
 *
 * Its connections are the ones that see this transaction's writes, with the same
 * remote snapshots as a plain query. So the planner makes a scan of the fact
 * table, which also prunes the partitions, and each ForeignScan is given another
 * statement and other columns. The Append above them runs them all at once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "aggregate/formula.h"
#include "guarded.h"
#include "scan/cube_scan.h"
#include "scan/shard_query.h"
#include "settings.h"

#define FETCH_ROWS 10000

typedef struct RemoteQuery
{
	Oid fact_table;
	List *outputs;
	Node *reads;	  /* all its expressions; NULL if it reads no table */
	const char *head; /* the text before FROM */
	const char *tail;
	List *rtable;
} RemoteQuery;

typedef struct Folding
{
	Query *query;
	PlannerInfo *planner;
} Folding;

/* Constants stay as they are written, since a shard's cube knows its dimensions by their spelling.
 */
static bool
needs_folding(Node *node)
{
	return node != NULL && is_fixed_for_scan(node) &&
		   (has_parameters(node) || contain_mutable_functions(node) || calls_user_function(node));
}

static Node *
fold_parameters(Node *node, PlannerInfo *planner)
{
	if (needs_folding(node))
		return estimate_expression_value(planner, node);
	return expression_tree_mutator(node, fold_parameters, planner);
}

static bool
is_unfolded(Node *node, void *context)
{
	return needs_folding(node) || expression_tree_walker(node, is_unfolded, context);
}

static void
fold_query(void *argument)
{
	Folding *folding = argument;
	Query *query = folding->query;

	query->targetList = (List *) fold_parameters((Node *) query->targetList, folding->planner);
	query->jointree->quals = fold_parameters(query->jointree->quals, folding->planner);
}

/* NULL if a value cannot be had. If that is an error, the query may never reach it. */
static Query *
with_values(Query *query, ParamListInfo parameters)
{
	Folding folding = {copyObject(query), makeNode(PlannerInfo)};

	folding.planner->glob = makeNode(PlannerGlobal);
	folding.planner->glob->boundParams = parameters;
	if (is_unfolded((Node *) list_make2(query->targetList, query->jointree->quals), NULL) &&
		(IsInParallelMode() || run_guarded(fold_query, &folding) != NULL))
		return NULL;
	query = folding.query;
	return is_unfolded((Node *) list_make2(query->targetList, query->jointree->quals), NULL)
			   ? NULL
			   : query;
}

/* A key's image is its text: SQL cannot spell the operator that a local query groups by. */
static RemoteQuery
deparse_query(const Query *query)
{
	Oid table = linitial_node(RangeTblEntry, query->rtable)->relid;
	Node *where = query->jointree->quals;
	RemoteQuery remote = {table, NIL, (Node *) list_make2(query->targetList, where)};
	StringInfo outputs = makeStringInfo();
	StringInfo keys = makeStringInfo();

	foreach_ptr(TargetEntry, entry, query->targetList)
	{
		Node *expression =
			entry->resjunk ? linitial(castNode(RowExpr, entry->expr)->args) : entry->expr;
		char *text = shard_deparse(table, expression);

		if (entry->ressortgroupref != 0)
			appendStringInfo(keys, "%s%s", keys->len > 0 ? ", " : " GROUP BY ",
							 entry->resjunk ? psprintf("(%s)::text COLLATE \"C\"", text)
											: psprintf("%d", entry->resno));
		if (entry->resjunk)
			continue;
		appendStringInfo(outputs, "%s%s", remote.outputs ? ", " : "SELECT ", text);
		remote.outputs = lappend(remote.outputs, expression);
	}
	remote.head = outputs->data;
	remote.tail = psprintf("%s%s%s", where ? " WHERE " : "",
						   where ? shard_deparse(table, where) : "", keys->data);
	return remote;
}

/* With no varno, NULLs of the outputs' types. */
static List *
output_list(const RemoteQuery *remote, int varno)
{
	List *entries = NIL;

	foreach_ptr(Node, output, remote->outputs)
	{
		AttrNumber number = (AttrNumber) (foreach_current_index(output) + 1);
		Expr *column =
			varno ? (Expr *) makeVar(varno, number, exprType(output), -1, exprCollation(output), 0)
				  : (Expr *) makeNullConst(exprType(output), -1, exprCollation(output));

		entries = lappend(entries, makeTargetEntry(column, number, NULL, false));
	}
	return entries;
}

/* The private list is postgres_fdw's: the statement, the columns that it gives, and a fetch size.
 */
static void
redirect_scan(ForeignScan *scan, const RemoteQuery *remote)
{
	Oid shard = rt_fetch(scan->scan.scanrelid, remote->rtable)->relid;
	List *columns = NIL;
	char *statement =
		remote->reads
			? psprintf("%s FROM %s%s", remote->head,
					   shard_from_item(remote->fact_table, shard, remote->reads), remote->tail)
			: pstrdup(remote->head);

	for (int i = 1; i <= list_length(remote->outputs); i++)
		columns = lappend_int(columns, i);
	scan->scan.scanrelid = 0;
	scan->scan.plan.targetlist = output_list(remote, INDEX_VAR);
	scan->scan.plan.qual = scan->fdw_exprs = scan->fdw_recheck_quals = NIL;
	scan->fdw_scan_tlist = output_list(remote, 0);
	scan->fdw_private = list_make3(makeString(statement), columns, makeInteger(FETCH_ROWS));
}

static void
redirect(Plan *plan, const RemoteQuery *remote)
{
	if (IsA(plan, ForeignScan))
	{
		redirect_scan((ForeignScan *) plan, remote);
		return;
	}
	if (IsA(plan, Append))
	{
		((Append *) plan)->nasyncplans = 0;
		foreach_ptr(Plan, child, ((Append *) plan)->appendplans)
		{
			child->async_capable = IsA(child, ForeignScan);
			((Append *) plan)->nasyncplans += child->async_capable;
			redirect(child, remote);
		}
	}
	else if (!IsA(plan, Result))
		elog(ERROR, "a scan of shards has a node of type %d", (int) nodeTag(plan));
	else if (plan->lefttree != NULL)
		redirect(plan->lefttree, remote);
	plan->targetlist = output_list(remote, IsA(plan, Append) || plan->lefttree ? OUTER_VAR : 0);
}

static Tuplestorestate *
run_on_shards(const PlannedStmt *scan, RemoteQuery remote, Snapshot snapshot, TupleTableSlot **slot)
{
	PlannedStmt *plan = copyObject(unconstify(PlannedStmt *, scan));

	remote.rtable = plan->rtable;
	redirect(plan->planTree, &remote);
	return plain_query_collect(plan, NULL, snapshot, slot);
}

/* Until the remote transaction ends. Takes SQL literals. */
static void
configure_shards(const PlannedStmt *scan, Snapshot snapshot, const char *zone, const char *rewrite)
{
	RemoteQuery remote = {.outputs = list_make1(makeNullConst(TEXTOID, -1, InvalidOid))};
	TupleTableSlot *slot;

	remote.head = psprintf(
		"SELECT set_config('TimeZone', %s, true) || set_config('cubeext.rewrite', %s, true)", zone,
		rewrite);
	tuplestore_end(run_on_shards(scan, remote, snapshot, &slot));
}

Tuplestorestate *
shard_query_collect(Query *query, ParamListInfo parameters, Snapshot snapshot,
					TupleTableSlot **slot)
{
	Query *folded = with_values(query, parameters);

	if (folded == NULL)
		return plain_query_collect(plain_query_plan(query), parameters, snapshot, slot);

	RemoteQuery remote = deparse_query(folded);
	bool require = setting_rewrite == REWRITE_REQUIRE;
	bool configures = require || contain_mutable_functions(remote.reads);

	folded->targetList = folded->groupClause = NIL;
	folded->hasAggs = false;

	const PlannedStmt *scan = plain_query_plan(folded);

	if (configures)
		configure_shards(scan, snapshot, quote_literal_cstr(pg_get_timezone_name(session_timezone)),
						 require ? "'require'" : "NULL");

	Tuplestorestate *rows = run_on_shards(scan, remote, snapshot, slot);

	/* As postgres_fdw leaves them. */
	if (configures)
		configure_shards(scan, snapshot, "'GMT'", "NULL");
	return rows;
}
