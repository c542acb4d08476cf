/*
 * spool.c
 *	  A spooled row is its size, and then for each column a NULL flag and the value, unaligned.
 */
#include "postgres.h"

#include "source/deform.h"
#include "source/spool.h"

#define USUAL_ROW_BYTES 512

static inline Size
stored_size(const ValueType *type, const char *data)
{
	if (type->length != -1)
		return type->by_value ? sizeof(Datum) : (Size) type->length;
	if (VARATT_IS_1B(data))
		return VARSIZE_ANY(data);

	uint32 header;

	memcpy(&header, data, sizeof(header));
	return VARSIZE_4B(&header);
}

static inline const char *
value_bytes(const Column *column, int row)
{
	return column->type.by_value ? (const char *) &column->values[row]
								 : DatumGetPointer(column->values[row]);
}

/* A short varlena needs no alignment, so it can stay where it was read. */
static inline Datum
restore_value(const ValueType *type, const char *data, Size size)
{
	Datum value;

	if (type->by_value)
		return *(Datum *) memcpy(&value, data, sizeof(Datum));
	return PointerGetDatum(
		type->length == -1 && VARATT_IS_1B(data) ? data : memcpy(palloc(size), data, size));
}

void
spool_write(BufFile **file, List *columns, int row, MemoryContext context)
{
	char usual[USUAL_ROW_BYTES];
	Size size = 0;

	if (*file == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		*file = BufFileCreateTemp(false);
		MemoryContextSwitchTo(caller);
	}
	foreach_ptr(Column, column, columns)
		size += 1 + (vector_is_null(&column->vector, row)
						 ? 0
						 : stored_size(&column->type, value_bytes(column, row)));

	char *start = sizeof(uint32) + size <= sizeof(usual) ? usual : palloc(sizeof(uint32) + size);
	char *end = start + sizeof(uint32);

	memcpy(start, &(uint32){size}, sizeof(uint32));
	foreach_ptr(Column, column, columns)
	{
		bool isnull = vector_is_null(&column->vector, row);
		Size length = isnull ? 0 : stored_size(&column->type, value_bytes(column, row));

		*end++ = (char) isnull;
		if (!isnull)
			memcpy(end, value_bytes(column, row), length);
		end += length;
	}
	BufFileWrite(*file, start, end - start);
}

int
spool_read(BufFile *file, List *columns)
{
	uint32 size;
	int rows = 0;

	for (; rows < BATCH_ROWS && BufFileRead(file, &size, sizeof(size)) == sizeof(size); rows++)
	{
		char *next = palloc(size);

		if (BufFileRead(file, next, size) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read temporary file of cubeext: %m"));
		foreach_ptr(Column, column, columns)
		{
			column->nulls[rows] = *next++;

			Size length = column->nulls[rows] ? 0 : stored_size(&column->type, next);

			column->values[rows] =
				column->nulls[rows] ? 0 : restore_value(&column->type, next, length);
			next += length;
			column->vector.nulls = column->nulls[rows] ? column->nulls : column->vector.nulls;
		}
	}
	return rows;
}

void
spool_rewind(BufFile *file)
{
	if (BufFileSeek(file, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not rewind temporary file of cubeext: %m"));
}
