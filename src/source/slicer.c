/*
 * slicer.c
 *	  Sorts each batch by slice, and hands it on in parts.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/snapmgr.h"

#include "aggregate/batch.h"
#include "aggregate/value.h"
#include "catalog/cube.h"
#include "catalog/region.h"
#include "lattice/calendar.h"
#include "lattice/range.h"
#include "source/column_scan.h"
#include "source/slicer.h"

typedef struct Part
{
	Slice *slice;
	bool deleted;
	int rows;
	RowSummary summary;
} Part;

struct Slicer
{
	const Cube *cube;
	const Slicing *slicing;
	MemoryContext context;
	Calendar calendar;
	Position now;
	ColumnScan *scan;
	const Vector *column; /* NULL without a segment column */
	const Vector *tags;	  /* NULL for a table */
	List *slices;
	Slice *last_found;
	int nparts;
	int next_part;
	Part parts[BATCH_ROWS];
};

Slicing *
slicing_create(int max_targets)
{
	Slicing *slicing = palloc0(slicing_size(max_targets));

	slicing->horizon = NO_HORIZON;
	return slicing;
}

void
refuse_many_segments(void)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a cube can have at most %d segments", MAX_SEGMENTS),
			errhint("Give a longer span after EVERY, or in auto_merge."));
}

Slicer *
slicer_create(const Cube *cube, const Slicing *slicing, ColumnScan *scan, bool logged)
{
	Slicer *slicer = palloc0_object(Slicer);

	slicer->cube = cube;
	slicer->slicing = slicing;
	slicer->context = CurrentMemoryContext;
	slicer->scan = scan;
	slicer->tags = logged ? column_scan_need(scan, TAG_COLUMN) : NULL;
	if (cube->segment_column != NULL)
	{
		slicer->calendar = cube_calendar(cube, slicing->cell_size);
		slicer->now = calendar_now(&slicer->calendar);
		slicer->column = column_scan_need(scan, cube->segment_column->varattno);
	}
	return slicer;
}

static Slice *
make_slice(const Slicer *slicer, Position position)
{
	const Slicing *slicing = slicer->slicing;
	Slice slice = {ALL_POSITIONS, false, NO_ROWS};

	for (const Target *target = slicing->targets;
		 target < slicing->targets + slicing->ntargets && !slice.wanted; target++)
		if (range_has(target->range, position))
		{
			slice.wanted = true;
			slice.range =
				target->cut && slicer->column != NULL
					? range_common(target->range,
								   calendar_period(&slicer->calendar, position, slicing->horizon))
					: target->range;
			slice.key_sets = palloc0_array(KeySetBuilder, key_set_number(slicer->cube->ntables, 0));
		}
		else if (target->range.end <= position)
			slice.range.start = target->range.end;
		else
			slice.range.end = Min(slice.range.end, target->range.start);
	return copy_of(&slice);
}

static Slice *
find_slice(Slicer *slicer, Position position)
{
	int low = 0;
	int high = list_length(slicer->slices);

	if (slicer->last_found != NULL && range_has(slicer->last_found->range, position))
		return slicer->last_found;
	while (low < high)
	{
		int middle = (low + high) / 2;
		Slice *slice = list_nth(slicer->slices, middle);

		if (range_has(slice->range, position))
			return slicer->last_found = slice;
		if (position < slice->range.start)
			high = middle;
		else
			low = middle + 1;
	}
	if (list_length(slicer->slices) > 2 * MAX_SEGMENTS)
		refuse_many_segments();

	MemoryContext caller = MemoryContextSwitchTo(slicer->context);

	slicer->last_found = make_slice(slicer, position);
	slicer->slices = list_insert_nth(slicer->slices, low, slicer->last_found);
	MemoryContextSwitchTo(caller);
	return slicer->last_found;
}

vectorized static Range
hull_of(const Datum *values, int rows)
{
	int64 lowest = PG_INT64_MAX;
	int64 highest = PG_INT64_MIN;

	for (int i = 0; i < rows; i++)
	{
		lowest = Min(lowest, (int64) values[i]);
		highest = Max(highest, (int64) values[i]);
	}
	return (Range){lowest, (Position) highest + 1};
}

static void
note_values(const Slicer *slicer, Part *part, Range values)
{
	part->summary.values = range_hull(part->summary.values, values);
	if (values.end - 1 <= slicer->now)
		part->summary.newest_past = Max(part->summary.newest_past, values.end - 1);
}

