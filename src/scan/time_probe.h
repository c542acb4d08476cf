/*
 * time_probe.h
 *	  Says what a TimeUse does on a whole range, from its values at a few positions.
 */
#ifndef CUBEEXT_TIME_PROBE_H
#define CUBEEXT_TIME_PROBE_H

#include "nodes/params.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

#include "lattice/range.h"
#include "scan/time_use.h"

typedef struct TimeProbe TimeProbe;

/* NULL if its operand raises an error, or has parameters and there are no values for them. */
extern TimeProbe *time_probe_create(const TimeUse *use, ParamListInfo parameters);

/* Probes for those of some conditions that compare a monotone function of the column. */
extern List *time_probes_for_bounds(List *conditions, const Var *column, ParamListInfo parameters,
									bool only_bare);

typedef enum Truth
{
	TRUE_NOWHERE,
	TRUE_PERHAPS,
	TRUE_THROUGHOUT
} Truth;

/* Of all the comparisons together. */
extern Truth time_probes_truth(List *probes, Range range);
extern bool time_probe_is_constant(TimeProbe *probe, Range range);

#endif
