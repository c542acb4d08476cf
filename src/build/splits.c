/*
 * splits.c
 *	  Scans the fact table in parallel, and writes out splits.
 *
 * Each participant starts on a contiguous part of the table, so that splits
 * overlap little where the rows are clustered, and then helps with the others.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "aggregate/groups.h"
#include "build/plan.h"
#include "build/splits.h"
#include "source/source.h"

#define CLAIM_PAGES 256
#define ESTIMATE_ROWS 100000
#define ESTIMATE_PAGES 30000

typedef struct TablePart
{
	pg_atomic_uint64 next;
	uint64 end;
} TablePart;

typedef struct ScanResult
{
	Extent splits;
	Extent sample;
	int64 source_rows;
	bool took_part;
} ScanResult;

typedef struct ScanShared
{
	slock_t lock;
	bool ordered; /* the first split to be written decides the sort order */
	int order[MAX_KEYS];
	int nparts;
	TablePart parts[MAX_PARTICIPANTS];
	ScanResult results[MAX_PARTICIPANTS];
	uint64 leaf_ends[FLEXIBLE_ARRAY_MEMBER]; /* pages are numbered across all leaves */
} ScanShared;

/* Groups fact rows, and hands over a split whenever memory is full. */
typedef struct Grouper
{
	const Cube *cube;
	Participant *self; /* NULL when only sampling */
	ScanShared *shared;
	RowShape shape;
	int keys[MAX_KEYS]; /* the cube's key for each of the source's */
	Source *source;
	Groups *groups;
	Size memory;
	Sample *sample;
	StringInfo splits;
	int64 source_rows;
	uint64 spills;
} Grouper;

uint64
fact_table_pages(const Cube *cube)
{
	uint64 pages = 0;

	foreach_oid(leaf, cube->tables[0].leaves)
		pages += column_scan_pages(leaf);
	return pages;
}

static void
start_grouper(Grouper *grouper, Size memory, int sample_rows)
{
	const Cube *cube = grouper->cube;
	DimSet keys = cube_base_keys(cube);
	int nkeys = 0;

	foreach_member(key, keys)
		grouper->keys[nkeys++] = key;
	grouper->shape = layout_shape(cube->layout, nkeys);
	grouper->source = source_create(cube, keys, GetActiveSnapshot(), memory / 3 * 2);
	grouper->memory = memory - Min(memory / 3 * 2, source_lookup_memory(grouper->source));
	grouper->groups = groups_create(&grouper->shape, grouper->memory);
	grouper->sample = sample_create(keys, &grouper->shape, sample_rows);
	grouper->splits = makeStringInfo();
}

/* From few values to many: then a filter on any key can skip blocks. */
static void
agree_on_order(const Grouper *grouper, int *order)
{
	Interner *const *interners = source_interners(grouper->source);
	ScanShared *shared = grouper->shared;

	for (int k = 0; k < grouper->shape.nkeys; k++)
	{
		int at = k;

		for (; at > 0 && interners[order[at - 1]]->count > interners[k]->count; at--)
			order[at] = order[at - 1];
		order[at] = k;
	}
	if (shared == NULL)
		return;
	SpinLockAcquire(&shared->lock);
	if (!shared->ordered)
		memcpy(shared->order, order, sizeof(shared->order));
	shared->ordered = true;
	memcpy(order, shared->order, sizeof(shared->order));
	SpinLockRelease(&shared->lock);
}

typedef struct SortedCodes
{
	uint32 count;
	uint32 *recode; /* by the source's code */
	uint32 *hashes; /* by the new code */
	DictionaryRef dictionary;
} SortedCodes;

