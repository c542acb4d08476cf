/*
 * lookup_changes.h
 *	  Judges whether logged changes to lookups have made a segment stale.
 *
 * A new key matters only to a segment with an orphan that it matches. A row that
 * is updated, deleted or given a twin matters to those that refer to its key.
 */
#ifndef CUBEEXT_LOOKUP_CHANGES_H
#define CUBEEXT_LOOKUP_CHANGES_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "catalog/cube.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "storage/segment.h"

/* The hashes of the keys to which one kind of thing has happened. */
typedef struct LookupChange
{
	int key_set; /* a segment is affected if this one has any of them */
	List *hashes;
	bool any_key; /* the hashes are not known */
	Staleness effect;
} LookupChange;

/* Returns LookupChanges. Unless "trusted", it calls no function that a user has defined. */
extern List *lookup_changes_read(const Cube *cube, const LogEntries *entries, Snapshot snapshot,
								 bool trusted);

/* Adds their effect on the segment, and says whether there is any. */
extern bool lookup_changes_judge(List *changes, OpenSegment open, Staleness *stale);

#endif
