/*
 * packed_keys.h
 *	  Several codes in as few 64-bit words as they fit.
 *
 * Earlier keys take the more significant bits, so packed keys sort as their
 * codes do. A code never straddles two words.
 */
#ifndef CUBEEXT_PACKED_KEYS_H
#define CUBEEXT_PACKED_KEYS_H

#include "lattice/dimset.h"

typedef struct KeyPacking
{
	int nkeys;
	int nwords;
	uint8 word[MAX_KEYS];
	uint8 shift[MAX_KEYS];
	uint8 bits[MAX_KEYS];
	uint8 word_bits[MAX_KEYS]; /* how many low bits of each word are in use */
} KeyPacking;

extern void packing_init(KeyPacking *packing, int nkeys, const uint32 *cardinalities);

/* Packed keys lie row after row. */
extern void pack_keys(const KeyPacking *packing, const uint32 *const *codes, int rows,
					  uint64 *packed);
extern void unpack_key(const KeyPacking *packing, int key, const uint64 *packed, int rows,
					   uint32 *codes);

/* Returns the row numbers in key order. Needs SORT_BYTES_PER_KEY while it runs. */
extern uint32 *sort_packed_keys(const KeyPacking *packing, const uint64 *packed, uint32 rows);

#define SORT_BYTES_PER_KEY (2 * sizeof(uint64))

#endif
