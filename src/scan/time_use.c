/*
 * time_use.c
 *	  Recognizes monotone functions, date parts and comparisons, from an allow-list.
 */
#include "postgres.h"

#include <math.h>

#include "access/nbtree.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/nodes.h"
#include "nodes/primnodes.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "aggregate/formula.h"
#include "catalog/cube.h"
#include "catalog/expression.h"
#include "lattice/local_time.h"
#include "lattice/range.h"
#include "scan/time_use.h"

#define MAX_SHIFT_DAYS 400

/* A probe's own margin allows for the offsets of this many zones. */
#define CONVERSIONS_IN_MARGIN 2

static const struct Unit
{
	const char *name;
	Span span;		/* a date part is constant on each period of this length */
	bool truncates; /* date_trunc() takes it */
	bool has_plural;
} units[] = {
	{"second", {SPAN_MICROSECONDS, USECS_PER_SEC}, true, true},
	{"minute", {SPAN_MICROSECONDS, USECS_PER_MINUTE}, true, true},
	{"hour", {SPAN_MICROSECONDS, USECS_PER_HOUR}, true, true},
	{"day", {SPAN_MICROSECONDS, USECS_PER_DAY}, true, true},
	{"dow", {SPAN_MICROSECONDS, USECS_PER_DAY}},
	{"isodow", {SPAN_MICROSECONDS, USECS_PER_DAY}},
	{"doy", {SPAN_MICROSECONDS, USECS_PER_DAY}},
	{"week", {SPAN_MICROSECONDS, 7 * USECS_PER_DAY}, true, true},
	{"isoyear", {SPAN_MICROSECONDS, 7 * USECS_PER_DAY}},
	{"month", {SPAN_MONTHS, 1}, true, true},
	{"quarter", {SPAN_MONTHS, 3}, true},
	{"year", {SPAN_MONTHS, MONTHS_PER_YEAR}, true, true},
};

/* Each may also be in lower case. Longer patterns come before their prefixes. */
static const struct Pattern
{
	const char *text;
	const char *unit;
} patterns[] = {
	{"FM", NULL},		{"YYYY", "year"}, {"YY", "year"},	{"Q", "quarter"}, {"MONTH", "month"},
	{"Month", "month"}, {"MON", "month"}, {"Mon", "month"}, {"MM", "month"},  {"IYYY", "week"},
	{"IW", "week"},		{"WW", "day"},	  {"DAY", "day"},	{"Day", "day"},	  {"DY", "day"},
	{"Dy", "day"},		{"DDD", "day"},	  {"DD", "day"},	{"ID", "day"},	  {"D", "day"},
	{"HH24", "hour"},	{"HH12", "hour"}, {"HH", "hour"},	{"AM", "hour"},	  {"PM", "hour"},
	{"MI", "minute"},
};

/* The query's constants are not folded yet. */
static const Const *
as_constant(Node *node)
{
	if (!IsA(node, Const) && !contain_var_clause(node) && !calls_user_function(node) &&
		(IsA(node, FuncExpr) || IsA(node, RelabelType)) &&
		list_length(IsA(node, FuncExpr) ? ((FuncExpr *) node)->args : NIL) <= 1 &&
		IsA(strip_implicit_coercions(node), Const))
		node = eval_const_expressions(NULL, node);
	return IsA(node, Const) && !((Const *) node)->constisnull ? (Const *) node : NULL;
}

static const char *
as_string(Node *node)
{
	const Const *constant = as_constant(node);

	return constant ? TextDatumGetCString(constant->constvalue) : "";
}

static const struct Unit *
find_unit(const char *name)
{
	for (Size i = 0; i < lengthof(units); i++)
	{
		Size length = strlen(units[i].name);

		if (pg_strncasecmp(name, units[i].name, length) == 0 &&
			(name[length] == '\0' ||
			 (units[i].has_plural && pg_strcasecmp(name + length, "s") == 0)))
			return &units[i];
	}
	return NULL;
}

/* As PostgreSQL reads the name. NULL for an abbreviation whose meaning has changed over time. */
static const pg_tz *
find_zone(const char *name)
{
	pg_tz *zone;
	int offset;
	int kind = decode_zone_abbreviation(asc_tolower(name, strlen(name)), &offset, &zone);

	if (kind == TZ || kind == DTZ)
		return pg_tzset_offset(-offset);
	return kind == DYNTZ || name[0] == '\0' ? NULL : pg_tzset(name);
}

