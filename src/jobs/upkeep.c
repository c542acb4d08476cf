/*
 * upkeep.c
 *	  Folds changes in, repairs, drops retired layers and vacuums the logs.
 *
 * It waits for no lock, except briefly to install a watch. Like autovacuum, it is
 * cancelled when somebody has waited for one of its own for deadlock_timeout.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/block.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/lockdefs.h"
#include "storage/lwlock.h"
#include "storage/lwlocknames.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/relcache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "aggregate/measure.h"
#include "catalog/cache.h"
#include "catalog/cube.h"
#include "catalog/extension.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "catalog/registry.h"
#include "changes/capture.h"
#include "changes/log.h"
#include "coverage/regions.h"
#include "guarded.h"
#include "jobs/upkeep.h"
#include "launcher/launcher.h"
#include "maintain/maintain.h"
#include "settings.h"

/* Not every change wakes a worker: COMMIT PREPARED and some DDL do not. */
#define IDLE_ROUND_MS 60000

/* A trickle of changes costs queries little, so it is not made into a layer in every round. */
#define MANY_CHANGES 2000
#define ROUNDS_FOR_FEW_CHANGES 5

/* Looking at cubes that have no changes takes at most one part in this many of the time. */
#define SURVEY_DUTY 20
#define MAX_IDLE_MICROSECONDS 2000

#define HOPELESS_CHANGES 100000

/* Shortening a log holds its writers up for a moment, so while they write it must be worth it. */
#define LONG_LOG_PAGES 1024

typedef struct Round
{
	Oid cube;
	bool busy; /* there is more to do soon */
	bool installing;
	bool folded;
	const char *failure;
} Round;

static bool
lock_all(List *relations, LOCKMODE mode)
{
	foreach_oid(relid, relations)
		if (!ConditionalLockRelationOid(relid, mode))
			return false;
	return true;
}

/* NULL if it is gone, or cannot be kept up now. */
static const Cube *
claim_cube(Round *round)
{
	if (!ConditionalLockRelationOid(round->cube, MAINTENANCE_LOCK))
	{
		round->busy = true;
		return NULL;
	}

	const Cube *cube = cube_get(round->cube);

	if (cube == NULL || !setting_auto_refresh || !cube->options.auto_refresh ||
		!OidIsValid(cube->log))
		return NULL;
	if (lock_all(cube->relations, AccessShareLock))
		return cube;
	round->busy = true;
	return NULL;
}

static void
install_as_owner(const Cube *cube, void *argument)
{
	capture_install(cube);
}

/* In a transaction of its own, since it holds writers off. It gives up within deadlock_timeout. */
static void
install_watches(Round *round)
{
	const Cube *cube = claim_cube(round);

	if (cube == NULL || cube->problem != NULL)
		return;

	const Manifest *manifest = manifest_read(cube->oid, NULL);

	if (manifest->header.next_repair_at > GetCurrentTimestamp() ||
		(capture_missing(cube) == NIL &&
		 manifest_fact_leaves(manifest) == list_length(cube->tables[0].leaves)))
		return;
	round->installing = true;
	set_config_option("lock_timeout", psprintf("%d", DeadlockTimeout / 2 + 1), PGC_SUSET,
					  PGC_S_OVERRIDE, GUC_ACTION_LOCAL, true, 0, false);
	run_as_cube_owner(cube->oid, install_as_owner, NULL);
	round->installing = false;
}

/* Puts the next attempt off, and gives the cube up if its log has grown long. */
static void
rest(Round *round)
{
	const Cube *cube = claim_cube(round);
	LogEntries entries;

	if (cube == NULL)
		return;

	Manifest *manifest = manifest_read(cube->oid, NULL);

	if (cube->problem == NULL)
		manifest->header.next_repair_at = time_after_failure();
	if (round->failure != NULL)
	{
		manifest->header.next_attempt_at = manifest->header.next_repair_at;
		manifest->error = round->failure;
	}
	if (!round->installing && log_list(cube, GetLatestSnapshot(), PG_INT64_MAX, &entries) &&
		entries.fact_rows + entries.lookup_rows > HOPELESS_CHANGES)
	{
		List *relations = manifest_relations(manifest, false);

		manifest->regions = regions_lose(manifest->regions, ALL_POSITIONS);
		registry_retire(manifest, relations);
		log_delete(cube, &entries);
	}
	manifest_write(manifest);
}

static void
refresh_if_due(Round *round)
{
	const Cube *cube = claim_cube(round);
	LogEntries entries;

	if (cube == NULL)
		return;
	if (cube->problem != NULL)
	{
		rest(round);
		return;
	}

	Manifest *manifest = manifest_read(cube->oid, NULL);
	TimestampTz now = GetCurrentTimestamp();

	if (manifest->header.next_attempt_at > now)
	{
		round->busy = true;
		return;
	}

	bool many = !log_list(cube, GetActiveSnapshot(), MANY_CHANGES, &entries);
	bool folds = many || entries.lookup_rows > 0 ||
				 (entries.count > 0 &&
				  (!layout_subtracts(cube->layout) ||
				   TimestampDifferenceExceeds(manifest->header.refreshed_at, now,
											  ROUNDS_FOR_FEW_CHANGES * setting_refresh_interval)));
	bool may_repair = round->failure == NULL && manifest->header.next_repair_at <= now &&
					  capture_missing(cube) == NIL;
	bool needs_repair = manifest->error != NULL;
	Manifest current = *manifest;

	current.regions = regions_after_ddl(cube, manifest, GetActiveSnapshot());
	folds |= list_length(manifest_relations(&current, false)) <
			 list_length(manifest_relations(manifest, false));
	foreach_ptr(Region, region, current.regions)
		needs_repair |= region_needs_repair(cube, region);
	round->busy |= entries.count > 0 || needs_repair;
	if (!folds && !(needs_repair && may_repair) && round->failure == NULL)
		return;
	refresh_cube(cube->oid, (RefreshRequest){may_repair ? REFRESH_REPAIR : REFRESH_CHANGES,
											 NO_POSITIONS, true, round->failure});
	round->folded = true;
}

