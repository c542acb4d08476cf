/*
 * allocations.c
 *	  Keeps palloc from hiding overflows, and uses after pfree, inside its large blocks.
 *
 * The linker's --wrap sends the library's calls of f to __wrap_f, and __real_f to f.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "ddl/statement.h"
#include "fuzz.h"

/* With blocks this small, aset.c gives its own block to anything over eight bytes. */
#define TINY_BLOCK 136

extern typeof(AllocSetContextCreateInternal) __real_AllocSetContextCreateInternal,
	__wrap_AllocSetContextCreateInternal;
extern typeof(statement_parse) __real_statement_parse, __wrap_statement_parse;

MemoryContext
__wrap_AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minContextSize,
									 Size initBlockSize, Size maxBlockSize)
{
	return __real_AllocSetContextCreateInternal(parent, name, 0, TINY_BLOCK, TINY_BLOCK);
}

MemoryContext
exact_context(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "exact", ALLOCSET_DEFAULT_SIZES);
}

/* The grammar would otherwise allocate in a context that the server made. */
CubeStatement *
__wrap_statement_parse(const char *text)
{
	MemoryContext caller = MemoryContextSwitchTo(exact_context());
	CubeStatement *statement = __real_statement_parse(exact_copy(text, strlen(text) + 1));

	MemoryContextSwitchTo(caller);
	return statement;
}

static void *
exact_allocation(Size size)
{
	MemoryContextCallback *callback = palloc_object(MemoryContextCallback);

	*callback = (MemoryContextCallback){free, malloc(size)};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return callback->arg;
}

void *
exact_copy(const void *data, Size size)
{
	return memcpy(exact_allocation(size), data, size);
}

Box *
exact_box(const void *data, Size size)
{
	Box *box = exact_allocation(sizeof(Box) + size);

	box->size = size;
	memcpy(box->data, data, size);
	return box;
}