/* A POSIX-style zone may be days away from UTC, and the probes do not look that far. */
static bool
is_earthly(const pg_tz *zone)
{
	ZoneChange change = zone_next_change(zone, 0);

	return Max(Abs(change.offset_before), Abs(change.offset_after)) < TZDISP_LIMIT * USECS_PER_SEC;
}

/* The input is NULL if the zone applies to something that no expression stands for. */
static bool
pass_zone(TimeUse *use, const pg_tz *zone, const Expr *input)
{
	if (zone == NULL || !is_earthly(zone) || use->from_number)
		return false;
	if (use->day_aligned)
		return true;
	use->zones = list_append_unique_ptr(use->zones, unconstify(pg_tz *, zone));
	use->jitters |= input == NULL || !IsA(input, Var) || use->column->vartype != TIMESTAMPTZOID;
	if (++use->conversions > CONVERSIONS_IN_MARGIN)
		use->shift += USECS_PER_DAY;
	return true;
}

static bool
truncate_to(TimeUse *use, const struct Unit *unit)
{
	if (unit == NULL || !unit->truncates)
		return false;
	if (!use->coarse || (use->resolution.unit != SPAN_NONE &&
						 span_length(unit->span) > span_length(use->resolution)))
		use->resolution = unit->span;
	use->coarse = true;
	use->day_aligned |= span_length(unit->span) >= USECS_PER_DAY;
	return true;
}

static bool follow(Expr *expression, TimeUse *use);

static bool
follow_part(const FuncExpr *call, TimeUse *use)
{
	const char *part = as_string(linitial(call->args));
	Expr *input = lsecond(call->args);

	if (!follow(input, use))
		return false;
	if (pg_strcasecmp(part, "epoch") == 0)
		return true;
	return pg_strcasecmp(part, "year") == 0 &&
		   (exprType((Node *) input) != TIMESTAMPTZOID ||
			pass_zone(use, session_timezone, input)) &&
		   truncate_to(use, find_unit(part));
}

static bool
is_date_part(Oid function)
{
	return function == F_EXTRACT_TEXT_DATE || function == F_EXTRACT_TEXT_TIMESTAMP ||
		   function == F_EXTRACT_TEXT_TIMESTAMPTZ || function == F_DATE_PART_TEXT_DATE ||
		   function == F_DATE_PART_TEXT_TIMESTAMP || function == F_DATE_PART_TEXT_TIMESTAMPTZ;
}

static bool
is_stride(const Const *constant)
{
	const Interval *stride = constant ? DatumGetIntervalP(constant->constvalue) : NULL;

	return stride != NULL && stride->month == 0 &&
		   (Position) stride->day * USECS_PER_DAY + stride->time > 0;
}

static bool
follow_function(const FuncExpr *call, TimeUse *use)
{
	Expr *first = call->args ? linitial(call->args) : NULL;
	Expr *second = list_length(call->args) > 1 ? lsecond(call->args) : NULL;

	switch (call->funcid)
	{
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			return follow(second, use) && truncate_to(use, find_unit(as_string((Node *) first)));
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return follow(second, use) &&
				   pass_zone(use,
							 list_length(call->args) > 2 ? find_zone(as_string(lthird(call->args)))
														 : session_timezone,
							 second) &&
				   truncate_to(use, find_unit(as_string((Node *) first)));
		case F_DATE_TIMESTAMP:
			return follow(first, use) && truncate_to(use, find_unit("day"));
		case F_DATE_TIMESTAMPTZ:
			return follow(first, use) && pass_zone(use, session_timezone, first) &&
				   truncate_to(use, find_unit("day"));
		case F_TIMESTAMP_DATE:
			return follow(first, use);
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMPTZ_TIMESTAMP:
		case F_TIMESTAMP_TIMESTAMPTZ:
			return follow(first, use) && pass_zone(use, session_timezone, first);
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			return follow(second, use) &&
				   pass_zone(use, find_zone(as_string((Node *) first)), second);
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			return is_stride(as_constant((Node *) first)) && as_constant(lthird(call->args)) &&
				   follow(second, use) && (use->coarse = use->may_overflow = true);
		case F_FLOOR_NUMERIC:
		case F_FLOOR_FLOAT8:
		case F_CEIL_NUMERIC:
		case F_CEIL_FLOAT8:
		case F_TRUNC_NUMERIC:
		case F_TRUNC_FLOAT8:
		case F_INT8_NUMERIC:
		case F_INT8_FLOAT8:
			return follow(first, use) && (use->coarse = use->may_overflow = true);
		case F_FLOAT8_NUMERIC:
		case F_FLOAT8_INT8:
		case F_NUMERIC_INT8:
			return follow(first, use) && (use->may_overflow = true);
		case F_TO_TIMESTAMP_FLOAT8:
			return follow(first, use) && (use->from_number = use->may_overflow = true);
		default:
			return is_date_part(call->funcid) && follow_part(call, use);
	}
}

