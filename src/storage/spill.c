/*
 * spill.c
 *	  Temporary files as a store.
 *
 * An address is a file number above an offset. Files are not buffered, since
 * they are written in large pieces that other processes then read.
 */
#include "postgres.h"

#include <fcntl.h>

#include "commands/tablespace.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "storage/store.h"

#define OFFSET_BITS 48

typedef struct Spill
{
	Store store;
	FileSet *set; /* NULL for a private file */
	int own;
	uint64 own_size;
	List *files; /* by number; zero until opened */
	MemoryContext context;
	ResourceOwner owner;
} Spill;

static File
open_file(Spill *spill, int number)
{
	if (spill->set == NULL)
	{
		PrepareTempTablespaces();
		return OpenTemporaryFile(false);
	}

	char *name = psprintf("%d", number);
	File file = number == spill->own ? FileSetCreate(spill->set, name)
									 : FileSetOpen(spill->set, name, O_RDONLY);

	if (file <= 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open temporary file of cubeext: %m"));
	return file;
}

static File
get_file(Spill *spill, int number)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);
	ResourceOwner caller_owner = CurrentResourceOwner;

	while (list_length(spill->files) <= number)
		spill->files = lappend_int(spill->files, 0);
	CurrentResourceOwner = spill->owner;
	if (list_nth_int(spill->files, number) == 0)
		lfirst_int(list_nth_cell(spill->files, number)) = open_file(spill, number);
	CurrentResourceOwner = caller_owner;
	MemoryContextSwitchTo(caller);
	return list_nth_int(spill->files, number);
}

static uint64
append_to_file(Store *store, const char *data, Size size)
{
	Spill *spill = (Spill *) store;
	File file = get_file(spill, spill->own);
	uint64 offset = spill->own_size;

	if (size > 0 && FileWrite(file, (char *) data, (int) size, (off_t) offset,
							  WAIT_EVENT_BUFFILE_WRITE) != (int) size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(file)));
	spill->own_size += size;
	return (uint64) spill->own << OFFSET_BITS | offset;
}

static void
read_from_file(Store *store, uint64 address, Size size, char *data)
{
	File file = get_file((Spill *) store, (int) (address >> OFFSET_BITS));
	off_t offset = (off_t) (address & ((UINT64CONST(1) << OFFSET_BITS) - 1));
	int got = size > 0 ? FileRead(file, data, (int) size, offset, WAIT_EVENT_BUFFILE_READ) : 0;

	if (got < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(file)));
	store_check(store, (Size) got == size, "The file is too short.");
}

Store *
spill_open_shared(FileSet *files, int number)
{
	Spill *spill = palloc_object(Spill);

	*spill = (Spill){.store = {append_to_file, read_from_file, NULL},
					 .set = files,
					 .own = number,
					 .context = CurrentMemoryContext,
					 .owner = CurrentResourceOwner};
	return &spill->store;
}

Store *
spill_open_private(void)
{
	return spill_open_shared(NULL, 0);
}

void
spill_close(Store *store)
{
	foreach_int(file, ((Spill *) store)->files)
		if (file > 0)
			FileClose(file);
	pfree(store);
}
