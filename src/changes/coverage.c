/*
 * coverage.c
 *	  Decides whether a cube's segment gives the base tables' answer under a snapshot.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "changes/capture.h"
#include "changes/coverage.h"
#include "storage/access_method.h"

typedef struct OwnBuild
{
	Oid segment;
	TransactionId xmax;
	uint32 running;
} OwnBuild;

/* What this transaction has built, in TopTransactionContext. */
static List *own_builds = NIL;
static LocalTransactionId own_builds_in = InvalidLocalTransactionId;

void
coverage_note_build(Oid segment, Snapshot snapshot)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	OwnBuild *build = palloc_object(OwnBuild);

	*build = (OwnBuild){segment, snapshot->xmax, snapshot->xcnt};
	own_builds = lappend(own_builds_in == MyLocalTransactionId ? own_builds : NIL, build);
	own_builds_in = MyLocalTransactionId;
	MemoryContextSwitchTo(caller);
}

/*
 * We see our own segments whatever our snapshot is, and under REPEATABLE READ
 * it may be older than the one that they were built from. As transactions end,
 * xmax rises or, failing that, fewer are running.
 */
static bool
built_from_later_snapshot(const SegmentRow *row, Snapshot snapshot)
{
	if (!row->written_by_us || own_builds_in != MyLocalTransactionId)
		return false;
	foreach_ptr(OwnBuild, build, own_builds)
		if (build->segment == row->relation)
			return TransactionIdPrecedes(snapshot->xmax, build->xmax) ||
				   (snapshot->xmax == build->xmax && snapshot->xcnt > build->running);
	return false;
}

/* Until a statement's triggers have fired, the log lags the tables. */
static bool
writing_now(const Cube *cube)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	for (int t = 0; t < cube->ntables; t++)
		foreach_oid(leaf, cube->tables[t].leaves)
			if (AfterTriggerPendingOnRel(leaf))
				return true;
	return false;
}

const char *
coverage_gap(const Cube *cube, const SegmentRow *row, Snapshot snapshot)
{
	if (cube->problem != NULL)
		return psprintf("cannot be used: %s", cube->problem->message);
	if (row == NULL)
		return "is not built";
	if (cube->signature == 0 || row->signature != cube->signature)
		return "was built before its tables were truncated, rewritten, redefined or left unwatched";
	if (writing_now(cube) || log_count(cube->log, snapshot, 1) > 0)
		return "is older than the latest changes to its tables";
	return NULL;
}

Coverage
coverage_open_segment(SegmentRow *row)
{
	/* Whoever holds a stronger lock is dropping or rewriting the segment. */
	Relation relation = ConditionalLockRelationOid(row->relation, AccessShareLock)
							? try_table_open(row->relation, NoLock)
							: NULL;

	if (relation == NULL || !is_segment_relation(relation))
	{
		if (relation != NULL)
			table_close(relation, NoLock);
		return (Coverage){"has a segment that is being moved or has been dropped", row};
	}

	Store *store = pages_open(relation);

	return (Coverage){NULL, row, store, segment_get(store)};
}

Coverage
coverage_open_stored(const Cube *cube, Snapshot snapshot)
{
	SegmentRow *row = registry_published(cube->oid, snapshot);
	const char *gap = coverage_gap(cube, row, snapshot);

	return gap ? (Coverage){gap, row} : coverage_open_segment(row);
}

Coverage
coverage_open(const Cube *cube, Snapshot snapshot)
{
	if (cube->design->disabled)
		return (Coverage){"is disabled"};

	/* Conflicts are found through the heap tuples that a transaction reads. */
	if (IsolationIsSerializable())
		return (Coverage){"cannot be used in a SERIALIZABLE transaction"};

	/* It cannot know what its leader is in the middle of writing. */
	if (IsParallelWorker())
		return (Coverage){"cannot be used in a parallel worker"};

	Coverage coverage = coverage_open_stored(cube, snapshot);

	if (coverage.gap == NULL && built_from_later_snapshot(coverage.row, snapshot))
	{
		coverage_close(&coverage);
		coverage.gap = "was built from newer data than this transaction sees";
	}
	return coverage;
}

void
coverage_close(Coverage *coverage)
{
	if (coverage->store != NULL)
		table_close(coverage->store->relation, NoLock);
	coverage->store = NULL;
	coverage->segment = NULL;
}
