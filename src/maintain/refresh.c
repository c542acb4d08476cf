/*
 * refresh.c
 *	  Brings a cube up to date: folds its log in, and builds what that cannot give.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "catalog/cube.h"
#include "catalog/region.h"
#include "changes/log.h"
#include "coverage/regions.h"
#include "guarded.h"
#include "lattice/range.h"
#include "maintain/maintain.h"
#include "maintain/session.h"
#include "settings.h"
#include "source/page_finder.h"
#include "source/slicer.h"

#define SAMPLED_PAGES 2000

/* Upkeep spends at most a fifth of its time on repairs. */
#define REST_PER_REPAIR 4
#define ROUNDS_AFTER_FAILURE 30

typedef struct Refresh
{
	Maintenance *maintenance;
	const Cube *cube;
	RefreshRequest request;
	LogEntries entries;
	List *changed;	  /* a Slice for each region with fact rows in the log */
	List *kept_whole; /* Ranges to be rebuilt as one segment each */
	List *cut_anew;	  /* and those to be cut into periods */
} Refresh;

static bool
is_outdated(const Cube *cube, const Region *region)
{
	foreach_ptr(Layer, layer, region->layers)
		if (layer->design_identity != cube->design_identity)
			return true;
	return false;
}

bool
region_needs_repair(const Cube *cube, const Region *region)
{
	return region->state == REGION_LOST || is_outdated(cube, region) ||
		   staleness_matters(&region->stale, cube);
}

TimestampTz
time_after_failure(void)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
									   (int64) ROUNDS_AFTER_FAILURE * setting_refresh_interval);
}

static Slicing *
slicing_of(List *ranges, bool cut)
{
	Slicing *slicing = slicing_create(list_length(ranges));

	foreach_ptr(Range, range, ranges)
		slicing->targets[slicing->ntargets++] = (Target){*range, cut};
	return slicing;
}

/*
 * Of the finite values in some ranges: all in the log, or a sample of the table.
 * Chooses the cell size if need be.
 */
static RowSummary
survey(const Refresh *refresh, List *ranges, bool in_log)
{
	const Cube *cube = refresh->cube;
	ManifestHeader *header = &refresh->maintenance->manifest->header;
	RowSummary total = NO_ROWS;
	List *finite = NIL;

	foreach_ptr(Range, range, cube->segment_column ? ranges : NIL)
		finite = ranges_add(finite,
							range_common(*range, finite_positions(cube->segment_column->vartype)));
	if (finite == NIL)
		return total;

	Slicing *slicing = slicing_of(finite, false);

	foreach_ptr(Slice, slice,
				in_log ? survey_changes(cube, slicing, &refresh->entries)
					   : survey_pages(cube, slicing,
									  sample_pages(find_pages(cube, slicing_of(ranges, false)),
												   SAMPLED_PAGES)))
		summary_add(&total, &slice->summary);
	if (cube_chooses_cell_size(cube) && header->cell_size == 0 && !range_is_empty(total.values))
		header->cell_size = calendar_choose_size(total.values);
	return total;
}

/* What is to be rebuilt is unbuilt until then, so that no change is folded into it. */
static void
schedule(Refresh *refresh, Range range, bool cut)
{
	maintenance_assign(refresh->maintenance, (Region){range, REGION_UNBUILT});
	if (cut)
		refresh->cut_anew = ranges_add(refresh->cut_anew, range);
	else
		refresh->kept_whole = lappend(refresh->kept_whole, copy_of(&range));
}

