/*
 * storage.c
 *	  Findings about what is stored for a cube, and about its upkeep.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "advisor/advisor.h"
#include "catalog/relations.h"
#include "insight/cuboids.h"
#include "jobs/job.h"
#include "lattice/selection.h"

#define MAX_EXPANSION 10
#define MANY_SEGMENTS 50
#define MAX_SINGLE_FINDINGS 8
#define MAX_IDLE_SHARE 0.25
#define MIN_FAILED_JOBS 2

static char *
size_text(double bytes)
{
	return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, Int64GetDatum((int64) bytes)));
}

/* A caller who does not own the cube has no trial, but can be told all the same. */
static void
report_clause(Review *review, const char *finding, const char *evidence, const char *clause)
{
	if (review->trial.draft != NULL && !trial_alter(&review->trial, "%s", clause))
		return;
	review_report(review, finding, evidence,
				  psprintf("ALTER CUBE %s %s", review->trial.name, clause));
	review->needs_refresh = true;
}

static const char *
drop_clause(const Cube *cube, const StoredCuboid *cuboid)
{
	return psprintf("DROP CUBOID %s",
					cube_cuboid_name(cube, cube_dimensions_of(cube, cuboid->keys)));
}

static void
review_expansion(Review *review)
{
	const CubeOptions *options = &review->cube->options;
	double source = (double) review->manifest->header.source_bytes;
	double size = 0;
	int segments = 0;

	foreach_ptr(Region, region, review->regions)
	{
		foreach_ptr(Layer, layer, region->layers)
			size += (double) layer->size_bytes;
		segments += region->layers != NIL && region->range.start != NULL_POSITION;
	}
	if (source == 0 || size <= MAX_EXPANSION * source)
		return;

	const char *evidence = psprintf("The cube takes %s, which is %.0f%% of its fact table's %s.",
									size_text(size), 100 * size / source, size_text(source));
	const char *finding = "the expansion rate is over 1,000%";

	if (options->all_cuboids || options->budget < 0 || (double) options->budget > source)
		report_clause(review, finding, evidence,
					  psprintf("SET (cuboids = auto, budget = '%.0fkB')", source / 1024));
	else if (segments > 1)
		review_report(review, finding, evidence,
					  psprintf("ALTER CUBE %s MERGE", review->trial.name));
}

static void
review_segments(Review *review)
{
	int segments = 0;

	foreach_ptr(Region, region, review->regions)
		segments += region->layers != NIL;
	if (segments <= MANY_SEGMENTS)
		return;

	const char *finding = "too many segments";
	const char *evidence =
		psprintf("The cube has %d, and a query opens each one that it reaches.", segments);

	if (review->cube->options.default_merging)
		review_report(review, finding, evidence,
					  psprintf("ALTER CUBE %s MERGE", review->trial.name));
	else
		report_clause(review, finding, evidence, "RESET (auto_merge)");
}

List *
largest_layer_cuboids(const Review *review)
{
	Layer *largest = NULL;

	foreach_ptr(Region, region, review->regions)
		foreach_ptr(Layer, layer, region->layers)
			if (layer->design_identity == review->cube->design_identity &&
				(largest == NULL || layer->rows > largest->rows))
				largest = layer;
	return largest ? stored_cuboids(review->cube,
									list_make1(&(Region){.layers = list_make1(largest)}), NIL)
				   : NIL;
}

/* One that "auto" chose may be gone with the next build. */
static bool
has_close_parent(const Cube *cube, List *cuboids, const StoredCuboid *cuboid)
{
	const StoredCuboid *parent = cuboid->parent < 0 ? NULL : list_nth(cuboids, cuboid->parent);

	return parent != NULL && barely_shrinks((double) cuboid->rows, (double) parent->rows) &&
		   (cube->options.all_cuboids || parent->keys == cube_base_keys(cube) ||
			dimsets_contain(&cube->design->added, cube_dimensions_of(cube, parent->keys)));
}

static void
review_shrinks(Review *review)
{
	const Cube *cube = review->cube;
	List *cuboids = largest_layer_cuboids(review);
	List *close = NIL;
	double bytes = 0;

	foreach_ptr(StoredCuboid, cuboid, cuboids)
		if (has_close_parent(cube, cuboids, cuboid))
		{
			close = lcons(cuboid, close);
			bytes += (double) cuboid->bytes;
		}
	if (cube->options.all_cuboids && list_length(close) > MAX_SINGLE_FINDINGS)
	{
		report_clause(review,
					  psprintf("%d cuboids are within 10%% of their parent", list_length(close)),
					  psprintf("They take %s in the largest segment, and save almost no work.",
							   size_text(bytes)),
					  "SET (cuboids = auto)");
		return;
	}
	foreach_ptr(StoredCuboid, cuboid, list_truncate(close, MAX_SINGLE_FINDINGS))
	{
		const StoredCuboid *parent = list_nth(cuboids, cuboid->parent);

		report_clause(
			review,
			psprintf("cuboid %s is within 10%% of its parent",
					 cube_cuboid_name(cube, cuboid->keys)),
			psprintf("It has %llu rows, and %s has %llu.", (unsigned long long) cuboid->rows,
					 cube_cuboid_name(cube, parent->keys), (unsigned long long) parent->rows),
			drop_clause(cube, cuboid));
	}
}

