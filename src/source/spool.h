/*
 * spool.h
 *	  Rows of a column scan, set aside in temporary files by partition.
 */
#ifndef CUBEEXT_SPOOL_H
#define CUBEEXT_SPOOL_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "storage/buffile.h"

/* Both take a list of Column. A file is created on first use, in the buffer's context. */
extern void spool_write(BufFile **file, List *columns, int row, StringInfo buffer);

/* A RowFeed over a BufFile. */
extern int spool_read(void *file, List *columns);

extern void spool_rewind(BufFile *file);

#endif
