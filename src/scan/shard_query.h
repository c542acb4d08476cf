/*
 * shard_query.h
 *	  Runs a grouped query on each shard of a fact table.
 */
#ifndef CUBEEXT_SHARD_QUERY_H
#define CUBEEXT_SHARD_QUERY_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "utils/snapshot.h"
#include "utils/tuplestore.h"

/* As plain_query_collect(), but each shard gives its own groups. The query must be shippable. */
extern Tuplestorestate *shard_query_collect(Query *query, List *shards, ParamListInfo parameters,
											Snapshot snapshot, TupleTableSlot **slot);

#endif
