/*
 * cubeext.c
 *	  Loads the library.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "build/progress.h"
#include "changes/capture.h"
#include "ddl/statement.h"
#include "launcher/launcher.h"
#include "rewrite/rewrite.h"
#include "scan/cube_scan.h"
#include "settings.h"
#include "workload/query_log.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static void
request_shared_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(add_size(progress_shmem_size(), launcher_shmem_size()));
	query_log_request_shmem();
}

static void
attach_shared_memory(void)
{
	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	progress_shmem_init();
	launcher_shmem_init();
	query_log_shmem_init();
	LWLockRelease(AddinShmemInitLock);
}

void
_PG_init(void)
{
	/* Loaded late, the triggers still log writes; all else says what is wrong. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	settings_init();
	capture_init();
	insert_condition_init();
	capture_commit_hook = launcher_note_write;
	rewrite_init();
	cube_scan_init();
	recorder_init();
	utility_hooks_init();
	view_hook_init();
	bare_statements_init();
	launcher_register();
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_shared_memory;
}

PG_FUNCTION_INFO_V1(cubeext_require_preload);

Datum
cubeext_require_preload(PG_FUNCTION_ARGS)
{
	require_preload();
	PG_RETURN_VOID();
}
