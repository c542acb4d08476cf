/*
 * capture.h
 *	  Logs the writes to a cube's tables.
 *
 * A writer evaluates no expression, and takes no lock that another waits on.
 * Rows are collected into batches, which go to the log when they are full or
 * their statement ends: in the subtransaction that wrote them, and under their
 * own command ID. So a snapshot sees a change in the log exactly when it sees
 * it in the table, unless it is used in the middle of the writing statement.
 */
#ifndef CUBEEXT_CAPTURE_H
#define CUBEEXT_CAPTURE_H

#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "catalog/cube.h"
#include "catalog/watch.h"

/* install.c. Holds off a table's writers, but only if its watch is missing or lacks a column. */
extern void capture_install(const Cube *cube);

/* The leaves that it would lock for that. */
extern List *capture_missing(const Cube *cube);

/* Call after ALTER TABLE, which may have disabled triggers on the table or its partitions. */
extern void capture_check_triggers(Oid relid);

/* Ends the use of all that was built from a leaf, or logged for it. */
extern void capture_break(Oid leaf);

/* Call after a table has gained a partition. */
extern void capture_adopt(Oid partition);

/* Ends the watch whose trigger has fired, and starts it anew if it was sound. */
extern void capture_truncate(const Watch *fired, Relation leaf);

/* insert_condition.c */
extern void insert_condition_init(void);
extern Node *insert_condition(const Watch *watch);

/* capture.c. A Capture is what one statement needs of a watch. */
typedef struct Capture Capture;

extern Capture *capture_prepare(Watch watch, Relation leaf);
extern void capture_insert(const Capture *capture, TupleTableSlot *row);
extern void capture_init(void);
extern void capture_flush(void);

/* A leaf whose changes this backend has made but not yet logged, or InvalidOid. */
extern Oid capture_lagging(const Cube *cube);

/* Called when a transaction that has logged changes commits. */
extern void (*capture_commit_hook)(void);

#endif
