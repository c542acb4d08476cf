/*
 * sample_query.c
 *	  Notes a call down, and brings it back.
 *
 * The bytes are strings, one after another: a mark, the settings, the text, and
 * for each parameter its type and its value after a mark.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "parser/scansup.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "aggregate/value.h"
#include "guarded.h"
#include "roles.h"
#include "settings.h"
#include "workload/sample_query.h"

#define WHOLE "+"
#define MISSING "-"

typedef struct SampleCall
{
	const SampleQuery *sample;
	SampleFunction function;
	void *argument;
} SampleCall;

static void
append_string(StringInfo out, const char *string)
{
	appendBinaryStringInfo(out, string, (int) strlen(string) + 1);
}

static void
append_text(StringInfo out, const char *text, int limit)
{
	int length = (int) strlen(text);

	for (; length > 0 && scanner_isspace(*text); length--)
		text++;
	while (length > 0 && (scanner_isspace(text[length - 1]) || text[length - 1] == ';'))
		length--;
	appendBinaryStringInfo(out, text, pg_mbcliplen(text, length, limit + MAX_MULTIBYTE_CHAR_LEN));
	appendStringInfoChar(out, '\0');
}

/* Its text would take long to make, and might be too large for the server. */
static bool
is_huge(const ParamExternData *parameter)
{
	return get_typlen(parameter->ptype) == -1 &&
		   toast_raw_datum_size(parameter->value) > 4 * MAX_QUERY_SIZE;
}

/*
 * False if it leaves some out. PL/pgSQL fetches its variables on demand, and its
 * text names them.
 */
static bool
append_parameters(StringInfo out, ParamListInfo parameters, int limit)
{
	if (parameters == NULL || parameters->paramFetch != NULL)
		return true;

	int nest_level = NewGUCNestLevel();
	int count = 0;

	set_portable_output();
	for (; count < parameters->numParams && out->len <= limit; count++)
	{
		const ParamExternData *parameter = &parameters->params[count];
		bool known = OidIsValid(parameter->ptype);
		bool has_value = known && !parameter->isnull;

		if (has_value && is_huge(parameter))
			break;
		append_string(out, format_type_be_qualified(known ? parameter->ptype : TEXTOID));
		appendStringInfoString(out, has_value ? WHOLE : MISSING);
		append_string(out, has_value ? value_to_cstring(parameter->ptype, parameter->value) : "");
	}
	AtEOXact_GUC(true, nest_level);
	return count == parameters->numParams;
}

void
sample_query_write(StringInfo out, const char *text, ParamListInfo parameters, int limit)
{
	StringInfo sample = makeStringInfo();

	append_string(sample, WHOLE);
	append_string(sample, namespace_search_path);
	append_string(sample, pg_get_timezone_name(session_timezone));
	append_string(sample, GetConfigOption("datestyle", false, false));
	append_text(sample, text, limit);
	if (!append_parameters(sample, parameters, limit))
		sample->data[0] = MISSING[0];
	if (sample->len > limit)
	{
		int last = limit - 1;

		while (sample->data[last - 1] != '\0')
			last--;
		sample->len = last + pg_mbcliplen(sample->data + last, limit - last, limit - last - 1) + 1;
		sample->data[sample->len - 1] = '\0';
		sample->data[0] = MISSING[0];
	}
	appendBinaryStringInfo(out, sample->data, sample->len);
}

static char *
take_string(const char **bytes, const char *end)
{
	const char *string = *bytes < end ? *bytes : "";

	*bytes += *bytes < end ? strlen(string) + 1 : 0;
	return unconstify(char *, string);
}

SampleQuery
sample_query_read(const char *bytes, int size, Oid role)
{
	const char *end = bytes + size;
	SampleQuery sample = {.truncated = *take_string(&bytes, end) != WHOLE[0], .role = role};

	sample.search_path = take_string(&bytes, end);
	sample.timezone = take_string(&bytes, end);
	sample.datestyle = take_string(&bytes, end);
	sample.text = take_string(&bytes, end);
	while (!sample.truncated && bytes < end)
	{
		sample.parameter_types = lappend(sample.parameter_types, take_string(&bytes, end));

		char *value = take_string(&bytes, end);

		sample.parameters = lappend(sample.parameters, *value == WHOLE[0] ? value + 1 : NULL);
	}
	return sample;
}

