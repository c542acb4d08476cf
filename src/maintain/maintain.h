/*
 * maintain.h
 *	  The commands that change what is stored for a cube.
 *
 * Each takes the cube's maintenance lock, and blocks neither readers nor writers.
 */
#ifndef CUBEEXT_MAINTAIN_H
#define CUBEEXT_MAINTAIN_H

#include "nodes/pg_list.h"
#include "parser/parse_node.h"

#include "catalog/cube.h"
#include "catalog/region.h"
#include "lattice/range.h"

/* Each does what those before it do. */
typedef enum RefreshMode
{
	REFRESH_CHANGES, /* folds the log in, and merges and drops what the options say */
	REFRESH_REPAIR,	 /* rebuilds what is stale or lost */
	REFRESH_MISSING, /* builds what never was */
	REFRESH_FULL
} RefreshMode;

typedef struct RefreshRequest
{
	RefreshMode mode;
	Range range;		 /* is rebuilt in any mode */
	bool is_upkeep;		 /* it installs no watch, and puts the next repair off */
	const char *failure; /* for upkeep: why its last attempt failed */
} RefreshRequest;

extern void refresh_cube(Oid cube, RefreshRequest request);

/* The range may be ALL_POSITIONS. */
extern void merge_segments(Oid cube, Range range);
extern void drop_segments(Oid cube, Range range);

/* Would REFRESH_REPAIR have anything to do with this region? */
extern bool region_needs_repair(const Cube *cube, const Region *region);

/* When upkeep may try again what has just failed. */
extern TimestampTz time_after_failure(void);

/* The BuildSteps of this process's last command. */
extern List *last_build_steps;

/* Checks that the current user may define the cube, and read all its rows. */
extern void check_model_privileges(const Cube *cube, ParseState *parse);

/* Locks the tables, and runs a function as the cube's owner, restricted. */
extern void run_as_cube_owner(Oid oid, void (*function)(const Cube *cube, void *argument),
							  void *argument);

#endif
