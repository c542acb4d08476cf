/*
 * parallel_call.h
 *	  What builds and scans have in common when they call on parallel workers.
 *
 * The workers show the leader's statement, and their buffer and WAL usage counts as its own.
 */
#ifndef CUBEEXT_PARALLEL_CALL_H
#define CUBEEXT_PARALLEL_CALL_H

#include "access/parallel.h"
#include "storage/shm_toc.h"

/* A copy of the data goes to shared memory. Without data, it starts as zeros. */
typedef struct SharedPart
{
	uint32 key;
	const void *data;
	Size size;
} SharedPart;

/* Enters parallel mode. The caller launches the workers. */
extern ParallelContext *parallel_call_begin(const char *function, int workers,
											const SharedPart *parts, int nparts);

/* Raises the error of a worker that has failed. */
extern void parallel_call_wait(ParallelContext *context);
extern void parallel_call_end(ParallelContext *context);

/* A worker's function starts and ends with these. */
extern void parallel_worker_begin(shm_toc *toc);
extern void parallel_worker_end(shm_toc *toc);

#endif
