/*
 * uses.c
 *	  Keys to identities for the log, and back.
 */
#include "postgres.h"

#include "catalog/cache.h"
#include "workload/uses.h"

LoggedUse
use_to_log(CubeUse use)
{
	const Cube *cube = cube_get(use.cube);
	LoggedUse logged = {use};

	if (cube == NULL || cube->on_shards != NULL || cube->design_identity != use.design_identity)
		return (LoggedUse){{.cube = use.cube, .served = use.served}};
	for (; logged.nkeys < cube->nkeys; logged.nkeys++)
		logged.identities[logged.nkeys] = (uint32) cube->keys[logged.nkeys].identity;
	return logged;
}

/* Clears "complete" if one is gone. */
static DimSet
present_keys(const Cube *cube, const LoggedUse *logged, DimSet keys, bool *complete)
{
	DimSet present = 0;

	foreach_member(old, keys)
	{
		DimSet found = 0;

		foreach_member(key, cube_base_keys(cube))
			if ((uint32) cube->keys[key].identity == logged->identities[old])
				found = dimset_of(key);
		present |= found;
		*complete &= found != 0;
	}
	return present;
}

CountedUse
use_from_log(const Cube *cube, const LoggedQuery *query, int number)
{
	const LoggedUse *logged = &query->outcome.uses[number];
	CountedUse counted = {logged->use,		 logged->nkeys > 0,	  query->tally.calls,
						  logged->cube_hits, logged->cuboid_hits, query};

	counted.use.filtered = present_keys(cube, logged, logged->use.filtered, &counted.complete);
	counted.use.grouped = present_keys(cube, logged, logged->use.grouped, &counted.complete);
	counted.use.cuboid = present_keys(cube, logged, logged->use.cuboid, &(bool){true});
	return counted;
}

List *
uses_of_cube(const Cube *cube, List *queries)
{
	List *uses = NIL;

	foreach_ptr(LoggedQuery, query, queries)
		for (int i = 0; i < query->outcome.nuses; i++)
			if (query->outcome.uses[i].use.cube == cube->oid)
			{
				CountedUse counted = use_from_log(cube, query, i);

				uses = lappend(uses, copy_of(&counted));
			}
	return uses;
}

DimensionCalls
dimension_calls(const Cube *cube, List *uses, int dimension)
{
	DimensionCalls calls = {0};

	foreach_ptr(CountedUse, counted, uses)
	{
		bool filtered = dimset_has(cube_dimensions_of(cube, counted->use.filtered), dimension);
		bool grouped = dimset_has(cube_dimensions_of(cube, counted->use.grouped), dimension);

		calls.filtered += filtered ? counted->calls : 0;
		calls.grouped += grouped ? counted->calls : 0;
		calls.either += filtered || grouped ? counted->calls : 0;
	}
	return calls;
}

int64
total_calls(List *uses)
{
	int64 calls = 0;

	foreach_ptr(CountedUse, counted, uses)
		calls += counted->calls;
	return calls;
}

static int
most_calls_first(const ListCell *left, const ListCell *right)
{
	const Demand *a = lfirst(left);
	const Demand *b = lfirst(right);

	if (a->calls != b->calls)
		return a->calls > b->calls ? -1 : 1;
	return a->dimensions != b->dimensions ? dimset_compare(a->dimensions, b->dimensions)
										  : dimset_compare(a->filtered, b->filtered);
}

static List *
add_demand(List *demands, Demand added)
{
	foreach_ptr(Demand, demand, demands)
		if (demand->dimensions == added.dimensions && demand->filtered == added.filtered)
		{
			demand->calls = (int) Min((int64) demand->calls + added.calls, PG_INT32_MAX);
			return demands;
		}
	return lappend(demands, copy_of(&added));
}

List *
uses_as_demands(const Cube *cube, List *uses)
{
	List *demands = NIL;

	foreach_ptr(CountedUse, counted, uses)
		if (counted->complete && counted->calls > 0)
			demands = add_demand(
				demands,
				(Demand){cube_dimensions_of(cube, counted->use.filtered | counted->use.grouped),
						 cube_dimensions_of(cube, counted->use.filtered),
						 (int) Min(counted->calls, PG_INT32_MAX)});
	list_sort(demands, most_calls_first);
	return list_truncate(demands, MAX_DEMANDS);
}