static void
drop_retired(Round *round)
{
	if (manifest_read(round->cube, NULL)->retired == NIL)
		return;
	round->busy = true;
	if (!ConditionalLockRelationOid(round->cube, MAINTENANCE_LOCK))
		return;

	Manifest *manifest = manifest_read(round->cube, NULL);

	if (registry_drop_retired(manifest))
		manifest_write(manifest);
}

static void
vacuum_log(Round *round)
{
	Oid oid = registry_find_log(round->cube);
	Relation log = OidIsValid(oid) && ConditionalLockRelationOid(oid, ShareUpdateExclusiveLock)
					   ? try_table_open(oid, NoLock)
					   : NULL;

	if (log == NULL)
		return;

	BlockNumber pages = RelationGetNumberOfBlocks(log);
	VacuumParams parameters = {.options = VACOPT_VACUUM,
							   .freeze_min_age = -1,
							   .freeze_table_age = -1,
							   .multixact_freeze_min_age = -1,
							   .multixact_freeze_table_age = -1,
							   .log_min_duration = -1,
							   .index_cleanup = VACOPTVALUE_AUTO,
							   .truncate = !round->folded || pages > LONG_LOG_PAGES
											   ? VACOPTVALUE_ENABLED
											   : VACOPTVALUE_DISABLED,
							   .nworkers = -1};

	if (pages > 0)
		table_relation_vacuum(log, &parameters, NULL);
	table_close(log, NoLock);
}

static void
describe_round(void *round)
{
	errcontext("upkeep of the cube with OID %u", ((Round *) round)->cube);
}

/* In a transaction. Returns false after an error of the cube's, which it leaves in the round. */
static bool
attempt(void (*task)(Round *round), Round *round)
{
	volatile bool failed = false;

	PG_TRY();
	{
		ErrorContextCallback callback = {error_context_stack, describe_round, round};

		error_context_stack = &callback;
		worker_begin();
		MemoryContextSwitchTo(TopTransactionContext);
		if (extension_installed())
			task(round);
		worker_commit();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);

		const ErrorData *error = CopyErrorData();

		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		round->busy = true;
		failed = !error_is_circumstantial(error);
		round->failure = failed ? error->message : round->failure;
	}
	PG_END_TRY();
	return !failed;
}

static void
yield_like_autovacuum(void)
{
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IS_AUTOVACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
}

/* Returns whether there is more to do soon. */
static bool
keep_up(Oid cube)
{
	Round *round = copy_of(&((Round){cube}));

	attempt(install_watches, round);
	if (round->installing)
		attempt(rest, round);
	round->installing = false;

	bool refreshed = attempt(refresh_if_due, round);

	/* After a failed repair, the changes alone may yet be folded in. */
	if (!refreshed && !attempt(refresh_if_due, round))
		attempt(rest, round);
	attempt(drop_retired, round);
	attempt(vacuum_log, round);
	MemoryContextSwitchTo(TopMemoryContext);
	return round->busy;
}

/* Much quicker than working a cube out from its definition. */
static bool
log_has_pages(Oid cube)
{
	Oid oid = registry_find_log(cube);
	Relation log = OidIsValid(oid) && ConditionalLockRelationOid(oid, AccessShareLock)
					   ? try_table_open(oid, NoLock)
					   : NULL;
	bool has_pages = log != NULL && RelationGetNumberOfBlocks(log) > 0;

	if (log != NULL)
		table_close(log, AccessShareLock);
	return has_pages;
}

void
upkeep_run(void)
{
	bool surveys = launcher_next_survey() <= GetCurrentTimestamp();
	bool busy = !surveys;
	int64 idle_time = 0;
	List *due = NIL;

	worker_begin();

	List *cubes = extension_installed() ? all_cubes() : NIL;

	foreach_oid(cube, cubes)
		due = surveys || log_has_pages(cube) ? lappend_oid(due, cube) : due;
	worker_commit();
	yield_like_autovacuum();
	lift_transaction_timeout();
	set_config_option("client_min_messages", "error", PGC_SUSET, PGC_S_OVERRIDE, GUC_ACTION_SET,
					  true, 0, false);
	pgstat_report_activity(STATE_RUNNING, "cubeext upkeep");
	foreach_oid(cube, due)
	{
		TimestampTz started = GetCurrentTimestamp();

		if (keep_up(cube))
			busy = true;
		else
			idle_time += Min(GetCurrentTimestamp() - started, MAX_IDLE_MICROSECONDS);
	}
	if (surveys)
		launcher_set_next_survey(GetCurrentTimestamp() + idle_time * SURVEY_DUTY);
	if (cubes != NIL)
		launcher_wake(busy ? setting_refresh_interval
						   : Max(IDLE_ROUND_MS, setting_refresh_interval));
}
