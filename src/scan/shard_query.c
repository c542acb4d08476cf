/*
 * shard_query.c
 *	  Deparses a grouped query, and has the shards run it if they would give the same.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "aggregate/formula.h"
#include "catalog/expression.h"
#include "catalog/shards.h"
#include "guarded.h"
#include "scan/cube_scan.h"
#include "scan/shard_check.h"
#include "scan/shard_query.h"
#include "settings.h"

typedef struct RemoteQuery
{
	List *outputs;
	Node *expressions;
	const char *head; /* the text before FROM */
	const char *tail;
} RemoteQuery;

typedef struct Folding
{
	Query *query;
	PlannerInfo *planner;
} Folding;

/* A value's text depends on settings, which differ on a shard. */
static bool
prints_value(Node *node, void *context)
{
	return node != NULL && (IsA(node, CoerceViaIO) || IsA(node, XmlExpr) ||
							expression_tree_walker(node, prints_value, context));
}

/* Constants stay as they are written: a shard's cube knows its dimensions by their spelling. */
static bool
needs_folding(Node *node)
{
	return node != NULL && is_fixed_for_scan(node) &&
		   (has_parameters(node) || contain_mutable_functions(node) || calls_user_function(node) ||
			prints_value(node, NULL));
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

/* SQL cannot spell the operator that compares images. A cast to text drops a bpchar's blanks. */
static char *
deparse_image(Node *key, const char *text)
{
	return getBaseType(exprType(key)) == BPCHAROID
			   ? psprintf("(%s)::text COLLATE \"C\", octet_length(%s)", text, text)
			   : psprintf("(%s)::text COLLATE \"C\"", text);
}

static RemoteQuery
deparse_query(const Query *query)
{
	Oid table = linitial_node(RangeTblEntry, query->rtable)->relid;
	Node *where = query->jointree->quals;
	RemoteQuery remote = {NIL, (Node *) list_make2(query->targetList, where)};
	StringInfo outputs = makeStringInfo();
	StringInfo keys = makeStringInfo();

	foreach_ptr(TargetEntry, entry, query->targetList)
	{
		Node *expression =
			entry->resjunk ? linitial(castNode(RowExpr, entry->expr)->args) : entry->expr;
		char *text = shard_deparse(table, expression);

		if (entry->ressortgroupref != 0)
			appendStringInfo(keys, "%s%s", keys->len > 0 ? ", " : " GROUP BY ",
							 entry->resjunk ? deparse_image(expression, text)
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

static char *
grouping_statement(const ShardScan *scan, Oid shard, const void *argument)
{
	const RemoteQuery *remote = argument;

	return psprintf("%s FROM %s%s", remote->head,
					shard_from_item(scan->fact_table, shard, remote->expressions), remote->tail);
}

static char *
same_statement(const ShardScan *scan, Oid shard, const void *text)
{
	return pstrdup(text);
}

/* Until the remote transaction ends. Takes SQL literals. */
static void
configure_shards(const ShardScan *scan, const char *zone, const char *rewrite)
{
	TupleTableSlot *slot;
	ShardRequest request = {
		same_statement,
		psprintf(
			"SELECT set_config('TimeZone', %s, true) || set_config('cubeext.rewrite', %s, true)",
			zone, rewrite),
		list_make1(makeNullConst(TEXTOID, -1, InvalidOid))};

	tuplestore_end(shard_scan_run(scan, request, &slot));
}

/* NULL if they would not give what the plain query does. */
static Tuplestorestate *
group_on_shards(const ShardScan *scan, RemoteQuery remote, TupleTableSlot **slot)
{
	ShardRequest request = {grouping_statement, &remote, remote.outputs};
	bool require = setting_rewrite == REWRITE_REQUIRE;
	bool needs_zone = contain_mutable_functions(remote.expressions);
	const char *difference = shard_find_difference(scan, remote.expressions);

	if (difference != NULL && require)
		refuse_under_require(difference, NULL);
	if (difference != NULL)
		return NULL;
	if (!require && !needs_zone)
		return shard_scan_run(scan, request, slot);

	/* postgres_fdw keeps its connections in GMT. */
	configure_shards(
		scan, needs_zone ? quote_literal_cstr(pg_get_timezone_name(session_timezone)) : "'GMT'",
		require ? "'require'" : "NULL");

	Tuplestorestate *rows = shard_scan_run(scan, request, slot);

	configure_shards(scan, "'GMT'", "NULL");
	return rows;
}

Tuplestorestate *
shard_query_collect(Query *query, List *shards, ParamListInfo parameters, Snapshot snapshot,
					TupleTableSlot **slot)
{
	Query *folded = with_values(query, parameters);
	Tuplestorestate *rows = NULL;

	if (folded != NULL)
	{
		ShardScan scan = shard_scan_plan(folded, shards, snapshot);

		rows = group_on_shards(&scan, deparse_query(folded), slot);
	}
	return rows ? rows : plain_query_collect(plain_query_plan(query), parameters, snapshot, slot);
}
