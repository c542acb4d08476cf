/*
 * cube_scan.h
 *	  The CubeScan plan node.
 *
 * A CubeScan always equals one plain query,
 *
 *		SELECT keys, aggregates FROM star WHERE filter GROUP BY keys
 *
 * and runs that very query for whatever the cube does not cover.
 *
 * It reaches the planner as a call of cubeext.cube_scan() in FROM. Its
 * expressions are the call's arguments, so the planner folds them, records
 * their dependencies and turns outer references into parameters. In them, a
 * dimension is a Var for the scan's own column.
 */
#ifndef CUBEEXT_CUBE_SCAN_H
#define CUBEEXT_CUBE_SCAN_H

#include "nodes/extensible.h"
#include "tcop/dest.h"

#include "aggregate/measure.h"
#include "catalog/cube.h"
#include "catalog/model_query.h"
#include "storage/segment.h"

typedef enum ColumnKind
{
	COLUMN_FILTERED,   /* a dimension that only the scan's own expressions read */
	COLUMN_GROUPED,	   /* a dimension that is a key of the output */
	COLUMN_EXPRESSION, /* a key computed from dimensions */
	COLUMN_MEASURE
} ColumnKind;

typedef struct ScanColumn
{
	ColumnKind kind;
	uint64 identity; /* of a dimension */
	uint32 tables;	 /* likewise */
	int32 key;		 /* likewise, in the cube as it was when the query was planned */
	Measure measure;
	bool only_stands_in; /* a time bucket that is read for its raw column, and never for itself */
} ScanColumn;

/* The first key of the query's ORDER BY, if it has a LIMIT and that is a measure. */
typedef struct ScanOrder
{
	AttrNumber column; /* from 1; or 0 */
	bool descending;
	bool nulls_first;
} ScanOrder;

/* Flat, so that a plan can hold it as a bytea. The AccumulatorSpecs follow the columns. */
typedef struct ScanSpec
{
	int32 varlena_header;
	Oid cube;
	uint64 model_identity;
	ModelJoins joins;
	bool bounds_segments; /* its filter lacks the bounds on the segment column, which is no
							 dimension */
	bool partial;		  /* a key may come out more than once, for the query above to regroup */
	bool sharded;
	bool
		repeats; /* a group comes once for each of its rows; the copies have the measures of none */
	uint32 keys_from_lookups; /* a bit per lookup whose key stands for the foreign key, unjoined */
	ScanOrder order;
	int ncolumns;
	int naccumulators;
	ScanColumn columns[FLEXIBLE_ARRAY_MEMBER];
} ScanSpec;

static inline bool
column_is_dimension(const ScanColumn *column)
{
	return column->kind == COLUMN_FILTERED || column->kind == COLUMN_GROUPED;
}

/* What the rewrite asks for. */
typedef struct ScanRequest
{
	ScanSpec *spec;
	List *vars;	 /* for each column */
	List *names; /* likewise, as Strings */
	Expr *filter;
	List *keys;			  /* one for each COLUMN_EXPRESSION */
	List *limit;		  /* with an order: the expressions that add up to the rows wanted */
	List *subqueries;	  /* what the placeholders in all of these stand for */
	Query *plain;		  /* has the columns that are not COLUMN_FILTERED, in order */
	List *bucket_uses;	  /* see buckets.h */
	const char *timezone; /* if the dimensions hold only in one */
	double scanned_rows;
	double output_rows;
	Cost evaluation_cost; /* of the filter and the keys */
} ScanRequest;

/* plan.c */
extern void cube_scan_init(void);
extern Cost scan_cost(double rows); /* of reading them from a cuboid */
extern ScanSpec *scan_spec_create(const ScanSpec *header, List *columns, const StateLayout *layout);
extern StateLayout *scan_spec_layout(const ScanSpec *spec);

/* Does it have a Param, or a column of an outer query? */
extern bool has_parameters(Node *expression);

/* A Param in place of a scalar subquery, so that it is run once for all that need its value. */
extern Node *cube_scan_placeholder(ScanRequest *request, SubLink *subquery);

/* It must become the first entry of its query's range table. */
extern RangeTblEntry *cube_scan_entry(ScanRequest *request);

/* The parts of a CustomScan's custom_private and custom_exprs. */
enum
{
	PRIVATE_SPEC,
	PRIVATE_PLAIN_QUERY,
	PRIVATE_BUCKET_USES,
	PRIVATE_TIMEZONE
};

enum
{
	EXPRS_FILTERS,
	EXPRS_KEYS,
	EXPRS_LIMIT,
	EXPRS_PARAMETERS /* the values of the plain query's $1, $2, ... */
};

/* node.c */
extern const CustomScanMethods cube_scan_methods;

/*
 * If the node is a CubeScan that has begun and takes no row from its cube: why,
 * after "the cube".
 */
extern const char *cube_scan_refusal(const PlanState *node);

/* plain_query.c. Runs a query that the rewrite must leave alone, as part of the current command. */
extern bool planning_plain_query(const Query *query);
extern PlannedStmt *plain_query_plan(Query *query);

/* For any plan that only reads. */
extern void execute_plan(PlannedStmt *plan, const char *text, ParamListInfo parameters,
						 Snapshot snapshot, DestReceiver *destination);

/* Gives its rows, and a slot for reading them. */
extern Tuplestorestate *plain_query_collect(PlannedStmt *plan, ParamListInfo parameters,
											Snapshot snapshot, TupleTableSlot **slot);

/* The same for a query that reads named tuplestores. */
extern Tuplestorestate *plain_query_collect_in(QueryEnvironment *environment, PlannedStmt *plan,
											   ParamListInfo parameters, Snapshot snapshot,
											   TupleTableSlot **slot);

#endif