static int64
count_hits(const Review *review)
{
	int64 hits = 0;

	foreach_ptr(CountedUse, counted, review->logged)
		hits += counted->cuboid_hits;
	return hits;
}

static bool
is_needed_as_it_is(const Review *review, DimSet keys)
{
	foreach_ptr(CountedUse, counted, review->logged)
		if ((counted->use.filtered | counted->use.grouped | review->cube->matched_keys) == keys)
			return true;
	return false;
}

/* Is it the close parent for which a cuboid that is hit may have been dropped? */
static bool
is_heir(List *cuboids, const StoredCuboid *parent)
{
	foreach_ptr(StoredCuboid, cuboid, cuboids)
		if (cuboid->hits > 0 && dimset_within(cuboid->keys, parent->keys) &&
			barely_shrinks((double) cuboid->rows, (double) parent->rows))
			return true;
	return false;
}

/* OPTIMIZE would keep these. */
static void
review_named_cuboids(Review *review)
{
	const Cube *cube = review->cube;

	if (count_hits(review) < MIN_CALLS_SEEN || cube->design->added.count == 0)
		return;

	List *cuboids = stored_cuboids(cube, review->regions, review->logged);

	foreach_ptr(StoredCuboid, cuboid, cuboids)
		if (cuboid->hits == 0 && cuboid->parent >= 0 &&
			dimsets_contain(&cube->design->added, cube_dimensions_of(cube, cuboid->keys)) &&
			!is_needed_as_it_is(review, cuboid->keys) && !is_heir(cuboids, cuboid))
			report_clause(
				review, psprintf("cuboid %s is never hit", cube_cuboid_name(cube, cuboid->keys)),
				psprintf("It takes %s, and none of %lld calls has read it.",
						 size_text((double) cuboid->bytes), (long long) count_hits(review)),
				drop_clause(cube, cuboid));
}

/* Without a base cuboid, a parent may itself go with the next change. */
void
review_storage(Review *review)
{
	if (has_base_cuboid(review->cube))
		review_shrinks(review);
	review_named_cuboids(review);
	review_expansion(review);
	review_segments(review);
}

static bool
is_optimized(const Review *review)
{
	DimSets known = {0};

	foreach_ptr(Demand, demand, review->cube->design->demands)
		dimsets_add(&known, demand->dimensions);
	foreach_ptr(Demand, demand, uses_as_demands(review->cube, review->logged))
		if (!dimsets_contain(&known, demand->dimensions))
			return false;
	return true;
}

void
review_hits(Review *review)
{
	const Cube *cube = review->cube;
	double total = 0;
	double idle = 0;
	int count = 0;

	if (count_hits(review) < MIN_CALLS_SEEN || is_optimized(review))
		return;
	foreach_ptr(StoredCuboid, cuboid, stored_cuboids(cube, review->regions, review->logged))
	{
		bool is_idle =
			cuboid->hits == 0 && cuboid->parent >= 0 &&
			!dimsets_contain(&cube->design->added, cube_dimensions_of(cube, cuboid->keys));

		total += (double) cuboid->bytes;
		idle += is_idle ? (double) cuboid->bytes : 0;
		count += is_idle;
	}
	if (idle > MAX_IDLE_SHARE * total)
		review_report(
			review,
			psprintf(ngettext("%d cuboid is never hit", "%d cuboids are never hit", count), count),
			psprintf("That is %s of the cube's %s, after %lld calls.", size_text(idle),
					 size_text(total), (long long) count_hits(review)),
			psprintf("ALTER CUBE %s OPTIMIZE", review->trial.name));
}

void
review_failures(Review *review, List *jobs)
{
	const char *name = get_rel_name(review->cube->oid);
	const char *error = NULL;
	int failures = 0;

	foreach_ptr(Job, job, jobs)
		if (strcmp(job->cube_name, name) == 0 &&
			job->finished_at > review->manifest->header.refreshed_at &&
			(job->state == JOB_FAILED || job->state == JOB_SUCCEEDED))
		{
			failures = job->state == JOB_FAILED ? failures + 1 : 0;
			error = job->error;
		}
	if (review->manifest->error != NULL || failures >= MIN_FAILED_JOBS)
		review_report(review, "the refresh keeps failing",
					  review->manifest->error
						  ? psprintf("Upkeep has failed: %s. Remove the cause first.",
									 review->manifest->error)
						  : psprintf("Its last %d jobs have failed: %s. Remove the cause first.",
									 failures, error),
					  psprintf("REFRESH CUBE %s", review->trial.name));
}
