/*
 * calendar.c
 *	  Finds the period that a position belongs in.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "utils/timestamp.h"

#include "lattice/calendar.h"
#include "lattice/local_time.h"
#include "lattice/range.h"

#define MAX_CHOSEN_CELLS 30

void
calendar_add_span(Calendar *calendar, Span span)
{
	Position length = span_length(calendar->spans[calendar->nspans - 1]);
	const Range *newest = NULL;

	foreach_ptr(Range, partition, calendar->partitions)
		if (newest == NULL || partition->start > newest->start)
			newest = partition;
	if (newest != NULL && calendar->nspans == 1)
		length = (newest->end - newest->start) * (calendar->type == DATEOID ? USECS_PER_DAY : 1);
	if (span_length(span) > length)
		calendar->spans[calendar->nspans++] = span;
}

static Position
to_local(const Calendar *calendar, Position position)
{
	return calendar->type == DATEOID ? position * USECS_PER_DAY
									 : zone_local_time(calendar->zone, position);
}

static Position
from_local(const Calendar *calendar, Position local)
{
	if (calendar->type == DATEOID)
		return round_down(local, USECS_PER_DAY) / USECS_PER_DAY;
	return zone_first_instant(calendar->zone, local, NULL);
}

static Range
align(const Calendar *calendar, Span span, Position position)
{
	Range local = span_align(span, to_local(calendar, position));

	/* When the clocks go back, the period that they had reached lasts until they pass it. */
	while (from_local(calendar, local.end) <= position)
		local = span_align(span, local.end);
	return (Range){from_local(calendar, local.start), from_local(calendar, local.end)};
}

static Range
find_cell(const Calendar *calendar, Position position, Range cell)
{
	bool in_partition = false;

	foreach_ptr(Range, partition, calendar->partitions)
		if (range_has(*partition, position))
		{
			cell = range_common(cell, *partition);
			in_partition = true;
		}
		else if (partition->start > position)
			cell.end = Min(cell.end, partition->start);
		else
			cell.start = Max(cell.start, partition->end);
	return in_partition ? cell : range_common(cell, align(calendar, calendar->spans[0], position));
}

/* Goes down the levels, until the given one or a complete period. */
static Range
descend(const Calendar *calendar, Position position, Position horizon, int last_level)
{
	Range finite = finite_positions(calendar->type);
	Range period = is_time_type(calendar->type) ? finite : ALL_VALUES;

	if (position == NULL_POSITION)
		return range_of(position);
	if (!range_has(period, position))
		return position < finite.start ? (Range){FIRST_POSITION, finite.start}
									   : (Range){finite.end, END_POSITION};
	for (int level = calendar->nspans - 1; level > 0; level--)
	{
		period = range_common(period, align(calendar, calendar->spans[level], position));
		if (period.end <= horizon || level == last_level)
			return period;
	}
	return find_cell(calendar, position, period);
}

Range
calendar_period(const Calendar *calendar, Position position, Position horizon)
{
	return descend(calendar, position, horizon, 0);
}

Range
calendar_level_period(const Calendar *calendar, Position position, int level)
{
	return descend(calendar, position, NO_HORIZON, level);
}

Position
calendar_look_back(const Calendar *calendar, Position newest, Span span)
{
	Position end = calendar_cell(calendar, newest).end;

	return span.unit == SPAN_NONE
			   ? end
			   : Max(from_local(calendar, span_subtract(span, to_local(calendar, end))),
					 FIRST_POSITION);
}

Position
calendar_now(const Calendar *calendar)
{
	if (!is_time_type(calendar->type))
		return END_POSITION;
	if (calendar->type == TIMESTAMPTZOID)
		return GetCurrentTimestamp();
	return from_local(calendar, zone_local_time(session_timezone, GetCurrentTimestamp()));
}

int64
calendar_choose_size(Range values)
{
	int64 size = 1;

	while ((values.end - values.start) / size > MAX_CHOSEN_CELLS)
		size *= 10;
	return size;
}
