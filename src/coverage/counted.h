/*
 * counted.h
 *	  Memory that lasts until its last holder is gone.
 */
#ifndef CUBEEXT_COUNTED_H
#define CUBEEXT_COUNTED_H

typedef struct Counted
{
	MemoryContext context;
	int holders;
} Counted;

/* Until it is first held, it goes with the current context. */
extern Counted *counted_create(void);

/* Holds it for as long as a context lasts. */
extern void counted_hold(Counted *counted, MemoryContext holder);

#endif
