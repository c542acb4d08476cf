/*
 * coverage.h
 *	  What a cube can answer from under a snapshot.
 *
 *	answer = the layers of the regions that cover it
 *		   + the logged changes that it sees, within those regions
 *		   + the base tables' rows of every other region
 */
#ifndef CUBEEXT_COVERAGE_H
#define CUBEEXT_COVERAGE_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "catalog/cube.h"
#include "coverage/pending.h"

typedef struct Coverage
{
	const char *gap; /* if set, nothing is covered, and this says why, after "the cube" */
	List *regions;	 /* with the staleness that pending changes add */
	List *pending;	 /* PendingParts */
	int64 pending_rows;
} Coverage;

/*
 * The result lasts as long as the current context. It never waits for a lock on
 * a lookup, and calls no function of a user's that the needs do not have. With
 * a NULL layout nothing is needed, and the pending fact rows may be left out.
 */
extern Coverage coverage_get(const Cube *cube, Needs needs, Snapshot snapshot);

#endif
