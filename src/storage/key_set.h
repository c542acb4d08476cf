/*
 * key_set.h
 *	  Which of a lookup's keys some fact rows refer to.
 *
 * It has the keys' hashes in order, so it may seem to hold a key that it does
 * not, but never the other way round. One that grows too large holds all keys.
 */
#ifndef CUBEEXT_KEY_SET_H
#define CUBEEXT_KEY_SET_H

#include "nodes/pg_list.h"

#include "aggregate/interner.h"
#include "storage/store.h"

/* A segment has one of each for each lookup. */
typedef enum KeySetKind
{
	KEYS_REFERENCED,
	KEYS_ORPHANED, /* those of them that matched no row */
	KEY_SET_KINDS
} KeySetKind;

typedef struct KeySet
{
	Extent hashes;
	uint64 holds_all;
} KeySet;

static inline int
key_set_number(int table, KeySetKind kind)
{
	return (table - 1) * KEY_SET_KINDS + (int) kind;
}

/* What is kept of a join key's hash. */
static inline uint32
key_set_hash(uint64 hash)
{
	return hash >> 32;
}

/* Collects hashes. Zeros make an empty one. */
typedef struct KeySetBuilder
{
	bool holds_all;
	Interner *hashes;
} KeySetBuilder;

/* These allocate in the current context. */
extern void key_set_add(KeySetBuilder *builder, KeySetKind kind, const uint32 *hashes, int count);
extern void key_set_add_stored(KeySetBuilder *builder, KeySetKind kind, Store *store, KeySet set);

/* Leaves the builder without hashes. */
extern KeySet key_set_write(KeySetBuilder *builder, Store *store);

extern bool key_set_has_any(Store *store, KeySet set, List *hashes);

#endif
