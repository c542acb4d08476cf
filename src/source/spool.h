/*
 * spool.h
 *	  Rows of a column scan, set aside in temporary files by partition.
 */
#ifndef CUBEEXT_SPOOL_H
#define CUBEEXT_SPOOL_H

#include "nodes/pg_list.h"
#include "storage/buffile.h"

/* Both take a list of Column. A file is created on first use. */
extern void spool_write(BufFile **file, List *columns, int row, MemoryContext context);

/* Fills a batch, allocating in the current context. Returns its rows, or 0 at the end. */
extern int spool_read(BufFile *file, List *columns);

extern void spool_rewind(BufFile *file);

#endif