/* The usual batch is one part. */
static bool
take_whole(Slicer *slicer, int rows)
{
	Range values = slicer->column ? hull_of(slicer->column->values, rows) : range_of(0);

	for (int i = 0; slicer->tags != NULL && i < rows; i++)
		if ((int64) slicer->tags->values[i] != TAG_INSERT)
			return false;
	if (slicer->column != NULL && (slicer->column->nulls != NULL ||
								   (values.start <= slicer->now && values.end - 1 > slicer->now)))
		return false;

	Slice *slice = find_slice(slicer, values.start);

	if (!range_within(values, slice->range))
		return false;
	slicer->parts[slicer->nparts++] = (Part){slice, false, rows, NO_ROWS};
	note_values(slicer, &slicer->parts[0], values);
	return true;
}

static void
divide(Slicer *slicer, int rows)
{
	uint16 part_of_row[BATCH_ROWS];
	uint32 order[BATCH_ROWS];
	int starts[BATCH_ROWS];

	for (int i = 0; i < rows; i++)
	{
		Position position = slicer->column == NULL				? 0
							: vector_is_null(slicer->column, i) ? NULL_POSITION
																: (int64) slicer->column->values[i];
		Slice *slice = find_slice(slicer, position);
		bool deleted = slicer->tags != NULL && (int64) slicer->tags->values[i] == TAG_DELETE;
		int *part = &slice->parts[deleted];

		if (*part >= slicer->nparts || slicer->parts[*part].slice != slice ||
			slicer->parts[*part].deleted != deleted)
			slicer->parts[ *part = slicer->nparts++] = (Part){slice, deleted, 0, NO_ROWS};
		slicer->parts[*part].rows++;
		part_of_row[i] = *part;
		note_values(slicer, &slicer->parts[*part], range_of(position));
	}
	for (int part = 0; part < slicer->nparts; part++)
		starts[part] = part == 0 ? 0 : starts[part - 1] + slicer->parts[part - 1].rows;
	for (int i = 0; i < rows; i++)
		order[starts[part_of_row[i]]++] = i;
	column_scan_reorder(slicer->scan, order, rows);
}

int
slicer_next(Slicer *slicer, Slice **slice, bool *deleted)
{
	for (int rows; (rows = column_scan_next(slicer->scan)) > 0;)
	{
		if (slicer->next_part == slicer->nparts)
		{
			slicer->next_part = slicer->nparts = 0;
			if (!take_whole(slicer, rows))
				divide(slicer, rows);
		}

		const Part *part = &slicer->parts[slicer->next_part++];

		column_scan_limit(slicer->scan, part->rows);
		if (!part->slice->wanted)
			continue;
		*slice = part->slice;
		*deleted = part->deleted;
		summary_add(&part->slice->summary, &part->summary);
		part->slice->summary.deletions |= part->deleted;
		return part->rows;
	}
	return 0;
}

List *
slicer_slices(const Slicer *slicer)
{
	return slicer->slices;
}

static void
skim(Slicer *slicer)
{
	Slice *slice;
	bool deleted;

	for (int rows; (rows = slicer_next(slicer, &slice, &deleted)) > 0;)
		slice->summary.changes += rows;
}

static List *
finish_survey(Slicer *slicer)
{
	List *wanted = NIL;

	column_scan_stop(slicer->scan);
	foreach_ptr(Slice, slice, slicer->slices)
		wanted = slice->wanted ? lappend(wanted, slice) : wanted;
	return wanted;
}

List *
survey_changes(const Cube *cube, const Slicing *slicing, const LogEntries *entries)
{
	Slicer *slicer =
		slicer_create(cube, slicing, column_scan_create(cube->tables[0].relid, NULL), true);

	column_scan_start_log(slicer->scan, log_reader_begin(cube, entries, 0));
	skim(slicer);
	return finish_survey(slicer);
}

List *
survey_pages(const Cube *cube, const Slicing *slicing, List *page_ranges)
{
	Slicer *slicer = slicer_create(
		cube, slicing, column_scan_create(cube->tables[0].relid, GetActiveSnapshot()), false);

	foreach_ptr(PageRange, range, page_ranges)
	{
		column_scan_start(slicer->scan, *range);
		skim(slicer);
	}
	return finish_survey(slicer);
}
