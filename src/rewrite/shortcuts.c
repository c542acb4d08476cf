/*
 * shortcuts.c
 *	  Remembers the statements that an index answered better than a cube could.
 *
 * Such a statement takes less time to run than to match and plan twice. So next
 * time it is planned without cubes first, and that plan is taken if it is as trivial.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/cache.h"
#include "rewrite/note.h"

#define SHORTCUTS 64

/* Some dozens of pages, read through an index. */
#define TRIVIAL_COST 500

typedef struct Shortcut
{
	PlanNote *note;
	uint64 generation; /* of the cubes' cache */
} Shortcut;

static Shortcut shortcuts[SHORTCUTS];

static Shortcut *
slot_for(int64 query_id)
{
	return &shortcuts[(query_id >> 1) % SHORTCUTS];
}

static PlanNote *
copy_note(MemoryContext context, const PlanNote *note)
{
	return memcpy(MemoryContextAlloc(context, VARSIZE(note)), note, VARSIZE(note));
}

bool
shortcut_is_known(int64 query_id)
{
	const Shortcut *shortcut = slot_for(query_id);

	return shortcut->note != NULL && shortcut->note->query_id == query_id &&
		   shortcut->generation == cube_cache_generation();
}

void
shortcut_remember(const PlannedStmt *plan)
{
	const PlanNote *note = note_of(plan);

	if (note == NULL || note_is_hit(note) || plan->planTree->total_cost > TRIVIAL_COST)
		return;

	Shortcut *shortcut = slot_for(note->query_id);
	PlanNote *old = shortcut->note;

	*shortcut = (Shortcut){copy_note(CacheMemoryContext, note), cube_cache_generation()};
	if (old != NULL)
		pfree(old);
}

bool
shortcut_take(int64 query_id, PlannedStmt *plan)
{
	Shortcut *shortcut = slot_for(query_id);

	if (shortcut_is_known(query_id) && plan->planTree->total_cost <= TRIVIAL_COST)
	{
		note_put(plan, copy_note(CurrentMemoryContext, shortcut->note));
		return true;
	}
	if (shortcut->note != NULL)
		pfree(shortcut->note);
	shortcut->note = NULL;
	return false;
}
