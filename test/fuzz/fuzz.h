/*
 * fuzz.h
 *	  Test code that scripts/fuzz links into the library, to reach functions that it hides.
 */
#ifndef CUBEEXT_FUZZ_H
#define CUBEEXT_FUZZ_H

#include "lib/stringinfo.h"

#include "aggregate/value.h"

/* allocations.c */

/* A context that asks malloc for each allocation, so that the sanitizer knows where it ends. */
extern MemoryContext exact_context(void);

/* These end on the very byte, where palloc rounds up, and last as long as the current context. */
extern void *exact_copy(const void *data, Size size);
extern Box *exact_box(const void *data, Size size);

/* mutation.c. A case is a function of its seed. */

extern uint64 random_word(void);
extern uint32 random_below(uint32 limit);
extern int random_size(int most);

/* Changes a few bytes, except in the cases that check that sound data are accepted. */
extern void mutate_in_place(char *data, Size size);

/* May also change the length. */
extern void mutate(StringInfo bytes);
extern Box *mutated_box(const void *data, Size size);

/* storage_targets.c and box_targets.c. Each writes something sound, mutates it and reads it. */

extern void fuzz_chunk(void);
extern void fuzz_run(void);
extern void fuzz_dictionary(void);
extern void fuzz_member_set(void);
extern void fuzz_decimal_rest(void);
extern void fuzz_sketch(void);

#endif