/* Renumbers the values in use. A lookup has others, which no fact row refers to. */
static SortedCodes
sort_codes(const Grouper *grouper, int key)
{
	const Interner *interner = source_interners(grouper->source)[key];
	bool *used = palloc_extended(interner->count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	SortedCodes sorted = {0, palloc_extended(sizeof(uint32) * interner->count, MCXT_ALLOC_HUGE),
						  palloc_extended(sizeof(uint32) * interner->count, MCXT_ALLOC_HUGE)};
	uint32 *codes = sorted.hashes;
	DictionaryWriter *writer =
		grouper->self ? dictionary_writer_begin(grouper->self->spill, interner->type.oid) : NULL;

	groups_mark_codes(grouper->groups, key, interner->count, used);
	for (uint32 code = 0; code < interner->count; code++)
		if (used[code])
			codes[sorted.count++] = code;
	pfree(used);
	interner_sort(interner, codes, sorted.count);
	for (uint32 i = 0; i < sorted.count; i++)
	{
		Datum value = interner->values[codes[i]];
		bool isnull = codes[i] == interner->null_code;

		sorted.recode[codes[i]] = i;
		sorted.hashes[i] = isnull ? 0 : value_hash(&interner->type, value) >> 32;
		if (writer != NULL)
			dictionary_writer_add(writer, value, isnull);
	}
	if (writer != NULL)
		sorted.dictionary = dictionary_writer_finish(writer);
	return sorted;
}

static void
finish_split(Grouper *grouper)
{
	Participant *self = grouper->self;
	int nkeys = grouper->shape.nkeys;
	int order[MAX_KEYS] = {0};
	int cube_keys[MAX_KEYS];
	uint32 *recodes[MAX_KEYS];
	uint32 *hashes[MAX_KEYS];
	uint32 cardinalities[MAX_KEYS];
	DictionaryRef dictionaries[MAX_KEYS];

	if (groups_count(grouper->groups) == 0)
		return;
	agree_on_order(grouper, order);
	for (int k = 0; k < nkeys; k++)
	{
		SortedCodes sorted = sort_codes(grouper, order[k]);

		cube_keys[k] = grouper->keys[order[k]];
		recodes[k] = sorted.recode;
		hashes[k] = sorted.hashes;
		cardinalities[k] = sorted.count;
		dictionaries[k] = sorted.dictionary;
	}
	source_forget_codes(grouper->source);
	groups_recode(grouper->groups, order, recodes, cardinalities);

	RunWriter *writer = self ? run_writer_begin(self->spill, &grouper->shape, false) : NULL;
	uint32 number = self ? grouper->splits->len * MAX_PARTICIPANTS + self->number : 0;

	for (const Batch *batch; (batch = groups_next(grouper->groups)) != NULL;)
	{
		sample_add(grouper->sample, batch, cube_keys, hashes, number);
		if (writer != NULL)
			run_writer_add(writer, batch);
	}
	groups_reset(grouper->groups);
	if (writer != NULL)
	{
		Split split = {run_writer_finish(writer),
					   store_put(self->spill, dictionaries, sizeof(DictionaryRef) * nkeys)};

		appendBinaryStringInfo(grouper->splits, (char *) &split, sizeof(split));
	}
	for (int k = 0; k < nkeys; k++)
	{
		pfree(recodes[k]);
		pfree(hashes[k]);
	}
}

static void
group_rows(Grouper *grouper)
{
	Interner *const *interners = source_interners(grouper->source);
	uint32 cardinalities[MAX_KEYS];

	for (const Batch *batch; (batch = source_next(grouper->source)) != NULL;)
	{
		for (int k = 0; k < grouper->shape.nkeys; k++)
			cardinalities[k] = interners[k]->count;
		groups_set_cardinalities(grouper->groups, cardinalities);
		groups_add(grouper->groups, batch);
		grouper->source_rows += batch->rows;
		if (groups_full(grouper->groups) ||
			groups_memory(grouper->groups) + source_code_memory(grouper->source) > grouper->memory)
		{
			finish_split(grouper);
			grouper->spills++;
		}
	}
}

static void
group_range(Grouper *grouper, PageRange range)
{
	source_start(grouper->source, range);
	group_rows(grouper);
}

/* Groups the rows that had to wait for part of a lookup, and writes out what is left. */
static void
finish_grouping(Grouper *grouper)
{
	for (finish_split(grouper); source_next_pass(grouper->source); finish_split(grouper))
	{
		group_rows(grouper);
		grouper->spills++;
	}
	source_end(grouper->source, grouper->self != NULL && grouper->self->number == 0);
}

/* Groups pages [first, end), which may span several leaves. */
static void
group_pages(Grouper *grouper, uint64 first, uint64 end)
{
	const uint64 *leaf_ends = grouper->shared->leaf_ends;

	foreach_oid(leaf, grouper->cube->tables[0].leaves)
	{
		int i = foreach_current_index(leaf);
		uint64 leaf_start = i > 0 ? leaf_ends[i - 1] : 0;

		if (Max(first, leaf_start) < Min(end, leaf_ends[i]))
			group_range(grouper, (PageRange){leaf, Max(first, leaf_start) - leaf_start,
											 Min(end, leaf_ends[i]) - leaf_start});
	}
	progress_add(grouper->self->progress, end - first);
}

void
scan_phase(Participant *self, void *shared)
{
	Grouper grouper = {.cube = self->cube, .self = self, .shared = shared};

	start_grouper(&grouper, self->memory, BUILD_SAMPLE_ROWS);
	for (int i = 0; i < grouper.shared->nparts; i++)
	{
		TablePart *part = &grouper.shared->parts[(self->number + i) % grouper.shared->nparts];

		for (uint64 first; (first = pg_atomic_fetch_add_u64(&part->next, CLAIM_PAGES)) < part->end;)
			group_pages(&grouper, first, Min(first + CLAIM_PAGES, part->end));
	}
	finish_grouping(&grouper);
	self->spills += grouper.spills;
	grouper.shared->results[self->number] =
		(ScanResult){store_put(self->spill, grouper.splits->data, grouper.splits->len),
					 sample_save(grouper.sample, self->spill), grouper.source_rows, true};
}

static Splits *
collect_splits(Team *team, const ScanShared *shared)
{
	const Cube *cube = team->leader.cube;
	Splits *splits = palloc0_object(Splits);
	StringInfo all = makeStringInfo();
	int keys[MAX_KEYS];

	foreach_member(key, cube_base_keys(cube))
		keys[splits->nkeys++] = key;
	for (int k = 0; k < splits->nkeys; k++)
		splits->order[k] = keys[shared->ordered ? shared->order[k] : k];

	RowShape shape = layout_shape(cube->layout, splits->nkeys);

	splits->sample = sample_create(cube_base_keys(cube), &shape, BUILD_SAMPLE_ROWS);
	for (const ScanResult *result = shared->results; result < shared->results + team->size;
		 result++)
		if (result->took_part)
		{
			appendBinaryStringInfo(all, store_get(team->leader.spill, result->splits),
								   (int) result->splits.size);
			sample_merge(splits->sample, team->leader.spill, result->sample);
			splits->source_rows += result->source_rows;
		}
	splits->splits = (Split *) all->data;
	splits->count = all->len / (int) sizeof(Split);
	return splits;
}

Splits *
scan_into_splits(Team *team)
{
	List *leaves = team->leader.cube->tables[0].leaves;
	Size size = sizeof(ScanShared) + sizeof(uint64) * list_length(leaves);
	ScanShared *shared = palloc0(size);
	uint64 pages = 0;

	SpinLockInit(&shared->lock);
	foreach_oid(leaf, leaves)
		shared->leaf_ends[foreach_current_index(leaf)] = pages += column_scan_pages(leaf);
	shared->nparts = team->size;
	for (int i = 0; i < team->size; i++)
	{
		pg_atomic_init_u64(&shared->parts[i].next, pages * i / team->size);
		shared->parts[i].end = pages * (i + 1) / team->size;
	}
	progress_enter_phase(PHASE_SCAN, (double) pages);
	team_run(team, PHASE_SCAN, shared, size, team->size);
	return collect_splits(team, shared);
}

/* Takes a few rows from each of many pages, since the rows of one page tend to be alike. */
Sample *
sample_fact_table(const Cube *cube)
{
	Grouper grouper = {.cube = cube};
	uint64 stride = fact_table_pages(cube) / ESTIMATE_PAGES + 1;
	double rows = 0;

	foreach_oid(leaf, cube->tables[0].leaves)
		rows += column_scan_estimate_rows(leaf);

	double row_fraction = Min(1, (double) (ESTIMATE_ROWS * stride) / Max(rows, 1));

	start_grouper(&grouper, (Size) maintenance_work_mem * 1024, 2 * ESTIMATE_ROWS);
	foreach_oid(leaf, cube->tables[0].leaves)
	{
		BlockNumber pages = column_scan_pages(leaf);

		for (uint64 page = foreach_current_index(leaf) % stride; page < pages; page += stride)
			group_range(&grouper, (PageRange){leaf, page, page + 1, row_fraction});
	}
	finish_grouping(&grouper);
	sample_finish(grouper.sample, row_fraction / (double) stride);
	return grouper.sample;
}
