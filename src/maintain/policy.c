/*
 * policy.c
 *	  Which segments expire, which merge, and when a segment's layers are combined.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "catalog/region.h"
#include "lattice/calendar.h"
#include "lattice/range.h"
#include "maintain/maintain.h"
#include "maintain/session.h"

/* Layers this small are combined at once. Larger ones wait until there are several of a size. */
#define SMALL_LAYER_ROWS 16384
#define LAYERS_PER_TIER 4

/* Every query scans the layers that have only a base cuboid. */
#define MAX_INCOMPLETE_ROWS (2 * FEW_LAYER_ROWS)

static Calendar
calendar_of(const Maintenance *maintenance)
{
	return cube_calendar(maintenance->cube, maintenance->manifest->header.cell_size);
}

/* Of the finite values. What was in the future when it was stored may not be any more. */
static RowSummary
summarize(const Maintenance *maintenance, RowSummary total)
{
	Calendar calendar = calendar_of(maintenance);

	foreach_ptr(Region, region, maintenance->manifest->regions)
	{
		RowSummary own = region_summary(region);

		if (region->layers == NIL || !range_within(own.values, finite_positions(calendar.type)))
			continue;
		if (own.values.end - 1 <= calendar_now(&calendar))
			own.newest_past = own.values.end - 1;
		summary_add(&total, &own);
	}
	return total;
}

Position
merge_horizon(const Maintenance *maintenance, RowSummary more)
{
	if (maintenance->cube->segment_column == NULL)
		return NO_HORIZON;

	Calendar calendar = calendar_of(maintenance);
	RowSummary total = summarize(maintenance, more);
	Span volatile_range = maintenance->cube->options.volatile_range;

	/* One row in the far future must not leave the present unprotected. */
	if (volatile_range.unit != SPAN_NONE && total.newest_past != NULL_POSITION)
		return calendar_look_back(&calendar, total.newest_past, volatile_range);
	return range_is_empty(total.values)
			   ? NO_HORIZON
			   : calendar_look_back(&calendar, total.values.end - 1, volatile_range);
}

Position
retention_cutoff(const Maintenance *maintenance, RowSummary more)
{
	if (maintenance->cube->options.retention.unit == SPAN_NONE)
		return NULL_POSITION;

	Calendar calendar = calendar_of(maintenance);
	Position newest = summarize(maintenance, more).newest_past;

	return newest == NULL_POSITION
			   ? NULL_POSITION
			   : calendar_look_back(&calendar, newest, maintenance->cube->options.retention);
}

Range
widen_to_segments(const Maintenance *maintenance, Range range)
{
	if (maintenance->cube->segment_column == NULL || range_is_empty(range))
		return range;

	Calendar calendar = calendar_of(maintenance);

	range =
		range_hull(calendar_cell(&calendar, range.start), calendar_cell(&calendar, range.end - 1));
	return regions_widen(maintenance->manifest->regions, range);
}

/* The empty ranges between expired segments go too, so that one gap is left. */
static void
apply_retention(Maintenance *maintenance)
{
	Position cutoff = retention_cutoff(maintenance, NO_ROWS);
	Range expired = NO_POSITIONS;

	foreach_ptr(Region, region, maintenance->manifest->regions)
		if ((region->layers != NIL || region->state != REGION_COVERED) &&
			region->range.start > NULL_POSITION && region->range.end <= cutoff)
			expired = range_hull(expired, region->range);
	maintenance_assign(maintenance, (Region){expired, REGION_UNBUILT});
}

/* Combines a region's layers from one on. */
static bool
combine_from(Maintenance *maintenance, Region region, int first, bool complete)
{
	Combination combination = {list_copy_tail(region.layers, first), complete,
							   first == 0 && !staleness_matters(&region.stale, maintenance->cube)};

	if (!can_combine(maintenance->cube, combination.layers, false))
		return false;
	foreach_ptr(Layer, layer, combination.layers)
		combination.complete |= layer->complete;
	combination.complete |= rows_of_layers(combination.layers) >= FEW_LAYER_ROWS;

	Builder *builder = maintenance_builder(maintenance, first == 0 ? region.range : NO_POSITIONS);

	region.layers =
		lappend(list_copy_head(region.layers, first), build_from_layers(builder, &combination));
	if (combination.nets_out)
		region.stale = (Staleness){0};
	maintenance_assign(maintenance, region);
	return true;
}

