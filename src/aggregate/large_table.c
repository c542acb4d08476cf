/*
 * large_table.c
 *	  Asks for huge pages: on small ones, probes mostly wait for address translation.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "aggregate/large_table.h"

#define CACHE_LINE 64
#define HUGE_PAGE_SIZE ((Size) 2 * 1024 * 1024)

void *
large_table_allocate(MemoryContext context, Size size)
{
	char *chunk = MemoryContextAllocHuge(context, size + CACHE_LINE);

	/* A slot across two lines would miss the cache even after its prefetch. */
	char *table = (char *) TYPEALIGN(CACHE_LINE, chunk + sizeof(chunk));

	((char **) table)[-1] = chunk;

#ifdef MADV_HUGEPAGE
	char *first = (char *) TYPEALIGN(HUGE_PAGE_SIZE, table);

	if (first + HUGE_PAGE_SIZE <= table + size)
		(void) madvise(first, TYPEALIGN_DOWN(HUGE_PAGE_SIZE, table + size - first), MADV_HUGEPAGE);
#endif
	return memset(table, 0, size);
}

void
large_table_free(void *table)
{
	pfree(((char **) table)[-1]);
}
