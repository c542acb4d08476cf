/*
 * dimset.c
 *	  Arrays of key sets.
 */
#include "postgres.h"

#include "lib/qunique.h"

#include "lattice/dimset.h"

List *
dimset_members(DimSet set)
{
	List *members = NIL;

	foreach_member(member, set)
		members = lappend_int(members, member);
	return members;
}

void
dimsets_add(DimSets *list, DimSet set)
{
	if (list->count == list->capacity)
	{
		list->capacity = Max(16, list->capacity * 2);
		list->sets = list->sets ? repalloc_array(list->sets, DimSet, list->capacity)
								: palloc_array(DimSet, list->capacity);
	}
	list->sets[list->count++] = set;
}

bool
dimsets_contain(const DimSets *list, DimSet set)
{
	for (int i = 0; i < list->count; i++)
		if (list->sets[i] == set)
			return true;
	return false;
}

int
dimset_compare(DimSet a, DimSet b)
{
	int wider = dimset_size(b) - dimset_size(a);

	return wider != 0 ? wider : (a > b) - (a < b);
}

static int
compare_elements(const void *a, const void *b)
{
	return dimset_compare(*(const DimSet *) a, *(const DimSet *) b);
}

void
dimsets_normalize(DimSets *list)
{
	if (list->count < 2)
		return;
	qsort(list->sets, list->count, sizeof(DimSet), compare_elements);
	list->count = (int) qunique(list->sets, list->count, sizeof(DimSet), compare_elements);
}
