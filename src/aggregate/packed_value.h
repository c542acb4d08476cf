/*
 * packed_value.h
 *	  Values as unaligned bytes that say how long they are.
 *
 * The change log and spooled rows are made of these, so the format is a stored one.
 */
#ifndef CUBEEXT_PACKED_VALUE_H
#define CUBEEXT_PACKED_VALUE_H

#include "lib/stringinfo.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"

#include "aggregate/value.h"

/* The first byte is one of these, or the number of bytes of a word that follow, high byte first. */
enum
{
	PACKED_NULL = 0,
	PACKED_VARLENA = 9,
	PACKED_FIXED = 10 /* then two bytes of size */
};

/* Packing may write, and unpacking read, this many bytes past a value's end. */
#define PACKING_SLACK 8

static inline void
pack_word(StringInfo out, int64 word)
{
	int bytes = pg_leftmost_one_pos64((uint64) (word ^ (word >> 63)) << 1 | 1) / 8 + 1;
	uint64 ordered = pg_hton64((uint64) word << (64 - 8 * bytes));

	if (unlikely(out->len + 1 + PACKING_SLACK >= out->maxlen))
		enlargeStringInfo(out, 1 + PACKING_SLACK);
	out->data[out->len] = (char) bytes;
	memcpy(out->data + out->len + 1, &ordered, sizeof(ordered));
	out->len += 1 + bytes;
}

extern void pack_other(StringInfo out, const ValueType *type, Datum value, bool isnull);

static inline void
pack_value(StringInfo out, const ValueType *type, Datum value, bool isnull)
{
	if (type->by_value && !isnull)
		pack_word(out, (int64) value);
	else
		pack_other(out, type, value, isnull);
}

/* The first bytes that a type's values can have, as a bit each. */
static inline uint32
packed_kinds(const ValueType *type)
{
	if (type->by_value)
		return (1U << PACKED_VARLENA) - 1;
	return 1U << PACKED_NULL | 1U << (type->length == -1 ? PACKED_VARLENA : PACKED_FIXED);
}

static inline int
packed_kind(const StringInfoData *in)
{
	return Min((uint8) in->data[in->cursor], PACKED_FIXED + 1);
}

/* Returns a pointer into the input, or to a copy in the current context. */
extern Datum unpack_other(StringInfo in, int tag);

/* Advances the cursor, which the caller checks against the length once the row is read. */
static inline Datum
unpack_value(StringInfo in, bool *isnull)
{
	int tag = likely(in->cursor < in->len) ? (uint8) in->data[in->cursor] : PACKED_NULL;
	uint64 ordered;

	in->cursor++;
	*isnull = tag == PACKED_NULL;
	if (tag == PACKED_NULL || tag >= PACKED_VARLENA)
		return *isnull ? (Datum) 0 : unpack_other(in, tag);
	memcpy(&ordered, in->data + in->cursor, sizeof(ordered));
	in->cursor += tag;
	return (Datum) ((int64) pg_ntoh64(ordered) >> (64 - 8 * tag));
}

#endif
