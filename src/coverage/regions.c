/*
 * regions.c
 *	  Compares a manifest with the cube's leaves, and with its log.
 *
 * A leaf's token changes when it is truncated, and goes when it is detached or
 * dropped. A segment whose rows all came from such leaves is simply empty. A
 * new token that began on an empty leaf costs nothing, since the log has all
 * its rows; any other new one loses the ranges that the leaf overlaps. Any
 * other change to the leaves of a lookup loses everything.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/snapmgr.h"

#include "aggregate/measure.h"
#include "catalog/cube.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "catalog/registry.h"
#include "catalog/sources.h"
#include "changes/log.h"
#include "coverage/regions.h"
#include "lattice/dimset.h"
#include "lattice/range.h"
#include "source/lookup_changes.h"
#include "source/slicer.h"
#include "storage/segment.h"

/* COPY FREEZE can show an older snapshot rows whose log entries it does not see. */
static bool
log_has_all_rows(const Leaf *leaf, Snapshot snapshot)
{
	return TransactionIdIsValid(leaf->empty_as_of) &&
		   (TransactionIdIsCurrentTransactionId(leaf->empty_as_of) ||
			!XidInMVCCSnapshot(leaf->empty_as_of, snapshot));
}

uint64
regions_basis(const Cube *cube, Snapshot snapshot)
{
	uint64 hash =
		hash_word(hash_word(cube->model_identity + cube->fact_tokens) + cube->lookup_tokens);

	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			if (log_has_all_rows(leaf, snapshot))
				hash += leaf->token;
	return hash;
}

/*
 * Both lists are in the order of the leaves' OIDs, so the search starts where the
 * last one ended.
 */
static int
find_known(List *known, uint64 token, int from)
{
	for (int i = 0; token != 0 && i < list_length(known); i++)
		if (((KnownLeaf *) list_nth(known, (from + i) % list_length(known)))->token == token)
			return (from + i) % list_length(known);
	return -1;
}

List *
regions_lose(List *regions, Range range)
{
	range = regions_widen(regions, range);
	foreach_ptr(Region, region, regions)
		if (region->state == REGION_COVERED)
			regions =
				regions_assign(regions, (Region){range_common(region->range, range), REGION_LOST});
	return regions;
}

static List *
forget_leaves(List *regions, List *known, const Bitmapset *present, bool lookups_changed)
{
	foreach_ptr(Region, region, regions)
	{
		Range values = region_summary(region).values;
		bool any_gone = false;
		bool any_left = false;

		foreach_ptr(KnownLeaf, leaf, known)
			if (ranges_overlap(leaf->bounds, values))
				*(bms_is_member(foreach_current_index(leaf), present) ? &any_left : &any_gone) =
					true;
		if (region->layers != NIL && (any_gone || lookups_changed))
			regions = regions_assign(
				regions, (Region){region->range, any_left ? REGION_LOST : REGION_COVERED});
	}
	return regions;
}

/* Are the lookups' leaves the manifest's, but for new ones whose rows are all in the log? */
static bool
log_has_lookup_changes(const Cube *cube, const Manifest *manifest, Snapshot snapshot)
{
	List *known = NIL;

	if (manifest->header.lookup_tokens == cube->lookup_tokens)
		return true;
	foreach_ptr(Leaf, leaf, sources_lookup_leaves(cube))
		if (find_known(manifest->leaves, leaf->token, 0) >= 0)
			known = lappend(known, leaf);
		else if (!log_has_all_rows(leaf, snapshot))
			return false;
	return manifest->header.lookup_tokens == sources_hash_leaves(known);
}

