/*
 * upkeep.h
 *	  What a worker does for a database's cubes when it has no job.
 */
#ifndef CUBEEXT_UPKEEP_H
#define CUBEEXT_UPKEEP_H

/* Call outside a transaction. Asks the launcher for the next round. */
extern void upkeep_run(void);

/* Transactions for a worker, with a snapshot. */
extern void worker_begin(void);
extern void worker_commit(void);

#endif
