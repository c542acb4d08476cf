/*
 * guarded.h
 *	  Runs something that may fail because of the data that it meets.
 */
#ifndef CUBEEXT_GUARDED_H
#define CUBEEXT_GUARDED_H

#include "nodes/nodes.h"

/* A cancel, a lock conflict or a lack of resources says nothing about the data. */
extern bool error_is_circumstantial(const ErrorData *error);

/* Calls it in a subtransaction, in the current context. Returns any other error, or NULL. */
extern ErrorData *run_guarded(void (*function)(void *argument), void *argument);

/* Likewise, but nothing that it did remains, nor any lock. */
extern ErrorData *run_and_roll_back(void (*function)(void *argument), void *argument);

/* Folds constants unless that fails, since the planner may yet drop the branch that they are in. */
extern Node *fold_guarded(Node *expression);

#endif
