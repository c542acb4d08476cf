/*
 * deform.h
 *	  Takes the heap tuples of one page apart, a column at a time.
 */
#ifndef CUBEEXT_DEFORM_H
#define CUBEEXT_DEFORM_H

#include "access/htup_details.h"

#include "aggregate/batch.h"

typedef struct Column
{
	Vector vector;	   /* its nulls are set once the batch has a NULL */
	AttrNumber number; /* in the table; a partition's may differ */
	ValueType type;
	bool may_be_toasted; /* set once the batch has a value that is not a short one */
	Datum values[BATCH_ROWS];
	bool nulls[BATCH_ROWS];
} Column;

typedef struct TupleSet
{
	int count;
	HeapTupleHeader tuples[MaxHeapTuplesPerPage];
} TupleSet;

/* Fills the columns from row "first" on. There is one per attribute, NULL if it is not wanted. */
extern void deform_tuples(const TupleSet *set, TupleDesc descriptor, Column *const *columns,
						  int ncolumns, int first);

#endif
