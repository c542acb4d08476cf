/*
 * source.h
 *	  Turns fact rows into batches of codes and lanes.
 *
 * Each process has a source of its own, with its own codes. Fact rows that
 * need a part of a lookup which is not in memory are set aside for a later pass.
 */
#ifndef CUBEEXT_SOURCE_H
#define CUBEEXT_SOURCE_H

#include "aggregate/interner.h"
#include "catalog/cube.h"
#include "source/column_scan.h"

typedef struct Source Source;

/* A batch has the given keys of the cube, in ascending order. Loads the lookups. */
extern Source *source_create(const Cube *cube, DimSet keys, Snapshot snapshot, Size lookup_memory);
/* One process must pass "check_lookups", to find duplicate keys that no fact row led to. */
extern void source_end(Source *source, bool check_lookups);

extern void source_start(Source *source, PageRange range);

/* The next batch, or NULL at the end of the range. */
extern const Batch *source_next(Source *source);

/* After the last range, starts on some rows that were set aside. Voids the codes so far, as does
 * the next. */
extern bool source_next_pass(Source *source);
extern void source_forget_codes(Source *source);

extern Interner *const *source_interners(const Source *source);

/* What the lookups take, and what source_forget_codes() would free. */
extern Size source_lookup_memory(const Source *source);
extern Size source_code_memory(const Source *source);

#endif
