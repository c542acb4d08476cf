/*
 * groups.h
 *	  GROUP BY on codes, in memory.
 *
 * Rows are added, the groups are sorted and read, and the table is reset.
 */
#ifndef CUBEEXT_GROUPS_H
#define CUBEEXT_GROUPS_H

#include "aggregate/batch.h"

typedef struct Groups Groups;

/* "memory" is what groups_full() compares with; nothing stops a caller from adding more. */
extern Groups *groups_create(const RowShape *shape, Size memory);
extern void groups_destroy(Groups *groups);
extern void groups_reset(Groups *groups);

/* Every code to come is below its key's cardinality. Call again whenever one grows. */
extern void groups_set_cardinalities(Groups *groups, const uint32 *cardinalities);

/* Numbers the rows' groups. New groups count up from groups_count(), in row order. */
extern void groups_find(Groups *groups, const uint32 *const *keys, int rows, uint32 *ids);
extern void groups_add(Groups *groups, const Batch *batch);

extern uint32 groups_count(const Groups *groups);
extern Size groups_memory(const Groups *groups);
extern bool groups_full(const Groups *groups);

/* Sets used[code] for each code of the key that is in some group. */
extern void groups_mark_codes(const Groups *groups, int key, uint32 cardinality, bool *used);
extern void groups_mark_members(const Groups *groups, int roster, bool *used);

/* Before sorting: key i becomes the former key order[i], with codes mapped by recodes[i]. */
extern void groups_recode(Groups *groups, const int *order, uint32 *const *recodes,
						  const uint32 *cardinalities);

/* The next groups in key order, or NULL at the end. Valid until the next call. */
extern const Batch *groups_next(Groups *groups);

#endif
