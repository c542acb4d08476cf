/*
 * value.h
 *	  Values of any type, compared by binary image.
 *
 * The image order is that of signed integers for types passed by value, and
 * bytewise for all others. It calls no function of the type and ignores
 * collations, so nothing that happens to either can make stored data unsorted.
 */
#ifndef CUBEEXT_VALUE_H
#define CUBEEXT_VALUE_H

#include "fmgr.h"
#include "nodes/nodes.h"

typedef struct ValueType
{
	Oid oid;
	int16 length;
	bool by_value;
} ValueType;

/* A column of values. A NULL's value is zero; a by-value Datum is sign-extended. */
typedef struct Vector
{
	Datum *values;
	bool *nulls;  /* NULL when no row is */
	int8 *scales; /* when set, the values are the mantissas of decimals */
} Vector;

/* A value that knows its size, so that it can be stored without knowing its type. */
typedef struct Box
{
	uint64 size;
	char data[FLEXIBLE_ARRAY_MEMBER];
} Box;

typedef struct Image
{
	const char *data;
	uint32 size;
} Image;

extern ValueType value_type(Oid type);

/* Are two values of the expression equal only when their images are? */
extern bool image_decides_equality(const Node *expression);

/* Is an operator's function true exactly when the images of its operands are equal? */
extern bool operator_compares_images(Oid function, Oid collation);

/* Is the type's own order that of its images? */
extern bool image_decides_order(Oid type);

extern int value_compare(const ValueType *type, Datum a, Datum b);
extern uint64 value_hash(const ValueType *type, Datum value);

/* A detoasted copy in the current memory context. */
extern Datum value_copy(const ValueType *type, Datum value);
extern char *value_to_cstring(Oid type, Datum value);

extern Box *box_value(const ValueType *type, Datum value);
extern Box *box_copy(const Box *box);

static inline Datum
unbox_value(const ValueType *type, const Box *box)
{
	return type->by_value ? *(const Datum *) box->data : PointerGetDatum(box->data);
}

/* Functions may return a narrow by-value Datum with either kind of padding. */
static inline Datum
value_normalize(const ValueType *type, Datum value)
{
	if (!type->by_value || type->length == 8)
		return value;
	if (type->length == 4)
		return (Datum) (int32) value;
	return type->length == 2 ? (Datum) (int16) value : (Datum) (int8) value;
}

/* The bytes of a value passed by reference, detoasted into the current memory context. */
static inline Image
value_image(const ValueType *type, Datum value)
{
	struct varlena *pointer = (struct varlena *) DatumGetPointer(value);

	if (type->length != -1)
		return (Image){(char *) pointer,
					   type->length > 0 ? (Size) type->length : strlen((char *) pointer) + 1};
	if (unlikely(VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer)))
		pointer = pg_detoast_datum_packed(pointer);
	return (Image){VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer)};
}

static inline bool
images_equal(Image a, Image b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Spreads every bit of the input over the output; part of the storage format. */
static inline uint64
hash_word(uint64 word)
{
	uint128 product =
		(uint128) (word ^ UINT64CONST(0x2545F4914F6CDD1D)) * UINT64CONST(0x9E3779B97F4A7C15);

	return ((uint64) product ^ (uint64) (product >> 64)) * UINT64CONST(0xD6E8FEB86659FD93);
}

/* One word for an image: with its size it identifies up to eight bytes, and hashes more. */
static inline uint64
image_word(Image image)
{
	const uint8 *bytes = (const uint8 *) image.data;
	uint64 hash = image.size;
	uint64 word;
	uint32 first;
	uint32 last;

	if (image.size < 4)
		return image.size == 0
				   ? 0
				   : bytes[0] | bytes[image.size / 2] << 8 | bytes[image.size - 1] << 16;
	if (image.size <= 8)
	{
		memcpy(&first, bytes, 4);
		memcpy(&last, bytes + image.size - 4, 4);
		return (uint64) first << 32 | last;
	}
	for (uint32 at = 0; at + 8 < image.size; at += 8)
	{
		memcpy(&word, bytes + at, 8);
		hash = hash_word(hash ^ word);
	}
	memcpy(&word, bytes + image.size - 8, 8);
	return hash ^ word;
}

static inline bool
vector_is_null(const Vector *vector, int row)
{
	return vector->nulls != NULL && vector->nulls[row];
}

/* Keeps the given rows, which must be in ascending order. */
extern void vector_keep(Vector *vector, const uint32 *rows, int count);

#endif
