/*
 * expected.h
 *	  What a cuboid should hold, by PostgreSQL's own joins and aggregates.
 *
 * It shares no code with the build, and reads nothing that a cube stores.
 */
#ifndef CUBEEXT_EXPECTED_H
#define CUBEEXT_EXPECTED_H

#include "utils/tuplestore.h"

#include "catalog/cube.h"

/* A row is the keys, the calls' results, and then whatever a roll-up needs. */
typedef struct ExpectedRows
{
	DimSet keys;
	List *calls;
	Tuplestorestate *store;
	TupleTableSlot *slot;
} ExpectedRows;

/* Under the active snapshot. The calls are normalized parts of measures. */
extern ExpectedRows expected_from_tables(const Cube *cube, Range range, DimSet keys, List *calls);

/* Can the results of all these calls for a group be had from those for its parts? */
extern bool expected_rolls_up(List *calls);

/* For some of its keys. The ancestor's own rows must not be read afterwards. */
extern ExpectedRows expected_from_ancestor(const ExpectedRows *ancestor, DimSet keys);

#endif
