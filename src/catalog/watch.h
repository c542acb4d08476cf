/*
 * watch.h
 *	  A watch: the triggers on one leaf, for one table of one cube.
 *
 * The update trigger's arguments hold the watch's state. Its token names an
 * unbroken time in which every write to the leaf was logged; segments and log
 * rows say which tokens they are of. TRUNCATE starts a new one. The seal is a
 * hash over the xmin of the triggers' rows and of the leaf's attachments, so
 * it breaks when a trigger is disabled or the leaf is detached.
 */
#ifndef CUBEEXT_WATCH_H
#define CUBEEXT_WATCH_H

#include "access/attnum.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* A column by its number in the model's table, and in the leaf. */
typedef struct WatchedColumn
{
	AttrNumber number;
	AttrNumber in_leaf;
	bool logged; /* else only a change of it is */
} WatchedColumn;

typedef enum WatchTrigger
{
	ON_UPDATE, /* and on DELETE */
	ON_INSERT,
	ON_TRUNCATE,
	WATCH_TRIGGERS
} WatchTrigger;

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
	Oid triggers[WATCH_TRIGGERS];
	TransactionId xmins[WATCH_TRIGGERS];
	bool enabled; /* all, in every replication role */
	bool frozen;
} Watch;

/* The watches on a relation for one log, or for all if that is InvalidOid. */
extern List *watches_on(Oid relid, Oid log);
extern Watch *watch_find(Oid relid, Oid log, int table);
extern bool watch_is_sound(const Watch *watch, Oid relid);

/* Takes the columns that it has out of a set, in place. */
extern Bitmapset *watch_lacks(const Watch *watch, Bitmapset *columns);

/* All its triggers start with these. In the other two, only the log and the table stay true. */
extern List *watch_arguments(const Watch *watch);
extern Watch watch_named_by(char *const *arguments); /* has only those two */
extern Watch watch_from_arguments(char *const *arguments);

/* The same from the relation cache. False if there is no such watch. */
extern bool watch_from_relation(Relation leaf, Oid log, int table, Watch *watch);

/* Seals the watch, and writes it to its update trigger. */
extern void watch_store(Watch *watch, Oid relid);

#endif
