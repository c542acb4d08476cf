/*
 * region.c
 *	  Regions, their layers, and what is stale in them.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "nodes/nodes.h"
#include "nodes/pg_list.h"

#include "aggregate/accumulator.h"
#include "catalog/cube.h"
#include "catalog/region.h"
#include "lattice/dimset.h"
#include "lattice/range.h"

void
summary_add(RowSummary *total, const RowSummary *part)
{
	total->rows += part->rows;
	total->changes += part->changes;
	total->values = range_hull(total->values, part->values);
	total->newest_past = Max(total->newest_past, part->newest_past);
	total->deletions |= part->deletions;
}

void
staleness_add(Staleness *total, const Staleness *part)
{
	total->deletions |= part->deletions;
	total->joins |= part->joins;
	total->columns = list_union_int(total->columns, part->columns);
}

static bool
reads_stale_column(Node *node, Staleness *stale)
{
	const Var *column = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, reads_stale_column, stale);
	return ((stale->joins >> (column->varno - 1)) & 1) ||
		   list_member_int(stale->columns, stale_column(column->varno - 1, column->varattno));
}

bool
staleness_reaches(const Staleness *stale, Node *expression)
{
	return (stale->joins != 0 || stale->columns != NIL) &&
		   reads_stale_column(expression, unconstify(Staleness *, stale));
}

bool
staleness_spoils(const Staleness *stale, const Accumulator *accumulator)
{
	return (stale->deletions && !accumulator->kind->subtracts) ||
		   staleness_reaches(stale, (Node *) accumulator->argument);
}

bool
staleness_matters(const Staleness *stale, const Cube *cube)
{
	foreach_member(key, cube_base_keys(cube))
		if (staleness_reaches(stale, (Node *) cube->keys[key].expression))
			return true;
	foreach_ptr(Accumulator, accumulator, cube->layout->accumulators)
		if (staleness_spoils(stale, accumulator))
			return true;
	return staleness_reaches(stale, (Node *) cube->filters);
}

RowSummary
region_summary(const Region *region)
{
	RowSummary total = NO_ROWS;

	foreach_ptr(Layer, layer, region->layers)
		summary_add(&total, &layer->summary);
	return total;
}

int
regions_find(List *regions, Position position)
{
	int low = 0;
	int high = list_length(regions) - 1;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (((Region *) list_nth(regions, middle))->range.end <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Neighbours without layers become one, if they are in the same state. */
static List *
append_region(List *regions, const Region *region, Range range)
{
	Region *last = regions ? llast(regions) : NULL;

	if (range_is_empty(range))
		return regions;
	if (last != NULL && last->layers == NIL && region->layers == NIL &&
		last->state == region->state)
	{
		last = llast(regions) = copy_of(last);
		last->range.end = range.end;
		return regions;
	}
	if (ranges_equal(range, region->range))
		return lappend(regions, unconstify(Region *, region));
	Assert(region->layers == NIL);
	return lappend(regions, copy_of(&((Region){range, region->state})));
}

List *
regions_assign(List *regions, Region region)
{
	List *result = NIL;

	if (range_is_empty(region.range))
		return regions;
	if (region.layers == NIL)
		region.stale = (Staleness){0};
	foreach_ptr(Region, old, regions)
	{
		result = append_region(
			result, old, range_common(old->range, (Range){NULL_POSITION, region.range.start}));
		if (range_has(old->range, region.range.start))
			result = append_region(result, copy_of(&region), region.range);
		result = append_region(result, old,
							   range_common(old->range, (Range){region.range.end, END_POSITION}));
	}
	return result;
}

Range
regions_widen(List *regions, Range range)
{
	foreach_ptr(Region, region, regions)
		if (region->layers != NIL && ranges_overlap(region->range, range))
			range = range_hull(range, region->range);
	return range;
}
