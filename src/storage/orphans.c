/*
 * orphans.c
 *	  An empty marker file stands for each segment whose transaction has not ended.
 *
 * Its name has the segment's file and that file's inode, so that no other can be
 * taken for it. Markers are not synced: losing one only leaves an orphan.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "catalog/storage.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "storage/orphans.h"

#define MARKER_FOLDER "cubeext_unfinished"

/* One that this transaction is to remove when it ends. */
typedef struct Marker
{
	char *path;
	SubTransactionId dropped_in; /* of an orphan, whose marker goes only if that commits */
} Marker;

static List *markers = NIL;

static void
end_transaction(XactEvent event, void *argument)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	foreach_ptr(Marker, marker, markers)
		if (event == XACT_EVENT_COMMIT || marker->dropped_in == InvalidSubTransactionId)
			unlink(marker->path);
	markers = NIL;
}

/* What it would have dropped stays, and so must its markers. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	foreach(cell, markers)
		if (((Marker *) lfirst(cell))->dropped_in >= id)
			markers = foreach_delete_current(markers, cell);
}

static void
remember(const char *path, SubTransactionId dropped_in)
{
	static bool registered = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (!registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
	}
	registered = true;
	markers = lappend(markers, copy_of(&((Marker){pstrdup(path), dropped_in})));
	MemoryContextSwitchTo(caller);
}

static bool
is_remembered(const char *path)
{
	foreach_ptr(Marker, marker, markers)
		if (strcmp(marker->path, path) == 0)
			return true;
	return false;
}

/* NULL if there is no such file. A new relation's file has its OID for a number. */
static char *
marker_path(Oid tablespace, Oid number)
{
	struct stat file;

	if (stat(relation_file_path(((RelFileLocator){tablespace, MyDatabaseId, number})), &file) != 0)
		return NULL;
	return psprintf(MARKER_FOLDER "/%u_%u_%u_" UINT64_FORMAT, MyDatabaseId, tablespace, number,
					(uint64) file.st_ino);
}

void
orphans_watch(Relation relation)
{
	Oid tablespace = relation->rd_rel->reltablespace;
	char *path = marker_path(OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace,
							 RelationGetRelid(relation));
	int marker = path != NULL && (MakePGDirectory(MARKER_FOLDER) == 0 || errno == EEXIST)
					 ? OpenTransientFile(path, O_WRONLY | O_CREAT)
					 : -1;

	if (marker < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not create a file in \"%s\": %m", MARKER_FOLDER));
	CloseTransientFile(marker);
	remember(path, InvalidSubTransactionId);
}

/* Whoever is creating the relation holds its lock. */
static void
remove_if_orphan(char *marker, Oid tablespace, Oid number)
{
	if (is_remembered(marker) || !ConditionalLockRelationOid(number, AccessShareLock))
		return;

	const char *expected = marker_path(tablespace, number);

	if (expected == NULL || strcmp(expected, marker) != 0 ||
		SearchSysCacheExists1(RELOID, ObjectIdGetDatum(number)) ||
		OidIsValid(RelidByRelfilenumber(tablespace, number)))
		unlink(marker);
	else if (ConditionalLockRelationOid(number, AccessExclusiveLock))
	{
		RelationData orphan = {.rd_backend = INVALID_PROC_NUMBER};

		RelationGetLocator(&orphan) = (RelFileLocator){tablespace, MyDatabaseId, number};
		GetCurrentTransactionId();
		RelationDropStorage(&orphan);
		remember(marker, GetCurrentSubTransactionId());
	}
	UnlockRelationOid(number, AccessShareLock);
}

void
orphans_remove(void)
{
	DIR *folder = AllocateDir(MARKER_FOLDER);

	if (folder == NULL && errno == ENOENT)
		return;
	for (const struct dirent *entry; (entry = ReadDir(folder, MARKER_FOLDER)) != NULL;)
	{
		char *rest;
		Oid database = strtoul(entry->d_name, &rest, 10);
		Oid tablespace = *rest == '_' ? strtoul(rest + 1, &rest, 10) : InvalidOid;
		Oid number = *rest == '_' ? strtoul(rest + 1, &rest, 10) : InvalidOid;

		if (database == MyDatabaseId && OidIsValid(number))
			remove_if_orphan(psprintf(MARKER_FOLDER "/%s", entry->d_name), tablespace, number);
	}
	FreeDir(folder);
}
