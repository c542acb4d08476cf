/*
 * deform.c
 *	  Takes the heap tuples of one page apart, a column at a time.
 *
 * Each tuple has a cursor. Attributes of fixed width that no tuple lacks lie at
 * the same offset from every cursor, so one that is not wanted costs nothing.
 * Any other attribute moves the cursors.
 */
#include "postgres.h"

#include "source/deform.h"

typedef struct Cursors
{
	const TupleSet *set;
	TupleDesc descriptor;
	int first_row;
	Size offset;	/* of the next attribute from every cursor */
	Size alignment; /* that all the cursors have */
	int fewest_attributes;
	uint8 never_null[(MaxHeapAttributeNumber + 7) / 8];
	const char *at[MaxHeapTuplesPerPage];
} Cursors;

static void
read_headers(Cursors *cursors, int ncolumns)
{
	int fewest = MaxHeapAttributeNumber;

	memset(cursors->never_null, 0xFF, BITMAPLEN(ncolumns));
	for (int i = 0; i < cursors->set->count; i++)
	{
		HeapTupleHeader tuple = cursors->set->tuples[i];
		int attributes = HeapTupleHeaderGetNatts(tuple);

		cursors->at[i] = (char *) tuple + tuple->t_hoff;
		fewest = Min(fewest, attributes);
		if (tuple->t_infomask & HEAP_HASNULL)
			for (int byte = 0; byte < BITMAPLEN(Min(attributes, ncolumns)); byte++)
				cursors->never_null[byte] &= tuple->t_bits[byte];
	}
	cursors->fewest_attributes = fewest;
}

static pg_attribute_always_inline Datum
fetch(const char *data, bool by_value, int length)
{
	if (!by_value)
		return PointerGetDatum(data);
	if (length == 4)
		return (Datum) ((const int32 *) data)[0];
	if (length == 8)
		return ((const Datum *) data)[0];
	return length == 2 ? (Datum) ((const int16 *) data)[0] : (Datum) ((const int8 *) data)[0];
}

static void
read_fixed(Cursors *cursors, Form_pg_attribute attribute, Size alignment, Datum *restrict values)
{
	int count = cursors->set->count;
	bool by_value = attribute->attbyval;
	int length = attribute->attlen;

	if (alignment > cursors->alignment)
	{
		for (int i = 0; i < count; i++)
			cursors->at[i] = (const char *) TYPEALIGN(alignment, cursors->at[i] + cursors->offset);
		cursors->offset = 0;
		cursors->alignment = alignment;
	}

	Size offset = TYPEALIGN(alignment, cursors->offset);

	for (int i = 0; values != NULL && i < count; i++)
		values[i] = fetch(cursors->at[i] + offset, by_value, length);
	cursors->offset = offset + length;
}

/* Without "nulls", it is a varlena that every tuple has. Returns whether one may be toasted. */
static pg_attribute_always_inline bool
read_varying(Cursors *cursors, int index, Size alignment, Datum *restrict values,
			 bool *restrict nulls)
{
	Form_pg_attribute attribute = TupleDescAttr(cursors->descriptor, index);
	int length = nulls ? attribute->attlen : -1;
	bool by_value = nulls && attribute->attbyval;
	int count = cursors->set->count;
	Size offset = cursors->offset;
	bool toasted = false;

	for (int i = 0; i < count; i++)
	{
		const char *data = cursors->at[i] + offset;
		HeapTupleHeader tuple = cursors->set->tuples[i];
		bool isnull = false;

		values[i] = 0;
		if (nulls && index >= HeapTupleHeaderGetNatts(tuple))
			values[i] = getmissingattr(cursors->descriptor, index + 1, &isnull);
		else if (nulls && (tuple->t_infomask & HEAP_HASNULL) && att_isnull(index, tuple->t_bits))
			isnull = true;
		else
		{
			if (length != -1 || !VARATT_NOT_PAD_BYTE(data))
				data = (const char *) TYPEALIGN(alignment, data);
			values[i] = fetch(data, by_value, length);
			if (length == -1 && unlikely(!VARATT_IS_1B(data) || VARATT_IS_1B_E(data)))
				toasted = true;
			data += length == -1 ? VARSIZE_ANY(data) : (Size) length;
		}
		cursors->at[i] = data;
		if (nulls)
			nulls[i] = isnull;
	}
	cursors->offset = 0;
	cursors->alignment = 1;
	return toasted;
}

static void
read_attribute(Cursors *cursors, int index, Column *column)
{
	Form_pg_attribute attribute = TupleDescAttr(cursors->descriptor, index);
	Size alignment = att_align_nominal(1, attribute->attalign);
	Datum *values = column ? column->values + cursors->first_row : NULL;
	Datum unwanted_values[MaxHeapTuplesPerPage];
	bool unwanted_nulls[MaxHeapTuplesPerPage];
	bool toasted = false;

	if (index >= cursors->fewest_attributes || att_isnull(index, cursors->never_null))
	{
		if (column != NULL && column->vector.nulls == NULL)
			column->vector.nulls = memset(column->nulls, false, sizeof(column->nulls));
		toasted = read_varying(cursors, index, alignment, column ? values : unwanted_values,
							   column ? column->nulls + cursors->first_row : unwanted_nulls);
	}
	else if (attribute->attlen == -1)
		toasted = read_varying(cursors, index, alignment, column ? values : unwanted_values, NULL);
	else
		read_fixed(cursors, attribute, alignment, values);
	if (column != NULL)
		column->may_be_toasted |= toasted;
}

void
deform_tuples(const TupleSet *set, TupleDesc descriptor, Column *const *columns, int ncolumns,
			  int first)
{
	Cursors cursors;

	cursors.set = set;
	cursors.descriptor = descriptor;
	cursors.first_row = first;
	cursors.offset = 0;
	cursors.alignment = MAXIMUM_ALIGNOF;
	read_headers(&cursors, ncolumns);
	for (int index = 0; index < ncolumns; index++)
		read_attribute(&cursors, index, columns[index]);
}
