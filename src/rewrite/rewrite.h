/*
 * rewrite.h
 *	  The planner hook that answers aggregate queries from cubes.
 */
#ifndef CUBEEXT_REWRITE_H
#define CUBEEXT_REWRITE_H

#include "nodes/plannodes.h"

#include "catalog/cube.h"

/* What became of one cube at one level of a query. */
typedef struct Verdict
{
	const Cube *cube;
	bool used;
	const char *cuboid; /* if it could answer */
	const char *reason; /* if it was not used, or not for all rows */
	const char *hint;
} Verdict;

extern void rewrite_init(void);

/* Plans the query as cubeext.rewrite = on would, and appends the Verdicts. */
extern PlannedStmt *rewrite_explain(Query *query, const char *text, List **verdicts);

#endif
