/*
 * calendar.h
 *	  The periods into which a segment column is cut, and which segments merge.
 *
 * Periods nest: each is cut off at the ends of all larger ones, so a week that
 * straddles two months is two periods. The smallest are called cells. NULL and
 * each infinity are cells of their own. A period is complete once it ends at or
 * before the horizon, and a row belongs in its largest complete period.
 */
#ifndef CUBEEXT_CALENDAR_H
#define CUBEEXT_CALENDAR_H

#include "nodes/pg_list.h"
#include "pgtime.h"

#include "lattice/local_time.h"
#include "lattice/range.h"

#define MAX_SPANS 20

typedef struct Calendar
{
	Oid type;
	const pg_tz *zone; /* for a timestamptz */
	int nspans;
	Span spans[MAX_SPANS + 1]; /* ascending; the first is the cells' */
	List *partitions;		   /* Ranges that are cells in place of the first span's */
} Calendar;

/* With this horizon no period is complete. */
#define NO_HORIZON NULL_POSITION

/* Appends a span to merge at, unless it is no larger than the last, or than a partition. */
extern void calendar_add_span(Calendar *calendar, Span span);

/* A position's largest complete period, or its cell. */
extern Range calendar_period(const Calendar *calendar, Position position, Position horizon);

/* Its period of one of the spans. */
extern Range calendar_level_period(const Calendar *calendar, Position position, int level);

static inline Range
calendar_cell(const Calendar *calendar, Position position)
{
	return calendar_period(calendar, position, NO_HORIZON);
}

/* The position that lies a span before the end of another's cell. */
extern Position calendar_look_back(const Calendar *calendar, Position newest, Span span);

/* Positions after this are in the future. */
extern Position calendar_now(const Calendar *calendar);

/* The size of a cell for an integer column with these values. */
extern int64 calendar_choose_size(Range values);

#endif
