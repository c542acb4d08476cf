/*
 * build.h
 *	  Builds and refreshes cubes.
 */
#ifndef CUBEEXT_BUILD_H
#define CUBEEXT_BUILD_H

#include "changes/coverage.h"

/*
 * build.c. Writes a new segment from the active snapshot, without publishing
 * it. If "old" covers that snapshot and has all that is needed, the base
 * tables are not read.
 */
extern SegmentRow build_segment(const Cube *cube, const Coverage *old, List **steps);

/* refresh.c */

/* The BuildSteps of this process's last build. */
extern List *last_build_steps;

extern void refresh_cube(Oid cube, bool full);

/* Checks that the current user may define the cube, and read all its rows. */
extern void check_model_privileges(const Cube *cube, ParseState *parse);

/* Locks the tables, and runs a function as the cube's owner, restricted. */
extern void run_as_cube_owner(Oid oid, void (*function)(const Cube *cube, void *argument),
							  void *argument);

/* Until the GUC nest level ends: the settings under which a cube's expressions are evaluated. */
extern void apply_cube_settings(const Cube *cube);

#endif