static void
schedule_builds(Refresh *refresh)
{
	Maintenance *maintenance = refresh->maintenance;
	RefreshRequest request = refresh->request;
	Position cutoff = retention_cutoff(maintenance, NO_ROWS);

	if (request.mode == REFRESH_FULL)
	{
		maintenance->manifest->header.cell_size = 0;
		schedule(refresh, ALL_POSITIONS, true);
		return;
	}
	if (!range_is_empty(request.range))
	{
		if (cube_chooses_cell_size(refresh->cube) && maintenance->manifest->header.cell_size == 0)
			survey(refresh, ranges_add(NIL, ALL_POSITIONS), false);
		if (request.range.start < cutoff)
			ereport(NOTICE, errmsg("retention drops some of this range again at once"),
					errhint("To keep it, set a longer retention with ALTER CUBE."));
		schedule(refresh, widen_to_segments(maintenance, request.range), true);
	}
	if (request.mode < REFRESH_REPAIR)
		return;
	foreach_ptr(Region, region, maintenance_regions(maintenance, ALL_POSITIONS))
	{
		/* Retention leaves NULL alone. */
		if (region->range.start > NULL_POSITION && region->range.end <= cutoff)
			continue;
		if (region->state == REGION_LOST ||
			(region->state == REGION_UNBUILT && request.mode == REFRESH_MISSING))
			schedule(refresh, region->range, true);
		else if (region->layers != NIL && (staleness_matters(&region->stale, refresh->cube) ||
										   (is_outdated(refresh->cube, region) &&
											!can_combine(refresh->cube, region->layers, true))))
			schedule(refresh, region->range, false);
	}
}

/* A segment takes its changes as a layer. Rows where there were none are cut into new ones. */
static Slicing *
slice_changes(Refresh *refresh)
{
	List *regions = refresh->maintenance->manifest->regions;
	Slicing *slicing = slicing_create(list_length(regions));
	List *new_ranges = NIL;

	foreach_ptr(Region, region, regions)
	{
		bool changed = false;

		foreach_ptr(Slice, slice, refresh->changed)
			changed |= ranges_overlap(slice->summary.values, region->range);
		if (!changed || region->state != REGION_COVERED)
			continue;
		slicing->targets[slicing->ntargets++] = (Target){region->range, region->layers == NIL};
		new_ranges = region->layers == NIL ? ranges_add(new_ranges, region->range) : new_ranges;
	}
	slicing->horizon = merge_horizon(refresh->maintenance, survey(refresh, new_ranges, true));
	slicing->cell_size = refresh->maintenance->manifest->header.cell_size;
	return slicing;
}

static void
add_layer(Refresh *refresh, Region region)
{
	List *regions = refresh->maintenance->manifest->regions;
	const Region *old = list_nth(regions, regions_find(regions, region.range.start));

	region.stale = old->layers ? old->stale : (Staleness){0};
	region.stale.deletions |= region_summary(&region).deletions != 0;
	region.layers = list_concat_copy(old->layers, region.layers);
	maintenance_assign(refresh->maintenance, region);
}

/* A change that cannot be folded may be of a row that is gone; the table itself will tell. */
static void
fold_changes(Refresh *refresh)
{
	Slicing *slicing = slice_changes(refresh);
	List *built;

	if (slicing->ntargets == 0)
		return;
	if (build_from_changes(maintenance_builder(refresh->maintenance, NO_POSITIONS), slicing,
						   &refresh->entries, &built))
		foreach_ptr(Region, region, built)
			add_layer(refresh, *region);
	else
		for (int i = 0; i < slicing->ntargets; i++)
			maintenance_assign(refresh->maintenance,
							   (Region){slicing->targets[i].range, REGION_LOST});
}

static int
compare_targets(const void *a, const void *b)
{
	return ((const Target *) a)->range.start < ((const Target *) b)->range.start ? -1 : 1;
}

/* Leaves out what retention would drop at once, if the sample shows rows there. */
static List *
without_expired(const Refresh *refresh, RowSummary sample, Position horizon)
{
	Position cutoff = retention_cutoff(refresh->maintenance, sample);
	List *kept = NIL;

	if (cutoff == NULL_POSITION || !range_is_empty(refresh->request.range))
		return refresh->cut_anew;

	Calendar calendar =
		cube_calendar(refresh->cube, refresh->maintenance->manifest->header.cell_size);
	Position first_kept = calendar_period(&calendar, cutoff, horizon).start;

	foreach_ptr(Range, range, refresh->cut_anew)
	{
		kept = ranges_add(kept, range_common(*range, range_of(NULL_POSITION)));
		kept = ranges_add(
			kept, range_common(*range, (Range){sample.values.start < first_kept ? first_kept
																				: FIRST_POSITION,
											   END_POSITION}));
	}
	return kept;
}