bool
merge_range(Maintenance *maintenance, Range range)
{
	Region merged = {range, REGION_COVERED};

	foreach_ptr(Region, region, maintenance_regions(maintenance, range))
	{
		merged.layers = list_concat(merged.layers, region->layers);
		staleness_add(&merged.stale, &region->stale);
	}

	const Layer *first = linitial(merged.layers);

	if (list_length(merged.layers) > 1 || !first->complete ||
		first->design_identity != maintenance->cube->design_identity)
		return combine_from(maintenance, merged, 0, true);
	maintenance_assign(maintenance, merged);
	return true;
}

static bool
can_auto_merge(const Maintenance *maintenance, Range period)
{
	foreach_ptr(Region, region, maintenance_regions(maintenance, period))
		if (region->state != REGION_COVERED || region_needs_repair(maintenance->cube, region) ||
			(region->layers != NIL && !range_within(region->range, period)))
			return false;
	return true;
}

/* Returns where the segment ends afterwards. */
static Position
auto_merge_region(Maintenance *maintenance, const Calendar *calendar, Position horizon, Range range)
{
	for (int level = calendar->nspans - 1; level > 0; level--)
	{
		Range period = calendar_level_period(calendar, range.start, level);

		if (range_within(period, range))
			break;
		if (period.end <= horizon && can_auto_merge(maintenance, period) &&
			merge_range(maintenance, period))
			return period.end;
	}
	return range.end;
}

static void
auto_merge(Maintenance *maintenance)
{
	Calendar calendar = calendar_of(maintenance);
	Position horizon = merge_horizon(maintenance, NO_ROWS);

	for (Position next = FIRST_POSITION; next < END_POSITION;)
	{
		List *regions = maintenance->manifest->regions;
		const Region *region = list_nth(regions, regions_find(regions, next));

		CHECK_FOR_INTERRUPTS();
		next = region->layers ? auto_merge_region(maintenance, &calendar, horizon, region->range)
							  : region->range.end;
	}
}

/*
 * Each layer stays at least twice the size of those after it, so there are few,
 * and a row is rewritten rarely.
 */
static void
compact_layers(Maintenance *maintenance, const Region *region)
{
	int count = list_length(region->layers);
	int first = count - 1;
	int64 rows = ((Layer *) llast(region->layers))->rows;

	for (const Layer *below; first > 0 && (below = list_nth(region->layers, first - 1))->rows <=
											  Max(2 * rows, SMALL_LAYER_ROWS);
		 first--)
		rows += below->rows;

	/* A whole cube in one segment should have all its cuboids. */
	bool completes = first == 0 && maintenance->cube->segment_column == NULL &&
					 !((Layer *) linitial(region->layers))->complete;

	if (completes || (count - first > 1 && (first == 0 || count - first >= LAYERS_PER_TIER ||
											rows <= 2 * SMALL_LAYER_ROWS)))
		combine_from(maintenance, *region, first, completes);
}

/* The number of the first of the layers at a region's end that have only a base cuboid. */
static int
first_incomplete(const Region *region)
{
	int first = list_length(region->layers);

	while (first > 0 && !((Layer *) list_nth(region->layers, first - 1))->complete)
		first--;
	return first;
}

static bool
complete_largest(Maintenance *maintenance)
{
	const Region *largest = NULL;
	int64 most = 0;
	int64 total = 0;

	foreach_ptr(Region, region, maintenance->manifest->regions)
	{
		int64 rows = rows_of_layers(list_copy_tail(region->layers, first_incomplete(region)));

		total += rows;
		largest = rows > most ? region : largest;
		most = Max(most, rows);
	}
	return largest != NULL && total > MAX_INCOMPLETE_ROWS &&
		   combine_from(maintenance, *largest, first_incomplete(largest), true);
}

void
apply_policies(Maintenance *maintenance)
{
	if (maintenance->cube->segment_column != NULL)
	{
		apply_retention(maintenance);
		auto_merge(maintenance);
	}
	foreach_ptr(Region, region, maintenance_regions(maintenance, ALL_POSITIONS))
		if (region->layers != NIL)
			compact_layers(maintenance, region);
	while (complete_largest(maintenance))
		CHECK_FOR_INTERRUPTS();
}
