/*
 * coverage.c
 *	  Keeps what was worked out for one snapshot, and advances it to the next.
 *
 * The pending fact rows are grouped in chunks, each from some log entries. While
 * the manifest stays the same and those entries stay visible, a query pays only
 * for the entries that are new. An Outlook never changes once it is made, so a
 * cursor can go on reading one that has been replaced.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/catcache.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapshot.h"

#include "catalog/cube.h"
#include "catalog/hll_support.h"
#include "catalog/manifest.h"
#include "catalog/region.h"
#include "catalog/sources.h"
#include "changes/capture.h"
#include "changes/log.h"
#include "coverage/counted.h"
#include "coverage/coverage.h"
#include "coverage/pending.h"
#include "coverage/regions.h"
#include "guarded.h"
#include "settings.h"
#include "source/lookup_changes.h"

#define MAX_OUTLOOKS 32
#define MAX_CHUNKS 8

/* More pending rows than this are merged only if they are few beside the cube's. */
#define FEW_PENDING_ROWS 100000
#define STORED_ROWS_PER_PENDING 8
#define PENDING_ROW_BYTES 16
#define MIN_PENDING_LIMIT 1000000
#define MAX_PENDING_LIMIT 20000000

typedef struct Chunk
{
	Counted *memory;
	int64 rows;
	List *parts;
} Chunk;

/* Two snapshots with the same mark see the same rows, unless their transaction has written. */
typedef struct SnapshotMark
{
	uint64 xmax;
	uint64 running; /* a hash: one that is being prepared is listed twice, so a count is no use */
} SnapshotMark;

typedef struct Outlook
{
	Counted *memory;
	MemoryContext in_cache; /* holds the memory */
	Oid cube;
	uint64 needs;
	uint64 basis; /* of the definition and the leaves */
	uint64 manifest;
	SnapshotMark mark;	  /* zero if the transaction had written */
	bool failed;		  /* an expression raised an error */
	int64 exceeded_limit; /* on pending rows, if that is why it has a gap */

	LogEntries entries;
	uint8 *chunk_of; /* by entry */
	List *chunks;
	Coverage coverage;
} Outlook;

/* On its way from an old outlook to a new one. */
typedef struct Advance
{
	const Cube *cube;
	Needs needs;
	Snapshot snapshot;
	const Outlook *old; /* NULL if it is of no use */
	Outlook *new;
	LogEntries fresh;
} Advance;

#define NO_CHUNK PG_UINT8_MAX

/* The newest first. */
static List *outlooks = NIL;

static uint64
hash_needs(Needs needs)
{
	uint64 hash = hash_word((uint64) needs.keys) + (uint64) (needs.keys >> 64);

	foreach_ptr(Accumulator, accumulator, needs.layout ? needs.layout->accumulators : NIL)
		hash = hash_word(hash + accumulator->spec.identity);
	return hash;
}

static Outlook *
find_outlook(Oid cube, uint64 needs)
{
	foreach_ptr(Outlook, outlook, outlooks)
		if (outlook->cube == cube && outlook->needs == needs)
			return outlook;
	return NULL;
}

static void
remember(Outlook *outlook)
{
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);
	Outlook *old = find_outlook(outlook->cube, outlook->needs);

	if (old == NULL && list_length(outlooks) == MAX_OUTLOOKS)
		old = llast(outlooks);
	outlook->in_cache =
		AllocSetContextCreate(CacheMemoryContext, "cubeext outlook", ALLOCSET_SMALL_SIZES);
	counted_hold(outlook->memory, outlook->in_cache);
	outlooks = lcons(outlook, list_delete_ptr(outlooks, old));
	MemoryContextSwitchTo(caller);
	if (old != NULL)
		MemoryContextDelete(old->in_cache);
}

