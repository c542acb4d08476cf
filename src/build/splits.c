/*
 * splits.c
 *	  Scans the fact table in parallel, or the log, and samples the splits that come of it.
 *
 * Each participant starts on a contiguous part of the table, so that splits
 * overlap little where the rows are clustered, and then helps with the others.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/block.h"
#include "storage/spin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "aggregate/batch.h"
#include "aggregate/measure.h"
#include "build/build.h"
#include "build/plan.h"
#include "build/sample.h"
#include "build/splits.h"
#include "build/team.h"
#include "catalog/cube.h"
#include "changes/log.h"
#include "lattice/dimset.h"
#include "lattice/range.h"
#include "source/column_scan.h"
#include "source/grouper.h"
#include "source/slicer.h"
#include "storage/store.h"

#define CLAIM_PAGES 256
#define ESTIMATE_ROWS 100000
#define ESTIMATE_PAGES 30000

typedef struct TablePart
{
	pg_atomic_uint64 next;
	uint64 end;
} TablePart;

/* Pages are numbered across all the ranges. */
typedef struct NumberedPages
{
	PageRange range;
	uint64 end;
} NumberedPages;

typedef struct SavedSample
{
	Range slice;
	Extent extent;
} SavedSample;

typedef struct ScanResult
{
	Extent splits;
	Extent samples;
	bool took_part;
} ScanResult;

/* Followed by the Slicing. */
typedef struct ScanShared
{
	SortOrder order;
	int nparts;
	int nranges;
	TablePart parts[MAX_PARTICIPANTS];
	ScanResult results[MAX_PARTICIPANTS];
	NumberedPages ranges[FLEXIBLE_ARRAY_MEMBER];
} ScanShared;

/* A grouper, and a sample of the slice that it last wrote. */
typedef struct Sampler
{
	Grouper grouper;
	const Cube *cube;
	int participant;
	int capacity;
	Sample *sample;
	Range slice;
	StringInfo saved;
} Sampler;

uint64
fact_table_pages(const Cube *cube)
{
	uint64 pages = 0;

	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
		pages += column_scan_pages(leaf->relid);
	return pages;
}

static Sample *
create_sample(const Cube *cube, int capacity)
{
	RowShape shape = layout_shape(cube->layout, dimset_size(cube_base_keys(cube)));

	return sample_create(cube_base_keys(cube), &shape, capacity);
}

static void
save_sample(Sampler *sampler)
{
	if (sampler->sample == NULL)
		return;

	SavedSample saved = {sampler->slice, sample_save(sampler->sample, sampler->grouper.store)};

	appendBinaryStringInfo(sampler->saved, (char *) &saved, sizeof(saved));
	sample_destroy(sampler->sample);
	sampler->sample = NULL;
}

static void
sample_groups(void *argument, Range slice, const Batch *batch, uint32 *const *hashes)
{
	Sampler *sampler = argument;

	if (!ranges_equal(slice, sampler->slice))
		save_sample(sampler);
	if (sampler->sample == NULL)
		sampler->sample = create_sample(sampler->cube, sampler->capacity);
	sampler->slice = slice;
	sample_add(sampler->sample, batch, sampler->grouper.order->keys, hashes,
			   splits_count(sampler->grouper.splits) * MAX_PARTICIPANTS + sampler->participant);
}

static Sampler *
begin_sampler(const Participant *self, SortOrder *order, const Slicing *slicing,
			  const LogEntries *entries)
{
	const Cube *cube = self->cube;
	Sampler *sampler = copy_of(&((Sampler){
		{self->spill, order}, cube, self->number, BUILD_SAMPLE_ROWS, .saved = makeStringInfo()}));

	sampler->grouper.observe =
		entries == NULL || entries->fact_rows >= FEW_LAYER_ROWS ? sample_groups : NULL;
	sampler->grouper.observer = sampler;
	grouper_begin(&sampler->grouper,
				  &(SourceSpec){cube, cube_base_keys(cube), cube->layout, GetActiveSnapshot(),
								slicing, entries, cube->segment_column != NULL},
				  self->memory);
	return sampler;
}

static ScanResult
finish_sampler(Participant *self, Sampler *sampler, bool check_lookups)
{
	StringInfo splits = sampler->grouper.splits;

	grouper_finish(&sampler->grouper, check_lookups);
	save_sample(sampler);
	self->spills += sampler->grouper.spills;
	return (ScanResult){store_put(self->spill, splits->data, splits->len),
						store_put(self->spill, sampler->saved->data, sampler->saved->len), true};
}

static void
group_pages(Grouper *grouper, const ScanShared *shared, uint64 first, uint64 end)
{
	int low = 0;

	for (int high = shared->nranges - 1; low < high;)
		if (shared->ranges[(low + high) / 2].end <= first)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	for (const NumberedPages *pages = &shared->ranges[low]; first < end; first = pages++->end)
		grouper_add_pages(grouper,
						  (PageRange){pages->range.leaf, pages->range.end - (pages->end - first),
									  pages->range.end - (pages->end - Min(end, pages->end))});
}

