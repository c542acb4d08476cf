/*
 * answer.h
 *	  The rows of a CubeScan: all its pieces and base rows, summed.
 */
#ifndef CUBEEXT_ANSWER_H
#define CUBEEXT_ANSWER_H

#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"

#include "scan/code_expr.h"
#include "scan/cuboid_scan.h"
#include "scan/reading.h"

typedef struct Answer Answer;

typedef struct AnswerSpec
{
	Evaluator *evaluator; /* may be NULL if there are no expressions */
	TupleTableSlot *slot;
	List *conditions;
	List *keys;
	Query *plain;
	ScanCounts *counts;
	Rosters *rosters;
	double limit; /* the rows wanted in the ScanSpec's order, or 0 for all */
} AnswerSpec;

/* Allocates in the current context, which must last until the end. */
extern Answer *answer_begin(const AnswerSpec *spec, const ReadingRequest *request,
							const Reading *reading);

/* Fills the slot, allocating in the current context, or returns false. */
extern bool answer_next(Answer *answer);
extern void answer_end(Answer *answer);

#endif