/* Adding months is not monotone: a day's last hour may land after the next day's first. */
static bool
follow_shift(const Expr *input, const Interval *interval, TimeUse *use)
{
	if (interval->month != 0 || Abs((int64) interval->day) > MAX_SHIFT_DAYS ||
		interval->time > MAX_SHIFT_DAYS * USECS_PER_DAY ||
		interval->time < -MAX_SHIFT_DAYS * USECS_PER_DAY)
		return false;
	use->shift += Abs(interval->day) * USECS_PER_DAY + Abs(interval->time);
	return interval->day == 0 || exprType((Node *) input) != TIMESTAMPTZOID ||
		   pass_zone(use, session_timezone, NULL);
}

static bool
follow_operator(const OpExpr *call, TimeUse *use)
{
	const Const *operand = list_length(call->args) == 2 && call->opno < FirstGenbkiObjectId
							   ? as_constant(lsecond(call->args))
							   : NULL;
	const char *name = operand ? get_opname(call->opno) : "";
	bool adds = strcmp(name, "+") == 0 || strcmp(name, "-") == 0;

	if ((!adds && strcmp(name, "*") != 0 && strcmp(name, "/") != 0) ||
		!follow(linitial(call->args), use))
		return false;
	if (operand->consttype == INTERVALOID)
		return adds &&
			   follow_shift(linitial(call->args), DatumGetIntervalP(operand->constvalue), use);
	if (call->opresulttype != NUMERICOID && call->opresulttype != FLOAT8OID &&
		call->opresulttype != INT8OID)
		return false;

	double number = strtod(value_to_cstring(operand->consttype, operand->constvalue), NULL);

	use->may_overflow = true;
	use->day_aligned = false;
	use->coarse |= name[0] == '/' && call->opresulttype == INT8OID;
	return isfinite(number) && (adds || number > 0);
}

static bool
follow(Expr *expression, TimeUse *use)
{
	check_stack_depth();
	if (IsA(expression, FuncExpr))
		return follow_function((FuncExpr *) expression, use);
	if (IsA(expression, OpExpr))
		return follow_operator((OpExpr *) expression, use);
	if (!IsA(expression, Var) || ((Var *) expression)->varlevelsup != 0 ||
		!is_position_type(((Var *) expression)->vartype))
		return false;
	*use = (TimeUse){(Var *) expression, .day_aligned = ((Var *) expression)->vartype == DATEOID};
	return true;
}

static Const *
text_constant(const char *string)
{
	return makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(string), false,
					 false);
}

/* The one that a format starts with, or NULL. */
static const struct Pattern *
find_pattern(const char *format)
{
	for (const struct Pattern *pattern = patterns; pattern < patterns + lengthof(patterns);
		 pattern++)
	{
		Size length = strlen(pattern->text);

		if (strncmp(format, pattern->text, length) == 0 ||
			strncmp(format, asc_tolower(pattern->text, length), length) == 0)
			return pattern;
	}
	return NULL;
}

/* NULL unless all of the format is known, and coarser than seconds. */
static const struct Unit *
finest_in_format(const char *format)
{
	const struct Unit *finest = find_unit("year");
	bool has_week = false;

	for (bool quoted = false; *format != '\0';)
	{
		quoted ^= *format == '"';
		if (*format == '\\' || IS_HIGHBIT_SET(*format))
			return NULL;
		if (quoted || !isalpha((unsigned char) *format))
		{
			format++;
			continue;
		}

		const struct Pattern *pattern = find_pattern(format);

		if (pattern == NULL)
			return NULL;
		format += strlen(pattern->text);
		has_week |= pattern->unit != NULL && strcmp(pattern->unit, "week") == 0;
		finest = pattern->unit ? Min(finest, find_unit(pattern->unit)) : finest;
	}
	return has_week ? Min(finest, find_unit("day")) : finest;
}

