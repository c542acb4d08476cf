/*
 * segmenting.c
 *	  A cube's SEGMENT BY clause, and the options that go with it.
 *
 * The view refers to the column in HAVING count(column) >= 0, which is always true.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "datatype/timestamp.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pg_list.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/assembly.h"
#include "catalog/cube.h"
#include "catalog/design.h"
#include "catalog/expression.h"
#include "catalog/star.h"
#include "lattice/calendar.h"
#include "lattice/local_time.h"
#include "lattice/range.h"

#define MAX_SPAN_YEARS 1000
#define BLANKS " \t\r\n"
#define DEFAULT_AUTO_MERGE "7 days, 1 month, 1 year"
#define INTEGER_MERGE_FACTOR 10

/* A unit alone means one of it. */
static const char *
interval_for_unit(const char *word)
{
	static const char *const units[] = {"second", "minute", "hour", "day", "week", "month", "year"};

	for (Size i = 0; i < lengthof(units); i++)
		if (pg_strcasecmp(word, units[i]) == 0)
			return psprintf("1 %s", word);
	return NULL;
}

bool
span_parse(const char *text, Span *span)
{
	char *unit;

	errno = 0;
	text += strspn(text, BLANKS);
	*span = (Span){SPAN_NUMBER, strtoi64(text, &unit, 10)};

	bool has_number = unit > text;

	unit += strspn(unit, BLANKS);
	if (*unit == '\0')
		return errno == 0 && span->count > 0;

	/* An interval has no such unit. */
	if (pg_strncasecmp(unit, "quarter", strlen("quarter")) == 0 &&
		(!has_number || span->count < MAX_SPAN_YEARS))
		text = psprintf("%lld months", 3 * (long long) (has_number ? span->count : 1));
	else if (strpbrk(text, "0123456789") == NULL)
		text = interval_for_unit(text);
	if (text == NULL || text[strspn(text, "0123456789.+-eE")] == '\0')
		return false;

	const Interval *interval = DatumGetIntervalP(
		DirectFunctionCall3(interval_in, CStringGetDatum(text), InvalidOid, Int32GetDatum(-1)));
	Position time = (Position) interval->day * USECS_PER_DAY + interval->time;

	*span = interval->month != 0 ? (Span){SPAN_MONTHS, interval->month}
								 : (Span){SPAN_MICROSECONDS, (int64) time};
	return (interval->month == 0 ? time > 0 : time == 0 && interval->month > 0) &&
		   (double) time / USECS_PER_DAY <= DAYS_PER_YEAR * MAX_SPAN_YEARS &&
		   interval->month / MONTHS_PER_YEAR <= MAX_SPAN_YEARS;
}

static int
shorter_first(const ListCell *a, const ListCell *b)
{
	Position difference = span_length(*(Span *) lfirst(a)) - span_length(*(Span *) lfirst(b));

	return (difference > 0) - (difference < 0);
}

bool
spans_parse(const char *text, List **spans)
{
	char *rest = pstrdup(text);
	Span span;

	*spans = NIL;
	for (char *item; (item = strsep(&rest, ",")) != NULL; *spans = lappend(*spans, copy_of(&span)))
		if (list_length(*spans) == MAX_SPANS || !span_parse(item, &span))
			return false;
	list_sort(*spans, shorter_first);
	return true;
}

static bool
check_span(Cube *cube, const char *what, Span span)
{
	Oid type = cube->segment_column ? cube->segment_column->vartype : InvalidOid;

	if (span.unit == SPAN_NONE)
		return true;
	if (!OidIsValid(type))
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, NULL,
						   "Add SEGMENT BY and a date, timestamp or integer column.",
						   "%s needs a segment column", what);
	if (is_time_type(type) == (span.unit == SPAN_NUMBER) ||
		(type == DATEOID && span.unit == SPAN_MICROSECONDS && span.count % USECS_PER_DAY != 0))
		return cube_refuse(cube, ERRCODE_DATATYPE_MISMATCH, cube->segment_column,
						   type == DATEOID		? "Give whole days or months, such as '7 days'."
						   : is_time_type(type) ? "Give an interval, such as '7 days'."
												: "Give a whole number.",
						   "%s does not suit a segment column of type %s", what,
						   format_type_be(type));
	return true;
}

