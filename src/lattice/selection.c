/*
 * selection.c
 *	  The greedy choice of Harinarayan, Rajaraman and Ullman.
 *
 * A candidate's benefit is the rows that it saves, summed over the candidates
 * that it can answer. Its price is its size, plus a charge for the rows read
 * to derive it. Without that charge, a cube of many dimensions would choose
 * thousands of tiny cuboids and read the whole base cuboid for each; with it,
 * a few wider ones come first and the tiny ones are derived from those.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lattice/selection.h"

/* Reading this many rows takes about as long as storing a byte. */
#define ROWS_PER_BYTE 4.0

/* All derivations together read the base cuboid this many times, or this many rows. */
#define MAX_BASE_PASSES 8.0
#define MIN_WORK_ROWS 5e8

/* What a query costs, per base cuboid row, when only the base tables can answer it. */
#define UNCOVERED_PENALTY 100.0

typedef struct Selection
{
	const Candidate *candidates;
	int count;
	double *cost;	 /* rows of the smallest stored cuboid that answers each candidate */
	double *benefit; /* of storing each candidate now */
} Selection;

static double
saving(const Selection *selection, int stored, int query, double cost)
{
	return selection->candidates[query].weight * Max(0, cost - selection->candidates[stored].rows);
}

static void
lower_cost(Selection *selection, int query, double cost)
{
	DimSet keys = selection->candidates[query].keys;

	if (selection->candidates[query].weight > 0)
		for (int i = 0; i < selection->count; i++)
			if (dimset_within(keys, selection->candidates[i].keys))
				selection->benefit[i] += saving(selection, i, query, cost) -
										 saving(selection, i, query, selection->cost[query]);
	selection->cost[query] = cost;
}

static void
store(Selection *selection, int chosen)
{
	const Candidate *cuboid = &selection->candidates[chosen];

	for (int i = 0; i < selection->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (dimset_within(selection->candidates[i].keys, cuboid->keys) &&
			cuboid->rows < selection->cost[i])
			lower_cost(selection, i, cuboid->rows);
	}
}

static int
best_candidate(const Selection *selection, const SelectionLimits *left, double work_left)
{
	int best = -1;
	double best_ratio = 0;

	for (int i = 0; i < selection->count; i++)
	{
		const Candidate *candidate = &selection->candidates[i];
		double work = Min(selection->cost[i], left->base_rows);
		double ratio = selection->benefit[i] / (candidate->bytes + work / ROWS_PER_BYTE);

		if (ratio > best_ratio && candidate->bytes <= left->budget && work <= work_left &&
			!barely_shrinks(candidate->rows, selection->cost[i]))
		{
			best = i;
			best_ratio = ratio;
		}
	}
	return best;
}

int
select_cuboids(const Candidate *candidates, int count, const SelectionLimits *limits, int *chosen)
{
	Selection selection = {candidates, count, palloc0_array(double, count),
						   palloc0_array(double, count)};
	SelectionLimits left = *limits;
	double work_left = Max(MAX_BASE_PASSES * limits->base_rows, MIN_WORK_ROWS);
	int nchosen = 0;

	/* Raising each cost from zero gives the initial benefits. */
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		lower_cost(&selection, i, UNCOVERED_PENALTY * Max(limits->base_rows, 1));
	}
	for (int i = 0; i < count; i++)
		if (candidates[i].required)
			store(&selection, chosen[nchosen++] = i);

	while (nchosen < limits->max_cuboids)
	{
		int best = best_candidate(&selection, &left, work_left);

		if (best < 0)
			break;
		left.budget -= candidates[best].bytes;
		work_left -= Min(selection.cost[best], limits->base_rows);
		store(&selection, chosen[nchosen++] = best);
	}
	return nchosen;
}
