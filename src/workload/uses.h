/*
 * uses.h
 *	  What the logged queries of all roles have needed of a cube.
 */
#ifndef CUBEEXT_USES_H
#define CUBEEXT_USES_H

#include "workload/query_log.h"

/* In terms of the cube's keys as they are now. */
typedef struct CountedUse
{
	CubeUse use;
	bool complete; /* the cube still has all the keys that it needs */
	int64 calls;
	int64 cube_hits;
	int64 cuboid_hits;
	const LoggedQuery *query;
} CountedUse;

extern LoggedUse use_to_log(CubeUse use);
extern CountedUse use_from_log(const Cube *cube, const LoggedQuery *query, int number);

/* CountedUses, from a list of LoggedQuery. */
extern List *uses_of_cube(const Cube *cube, List *queries);

typedef struct DimensionCalls
{
	int64 filtered;
	int64 grouped;
	int64 either;
} DimensionCalls;

/* Of CountedUses. A DERIVED dimension is judged as cube_dimensions_of() does. */
extern DimensionCalls dimension_calls(const Cube *cube, List *uses, int dimension);
extern int64 total_calls(List *uses);

/* As OPTIMIZE stores them: the most frequent Demands, each set of dimensions once. */
extern List *uses_as_demands(const Cube *cube, List *uses);

#endif
