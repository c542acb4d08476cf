/*
 * store.h
 *	  Append-only bytes, in a segment's pages or in temporary files.
 */
#ifndef CUBEEXT_STORE_H
#define CUBEEXT_STORE_H

#include "lib/stringinfo.h"
#include "storage/fileset.h"
#include "utils/relcache.h"

/* Decoders load whole words, so buffers have this many readable bytes after their end. */
#define READ_SLACK 8

/* Some stored bytes, with what is needed to find and check them. */
typedef struct Extent
{
	uint64 address;
	uint32 size;
	uint32 checksum;
} Extent;

typedef struct Store
{
	uint64 (*append)(struct Store *store, const char *data, Size size);
	void (*read)(struct Store *store, uint64 address, Size size, char *data);
	Relation relation; /* NULL for temporary files */
} Store;

extern uint32 store_checksum(const char *data, Size size);

extern Extent store_put(Store *store, const void *data, Size size);

/* Returns the checked bytes in the current memory context. */
extern void *store_get(Store *store, Extent extent);

/* Unless "sound", raises an error that names the cube and the cure. */
#define store_check(store, sound, what) (likely(sound) ? (void) 0 : store_damaged(store, what))
/* An error context callback, for damage that the server finds before we do. */
extern void store_explain_damage(void *store);

pg_noreturn extern void store_damaged(const Store *store, const char *what);

/* A segment's name is this and its cube's OID, which lets an error name the cube. */
#define SEGMENT_PREFIX "segment_"

/* pages.c. Several processes may append at once. pages_finish() logs the last page. */
extern Store *pages_open(Relation relation);
extern uint64 pages_size(Store *store);
extern void pages_finish(Store *store);

/* Starts to bring a few pages' worth of bytes into the processor's cache. */
extern void pages_prefetch(Store *store, uint64 start, Size size);

/* memory.c. It lasts as long as the current context. */
extern Store *memory_open(void);
extern const StringInfoData *memory_bytes(const Store *store);

/* spill.c. Appends go to file "number" of the set, and any of its files can be read. */
extern Store *spill_open_shared(FileSet *files, int number);
extern Store *spill_open_private(void);
extern void spill_close(Store *store);

#endif
