/*
 * packed_value.c
 *	  Packs and unpacks what is not a word.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "libpq/pqformat.h"

#include "aggregate/packed_value.h"
#include "aggregate/value.h"

void
pack_other(StringInfo out, const ValueType *type, Datum value, bool isnull)
{
	pq_sendbyte(out, isnull ? PACKED_NULL : type->length == -1 ? PACKED_VARLENA : PACKED_FIXED);
	if (isnull)
		return;
	if (type->length != -1)
		pq_sendint16(out, type->length);
	appendBinaryStringInfoNT(out, DatumGetPointer(value),
							 type->length == -1 ? (int) VARSIZE_ANY(value) : type->length);
}

Datum
unpack_other(StringInfo in, int tag)
{
	const char *data = in->data + in->cursor;
	varattrib_4b header = {0};

	if (tag == PACKED_VARLENA && VARATT_IS_1B(data))
		return PointerGetDatum(pq_getmsgbytes(in, (int) VARSIZE_ANY(data)));

	/* Anything but a short varlena has to be aligned. */
	memcpy(&header, data, VARHDRSZ);

	int size =
		(int) (tag == PACKED_VARLENA ? VARSIZE_4B(&header) : pq_getmsgint(in, sizeof(int16)));

	data = pq_getmsgbytes(in, size);
	return PointerGetDatum(memcpy(palloc(size), data, size));
}
