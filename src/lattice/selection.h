/*
 * selection.h
 *	  Chooses the cuboids that pay for their space.
 */
#ifndef CUBEEXT_SELECTION_H
#define CUBEEXT_SELECTION_H

#include "lattice/dimset.h"

typedef struct Candidate
{
	DimSet keys;
	double rows;
	double bytes;
	double weight; /* how often a query is expected to need exactly these keys */
	bool required; /* stored whatever it costs */
} Candidate;

typedef struct SelectionLimits
{
	double budget;	  /* bytes for the cuboids that are not required */
	double base_rows; /* of the cuboid that all others can be derived from */
	int max_cuboids;
} SelectionLimits;

/* Is a cuboid so close in size to a stored ancestor that it is not worth storing? */
static inline bool
barely_shrinks(double rows, double ancestor_rows)
{
	return rows >= 0.9 * ancestor_rows;
}

/*
 * Fills "chosen" with candidate numbers, the required ones first and then the
 * others from best to worst, and returns how many there are.
 */
extern int select_cuboids(const Candidate *candidates, int count, const SelectionLimits *limits,
						  int *chosen);

#endif
