/*
 * lookup.h
 *	  A lookup table in memory, joined to batches of fact rows.
 *
 * One that is too large is held a partition of its keys at a time, with the
 * others in temporary files.
 */
#ifndef CUBEEXT_LOOKUP_H
#define CUBEEXT_LOOKUP_H

#include "utils/snapshot.h"

#include "aggregate/interner.h"
#include "catalog/cube.h"
#include "source/vector_expr.h"
#include "storage/key_set.h"

typedef struct Lookup Lookup;

/* "earlier" has the columns of the tables that it is joined to. The filters read it alone. */
extern Lookup *lookup_create(const ModelTable *table, List *filters, Snapshot snapshot,
							 ColumnResolver earlier);

/*
 * Before loading, say what is wanted of the matching row: a column's values,
 * or its codes in an interner that the lookup then has to itself. The column
 * InvalidAttrNumber is whether a row matched. lookup_need_codes() returns the
 * number to pass to lookup_codes().
 */
extern Vector *lookup_need_values(Lookup *lookup, const Var *var);
extern int lookup_need_codes(Lookup *lookup, AttrNumber number, Interner *interner);

/*
 * Raises an error if a needed column could change unseen. Replacing a model's view
 * can bring one in, and only the next refresh adds it to the watch.
 */
extern void lookup_require_watched(const Lookup *lookup, Oid log, int table);

/*
 * For few fact rows, less need be loaded. Returns true if the lookup wants to be
 * shown them all first, to load only their keys. Otherwise it may have an index
 * to fetch rows by, as they are wanted.
 */
extern bool lookup_expect(Lookup *lookup, int64 fact_rows, bool can_show, Size memory);
extern void lookup_show(Lookup *lookup, int rows);

/* Loads the first partition, choosing their number to suit the memory. */
extern void lookup_load(Lookup *lookup, Size memory);

/* Loads another, which voids the codes given out so far. */
extern void lookup_switch(Lookup *lookup, uint32 partition);

/* With "check", looks for duplicate keys in the partitions that were never loaded. */
extern void lookup_end(Lookup *lookup, bool check);
extern uint32 lookup_loaded_partition(const Lookup *lookup);
extern uint32 lookup_partitions(const Lookup *lookup);
extern Size lookup_memory_used(const Lookup *lookup);

/* Says which partition each row of the batch needs. */
extern void lookup_route(Lookup *lookup, int rows, uint32 *partitions);
/* Adds the rows' keys to the lookup's key sets, which start at the one given. */
extern void lookup_join(Lookup *lookup, int rows, KeySetBuilder *key_sets,
						MemoryContext key_set_context);
extern void lookup_keep(Lookup *lookup, const uint32 *rows, int count);
extern void lookup_codes(const Lookup *lookup, int number, int rows, uint32 *codes);

#endif