static bool
check_spans(Cube *cube)
{
	if (cube->design->every != NULL && !span_parse(cube->design->every, &cube->every))
		return cube_refuse(cube, ERRCODE_INVALID_PARAMETER_VALUE, cube->segment_column, SPAN_HINT,
						   "invalid span after EVERY: \"%s\"", cube->design->every);
	foreach_ptr(Span, span, cube->options.auto_merge)
		check_span(cube, "auto_merge", *span);
	return check_span(cube, "EVERY", cube->every) &&
		   check_span(cube, "volatile_range", cube->options.volatile_range) &&
		   check_span(cube, "retention", cube->options.retention) && cube->problem == NULL;
}

bool
cube_read_segmenting(Cube *cube, Star *star)
{
	const OpExpr *having = (OpExpr *) cube->query->havingQual;

	if (having == NULL)
		return check_spans(cube);
	if (!IsA(having, OpExpr) || !IsA(linitial(having->args), Aggref) ||
		linitial_node(Aggref, having->args)->aggfnoid != F_COUNT_ANY)
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, NULL,
						   "Define it again with CREATE OR REPLACE CUBE.",
						   "the cube's view is not a plain GROUP BY");

	Node *written =
		(Node *) linitial_node(TargetEntry, linitial_node(Aggref, having->args)->args)->expr;
	Var *column = (Var *) star_translate(star, written);

	if (!IsA(column, Var) || column->varno != 1 || column->varattno <= 0)
		return cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, written,
						   "For a date in a lookup, name the fact table's key to it.",
						   "the segment column must be a column of the fact table");

	if (!cube_check_expression(cube, (Node *) column, NULL))
		return false;

	int32 typmod = -1;

	cube->segment_column = makeVar(
		1, column->varattno, getBaseTypeAndTypmod(column->vartype, &typmod), -1, InvalidOid, 0);
	cube->segment_column->location = exprLocation(written);
	cube->segment_value =
		column->vartype == cube->segment_column->vartype
			? (Expr *) column
			: (Expr *) makeRelabelType((Expr *) column, cube->segment_column->vartype, typmod,
									   InvalidOid, COERCE_IMPLICIT_CAST);
	if (!is_position_type(cube->segment_column->vartype))
		return cube_refuse(cube, ERRCODE_DATATYPE_MISMATCH, written,
						   "Use a date, timestamp, timestamptz or integer column.",
						   "a cube cannot be segmented by a column of type %s",
						   format_type_be(column->vartype));
	return check_spans(cube);
}

static List *
bounded_partitions(const Cube *cube)
{
	List *partitions = NIL;

	foreach_ptr(Leaf, leaf, cube->tables[0].leaves)
		if (leaf->bounds.start > FIRST_POSITION && leaf->bounds.end < END_POSITION)
			partitions = lappend(partitions, &leaf->bounds);
	return partitions;
}

bool
cube_chooses_cell_size(const Cube *cube)
{
	return cube->segment_column != NULL && !is_time_type(cube->segment_column->vartype) &&
		   cube->every.unit == SPAN_NONE;
}

Calendar
cube_calendar(const Cube *cube, int64 cell_size)
{
	Oid type = cube->segment_column->vartype;
	Calendar calendar = {
		type, type == TIMESTAMPTZOID ? pg_tzset(cube->options.timezone) : NULL, 1, {cube->every}};
	List *spans = cube->options.auto_merge;
	Span retention = cube->options.retention;

	if (cube->every.unit == SPAN_NONE)
	{
		calendar.spans[0] = is_time_type(type) ? (Span){SPAN_MICROSECONDS, USECS_PER_DAY}
											   : (Span){SPAN_NUMBER, Max(cell_size, 1)};
		calendar.partitions = bounded_partitions(cube);
	}
	if (cube->options.default_merging && is_time_type(type))
		spans_parse(DEFAULT_AUTO_MERGE, &spans);
	for (Span span = calendar.spans[0];
		 cube->options.default_merging && !is_time_type(type) &&
		 !pg_mul_s64_overflow(span.count, INTEGER_MERGE_FACTOR, &span.count);)
		spans = lappend(spans, copy_of(&span));

	/* A segment can only expire whole. */
	foreach_ptr(Span, span, spans)
		if (retention.unit == SPAN_NONE || span_length(*span) <= span_length(retention))
			calendar_add_span(&calendar, *span);
	return calendar;
}
