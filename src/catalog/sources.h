/*
 * sources.h
 *	  The relations that hold a model's rows, and the triggers that watch them.
 *
 * These read the catalogs without locking any table, so a query never waits
 * for a lookup that it does not use.
 */
#ifndef CUBEEXT_SOURCES_H
#define CUBEEXT_SOURCES_H

#include "catalog/cube.h"

typedef struct CaptureTrigger
{
	Oid oid;
	Oid log;
	bool for_rows; /* else for TRUNCATE */
	bool always;   /* enabled in every replication role */
	TransactionId xmin;
} CaptureTrigger;

/* Fills table->leaves, or refuses a table whose writes cannot all be seen. */
extern bool sources_find_leaves(Cube *cube, ModelTable *table);

/* The leaves of all the model's tables, each once. */
extern List *sources_leaves(const Cube *cube);

/* A relation's capture triggers for one log, or for all if that is InvalidOid. */
extern List *sources_triggers(Oid relid, Oid log);

/* Changes whenever a write might have gone unseen; 0 while one can. */
extern uint64 sources_signature(const Cube *cube, uint64 model_identity);

#endif
