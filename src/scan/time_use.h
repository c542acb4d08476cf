/*
 * time_use.h
 *	  Expressions that see a time column only through a monotone function.
 *
 * Such a use is constant on a range if the function agrees at its ends. Local
 * time is not quite monotone, so the zones that it goes through are noted too.
 */
#ifndef CUBEEXT_TIME_USE_H
#define CUBEEXT_TIME_USE_H

#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
#include "pgtime.h"

#include "catalog/cube.h"
#include "lattice/local_time.h"
#include "lattice/range.h"

typedef struct TimeUse
{
	Var *column;
	Expr *monotone;	  /* never decreasing; the use is a function of it */
	bool is_monotone; /* the use is that very function */
	bool coarse;	  /* it maps many values to one */
	Span resolution;  /* of its first step, if that is a calendar unit */
	bool may_overflow;

	List *zones;
	bool day_aligned; /* its values are a day apart, so no zone can disorder them */
	bool jitters;	  /* a zone applies to something other than the column itself */
	int64 shift;	  /* the most that it moves a time before that */
	int conversions;  /* each of which moves it by a zone's offset */
	bool from_number; /* it may have been moved by any amount */

	/* If the use is a comparison of the function with a value */
	Expr *operand;
	bool operand_may_fail; /* so the query may have guarded it */
	int strategy;		   /* of a B-tree, or COMPARE_NE */
	Oid compare_function;
} TimeUse;

/* The column may also be an integer. */
extern bool time_use_parse(Expr *expression, TimeUse *use);

/*
 * Only a comparison of a function of this column with a value. If the column is of
 * a domain, give it the base type, which it then has in the use too.
 */
extern bool time_use_parse_bound(Expr *condition, const Var *column, TimeUse *use);

/* True of anything but columns, constants, parameters, the clock and arithmetic on times. */
extern bool operand_may_fail(Node *node);

/* A dimension such as date_trunc('hour', column) or column::date. */
typedef struct Bucketing
{
	Var *column;
	Span span;
	const pg_tz *zone; /* NULL for a timestamp */
	bool is_date;
} Bucketing;

extern bool bucketing_of_key(const Cube *cube, int key, Bucketing *bucketing);

/* False if most buckets would surely be cut. */
extern bool bucketing_serves(const Bucketing *bucketing, const TimeUse *use);

/* A value of the column in the given bucket. */
extern Expr *bucketing_representative(const Bucketing *bucketing, Expr *bucket);

/* The years 1 to 9999, in which no calendar function fails. */
extern Range everyday_positions(Oid type);

#endif