List *
regions_after_ddl(const Cube *cube, const Manifest *manifest, Snapshot snapshot)
{
	List *regions = manifest->regions;
	Bitmapset *present = NULL;
	List *unknown = NIL;
	int at = 0;

	if (list_length(regions) == 1 && ((Region *) linitial(regions))->state == REGION_UNBUILT)
		return regions;
	if (manifest->header.model_identity != cube->model_identity)
		return regions_assign(regions, (Region){ALL_POSITIONS, REGION_LOST});
	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
		if ((at = find_known(manifest->leaves, leaf->token, at + 1)) >= 0)
			present = bms_add_member(present, at);
		else if (!log_has_all_rows(leaf, snapshot))
			unknown = ranges_add(unknown, leaf->bounds);

	bool lookups_changed = !log_has_lookup_changes(cube, manifest, snapshot);

	if (lookups_changed || bms_num_members(present) < manifest_fact_leaves(manifest))
		regions = forget_leaves(regions, manifest->leaves, present, lookups_changed);
	foreach_ptr(Range, range, unknown)
		regions = regions_lose(regions, *range);
	return cube->lookup_tokens == 0 ? regions_lose(regions, ALL_POSITIONS) : regions;
}

void
regions_settle(const Cube *cube, Manifest *manifest)
{
	manifest->header.model_identity = cube->model_identity;
	manifest->header.lookup_tokens = cube->lookup_tokens;
	manifest->leaves = NIL;
	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			if (leaf->token != 0)
				manifest->leaves = lappend(
					manifest->leaves,
					copy_of(&((KnownLeaf){leaf->token, t == 0 ? leaf->bounds : NO_POSITIONS})));
}

/* Tokens are random, so their sum stands for the set. */
bool
regions_are_settled(const Cube *cube, const Manifest *manifest)
{
	uint64 balance = 0;

	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
			balance += leaf->token;
	foreach_ptr(KnownLeaf, leaf, manifest->leaves)
		balance -= leaf->token;
	return balance == 0;
}

void
regions_judge(List *regions, List *lookup_changes)
{
	foreach_ptr(Region, region, lookup_changes ? regions : NIL)
		foreach_ptr(Layer, layer, region->layers)
		{
			OpenSegment open = registry_open_segment(layer->relation);

			CHECK_FOR_INTERRUPTS();
			lookup_changes_judge(lookup_changes, open, &region->stale);
			registry_close_segment(open);
		}
}

Slicing *
regions_slicing(List *regions)
{
	Slicing *slicing = slicing_create(list_length(regions));

	foreach_ptr(Region, region, regions)
		if (region->state == REGION_COVERED)
			slicing->targets[slicing->ntargets++] = (Target){region->range, false};
	return slicing;
}

List *
regions_survey(const Cube *cube, List *regions, const LogEntries *entries, Snapshot snapshot,
			   bool trusted)
{
	List *slices = NIL;

	/* With one segment, and measures that all subtract, the rows have nothing to tell. */
	if (entries->fact_rows > 0 && cube->segment_column == NULL && layout_subtracts(cube->layout))
		slices = list_make1(copy_of(&((Slice){ALL_POSITIONS, true, {.values = range_of(0)}})));
	else if (entries->fact_rows > 0)
		slices = survey_changes(cube, regions_slicing(regions), entries);

	regions_judge(regions, lookup_changes_read(cube, entries, snapshot, trusted));
	foreach_ptr(Slice, slice, slices)
		((Region *) list_nth(regions, regions_find(regions, slice->range.start)))
			->stale.deletions |= slice->summary.deletions != 0;
	return slices;
}

const char *
region_gap(const Cube *cube, const Region *region, DimSet keys, const StateLayout *layout)
{
	const Staleness *stale = &region->stale;
	const char *lookup_changed = "is older than a change to one of its lookups";

	if (region->state == REGION_UNBUILT)
		return ranges_equal(region->range, ALL_POSITIONS) ? "is not built"
														  : "has a range that is not built";
	if (region->state == REGION_LOST)
		return "has lost track of changes to its tables";
	if (staleness_reaches(stale, (Node *) cube->filters))
		return lookup_changed;
	foreach_member(key, keys)
		if (staleness_reaches(stale, (Node *) cube->keys[key].expression))
			return lookup_changed;
	foreach_ptr(Accumulator, accumulator, layout->accumulators)
		if (staleness_spoils(stale, accumulator))
			return staleness_reaches(stale, (Node *) accumulator->argument)
					   ? lookup_changed
					   : "cannot take deleted rows out of a measure that is not a count or an exact sum";
	return NULL;
}
