/*
 * rules.h
 *	  Aggregation groups, and the cuboids that they allow.
 */
#ifndef CUBEEXT_RULES_H
#define CUBEEXT_RULES_H

#include "common/pg_prng.h"
#include "nodes/pg_list.h"

#include "lattice/dimset.h"

#define MAX_GROUPS 256

typedef enum GroupItemKind
{
	ITEM_PLAIN,
	ITEM_MANDATORY,
	ITEM_HIERARCHY,
	ITEM_JOINT
} GroupItemKind;

extern const char *const group_item_keywords[ITEM_JOINT + 1];

typedef struct GroupItem
{
	GroupItemKind kind;
	List *dimensions; /* their numbers, in the order written */
} GroupItem;

/* No dimension occurs twice in a group. */
typedef struct AggregationGroup
{
	List *items;
	int max_dimensions; /* MAX_DIMENSIONS when there is no limit */
} AggregationGroup;

extern AggregationGroup *group_of_all(int ndimensions);
extern DimSet group_dimensions(const AggregationGroup *group);

/* How many sets the group allows, using at most max_items of its optional items. */
extern double group_count(const AggregationGroup *group, int max_items);

/* Appends those sets. Check group_count() first. */
extern void group_enumerate(const AggregationGroup *group, int max_items, DimSets *sets);

/* Appends a random ascending chain of allowed sets, each with one more item than the last. */
extern void group_random_chain(const AggregationGroup *group, pg_prng_state *random, DimSets *sets);

#endif
