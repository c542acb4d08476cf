/*
 * rules.c
 *	  Counts, lists and samples the sets that an aggregation group allows.
 *
 * Apart from the mandatory ones, each item is left out or taken in one of its
 * forms: a hierarchy has a form per level, and any other item has one.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lattice/rules.h"

const char *const group_item_keywords[] = {"PLAIN", "MANDATORY", "HIERARCHY", "JOINT"};

static int
item_forms(const GroupItem *item)
{
	if (item->kind == ITEM_MANDATORY)
		return 0;
	return item->kind == ITEM_HIERARCHY ? list_length(item->dimensions) : 1;
}

static DimSet
item_prefix(const GroupItem *item, int length)
{
	DimSet set = 0;

	for (int i = 0; i < length; i++)
		set |= dimset_of(list_nth_int(item->dimensions, i));
	return set;
}

static DimSet
item_whole(const GroupItem *item)
{
	return item_prefix(item, list_length(item->dimensions));
}

static DimSet
item_form(const GroupItem *item, int form)
{
	return item->kind == ITEM_HIERARCHY ? item_prefix(item, form + 1) : item_whole(item);
}

static DimSet
group_mandatory(const AggregationGroup *group)
{
	DimSet set = 0;

	foreach_ptr(GroupItem, item, group->items)
		if (item->kind == ITEM_MANDATORY)
			set |= item_whole(item);
	return set;
}

AggregationGroup *
group_of_all(int ndimensions)
{
	AggregationGroup *group = palloc0_object(AggregationGroup);

	group->max_dimensions = MAX_DIMENSIONS;
	for (int i = 0; i < ndimensions; i++)
	{
		GroupItem *item = palloc_object(GroupItem);

		*item = (GroupItem){ITEM_PLAIN, list_make1_int(i)};
		group->items = lappend(group->items, item);
	}
	return group;
}

DimSet
group_dimensions(const AggregationGroup *group)
{
	DimSet set = 0;

	foreach_ptr(GroupItem, item, group->items)
		set |= item_whole(item);
	return set;
}

double
group_count(const AggregationGroup *group, int max_items)
{
	double ways[MAX_DIMENSIONS + 1] = {1}; /* by number of items taken */
	double total = 0;

	max_items = Min(max_items, group->max_dimensions);
	foreach_ptr(GroupItem, item, group->items)
		for (int taken = max_items; taken > 0; taken--)
			ways[taken] += ways[taken - 1] * item_forms(item);
	for (int taken = 0; taken <= max_items; taken++)
		total += ways[taken];
	return total;
}

static void
enumerate_from(const AggregationGroup *group, int first, int room, DimSet set, DimSets *sets)
{
	CHECK_FOR_INTERRUPTS();
	dimsets_add(sets, set);
	for (int i = first; room > 0 && i < list_length(group->items); i++)
	{
		const GroupItem *item = list_nth(group->items, i);

		for (int form = 0; form < item_forms(item); form++)
			enumerate_from(group, i + 1, room - 1, set | item_form(item, form), sets);
	}
}

void
group_enumerate(const AggregationGroup *group, int max_items, DimSets *sets)
{
	enumerate_from(group, 0, Min(max_items, group->max_dimensions), group_mandatory(group), sets);
}

void
group_random_chain(const AggregationGroup *group, pg_prng_state *random, DimSets *sets)
{
	List *left = list_copy(group->items);
	DimSet set = group_mandatory(group);

	for (int taken = 0; left != NIL && taken < group->max_dimensions;)
	{
		int pick = (int) pg_prng_uint64_range(random, 0, list_length(left) - 1);
		const GroupItem *item = list_nth(left, pick);

		left = list_delete_nth_cell(left, pick);
		if (item_forms(item) == 0)
			continue;
		set |= item_form(item, (int) pg_prng_uint64_range(random, 0, item_forms(item) - 1));
		dimsets_add(sets, set);
		taken++;
	}
	list_free(left);
}
