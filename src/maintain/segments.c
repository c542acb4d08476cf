/*
 * segments.c
 *	  ALTER CUBE ... MERGE and DROP SEGMENTS. Both leave the log alone.
 */
#include "postgres.h"

#include "catalog/relations.h"
#include "lattice/range.h"
#include "maintain/maintain.h"
#include "maintain/session.h"

static void
merge_run(Maintenance *maintenance, Range run)
{
	if (!range_is_empty(run) && !merge_range(maintenance, run))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"some segments of cube %s lack dimensions, measures or cuboids that a merge needs",
				cube_name(maintenance->cube->oid)),
			maintenance->cube->options.base_cuboid
				? errhint("Run REFRESH CUBE first.")
				: errhint(
					  "Run REFRESH CUBE first. If they have no cuboid in common, turn base_cuboid on."));
}

/* A gap is never merged over, and NULL and the infinities stay by themselves. */
static void
run_merge(Maintenance *maintenance, void *argument)
{
	const Var *column = maintenance->cube->segment_column;
	Range range = *(Range *) argument;
	Range run = NO_POSITIONS;

	if (column != NULL)
		range = range_common(range, finite_positions(column->vartype));
	foreach_ptr(Region, region, maintenance_regions(maintenance, ALL_POSITIONS))
		if (region->state != REGION_COVERED)
		{
			merge_run(maintenance, run);
			run = NO_POSITIONS;
		}
		else if (region->layers != NIL && ranges_overlap(region->range, range))
			run = range_hull(run, region->range);
	merge_run(maintenance, run);
}

void
merge_segments(Oid cube, Range range)
{
	maintain(cube, false, run_merge, &range);
}

static void
run_drop(Maintenance *maintenance, void *range)
{
	maintenance_assign(maintenance,
					   (Region){widen_to_segments(maintenance, *(Range *) range), REGION_UNBUILT});
}

void
drop_segments(Oid cube, Range range)
{
	maintain(cube, false, run_drop, &range);
}
