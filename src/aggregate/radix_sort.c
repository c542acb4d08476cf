/*
 * radix_sort.c
 *	  A radix sort on the bits in which the values differ.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "aggregate/batch.h"
#include "aggregate/radix_sort.h"

#define MAX_DIGIT_BITS 11
#define INSERTION_SORT_VALUES 32

static pg_attribute_always_inline void
insertion_sort(void *values, Size count, bool wide)
{
	for (Size i = 1; i < count; i++)
	{
		uint64 value = value_at(values, i, wide);
		Size at = i;

		for (; at > 0 && (uint64) value_at(values, at - 1, wide) > value; at--)
			set_value(values, at, value_at(values, at - 1, wide), wide);
		set_value(values, at, (int64) value, wide);
	}
}

static pg_attribute_always_inline void
distribute(const void *from, void *to, Size count, int shift, int bits, bool wide)
{
	uint32 starts[1 << MAX_DIGIT_BITS];
	uint32 mask = (1U << bits) - 1;
	uint32 total = 0;

	memset(starts, 0, sizeof(uint32) << bits);
	for (Size i = 0; i < count; i++)
		starts[(uint64) value_at(from, i, wide) >> shift & mask]++;
	for (uint32 digit = 0; digit <= mask; digit++)
	{
		uint32 size = starts[digit];

		starts[digit] = total;
		total += size;
	}
	for (Size i = 0; i < count; i++)
	{
		int64 value = value_at(from, i, wide);

		set_value(to, starts[(uint64) value >> shift & mask]++, value, wide);
	}
}

/* In as few passes as it can, without many more buckets than values. */
static pg_attribute_always_inline void
radix_sort(void *values, void *spare, uint32 count, int low, int high, bool wide)
{
	int passes = (high - low - 1) / Min(pg_leftmost_one_pos32(count) + 2, MAX_DIGIT_BITS) + 1;
	int bits = (high - low - 1) / passes + 1;
	void *arrays[2] = {values, spare};

	for (int pass = 0; pass < passes; pass++)
	{
		CHECK_FOR_INTERRUPTS();
		distribute(arrays[pass % 2], arrays[1 - pass % 2], count, low + pass * bits, bits, wide);
	}
	if (passes % 2 == 1)
		memcpy(values, spare, (wide ? sizeof(uint64) : sizeof(uint32)) * count);
}

void
sort_words(uint64 *words, uint64 *spare, uint32 count, int low, int high)
{
	if (count <= INSERTION_SORT_VALUES)
		insertion_sort(words, count, true);
	else
		radix_sort(words, spare, count, low, high, true);
}

uint32
sort_unique(uint32 *values, uint32 count)
{
	uint32 varying_bits = 0;
	uint32 disorder = 0;
	uint32 kept = 1;

	for (Size i = 1; i < count; i++)
	{
		varying_bits |= values[i] ^ values[0];
		disorder |= values[i] <= values[i - 1];
	}
	if (disorder == 0)
		return count;
	if (count <= INSERTION_SORT_VALUES)
		insertion_sort(values, count, false);
	else
	{
		uint32 *spare = palloc_extended(sizeof(uint32) * count, MCXT_ALLOC_HUGE);

		radix_sort(values, spare, count, 0, pg_leftmost_one_pos32(varying_bits | 1) + 1, false);
		pfree(spare);
	}
	for (uint32 i = 1, previous = values[0]; i < count; i++)
	{
		uint32 value = values[i];

		values[kept] = value;
		kept += value != previous;
		previous = value;
	}
	return kept;
}
