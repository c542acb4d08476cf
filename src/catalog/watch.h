/*
 * watch.h
 *	  A watch: the two triggers on one leaf, for one table of one cube.
 *
 * The row trigger's arguments hold the watch's state. Its token names an
 * unbroken time in which every write to the leaf was logged; segments and log
 * rows say which tokens they are of. TRUNCATE starts a new one. The seal is a
 * hash over the xmin of both triggers' rows and of the leaf's attachments, so
 * it breaks when a trigger is disabled or the leaf is detached.
 */
#ifndef CUBEEXT_WATCH_H
#define CUBEEXT_WATCH_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

/* A column by its number in the model's table, and in the leaf. */
typedef struct WatchedColumn
{
	AttrNumber number;
	AttrNumber in_leaf;
	bool logged; /* else only a change of it is */
} WatchedColumn;

typedef struct Watch
{
	Oid log;
	int table; /* of the model */
	uint64 model_identity;
	uint64 token; /* zero once it is broken */
	uint64 seal;
	bool began_empty; /* so the log has had every row of the leaf */
	int ncolumns;
	WatchedColumn *columns;

	/* From the catalog */
	Oid row_trigger;
	Oid truncate_trigger;
	bool enabled; /* both, in every replication role */
	TransactionId row_xmin;
	TransactionId truncate_xmin;
	bool frozen;
} Watch;

/* The watches on a relation for one log, or for all if that is InvalidOid. */
extern List *watches_on(Oid relid, Oid log);
extern Watch *watch_find(Oid relid, Oid log, int table);
extern bool watch_is_sound(const Watch *watch, Oid relid);

/* Both triggers have the same arguments, of which only the first two stay current in the one for
 * TRUNCATE. */
extern List *watch_arguments(const Watch *watch);
extern Watch watch_from_arguments(char *const *arguments);

/* Seals the watch, and writes it to its row trigger. */
extern void watch_store(Watch *watch, Oid relid);

#endif
