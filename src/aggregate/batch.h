/*
 * batch.h
 *	  Partly aggregated rows, column by column.
 *
 * Every measure's state is spread over lanes: columns of 64-bit words that
 * combine independently of each other, by one of a few operations. So one set
 * of kernels serves fact rows, spilled runs and stored blocks, whatever the
 * measures are. A lane that holds only its identity, such as the NULL count of
 * a column without NULLs, is absent and costs neither time nor space.
 */
#ifndef CUBEEXT_BATCH_H
#define CUBEEXT_BATCH_H

#include "aggregate/value.h"

#define BATCH_ROWS 1024

typedef enum LaneOp
{
	LANE_ADD,
	LANE_FLOAT_ADD,
	LANE_MAX,
	LANE_BOX /* a pointer to a Box, or zero */
} LaneOp;

/* Merges two boxes. Returns either of them, or a new one in the current context. */
typedef const Box *(*BoxMerge)(void *argument, const Box *state, const Box *input);

/* Where the states of some groups live. */
typedef struct StatePool
{
	MemoryContext context;
	Size malloced; /* beside it, and freed with it */
} StatePool;

/*
 * For boxes too large to make anew at each merge. While it is combined, such a
 * lane may also hold a bare input, or a state that changes in place.
 */
typedef enum WordTag
{
	WORD_BOX,
	WORD_INPUT,
	WORD_OPEN,
	WORD_TAG_BITS = 2
} WordTag;

static inline WordTag
word_tag(int64 word)
{
	return (WordTag) (word & ((1 << WORD_TAG_BITS) - 1));
}

static inline void *
word_pointer(int64 word)
{
	return (void *) (word - word_tag(word));
}

typedef struct OpenMethods
{
	/* The input is bare or a box. The state is zero, or what this returned before. */
	int64 (*absorb)(void *argument, int64 state, int64 input, StatePool *pool);

	/* Gives a box in the current context. The state is spent. */
	const Box *(*close)(void *argument, int64 state, StatePool *pool);
} OpenMethods;

typedef struct Lane
{
	LaneOp op;
	BoxMerge merge;
	const OpenMethods *open; /* in place of that */
	void *merge_argument;
	bool has_roster; /* see member_set.h */
} Lane;

typedef struct RowShape
{
	int nkeys;
	int nlanes;
	const Lane *lanes;
	int nrosters;
} RowShape;

typedef struct Batch
{
	int rows;
	const uint32 **keys; /* dictionary codes */
	const int64 **lanes; /* NULL for an absent lane */
} Batch;

/* The codes of a key that has one value. */
extern const uint32 zero_codes[BATCH_ROWS];

/* As a float, the smallest integer is -0, which is the identity of addition. */
static inline int64
lane_identity(LaneOp op)
{
	return op == LANE_MAX || op == LANE_FLOAT_ADD ? PG_INT64_MIN : 0;
}

static inline double
lane_to_float(int64 word)
{
	return DatumGetFloat8((Datum) word);
}

static inline int64
float_to_lane(double value)
{
	return (int64) Float8GetDatum(value);
}

/* These let codes and words share a loop; "wide" is a constant wherever they are inlined. */
static pg_attribute_always_inline int64
value_at(const void *values, Size i, bool wide)
{
	return wide ? ((const int64 *) values)[i] : ((const uint32 *) values)[i];
}

static pg_attribute_always_inline void
set_value(void *values, Size i, int64 value, bool wide)
{
	if (wide)
		((int64 *) values)[i] = value;
	else
		((uint32 *) values)[i] = (uint32) value;
}

extern Batch *batch_create(const RowShape *shape);

/* Points "slice" at the rows [from, to) of a batch. */
extern void batch_slice(const RowShape *shape, const Batch *batch, int from, int to, Batch *slice);

/* Compares the first nkeys keys of a row with the given codes. */
extern int batch_compare(const Batch *batch, int row, const uint32 *codes, int nkeys);

/* In a sorted batch, the first row that is not less than the given codes. */
extern int batch_lower_bound(const Batch *batch, const uint32 *codes, int nkeys);
extern void batch_row_keys(const Batch *batch, int row, int nkeys, uint32 *codes);

/* Combines input[i] into states[groups[i]]. */
extern void lane_combine(const Lane *lane, int64 *states, const uint32 *groups, const int64 *input,
						 int rows, StatePool *pool);

/* Turns the states of a lane with OpenMethods into boxes, in the current context. */
extern void lane_close(const Lane *lane, int64 *states, int rows, StatePool *pool);

extern void gather_codes(uint32 *out, const uint32 *table, const uint32 *positions, int rows);
extern void gather_words(int64 *out, const int64 *table, const uint32 *positions, int rows);

#endif
