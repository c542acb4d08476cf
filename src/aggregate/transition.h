/*
 * transition.h
 *	  Any aggregate that has a combine function, through its own transition state.
 */
#ifndef CUBEEXT_TRANSITION_H
#define CUBEEXT_TRANSITION_H

#include "aggregate/accumulator.h"

/* False if the call's states cannot be combined, or cannot be stored. */
extern bool transition_describe(const Aggref *call, AccumulatorSpec *spec);

/* The OIDs of the functions that make, combine and store an aggregate's state, in that order. */
extern List *transition_functions(Oid aggregate);

/* The result of one of the aggregates that share the state. No box means no input. */
extern Datum transition_finish(const Accumulator *accumulator, Oid aggregate, Oid type,
							   const Box *box, bool *isnull);

#endif
