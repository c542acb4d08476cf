/*
 * review.c
 *	  The findings about one cube, in an order in which their statements can be run.
 */
#include "postgres.h"

#include "advisor/advisor.h"
#include "build/plan.h"
#include "catalog/relations.h"
#include "insight/cuboids.h"
#include "insight/survey.h"

void
review_report(Review *review, const char *finding, const char *evidence, const char *statement)
{
	review->findings =
		lappend(review->findings, copy_of(&((Finding){review->cube ? review->cube->oid : InvalidOid,
													  finding, evidence, statement})));
}

void
review_report_change(Review *review, const char *finding, const char *evidence)
{
	review_report(
		review, finding, evidence,
		psprintf("ALTER CUBE %s %s", review->trial.name, (char *) llast(review->trial.clauses)));
	review->needs_refresh = true;
}

char *
describe_workload(List *workload)
{
	long long calls = 0;
	double ms = 0;

	foreach_ptr(Asked, asked, workload)
	{
		calls += asked->calls;
		ms += asked->total_ms;
	}

	char *queries =
		psprintf(ngettext("%d query", "%d queries", list_length(workload)), list_length(workload));

	return ms == 0 ? queries
				   : psprintf(ngettext("%s, with %lld call and %.0f ms in all",
									   "%s, with %lld calls and %.0f ms in all", calls),
							  queries, calls, ms);
}

static void
add_missing_cuboids(Review *review, const Sample *sample)
{
	const Cube *cube = review->trial.cube;
	List *uses = review_uses(review);
	DimSets stored = plan_required_keys(cube);

	/* What a changed cube will store beside these is not known. */
	foreach_ptr(StoredCuboid, cuboid, review->needs_refresh ? NIL : largest_layer_cuboids(review))
		dimsets_add(&stored, cuboid->keys);

	DimSets missing = missing_cuboids(cube, sample, uses, stored);

	for (const DimSet *set = missing.sets; set < missing.sets + missing.count; set++)
		if (trial_alter(&review->trial, "ADD CUBOID %s", cube_cuboid_name(cube, *set)))
			review_report_change(
				review, psprintf("missing cuboid %s", cube_cuboid_name(cube, *set)),
				psprintf(
					"It would have about %.0f rows. No cuboid of nearly that size is sure to serve the queries that need it.",
					sample_rows(sample, cube_stored_keys(cube, *set))));
}

static void
review_design(Review *review, List *missed)
{
	List *wanting = list_copy(missed);

	/* These match a time bucket that is too coarse to give them anything. */
	foreach_ptr(Asked, asked, review->workload)
		if (trial_fit(&review->trial, asked).cut_columns != NIL)
			wanting = list_append_unique_ptr(wanting, asked);
	add_missing_members(review, wanting);
	replace_raw_times(review);
	drop_useless_dimensions(review);
	if (review->fact_rows < MIN_ADVISED_ROWS)
		return;

	Sample *sample = trial_sample(&review->trial);

	if (sample == NULL)
		return;

	/* After OPTIMIZE, the groups hardly matter. */
	if (review->cube->design->demands == NIL)
		tighten_groups(review, sample);
	add_missing_cuboids(review, sample);
}

/* Why a refresh would let the cube answer more, or NULL. What has expired stays unbuilt. */
static const char *
find_gap(const Review *review)
{
	bool has_expired = false;

	for (int i = list_length(review->regions) - 1; i >= 0; i--)
	{
		const Region *region = list_nth(review->regions, i);
		const char *gap = has_expired && region->state == REGION_UNBUILT
							  ? NULL
							  : survey_gap(review->cube, region, &(List *){NIL}, &(List *){NIL});

		if (gap != NULL)
			return gap;
		has_expired |= review->cube->options.retention.unit != SPAN_NONE && region->layers != NIL;
	}
	return NULL;
}

/* Queries that the definition fits, and that the cube still does not answer. */
static void
review_state(Review *review, List *missed)
{
	List *waiting = NIL;

	foreach_ptr(Asked, asked, missed)
		waiting = OidIsValid(asked->missed_table) ? waiting : lappend(waiting, asked);

	const char *gap = waiting ? find_gap(review) : NULL;

	if (waiting != NIL && review->cube->design->disabled)
		review_report(review, "the cube is disabled",
					  psprintf("It could answer %s.", describe_workload(waiting)),
					  psprintf("ALTER CUBE %s ENABLE", review->trial.name));
	if (review->needs_refresh || gap != NULL)
		review_report(
			review,
			review->needs_refresh ? "these changes need a refresh" : "the cube needs a refresh",
			review->needs_refresh
				? "Until then, the segments serve the queries that they can."
				: psprintf("It %s, and could answer %s.", gap, describe_workload(waiting)),
			psprintf("REFRESH CUBE %s", review->trial.name));
}

List *
review_cube(const Cube *cube, List *workload, List *log, List *jobs, bool owned)
{
	CubeSurvey survey = cube_survey(cube, false);
	Review review = {
		cube,		   {cube_name(cube->oid)}, NIL, uses_of_cube(cube, log), survey.manifest,
		survey.regions};
	List *missed = NIL;

	foreach_ptr(Region, region, survey.regions)
		review.fact_rows += region_summary(region).rows;
	stored_cardinalities(cube, survey.regions, review.cardinalities);
	foreach_ptr(Asked, asked, workload)
	{
		if (list_member_oid(asked->cubes, cube->oid))
			review.workload = lappend(review.workload, asked);
		if (cube->ntables > 0 && asked->missed_table == cube->tables[0].relid)
			missed = lappend(missed, asked);
	}

	/* A cube that fails its checks can be neither changed nor refreshed. */
	if (cube->problem == NULL && (!owned || trial_of_cube(&review.trial, cube)))
	{
		review_storage(&review);
		if (owned)
			review_design(&review, missed);
		review_hits(&review);
		review_state(&review, missed);
	}
	review_failures(&review, jobs);
	return review.findings;
}