/* A date part, or formatted text, is a function of the local time truncated to some unit. */
static bool
parse_periodic(const FuncExpr *call, TimeUse *use)
{
	bool formats =
		call->funcid == F_TO_CHAR_TIMESTAMP_TEXT || call->funcid == F_TO_CHAR_TIMESTAMPTZ_TEXT;

	if (!formats && !is_date_part(call->funcid))
		return false;

	Expr *input = list_nth(call->args, !formats);
	Oid type = exprType((Node *) input);
	const char *text = as_string(list_nth(call->args, formats));
	const struct Unit *unit = formats ? finest_in_format(text) : find_unit(text);

	/* The part "second" has the fraction too. */
	if (unit == NULL || unit == units || text[0] == '\0' ||
		(type == DATEOID && span_length(unit->span) < USECS_PER_DAY))
		return false;
	while (!unit->truncates)
		unit--;
	if (type != TIMESTAMPOID)
		input = call_function(type == DATEOID ? F_TIMESTAMP_DATE : F_TIMESTAMP_TIMESTAMPTZ,
							  list_make1(input));
	input =
		call_function(F_DATE_TRUNC_TEXT_TIMESTAMP, list_make2(text_constant(unit->name), input));
	return follow(input, use) && (use->monotone = input) != NULL;
}

/* Does it mean anything only inside the expression that it is part of? */
static bool
needs_context(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN &&
			   ((Param *) node)->paramkind != PARAM_EXEC;
	return IsA(node, CaseTestExpr) || IsA(node, SubLink) || IsA(node, SubPlan) ||
		   IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
		   expression_tree_walker(node, needs_context, context);
}

/* A divisor may be zero, and an infinite time has no distance from another. */
static bool
operator_may_fail(const OpExpr *call)
{
	if (call->opfuncid == F_INTERVAL_DIV || call->opfuncid == F_TIMESTAMP_MI ||
		call->opfuncid == F_TIMESTAMPTZ_MI)
		return true;
	foreach_ptr(Node, argument, call->args)
		if (operand_may_fail(argument))
			return true;
	return false;
}

/* A text may be no unit, and a number no month. */
static bool
function_may_fail(const FuncExpr *call)
{
	foreach_ptr(Node, argument, call->args)
	{
		Oid type = exprType(argument);

		if (type == TEXTOID		 ? find_unit(as_string(argument)) == NULL
			: is_time_type(type) ? operand_may_fail(argument)
								 : !IsA(argument, Const))
			return true;
	}
	return false;
}

bool
operand_may_fail(Node *node)
{
	if (node == NULL || IsA(node, Const) || IsA(node, Param) || IsA(node, Var) ||
		IsA(node, SQLValueFunction))
		return false;
	if ((!IsA(node, FuncExpr) && !IsA(node, OpExpr)) ||
		(!is_time_type(exprType(node)) && exprType(node) != INTERVALOID) ||
		calls_user_function(node))
		return true;
	return IsA(node, OpExpr) ? operator_may_fail((OpExpr *) node)
							 : function_may_fail((FuncExpr *) node);
}

static bool
parse_comparison(const OpExpr *call, TimeUse *use)
{
	if (list_length(call->args) != 2 || call->opno >= FirstGenbkiObjectId)
		return false;

	bool commuted = !contain_var_clause(linitial(call->args));
	Expr *monotone = list_nth(call->args, commuted);
	Node *operand = list_nth(call->args, !commuted);

	if (!follow(monotone, use) || contain_var_clause(operand) || needs_context(operand, NULL) ||
		expression_returns_set(operand) || contain_volatile_functions(operand))
		return false;

	List *meanings =
		get_op_index_interpretation(commuted ? get_commutator(call->opno) : call->opno);
	const OpIndexInterpretation *meaning = meanings ? linitial(meanings) : NULL;

	if (meaning == NULL ||
		(meaning->oplefttype != TIMESTAMPTZOID && meaning->oprighttype == TIMESTAMPTZOID &&
		 !pass_zone(use, session_timezone, monotone)))
		return false;
	use->monotone = monotone;
	use->operand = (Expr *) operand;
	use->operand_may_fail = operand_may_fail(operand);
	use->strategy = interpretation_strategy(meaning);
	use->compare_function = get_opfamily_proc(meaning->opfamily_id, meaning->oplefttype,
											  meaning->oprighttype, BTORDER_PROC);
	return true;
}

bool
time_use_parse(Expr *expression, TimeUse *use)
{
	if (follow(expression, use))
	{
		use->monotone = expression;
		return use->is_monotone = true;
	}
	return IsA(expression, FuncExpr)
			   ? parse_periodic((FuncExpr *) expression, use)
			   : IsA(expression, OpExpr) && parse_comparison((OpExpr *) expression, use);
}

