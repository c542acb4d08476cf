/*
 * packed_keys.c
 *	  Packs, unpacks and sorts keys.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "aggregate/packed_keys.h"
#include "aggregate/radix_sort.h"

void
packing_init(KeyPacking *packing, int nkeys, const uint32 *cardinalities)
{
	int word = 0;

	packing->nkeys = nkeys;
	packing->word_bits[0] = 0;
	for (int k = 0; k < nkeys; k++)
	{
		packing->bits[k] = pg_ceil_log2_32(cardinalities[k]);
		if (packing->word_bits[word] + packing->bits[k] > 64)
			packing->word_bits[++word] = 0;
		packing->word[k] = word;
		packing->word_bits[word] += packing->bits[k];
		packing->shift[k] = packing->word_bits[word];
	}
	for (int k = 0; k < nkeys; k++)
		packing->shift[k] =
			packing->bits[k] == 0 ? 0 : packing->word_bits[packing->word[k]] - packing->shift[k];
	packing->nwords = word + 1;
}

vectorized void
pack_keys(const KeyPacking *packing, const uint32 *const *codes, int rows, uint64 *restrict packed)
{
	Size nwords = packing->nwords;

	memset(packed, 0, sizeof(uint64) * nwords * rows);
	for (int k = 0; k < packing->nkeys; k++)
	{
		const uint32 *restrict column = codes[k];
		int shift = packing->shift[k];
		Size word = packing->word[k];

		if (packing->bits[k] == 0)
			continue;
		/* The first loop is the second with a stride that the compiler can vectorize. */
		if (nwords == 1)
			for (int i = 0; i < rows; i++)
				packed[i] |= (uint64) column[i] << shift;
		else
			for (int i = 0; i < rows; i++)
				packed[i * nwords + word] |= (uint64) column[i] << shift;
	}
}

vectorized void
unpack_key(const KeyPacking *packing, int key, const uint64 *restrict packed, int rows,
		   uint32 *restrict codes)
{
	Size nwords = packing->nwords;
	Size word = packing->word[key];
	int shift = packing->shift[key];
	uint32 mask = (UINT64CONST(1) << packing->bits[key]) - 1;

	if (nwords == 1)
		for (int i = 0; i < rows; i++)
			codes[i] = (packed[i] >> shift) & mask;
	else
		for (int i = 0; i < rows; i++)
			codes[i] = (packed[i * nwords + word] >> shift) & mask;
}

/*
 * Sorting works on items of one word: a row number in the low bits, and above
 * it as many of the key's leading bits as fit. Ties are then sorted by the
 * bits that follow, so a wide key costs only the bits that decide its place.
 */
typedef struct KeySort
{
	const KeyPacking *packing;
	const uint64 *packed;
	int row_bits;
	uint64 *spare;
} KeySort;

/* Sorts items that agree on everything above the low "bits_left" bits of the given word. */
static void
sort_items(const KeySort *sort, uint64 *items, uint32 count, int word, int bits_left)
{
	Size nwords = sort->packing->nwords;
	int window = Min(bits_left, 64 - sort->row_bits);
	uint64 window_mask = (UINT64CONST(1) << window) - 1;
	uint64 row_mask = (UINT64CONST(1) << sort->row_bits) - 1;
	uint64 differing = 0;
	bool in_order = true;

	bits_left -= window;
	for (uint32 i = 0; i < count; i++)
	{
		uint64 row = items[i] & row_mask;

		items[i] = ((sort->packed[row * nwords + word] >> bits_left) & window_mask)
					   << sort->row_bits |
				   row;
		differing |= items[i] ^ items[0];
		in_order &= i == 0 || items[i - 1] < items[i];
	}
	if (!in_order && differing > row_mask)
		sort_words(items, sort->spare, count, sort->row_bits, pg_leftmost_one_pos64(differing) + 1);

	if (bits_left == 0)
	{
		if (++word == sort->packing->nwords)
			return;
		bits_left = sort->packing->word_bits[word];
	}
	for (uint32 first = 0, end = 1; first < count; first = end++)
	{
		while (end < count && (items[end] ^ items[first]) <= row_mask)
			end++;
		if (end - first > 1)
			sort_items(sort, items + first, end - first, word, bits_left);
	}
}

uint32 *
sort_packed_keys(const KeyPacking *packing, const uint64 *packed, uint32 rows)
{
	uint64 *items = palloc_extended(sizeof(uint64) * rows, MCXT_ALLOC_HUGE);
	KeySort sort = {packing, packed, Max(1, pg_ceil_log2_32(rows)),
					palloc_extended(sizeof(uint64) * rows, MCXT_ALLOC_HUGE)};
	uint32 *order = (uint32 *) sort.spare;

	for (uint32 i = 0; i < rows; i++)
		items[i] = i;
	sort_items(&sort, items, rows, 0, packing->word_bits[0]);
	for (uint32 i = 0; i < rows; i++)
		order[i] = items[i] & ((UINT64CONST(1) << sort.row_bits) - 1);
	pfree(items);
	return order;
}
