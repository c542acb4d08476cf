/*
 * held_tables.h
 *	  The base tables as they were when a scan began.
 *
 * A cursor may plan its reading of them much later, and must get what a plan
 * made at its start would have given.
 */
#ifndef CUBEEXT_HELD_TABLES_H
#define CUBEEXT_HELD_TABLES_H

#include "nodes/parsenodes.h"

typedef struct HeldTables
{
	Oid user;
	List *trees; /* for each range table entry, the OIDs of it and its partitions */
	List *open;
} HeldTables;

/* Until they are released, the query's tables cannot be truncated or altered. */
extern HeldTables held_tables_take(const Query *query);
extern void held_tables_release(const HeldTables *held);

/* A copy that leaves out newer partitions. It is an error if one has been detached. */
extern Query *held_tables_query(const HeldTables *held, Query *query);

extern void report_changed_partitions(Oid table);

#endif
