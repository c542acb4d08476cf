/*
 * value.c
 *	  Values of any type, compared by binary image.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "aggregate/value.h"

ValueType
value_type(Oid type)
{
	ValueType result = {.oid = type};

	get_typlenbyval(type, &result.length, &result.by_value);
	return result;
}

bool
image_decides_order(Oid type)
{
	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case MONEYOID:
			return true;
		default:
			return false;
	}
}

bool
image_decides_equality(const Node *expression)
{
	Oid type = exprType(expression);
	int32 typmod = exprTypmod(expression);
	Oid collation = exprCollation(expression);

	if (image_decides_order(type))
		return true;
	type = getBaseTypeAndTypmod(type, &typmod);
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
			return OidIsValid(collation) && get_collation_isdeterministic(collation);
		case BPCHAROID:
			/* Trailing blanks are insignificant, unless all values are padded alike. */
			return typmod >= 0 && OidIsValid(collation) && get_collation_isdeterministic(collation);
		case BYTEAOID:
		case CHAROID:
		case OIDOID:
		case XIDOID:
		case UUIDOID:
			return true;
		default:
			return image_decides_order(type) || type_is_enum(type);
	}
}

bool
operator_compares_images(Oid function, Oid collation)
{
	switch (function)
	{
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_INT24EQ:
		case F_INT42EQ:
		case F_INT28EQ:
		case F_INT82EQ:
		case F_INT48EQ:
		case F_INT84EQ:
		case F_DATE_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
		case F_UUID_EQ:
		case F_BYTEAEQ:
			return true;
		case F_TEXTEQ:
			return OidIsValid(collation) && get_collation_isdeterministic(collation);
		default:
			return false;
	}
}

int
value_compare(const ValueType *type, Datum a, Datum b)
{
	if (type->by_value)
		return ((int64) a > (int64) b) - ((int64) a < (int64) b);

	Image left = value_image(type, a);
	Image right = value_image(type, b);
	int order = memcmp(left.data, right.data, Min(left.size, right.size));

	return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

uint64
value_hash(const ValueType *type, Datum value)
{
	if (type->by_value)
		return hash_word(value);

	Image image = value_image(type, value);

	return hash_word(hash_word(image_word(image)) + image.size);
}

Datum
value_copy(const ValueType *type, Datum value)
{
	if (type->length == -1)
		return PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	return datumCopy(value, type->by_value, type->length);
}

char *
value_to_cstring(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

Box *
box_value(const ValueType *type, Datum value)
{
	Image image =
		type->by_value ? (Image){(char *) &value, sizeof(Datum)} : value_image(type, value);
	Size header = type->length == -1 ? VARHDRSZ : 0;
	Box *box = palloc(sizeof(Box) + header + image.size);

	box->size = header + image.size;
	if (header > 0)
		SET_VARSIZE(box->data, box->size);
	memcpy(box->data + header, image.data, image.size);
	return box;
}

Box *
box_copy(const Box *box)
{
	return memcpy(palloc(sizeof(Box) + box->size), box, sizeof(Box) + box->size);
}

void
vector_keep(Vector *vector, const uint32 *rows, int count)
{
	for (int i = 0; i < count; i++)
		vector->values[i] = vector->values[rows[i]];
	for (int i = 0; vector->nulls != NULL && i < count; i++)
		vector->nulls[i] = vector->nulls[rows[i]];
}