static Node *
find_select(Node *statement)
{
	switch (statement ? nodeTag(statement) : T_Invalid)
	{
		case T_SelectStmt:
			((SelectStmt *) statement)->intoClause = NULL;
			return statement;
		case T_InsertStmt:
			return ((InsertStmt *) statement)->withClause
					   ? NULL
					   : find_select(((InsertStmt *) statement)->selectStmt);
		case T_CreateTableAsStmt:
			return find_select(((CreateTableAsStmt *) statement)->query);
		case T_DeclareCursorStmt:
			return find_select(((DeclareCursorStmt *) statement)->query);
		case T_PrepareStmt:
			return find_select(((PrepareStmt *) statement)->query);
		case T_ExplainStmt:
			return find_select(((ExplainStmt *) statement)->query);
		case T_CopyStmt:
			return find_select(((CopyStmt *) statement)->query);
		default:
			return NULL;
	}
}

static ParamListInfo
make_parameters(const SampleQuery *sample)
{
	ParamListInfo parameters = makeParamList(list_length(sample->parameters));

	foreach_ptr(char, value, sample->parameters)
	{
		ParamExternData *parameter = &parameters->params[foreach_current_index(value)];
		char *type = list_nth(sample->parameter_types, foreach_current_index(value));
		Oid input;
		Oid input_argument;

		parameter->ptype = DatumGetObjectId(DirectFunctionCall1(regtypein, CStringGetDatum(type)));
		if (get_typtype(parameter->ptype) == TYPTYPE_PSEUDO && parameter->ptype != UNKNOWNOID)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a parameter has pseudo-type %s", format_type_be(parameter->ptype)));
		getTypeInputInfo(parameter->ptype, &input, &input_argument);
		parameter->value = OidInputFunctionCall(input, value, input_argument, -1);
		parameter->isnull = value == NULL;
		parameter->pflags = PARAM_FLAG_CONST;
	}
	return parameters;
}

static Query *
analyze_select(const char *text, ParamListInfo parameters)
{
	List *statements = pg_parse_query(text);
	RawStmt *raw = list_length(statements) == 1 ? linitial(statements) : NULL;
	int count = parameters->numParams;
	Oid *types = palloc_array(Oid, count);

	if (raw == NULL || (raw->stmt = find_select(raw->stmt)) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the text is not that of one query"));
	for (int i = 0; i < count; i++)
		types[i] = parameters->params[i].ptype;

	List *queries = pg_analyze_and_rewrite_varparams(raw, text, &types, &count, NULL);

	if (list_length(queries) != 1 || linitial_node(Query, queries)->hasModifyingCTE)
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION), errmsg("the query writes"));
	return linitial(queries);
}

static void
apply_setting(const char *name, const char *value)
{
	if (value != NULL)
		set_until_nest_ends(name, value);
}

/* The end of the subtransaction restores XactReadOnly; an error restores the rest too. */
static void
call_as_role(void *argument)
{
	const SampleCall *call = argument;
	const SampleQuery *sample = call->sample;

	if (sample->truncated)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the query is longer than cubeext.max_query_size"));
	GetUserNameFromId(sample->role, false);

	Caller caller = act_as_role(sample->role);

	XactReadOnly = true;
	stop_logging_until_nest_ends();
	apply_setting("standard_conforming_strings", "on");
	apply_setting("search_path", sample->search_path);
	apply_setting("timezone", sample->timezone);
	apply_setting("datestyle", sample->datestyle);

	ParamListInfo parameters = make_parameters(sample);

	call->function(analyze_select(sample->text, parameters), parameters, call->argument);
	return_to_caller(caller);
}

bool
may_act_as(Oid role)
{
	return has_privs_of_role(GetUserId(), role) && member_can_set_role(GetUserId(), role);
}

ErrorData *
sample_query_run(const SampleQuery *sample, SampleFunction function, void *argument)
{
	CHECK_FOR_INTERRUPTS();
	return run_guarded(call_as_role, &(SampleCall){sample, function, argument});
}

ErrorData *
sample_query_run_and_undo(const SampleQuery *sample, SampleFunction function, void *argument)
{
	CHECK_FOR_INTERRUPTS();
	return run_and_roll_back(call_as_role, &(SampleCall){sample, function, argument});
}
