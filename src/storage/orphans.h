/*
 * orphans.h
 *	  Removes the files of segments whose transactions crashed.
 *
 * PostgreSQL leaves those for ever, and a build's can be large.
 */
#ifndef CUBEEXT_ORPHANS_H
#define CUBEEXT_ORPHANS_H

#include "utils/relcache.h"

/* Call on a relation that has just been created. */
extern void orphans_watch(Relation relation);

/* In this database. They go when the transaction commits, on standbys too. */
extern void orphans_remove(void);

#endif