void
scan_phase(Participant *self, void *argument)
{
	ScanShared *shared = argument;
	Sampler *sampler =
		begin_sampler(self, &shared->order, (Slicing *) &shared->ranges[shared->nranges], NULL);

	for (int i = 0; i < shared->nparts; i++)
	{
		TablePart *part = &shared->parts[(self->number + i) % shared->nparts];

		for (uint64 first; (first = pg_atomic_fetch_add_u64(&part->next, CLAIM_PAGES)) < part->end;)
		{
			group_pages(&sampler->grouper, shared, first, Min(first + CLAIM_PAGES, part->end));
			progress_add(self->progress, Min(CLAIM_PAGES, part->end - first));
		}
	}
	shared->results[self->number] = finish_sampler(self, sampler, self->number == 0);
}

static int
compare_splits(const void *a, const void *b)
{
	const Split *left = a;
	const Split *right = b;

	if (left->range.start != right->range.start)
		return left->range.start < right->range.start ? -1 : 1;
	return (left->key_sets.address > right->key_sets.address) -
		   (left->key_sets.address < right->key_sets.address);
}

static Splits *
collect_splits(const Team *team, const SortOrder *order, const ScanResult *results, int count)
{
	Splits *splits = copy_of(&((Splits){.order = *order, .samples = makeStringInfo()}));
	StringInfo all = makeStringInfo();
	int nkeys = 0;

	foreach_member(key, order->decided ? 0 : cube_base_keys(team->leader.cube))
		splits->order.keys[nkeys++] = key;
	for (const ScanResult *result = results; result < results + count; result++)
		if (result->took_part)
		{
			appendBinaryStringInfo(all, store_get(team->leader.spill, result->splits),
								   (int) result->splits.size);
			appendBinaryStringInfo(splits->samples, store_get(team->leader.spill, result->samples),
								   (int) result->samples.size);
		}
	splits->splits = (Split *) all->data;
	splits->count = splits_count(all);
	qsort(splits->splits, splits->count, sizeof(Split), compare_splits);
	return splits;
}

Splits *
scan_into_splits(Team *team, const Slicing *slicing, List *page_ranges)
{
	Size size = sizeof(ScanShared) + sizeof(NumberedPages) * list_length(page_ranges) +
				slicing_size(slicing->ntargets);
	ScanShared *shared = palloc0(size);
	uint64 pages = 0;

	SpinLockInit(&shared->order.lock);
	foreach_ptr(PageRange, range, page_ranges)
		shared->ranges[shared->nranges++] =
			(NumberedPages){*range, pages += range->end - range->first};
	memcpy(&shared->ranges[shared->nranges], slicing, slicing_size(slicing->ntargets));
	shared->nparts = team->size;
	for (int i = 0; i < team->size; i++)
	{
		pg_atomic_init_u64(&shared->parts[i].next, pages * i / team->size);
		shared->parts[i].end = pages * (i + 1) / team->size;
	}
	progress_enter_phase(PHASE_SCAN, (double) pages);
	team_run(team, PHASE_SCAN, shared, size, team->size);
	return collect_splits(team, &shared->order, shared->results, team->size);
}

Splits *
changes_into_splits(Team *team, const Slicing *slicing, const LogEntries *entries)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext changes", ALLOCSET_DEFAULT_SIZES);
	SortOrder order = {0};

	SpinLockInit(&order.lock);
	team_begin_step(team, PHASE_SCAN, 1);

	MemoryContext caller = MemoryContextSwitchTo(context);
	Sampler *sampler = begin_sampler(&team->leader, &order, slicing, entries);

	grouper_add_changes(&sampler->grouper);

	ScanResult result = finish_sampler(&team->leader, sampler, false);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	team_end_step(team);
	return collect_splits(team, &order, &result, 1);
}

Sample *
splits_sample(Team *team, const Splits *splits, Range slice)
{
	Sample *sample = create_sample(team->leader.cube, BUILD_SAMPLE_ROWS);
	const SavedSample *saved = (SavedSample *) splits->samples->data;

	for (Size i = 0; i < splits->samples->len / sizeof(SavedSample); i++)
		if (ranges_equal(saved[i].slice, slice))
			sample_merge(sample, team->leader.spill, saved[i].extent);
	sample_finish(sample, 1);
	return sample;
}

/* Takes a few rows from each of many pages, since the rows of one page tend to be alike. */
Sample *
sample_fact_table(const Cube *cube)
{
	Participant self = {cube, 0, (Size) maintenance_work_mem * 1024};
	Slicing *slicing = slicing_create(1);
	SortOrder order = {0};
	uint64 stride = fact_table_pages(cube) / ESTIMATE_PAGES + 1;
	double rows = 0;

	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
		rows += column_scan_estimate_rows(leaf->relid);
	SpinLockInit(&order.lock);
	slicing->targets[slicing->ntargets++].range = ALL_POSITIONS;

	double row_fraction = Min(1, (double) (ESTIMATE_ROWS * stride) / Max(rows, 1));
	Sampler *sampler = begin_sampler(&self, &order, slicing, NULL);

	sampler->sample = create_sample(cube, 2 * ESTIMATE_ROWS);
	sampler->slice = ALL_POSITIONS;
	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
	{
		BlockNumber pages = column_scan_pages(leaf->relid);

		for (uint64 page = foreach_current_index(leaf) % stride; page < pages; page += stride)
			grouper_add_pages(&sampler->grouper,
							  (PageRange){leaf->relid, page, page + 1, row_fraction});
	}
	grouper_finish(&sampler->grouper, false);
	sample_finish(sampler->sample, row_fraction / (double) stride);
	return sampler->sample;
}
