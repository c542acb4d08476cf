/*
 * spool.c
 *	  A spooled row is its size, and then its values as datumSerialize() writes them.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "source/deform.h"
#include "source/spool.h"

#define USUAL_ROW_BYTES 512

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
		size += datumEstimateSpace(column->values[row], vector_is_null(&column->vector, row),
								   column->type.by_value, column->type.length);

	char *start = sizeof(uint32) + size <= sizeof(usual) ? usual : palloc(sizeof(uint32) + size);
	char *end = start + sizeof(uint32);

	memcpy(start, &(uint32){size}, sizeof(uint32));
	foreach_ptr(Column, column, columns)
		datumSerialize(column->values[row], vector_is_null(&column->vector, row),
					   column->type.by_value, column->type.length, &end);
	BufFileWrite(*file, start, end - start);
}

int
spool_read(BufFile *file, List *columns)
{
	char usual[USUAL_ROW_BYTES];
	uint32 size;
	int rows = 0;

	for (; rows < BATCH_ROWS && BufFileRead(file, &size, sizeof(size)) == sizeof(size); rows++)
	{
		char *next = size <= sizeof(usual) ? usual : palloc(size);

		if (BufFileRead(file, next, size) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read temporary file of cubeext: %m"));
		foreach_ptr(Column, column, columns)
		{
			column->values[rows] = datumRestore(&next, &column->nulls[rows]);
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