static bool
is_column(const Node *node, const Var *column)
{
	const Var *var = (const Var *) node;

	return IsA(node, Var) && var->varno == column->varno && var->varattno == column->varattno &&
		   var->varlevelsup == 0;
}

static Node *
see_through_domain(Node *node, Var *column)
{
	const RelabelType *cast = (RelabelType *) node;

	if (node != NULL && IsA(node, RelabelType) && cast->resulttype == column->vartype &&
		is_column((Node *) cast->arg, column))
		return (Node *) column;
	return expression_tree_mutator(node, see_through_domain, column);
}

bool
time_use_parse_bound(Expr *condition, const Var *column, TimeUse *use)
{
	return IsA(condition, OpExpr) &&
		   time_use_parse(
			   (Expr *) see_through_domain((Node *) condition, unconstify(Var *, column)), use) &&
		   use->operand != NULL && is_column((Node *) use->column, column);
}

/*
 * The date of such a time is that of the same zone. An hour's start may be on the
 * day before, if the clocks have skipped it.
 */
static bool
truncates_to_days(Expr *expression)
{
	TimeUse use;

	return IsA(expression, FuncExpr) && list_length(((FuncExpr *) expression)->args) == 2 &&
		   follow(expression, &use) && (use.day_aligned || use.zones == NIL);
}

bool
bucketing_of_key(const Cube *cube, int key, Bucketing *bucketing)
{
	const FuncExpr *call = (FuncExpr *) cube->keys[key].expression;
	TimeUse use;

	if (cube->keys[key].stored_as != dimset_of(key) || !IsA(call, FuncExpr) ||
		!follow((Expr *) call, &use) || use.column->vartype == DATEOID ||
		use.resolution.unit == SPAN_NONE)
		return false;
	*bucketing =
		(Bucketing){use.column, use.resolution, NULL,
					call->funcid == F_DATE_TIMESTAMP || call->funcid == F_DATE_TIMESTAMPTZ};

	if (bucketing->is_date && truncates_to_days(linitial(call->args)))
		call = linitial(call->args);
	if (call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT)
		bucketing->zone = find_zone(as_string(lthird(call->args)));
	else if (call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ || call->funcid == F_DATE_TIMESTAMPTZ)
		bucketing->zone = pg_tzset(cube->options.timezone);
	else if (call->funcid != F_DATE_TRUNC_TEXT_TIMESTAMP && call->funcid != F_DATE_TIMESTAMP)
		return false;
	return IsA(list_nth(call->args, list_length(call->args) > 1), Var) &&
		   is_earthly(bucketing->zone);
}

bool
bucketing_serves(const Bucketing *bucketing, const TimeUse *use)
{
	Span bucket = bucketing->span;
	Span wanted = use->resolution;

	if (!equal(bucketing->column, use->column))
		return false;
	if (use->operand != NULL || wanted.unit == SPAN_NONE)
		return use->operand != NULL || use->coarse;
	if (wanted.unit == bucket.unit)
		return wanted.count % bucket.count == 0;
	return wanted.unit == SPAN_MONTHS && bucket.count <= USECS_PER_DAY;
}

/* AT TIME ZONE would take CET for an abbreviation. A colon says that it names a file. */
static const char *
unambiguous_name(const pg_tz *zone)
{
	const char *name = pg_get_timezone_name(unconstify(pg_tz *, zone));

	if (strpbrk(name, "/:0123456789") != NULL || strcmp(name, "UTC") == 0 ||
		strcmp(name, "GMT") == 0)
		return name;
	return psprintf(":%s", name);
}

Expr *
bucketing_representative(const Bucketing *bucketing, Expr *bucket)
{
	if (!bucketing->is_date)
		return bucket;
	bucket = call_function(F_TIMESTAMP_DATE, list_make1(bucket));
	if (bucketing->zone == NULL)
		return bucket;
	return call_function(F_TIMEZONE_TEXT_TIMESTAMP,
						 list_make2(text_constant(unambiguous_name(bucketing->zone)), bucket));
}

Range
everyday_positions(Oid type)
{
	Range days = {date2j(1, 1, 1) - POSTGRES_EPOCH_JDATE,
				  date2j(10000, 1, 1) - POSTGRES_EPOCH_JDATE};

	if (!is_time_type(type))
		return finite_positions(type);
	return type == DATEOID ? days : (Range){days.start * USECS_PER_DAY, days.end * USECS_PER_DAY};
}
