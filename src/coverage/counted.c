/*
 * counted.c
 *	  Reference counts, released by memory context callbacks, and so on error too.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "coverage/counted.h"

Counted *
counted_create(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext coverage", ALLOCSET_START_SMALL_SIZES);
	Counted *counted = MemoryContextAlloc(context, sizeof(Counted));

	*counted = (Counted){context};
	return counted;
}

static void
release(void *argument)
{
	Counted *counted = argument;

	if (--counted->holders == 0)
		MemoryContextDelete(counted->context);
}

void
counted_hold(Counted *counted, MemoryContext holder)
{
	MemoryContextCallback *callback = MemoryContextAlloc(holder, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){release, counted};
	MemoryContextRegisterResetCallback(holder, callback);
	if (counted->holders++ == 0)
		MemoryContextSetParent(counted->context, CacheMemoryContext);
}
