/*
 * capture.h
 *	  Notices writes to a cube's tables.
 *
 * A transaction that writes to a model table adds a row to the cube's log. A
 * refresh deletes the rows that its snapshot sees, in the transaction that
 * publishes what it built from that snapshot. So a segment is exact for a
 * snapshot that sees it and sees no row in the log.
 *
 * What MVCC does not cover (TRUNCATE, a rewrite, disabled triggers, partition
 * DDL) changes the cube's signature instead, which holds for every snapshot.
 */
#ifndef CUBEEXT_CAPTURE_H
#define CUBEEXT_CAPTURE_H

#include "utils/snapshot.h"

#include "catalog/cube.h"

/* triggers.c. Installing holds off the table's writers, but only if a trigger is missing. */
extern void capture_install(const Cube *cube);

/* Call after ALTER TABLE, which may have rewritten or unwatched the table or its partitions. */
extern void capture_check_altered(Oid relid);

/* log.c */
extern void log_note_change(Oid log, Oid source);

/* Counts up to "limit" visible changes. A log that is gone counts as one. */
extern int64 log_count(Oid log, Snapshot snapshot, int64 limit);
extern void log_clear(Oid log, Snapshot snapshot);

#endif