static int64
pending_limit(List *regions)
{
	int64 limit =
		Min(Max((int64) work_mem * 1024 / PENDING_ROW_BYTES, MIN_PENDING_LIMIT), MAX_PENDING_LIMIT);
	int64 stored = 0;

	foreach_ptr(Region, region, regions)
		stored += region_summary(region).rows;
	return setting_rewrite == REWRITE_REQUIRE
			   ? limit
			   : Min(limit, Max(FEW_PENDING_ROWS, stored / STORED_ROWS_PER_PENDING));
}

static bool
same_entry(const LogEntry *a, const LogEntry *b)
{
	return itemptr_encode(unconstify(ItemPointerData *, &a->tid)) ==
			   itemptr_encode(unconstify(ItemPointerData *, &b->tid)) &&
		   a->xmin == b->xmin;
}

/* Finds the entries that the old outlook lacks. False if it has one that is not visible now. */
static bool
find_fresh(Advance *advance)
{
	const LogEntries *seen = advance->old ? &advance->old->entries : &(LogEntries){0};
	const LogEntries *visible = &advance->new->entries;
	int64 next = 0;

	advance->fresh = (LogEntries){0};
	for (int64 i = 0; i < visible->count; i++)
		if (next < seen->count && same_entry(&seen->entries[next], &visible->entries[i]))
			advance->new->chunk_of[i] = advance->old->chunk_of[next++];
		else
		{
			advance->new->chunk_of[i] = NO_CHUNK;
			log_entries_add(&advance->fresh, visible->entries[i]);
		}
	return next == seen->count && (next == 0 || seen->file == visible->file);
}

/* The old chunks that stay. Those at the end are grouped again when they are many, and small. */
static List *
keep_chunks(const Advance *advance, List *lookup_changes)
{
	List *chunks = advance->old ? list_copy(advance->old->chunks) : NIL;
	int64 rows = advance->fresh.fact_rows;

	foreach_ptr(Chunk, chunk, lookup_changes ? chunks : NIL)
		foreach_ptr(PendingPart, part, chunk->parts)
			if (lookup_changes_judge(lookup_changes, part->open, &(Staleness){0}))
				return NIL;
	if (rows == 0 || list_length(chunks) < MAX_CHUNKS)
		return chunks;
	do
	{
		rows += ((Chunk *) llast(chunks))->rows;
		chunks = list_delete_last(chunks);
	} while (chunks != NIL && ((Chunk *) llast(chunks))->rows <= rows);
	return chunks;
}

static void
add_chunk(Advance *advance)
{
	Outlook *outlook = advance->new;
	LogEntries entries = {0};

	for (int64 i = 0; i < outlook->entries.count; i++)
		if (outlook->entries.entries[i].table == 0 &&
			outlook->chunk_of[i] >= list_length(outlook->chunks))
		{
			outlook->chunk_of[i] = list_length(outlook->chunks);
			log_entries_add(&entries, outlook->entries.entries[i]);
		}
	if (entries.count == 0)
		return;
	if (!pending_lock_lookups(advance->cube, advance->needs, &entries))
	{
		outlook->coverage.gap = "has pending changes, and one of its lookups is locked";
		return;
	}

	Counted *memory = counted_create();
	MemoryContext caller = MemoryContextSwitchTo(memory->context);
	List *parts = pending_group(advance->cube, advance->needs, outlook->coverage.regions, &entries,
								advance->snapshot);
	Chunk *chunk = copy_of(&((Chunk){memory, entries.fact_rows, parts}));

	MemoryContextSwitchTo(outlook->memory->context);
	outlook->chunks = lappend(outlook->chunks, chunk);
	counted_hold(memory, outlook->memory->context);
	MemoryContextSwitchTo(caller);
}

