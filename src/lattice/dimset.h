/*
 * dimset.h
 *	  Sets of a cube's keys.
 *
 * The declared dimensions come first. The hidden keys follow: join keys for
 * DERIVED dimensions, and a "matched" flag per lookup.
 */
#ifndef CUBEEXT_DIMSET_H
#define CUBEEXT_DIMSET_H

#include "nodes/pg_list.h"
#include "port/pg_bitutils.h"

#define MAX_DIMENSIONS 64
#define MAX_KEYS 128

typedef uint128 DimSet;

static inline DimSet
dimset_of(int member)
{
	return (DimSet) 1 << member;
}

/* The members 0 .. count - 1. */
static inline DimSet
dimset_first(int count)
{
	return (unsigned) count >= MAX_KEYS ? ~(DimSet) 0 : dimset_of(count) - 1;
}

static inline bool
dimset_has(DimSet set, int member)
{
	return (set & dimset_of(member)) != 0;
}

static inline bool
dimset_within(DimSet part, DimSet whole)
{
	return (part & ~whole) == 0;
}

static inline int
dimset_size(DimSet set)
{
	return pg_popcount64((uint64) set) + pg_popcount64((uint64) (set >> 64));
}

/* The smallest member that is at least "from", or -1. */
static inline int
dimset_next(DimSet set, int from)
{
	set &= ~dimset_first(from);
	if ((uint64) set != 0)
		return pg_rightmost_one_pos64((uint64) set);
	return set != 0 ? 64 + pg_rightmost_one_pos64((uint64) (set >> 64)) : -1;
}

#define foreach_member(member, set) \
	for (int member = dimset_next(set, 0); (member) >= 0; (member) = dimset_next(set, (member) + 1))

extern List *dimset_members(DimSet set);

/* A growing array of sets. */
typedef struct DimSets
{
	int count;
	int capacity;
	DimSet *sets;
} DimSets;

extern void dimsets_add(DimSets *list, DimSet set);
extern bool dimsets_contain(const DimSets *list, DimSet set);

/* Sorts wider sets first, so that each follows its supersets, and drops duplicates. */
extern void dimsets_normalize(DimSets *list);
extern int dimset_compare(DimSet a, DimSet b);

#endif
