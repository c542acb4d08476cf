/*
 * local_time.c
 *	  Time zone offsets and calendar arithmetic that raise no error, whatever the date.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "pgtime.h"
#include "utils/datetime.h"

#include "lattice/local_time.h"
#include "lattice/range.h"

#define UNIX_EPOCH_SECONDS ((int64) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * SECS_PER_DAY)
#define FIRST_MONDAY (2 * USECS_PER_DAY)
#define EPOCH_YEAR 2000
#define FEWEST_DAYS_PER_MONTH 28

/* The Gregorian calendar repeats, which keeps date2j() and j2date() well within their range. */
#define DAYS_PER_CYCLE 146097
#define MONTHS_PER_CYCLE (400 * MONTHS_PER_YEAR)

ZoneChange
zone_next_change(const pg_tz *zone, Position instant)
{
	pg_time_t seconds =
		(pg_time_t) (round_down(instant, USECS_PER_SEC) / USECS_PER_SEC) - UNIX_EPOCH_SECONDS;
	pg_time_t change = 0;
	long before = 0;
	long after = 0;
	int is_dst;

	if (zone == NULL ||
		pg_next_dst_boundary(&seconds, &before, &is_dst, &change, &after, &is_dst, zone) <= 0)
		return (ZoneChange){END_POSITION, before * USECS_PER_SEC, before * USECS_PER_SEC};
	return (ZoneChange){(Position) (change + UNIX_EPOCH_SECONDS) * USECS_PER_SEC,
						before * USECS_PER_SEC, after * USECS_PER_SEC};
}

Position
zone_first_instant(const pg_tz *zone, Position local, bool *clean)
{
	/* No offset is as long as a week, not even that of a POSIX-style zone. */
	Position earliest = local - 7 * USECS_PER_DAY;
	ZoneChange change = zone_next_change(zone, earliest);

	while (change.instant < END_POSITION && change.instant + change.offset_before <= local)
	{
		earliest = change.instant;
		change = zone_next_change(zone, earliest);
	}
	if (clean != NULL && change.instant + change.offset_after < local)
		*clean = false;
	return Max(earliest, local - change.offset_before);
}

Position
span_length(Span span)
{
	return span.unit == SPAN_MONTHS ? (Position) span.count * FEWEST_DAYS_PER_MONTH * USECS_PER_DAY
									: span.count;
}

/* Months are numbered from January 2000. */
static Position
month_at(Position local)
{
	Position day = round_down(local, USECS_PER_DAY) / USECS_PER_DAY;
	Position cycle_start = round_down(day, DAYS_PER_CYCLE);
	int year;
	int month;
	int day_of_month;

	j2date((int) (day - cycle_start) + POSTGRES_EPOCH_JDATE, &year, &month, &day_of_month);
	return cycle_start / DAYS_PER_CYCLE * MONTHS_PER_CYCLE + (year - EPOCH_YEAR) * MONTHS_PER_YEAR +
		   month - 1;
}

static Position
month_start(Position number)
{
	Position cycle_start = round_down(number, MONTHS_PER_CYCLE);
	int month = (int) (number - cycle_start);
	int day = date2j(EPOCH_YEAR + month / MONTHS_PER_YEAR, month % MONTHS_PER_YEAR + 1, 1) -
			  POSTGRES_EPOCH_JDATE;

	return (cycle_start / MONTHS_PER_CYCLE * DAYS_PER_CYCLE + day) * USECS_PER_DAY;
}

Range
span_align(Span span, Position local)
{
	if (span.unit == SPAN_MONTHS)
	{
		Position first = round_down(month_at(local), span.count);

		return (Range){month_start(first), month_start(first + span.count)};
	}

	Position origin = span.unit == SPAN_NUMBER ? 0 : FIRST_MONDAY;
	Position start = origin + round_down(local - origin, span.count);

	return (Range){start, start + span.count};
}

Position
span_subtract(Span span, Position local)
{
	if (span.unit != SPAN_MONTHS)
		return local - span.count;

	Position month = month_at(local);

	return Min(month_start(month - span.count) + local - month_start(month),
			   month_start(month - span.count + 1));
}
