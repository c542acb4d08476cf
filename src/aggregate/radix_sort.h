/*
 * radix_sort.h
 *	  Sorts unsigned integers.
 */
#ifndef CUBEEXT_RADIX_SORT_H
#define CUBEEXT_RADIX_SORT_H

/* Also removes duplicates, and returns how many values are left. */
extern uint32 sort_unique(uint32 *values, uint32 count);

/*
 * The words must agree from bit "high" up. Those that also agree from bit "low" up
 * must be in order already. "spare" is as long as they are.
 */
extern void sort_words(uint64 *words, uint64 *spare, uint32 count, int low, int high);

#endif