static void
merge_fresh(void *argument)
{
	Advance *advance = argument;
	Outlook *outlook = advance->new;
	int nest_level = NewGUCNestLevel();

	cube_apply_settings(advance->cube);

	List *changes = lookup_changes_read(advance->cube, &advance->fresh, advance->snapshot, false);
	List *kept = keep_chunks(advance, changes);
	MemoryContext caller = MemoryContextSwitchTo(outlook->memory->context);

	regions_judge(outlook->coverage.regions, changes);
	outlook->chunks = list_copy(kept);
	foreach_ptr(Chunk, chunk, kept)
		counted_hold(chunk->memory, outlook->memory->context);
	MemoryContextSwitchTo(caller);
	if (advance->needs.layout != NULL)
		add_chunk(advance);
	AtEOXact_GUC(true, nest_level);
}

/* A function in one of the cube's expressions may itself query the fact table. */
static ErrorData *
merge_guarded(Advance *advance, bool *merging)
{
	ErrorData *volatile error = NULL;

	*merging = true;
	PG_TRY();
	{
		error = run_guarded(merge_fresh, advance);
	}
	PG_FINALLY();
	{
		*merging = false;
	}
	PG_END_TRY();
	return error;
}

static void
merge_changes(Advance *advance)
{
	static bool merging = false;
	Outlook *outlook = advance->new;
	Coverage *coverage = &outlook->coverage;

	if (merging || IsInParallelMode())
		coverage->gap =
			"cannot merge pending changes inside a parallel query, or inside its own expressions";
	else if (!pending_lock_lookups(advance->cube, (Needs){0}, &advance->fresh))
		coverage->gap = "has pending changes, and one of its lookups is locked";
	else if (merge_guarded(advance, &merging) != NULL)
	{
		outlook->failed = true;
		coverage->gap = "has a pending change that it cannot apply";
	}

	MemoryContext caller = MemoryContextSwitchTo(outlook->memory->context);

	foreach_ptr(Chunk, chunk, outlook->chunks)
		coverage->pending = list_concat(coverage->pending, chunk->parts);
	foreach_ptr(PendingPart, part, coverage->pending)
		((Region *) list_nth(coverage->regions, regions_find(coverage->regions, part->position)))
			->stale.deletions |= part->summary.deletions != 0;
	coverage->pending_rows = outlook->entries.fact_rows;
	MemoryContextSwitchTo(caller);
}

/* Even for the same snapshot. A log that is too long would otherwise be counted for each query. */
static bool
gap_may_close(const Outlook *outlook)
{
	return outlook->coverage.gap != NULL &&
		   outlook->exceeded_limit != pending_limit(outlook->coverage.regions);
}

/*
 * A commit is visible a moment before its invalidations are sent, and no lock on a
 * partition makes us wait for those. If it ended a watch, it left a note in the
 * log, or folded that into a manifest with other leaves.
 */
static bool
definition_lags(const Advance *advance, const Manifest *manifest)
{
	return (advance->fresh.ends_watch ||
			(advance->old == NULL && !regions_are_settled(advance->cube, manifest))) &&
		   !sources_watches_hold(advance->cube);
}