static void
build_scheduled(Refresh *refresh)
{
	Maintenance *maintenance = refresh->maintenance;
	RowSummary sample = survey(refresh, refresh->cut_anew, false);
	Position horizon = merge_horizon(maintenance, sample);
	List *cut = without_expired(refresh, sample, horizon);
	Slicing *slicing = slicing_of(list_concat_copy(cut, refresh->kept_whole), false);

	for (int i = 0; i < list_length(cut); i++)
		slicing->targets[i].cut = true;
	qsort(slicing->targets, slicing->ntargets, sizeof(Target), compare_targets);
	slicing->horizon = horizon;
	slicing->cell_size = maintenance->manifest->header.cell_size;
	refresh->cut_anew = refresh->kept_whole = NIL;
	if (slicing->ntargets == 0)
		return;
	for (int i = 0; i < slicing->ntargets; i++)
		maintenance_assign(maintenance, (Region){slicing->targets[i].range, REGION_COVERED});
	foreach_ptr(Region, region,
				build_from_table(maintenance_builder(maintenance, NO_POSITIONS), slicing))
		maintenance_assign(maintenance, *region);
	maintenance->widened = true;
}

static void
survey_log(void *argument)
{
	Refresh *refresh = argument;

	refresh->changed = regions_survey(refresh->cube, refresh->maintenance->manifest->regions,
									  &refresh->entries, GetActiveSnapshot(), true);
}

static void
read_log(Refresh *refresh)
{
	Maintenance *maintenance = refresh->maintenance;

	log_list(refresh->cube, GetActiveSnapshot(), PG_INT64_MAX, &refresh->entries);
	if (refresh->entries.count == 0 || refresh->request.mode == REFRESH_FULL ||
		run_guarded(survey_log, refresh) == NULL)
		return;
	maintenance->manifest->regions = regions_lose(maintenance->manifest->regions, ALL_POSITIONS);
}

static void
repair(Refresh *refresh)
{
	Maintenance *maintenance = refresh->maintenance;

	build_scheduled(refresh);
	if (refresh->request.mode < REFRESH_REPAIR)
		return;

	/* These are what the fold has spoilt. */
	refresh->request = (RefreshRequest){REFRESH_REPAIR, NO_POSITIONS, refresh->request.is_upkeep};
	schedule_builds(refresh);
	build_scheduled(refresh);
	foreach_ptr(Region, region, maintenance_regions(maintenance, ALL_POSITIONS))
		if (is_outdated(refresh->cube, region))
			maintenance->widened |= merge_range(maintenance, region->range);
	maintenance->manifest->error = NULL;
	maintenance->manifest->header.next_attempt_at = 0;
}

static void
run_refresh(Maintenance *maintenance, void *request)
{
	Refresh refresh = {maintenance, maintenance->cube, *(RefreshRequest *) request};
	Manifest *manifest = maintenance->manifest;

	read_log(&refresh);
	schedule_builds(&refresh);
	fold_changes(&refresh);
	wait_point("after folding");

	TimestampTz started = GetCurrentTimestamp();

	repair(&refresh);

	TimestampTz finished = GetCurrentTimestamp();

	if (refresh.request.failure != NULL)
	{
		manifest->error = refresh.request.failure;
		manifest->header.next_repair_at = time_after_failure();
	}
	else if (maintenance->widened)
		manifest->header.next_repair_at =
			finished + (refresh.request.is_upkeep ? REST_PER_REPAIR * (finished - started) : 0);
	if ((maintenance->folded = refresh.entries.count > 0))
		log_delete(refresh.cube, &refresh.entries);

	/* They may be what failed. */
	if (refresh.request.failure == NULL)
		apply_policies(maintenance);
}

void
refresh_cube(Oid cube, RefreshRequest request)
{
	maintain(cube, !request.is_upkeep, run_refresh, &request);
}
