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

/* Paths, to be removed when the transaction ends; and only if it commits. */
static List *own_markers = NIL;
static List *spent_markers = NIL;
static List *spent_in = NIL; /* the subtransaction of each */

static void
end_transaction(XactEvent event, void *argument)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	foreach_ptr(String, path, own_markers)
		unlink(strVal(path));
	foreach_ptr(String, path, event == XACT_EVENT_COMMIT ? spent_markers : NIL)
		unlink(strVal(path));
	own_markers = spent_markers = spent_in = NIL;
}

/* What it would have dropped stays, and so must its markers. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && spent_in != NIL &&
		   (SubTransactionId) llast_int(spent_in) >= id)
	{
		spent_markers = list_delete_last(spent_markers);
		spent_in = list_delete_last(spent_in);
	}
}

static void
remember(List **markers, const char *path)
{
	static bool registered = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (!registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
	}
	registered = true;
	*markers = lappend(*markers, makeString(pstrdup(path)));
	if (markers == &spent_markers)
		spent_in = lappend_int(spent_in, (int) GetCurrentSubTransactionId());
	MemoryContextSwitchTo(caller);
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
	remember(&own_markers, path);
}

/* Whoever is creating the relation holds its lock. */
static void
remove_if_orphan(char *marker, Oid tablespace, Oid number)
{
	if (list_member(own_markers, makeString(marker)) ||
		list_member(spent_markers, makeString(marker)) ||
		!ConditionalLockRelationOid(number, AccessShareLock))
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
		remember(&spent_markers, marker);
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
