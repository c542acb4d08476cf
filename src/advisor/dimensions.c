/*
 * dimensions.c
 *	  Findings about a cube's dimensions and measures.
 */
#include "postgres.h"

#include "advisor/advisor.h"

/* A dimension with this many values, or this share of the fact rows, makes any cuboid large. */
#define HIGH_CARDINALITY 100000
#define HIGH_SHARE 0.05

/* A raw time with fewer values is as good as a bucket. */
#define MIN_RAW_TIMES 1000

static bool
is_in_workload(const Review *review, const QueryKey *key)
{
	foreach_ptr(Asked, asked, review->workload)
		if (memcmp(&asked->key, key, sizeof(QueryKey)) == 0)
			return true;
	return false;
}

static DimSet
keys_in_trial(const Review *review, DimSet keys)
{
	DimSet found = 0;

	foreach_member(key, keys)
	{
		int same = cube_find_key(review->trial.cube, review->cube->keys[key].expression);

		found |= same >= 0 ? dimset_of(same) : 0;
	}
	return found;
}

/* Those of queries whose text is not to be had, in terms of the trial. */
static List *
opaque_uses(const Review *review)
{
	List *uses = NIL;

	foreach_ptr(CountedUse, logged, review->logged)
	{
		CountedUse counted = *logged;

		counted.use.filtered = keys_in_trial(review, logged->use.filtered);
		counted.use.grouped = keys_in_trial(review, logged->use.grouped);
		uses =
			is_in_workload(review, &logged->query->key) ? uses : lappend(uses, copy_of(&counted));
	}
	return uses;
}

List *
review_uses(const Review *review)
{
	return list_concat(trial_uses(&review->trial, review->workload), opaque_uses(review));
}

/* Zero for one that is not stored yet. */
static int64
stored_cardinality(const Review *review, int dimension)
{
	int key = cube_find_key(review->cube, review->trial.cube->keys[dimension].expression);

	return key < 0 ? 0 : review->cardinalities[key];
}

void
add_missing_members(Review *review, List *workload)
{
	Trial grown = review->trial;
	List *answered = trial_grow(&grown, workload);
	int known = list_length(review->trial.clauses);

	if (answered != NIL && grown.draft != review->trial.draft)
		answered = worth_answering(&grown, trial_sample(&grown), answered);

	/* Again, without what only the others needed. */
	if (list_length(answered) < list_length(workload))
	{
		add_missing_members(review, answered);
		return;
	}
	foreach_ptr(char, clause, list_copy_tail(grown.clauses, known))
	{
		bool is_measure = strncmp(clause, "ADD MEASURE ", strlen("ADD MEASURE ")) == 0;
		const char *member = strchr(clause + strlen("ADD "), ' ') + 1;

		trial_alter(&review->trial, "%s", clause);
		review_report_change(
			review, psprintf("missing %s %s", is_measure ? "measure" : "dimension", member),
			psprintf("With what is added here, the cube also answers %s.",
					 describe_workload(answered)));
	}
	foreach_ptr(Asked, asked, answered)
		asked->missed_table = InvalidOid;
	review->workload = list_concat_unique_ptr(review->workload, answered);
}

static void
replace_raw_time(Review *review, Var *column)
{
	Trial *trial = &review->trial;
	int raw = cube_find_key(trial->cube, column);
	const char *name = dimension_name(trial->cube, raw);
	const char *finding = psprintf("dimension %s is a raw timestamp that should be a bucket", name);
	const char *evidence =
		psprintf("It has %lld values, and no query seen needs them: %s.",
				 (long long) stored_cardinality(review, raw), describe_workload(review->workload));

	if (dimension_calls(trial->cube, opaque_uses(review), raw).either > 0 ||
		!trial_add_bucket(trial, column, review->workload, true))
		return;
	review_report_change(review, finding, evidence);
	if (replace_in_groups(trial, raw, trial->cube->ndimensions - 1))
		review_report_change(review, finding, evidence);
	if (trial_alter(trial, "DROP DIMENSION %s", name))
		review_report_change(review, finding, evidence);
}

/* One that no query needs at all is dropped instead. */
void
replace_raw_times(Review *review)
{
	const Cube *cube = review->trial.cube;
	List *uses = review_uses(review);
	List *columns = NIL;

	for (int d = 0; d < cube->ndimensions; d++)
		if (IsA(cube->keys[d].expression, Var) && stored_cardinality(review, d) >= MIN_RAW_TIMES &&
			(dimension_calls(cube, uses, d).either > 0 || total_calls(uses) < MIN_CALLS_SEEN))
			columns = lappend(columns, cube->keys[d].expression);
	foreach_ptr(Var, column, columns)
		replace_raw_time(review, column);
}

/* The uses are in terms of the trial as it was, in which the dimension has the same number. */
static void
review_dimension(Review *review, const Cube *cube, List *uses, int dimension)
{
	Trial *trial = &review->trial;
	const char *name = dimension_name(cube, dimension);
	long long calls = total_calls(uses);
	long long needing = dimension_calls(cube, uses, dimension).either;
	long long burdened = calls_burdened(cube, uses, dimension);
	long long values = stored_cardinality(review, dimension);
	double share = (double) values / (double) Max(review->fact_rows, MIN_ADVISED_ROWS);
	const char *use =
		psprintf("It has %lld values for %lld fact rows, and %lld of the %lld calls seen need it.",
				 values, (long long) review->fact_rows, needing, calls);
	const char *high = psprintf("dimension %s has a high cardinality", name);

	if (calls >= MIN_CALLS_SEEN && burdened > needing && free_mandatory(trial, dimension))
		review_report_change(
			review, psprintf("MANDATORY dimension %s is not used by most queries", name), use);
	if (calls >= MIN_CALLS_SEEN && needing == 0 && trial_alter(trial, "DROP DIMENSION %s", name))
		review_report_change(review,
							 share > MAX_USEFUL_SHARE
								 ? psprintf("%s, and is never used", high)
								 : psprintf("dimension %s is never used", name),
							 use);
	else if (share > MAX_USEFUL_SHARE && needing == 0 &&
			 trial_alter(trial, "DROP DIMENSION %s", name))
		review_report_change(review, high, use);
	else if ((values >= HIGH_CARDINALITY || (share >= HIGH_SHARE && values >= MIN_ADVISED_ROWS)) &&
			 has_base_cuboid(cube) && isolate_dimension(trial, dimension))
		review_report_change(
			review, high,
			psprintf("%s In a group of its own, it makes no other cuboid large.", use));
}

/* From the last, so that dropping one leaves the numbers of the rest. */
void
drop_useless_dimensions(Review *review)
{
	const Cube *cube = review->trial.cube;
	List *uses = review_uses(review);

	for (int d = cube->ndimensions - 1; d >= 0; d--)
		review_dimension(review, cube, uses, d);
}
