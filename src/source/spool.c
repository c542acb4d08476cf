/*
 * spool.c
 *	  A spooled row is its size, and then a packed value for each column.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "aggregate/batch.h"
#include "aggregate/packed_value.h"
#include "aggregate/value.h"
#include "source/deform.h"
#include "source/spool.h"

void
spool_write(BufFile **file, List *columns, int row, StringInfo buffer)
{
	if (*file == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(buffer->data));

		*file = BufFileCreateTemp(false);
		MemoryContextSwitchTo(caller);
	}
	buffer->len = sizeof(uint32);
	foreach_ptr(Column, column, columns)
		pack_value(buffer, &column->type, column->vector.values[row],
				   vector_is_null(&column->vector, row));
	*(uint32 *) buffer->data = buffer->len - sizeof(uint32);
	BufFileWrite(*file, buffer->data, buffer->len);
}

int
spool_read(void *file, List *columns)
{
	uint32 size;
	int rows = 0;

	for (; rows < BATCH_ROWS && BufFileRead(file, &size, sizeof(size)) == sizeof(size); rows++)
	{
		StringInfoData packed = {palloc(size + PACKING_SLACK), (int) size};

		if (BufFileRead(file, packed.data, size) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read temporary file of cubeext: %m"));
		foreach_ptr(Column, column, columns)
			column->values[rows] = unpack_value(&packed, &column->nulls[rows]);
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
