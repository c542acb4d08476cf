/*
 * large_table.h
 *	  Memory for a table that is probed at random.
 */
#ifndef CUBEEXT_LARGE_TABLE_H
#define CUBEEXT_LARGE_TABLE_H

/* Zeroed, and of any size. */
extern void *large_table_allocate(MemoryContext context, Size size);
extern void large_table_free(void *table);

#endif