/* Returns the old outlook if nothing has changed. */
static Outlook *
advance_outlook(Advance *advance, Outlook *old, uint64 basis)
{
	const Cube *cube = advance->cube;
	Counted *memory = counted_create();
	MemoryContext caller = MemoryContextSwitchTo(memory->context);
	Outlook *new = advance->new =
		copy_of(&((Outlook){memory, NULL, cube->oid, hash_needs(advance->needs), basis,
							manifest_version(cube->oid, advance->snapshot)}));
	bool same_regions = old != NULL && old->basis == basis && old->manifest == new->manifest;
	const Manifest *manifest = same_regions ? NULL : manifest_read(cube->oid, advance->snapshot);
	List *regions =
		same_regions ? old->coverage.regions : regions_after_ddl(cube, manifest, advance->snapshot);
	bool listed = regions_slicing(regions)->ntargets == 0 ||
				  log_list(cube, advance->snapshot, pending_limit(regions), &new->entries);

	new->chunk_of = palloc(new->entries.count);
	MemoryContextSwitchTo(caller);
	advance->old = same_regions && (old->coverage.gap == NULL || old->failed) ? old : NULL;
	if (!find_fresh(advance) || (advance->old != NULL && old->failed && advance->fresh.count > 0))
	{
		advance->old = NULL;
		find_fresh(advance);
	}
	if (listed && advance->old != NULL && advance->fresh.count == 0)
	{
		log_release(cube, &new->entries);
		MemoryContextDelete(memory->context);
		return old;
	}

	MemoryContextSwitchTo(memory->context);
	manifest = same_regions ? manifest_read(cube->oid, advance->snapshot) : manifest;
	new->coverage.regions =
		same_regions ? regions_after_ddl(cube, manifest, advance->snapshot) : regions;
	foreach_ptr(Region, region, advance->old ? new->coverage.regions : NIL)
		staleness_add(&region->stale,
					  &((Region *) list_nth(regions, foreach_current_index(region)))->stale);
	MemoryContextSwitchTo(caller);
	if (!listed)
	{
		new->coverage.gap = "has too many pending changes";
		new->exceeded_limit = pending_limit(new->coverage.regions);
	}
	else if (definition_lags(advance, manifest))
		new->coverage.gap = "has lost track of changes to its tables";
	else if (new->entries.count > 0)
		merge_changes(advance);
	log_release(cube, &new->entries);
	remember(new);
	return new;
}

static SnapshotMark
mark_of(Snapshot snapshot)
{
	SnapshotMark mark = {snapshot->xmax};

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		mark.running += hash_word(snapshot->xip[i]);
	for (int32 i = 0; i < snapshot->subxcnt; i++)
		mark.running += hash_word(snapshot->subxip[i]);
	return mark;
}

static const Outlook *
get_outlook(const Cube *cube, Needs needs, Snapshot snapshot)
{
	Outlook *outlook = find_outlook(cube->oid, hash_needs(needs));
	uint64 basis = regions_basis(cube, snapshot) + cube->design_identity;
	SnapshotMark mark = {0};

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		mark = mark_of(snapshot);
	if (outlook == NULL || outlook->basis != basis || gap_may_close(outlook) ||
		!TransactionIdIsValid(mark.xmax) || memcmp(&outlook->mark, &mark, sizeof(mark)) != 0)
	{
		MemoryContext work = AllocSetContextCreate(CurrentMemoryContext, "cubeext coverage work",
												   ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(work);

		if (outlook != NULL)
			counted_hold(outlook->memory, work);
		outlook = advance_outlook(&(Advance){cube, needs, snapshot}, outlook, basis);
		outlook->mark = mark;
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(work);
	}
	counted_hold(outlook->memory, CurrentMemoryContext);
	return outlook;
}

static const char *
why_unusable(const Cube *cube, Snapshot snapshot)
{
	if (cube->problem != NULL)
		return psprintf("cannot be used: %s", cube->problem->message);
	if (OidIsValid(capture_lagging(cube)))
		return "cannot be used while one of its tables is being written, or has triggers pending";
	if (manifest_outruns(cube->oid, snapshot))
		return "was refreshed from newer data than this transaction sees";
	if (cube->calls_user_functions && hll_defaults_changed(cube->layout))
		return "has states of hll_add_agg, whose defaults this session has changed";
	return NULL;
}

Coverage
coverage_get(const Cube *cube, Needs needs, Snapshot snapshot)
{
	const char *gap = why_unusable(cube, snapshot);

	if (gap != NULL)
		return (Coverage){gap};

	/* One outlook serves all queries, if it is safe and possible to work out everything. */
	if (!cube->calls_user_functions)
	{
		const Outlook *whole =
			get_outlook(cube, (Needs){cube_base_keys(cube), cube->layout}, snapshot);

		if (!whole->failed)
			return whole->coverage;
	}
	return get_outlook(cube, needs, snapshot)->coverage;
}
