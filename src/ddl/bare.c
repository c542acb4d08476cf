/*
 * bare.c
 *	  Accepts cube statements that are typed bare, on a server without a parser hook.
 *
 *	1. The raw parser rejects the statement, having touched nothing. The log
 *	   hook keeps the text, and turns the error's output off.
 *	2. In a transaction block it opens a subtransaction, so that the abort which
 *	   follows takes only that.
 *	3. The main loop resets MessageContext before it sends ReadyForQuery. A
 *	   reset callback runs the statement then.
 *
 * Only simple queries are taken: after an error in the extended protocol the
 * server skips messages up to Sync, so hiding it would lose statements.
 * Core does not promise that a hook can silence the client's copy of an error;
 * hence cubeext.bare_statements, and nothing else depends on this file.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/ps_status.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "ddl/statement.h"
#include "settings.h"

static emit_log_hook_type next_log_hook = NULL;

/* The statement being run, or the last one. */
static char *captured = NULL;
static bool in_subtransaction;

/* The core scanner may raise errors, which a log hook must not. */
static const char *
skip_blanks(const char *at)
{
	for (int depth = 0; *at != '\0'; at++)
		if (strncmp(at, "/*", 2) == 0 || (depth > 0 && strncmp(at, "*/", 2) == 0))
			depth += *at++ == '/' ? 1 : -1;
		else if (depth == 0 && strncmp(at, "--", 2) == 0)
			at += strcspn(at, "\r\n") - 1;
		else if (depth == 0 && !scanner_isspace(*at))
			break;
	return at;
}

static bool
skip_word(const char **at, const char *word)
{
	const char *start = skip_blanks(*at);
	Size length = strlen(word);

	if (pg_strncasecmp(start, word, length) != 0 || isalnum((unsigned char) start[length]) ||
		start[length] == '_' || start[length] == '$' || IS_HIGHBIT_SET(start[length]))
		return false;
	*at = start + length;
	return true;
}

static bool
starts_cube_statement(const char *at)
{
	if (skip_word(&at, "create"))
		return (!skip_word(&at, "or") || skip_word(&at, "replace")) && skip_word(&at, "cube");
	return (skip_word(&at, "alter") || skip_word(&at, "refresh") || skip_word(&at, "drop")) &&
		   skip_word(&at, "cube");
}

/* Did the parser stop at the word CUBE of a cube statement, anywhere in its text? */
static bool
stopped_at_cube(const ErrorData *error)
{
	const char *text = error->internalquery ? error->internalquery : debug_query_string;
	int position = error->internalquery ? error->internalpos : error->cursorpos;
	const char *at = text;

	if (text == NULL || text == captured || position <= 0)
		return false;
	while (--position > 0 && *at != '\0')
		at += strnlen(at, pg_encoding_mblen(GetDatabaseEncoding(), at));
	for (const char *start = at - Min(at - text, 64);
		 pg_strncasecmp(at, "cube", 4) == 0 && start < at; start++)
		if (starts_cube_statement(start))
			return true;
	return false;
}

/* The process title is "PARSE" in the extended protocol, and still "idle" for a simple query. */
static bool
is_simple_query(const ErrorData *error)
{
	int length;
	const char *title = get_ps_display(&length);

	return MyBackendType == B_BACKEND && whereToSendOutput == DestRemote &&
		   error->context == NULL && error->internalquery == NULL && update_process_title &&
		   length >= 4 && strncmp(title, "idle", 4) == 0;
}

static void
log_duration_of(bool was_logged)
{
	char milliseconds[32];
	int detail = check_log_duration(milliseconds, was_logged);

	if (detail > 0)
		ereport(LOG,
				errmsg("duration: %s ms%s%s", milliseconds, detail > 1 ? "  statement: " : "",
					   detail > 1 ? captured : ""),
				errhidestmt(true));
}

/* What exec_simple_query() does around a utility statement. An error ends it in the usual way. */
static void
run_captured(void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	bool logged = log_statement >= LOGSTMT_DDL;

	if (in_subtransaction)
		RollbackAndReleaseCurrentSubTransaction();
	debug_query_string = captured;
	pgstat_report_activity(STATE_RUNNING, captured);
	StartTransactionCommand();
	if (StatementTimeout > 0)
		enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
	MemoryContextSwitchTo(MessageContext);

	CubeStatement *statement = statement_parse(captured);

	if (logged)
		ereport(LOG, errmsg("statement: %s", captured), errhidestmt(true));
	set_ps_display(statement_tag(statement));
	PushActiveSnapshot(GetTransactionSnapshot());
	statement_execute(statement);
	PopActiveSnapshot();
	disable_timeout(STATEMENT_TIMEOUT, false);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	pq_puttextmessage('C', statement_tag(statement));
	log_duration_of(logged);
	debug_query_string = NULL;
}

static void
capture(ErrorData *error)
{
	static MemoryContextCallback callback = {run_captured};

	if (captured != NULL)
		pfree(captured);
	captured = NULL;
	captured = MemoryContextStrdup(TopMemoryContext, debug_query_string);
	in_subtransaction = IsTransactionBlock();
	if (in_subtransaction)
		BeginInternalSubTransaction(NULL);
	MemoryContextRegisterResetCallback(MessageContext, &callback);
	error->output_to_server = error->output_to_client = false;
}

static void
inspect_error(ErrorData *error)
{
	if (error->elevel == ERROR && error->sqlerrcode == ERRCODE_SYNTAX_ERROR && error->hint == NULL)
	{
		bool is_bare = debug_query_string != NULL && debug_query_string != captured &&
					   starts_cube_statement(skip_byte_order_mark(debug_query_string)) &&
					   setting_bare_statements && is_simple_query(error);

		if (is_bare && IsAbortedTransactionBlockState())
		{
			error->sqlerrcode = ERRCODE_IN_FAILED_SQL_TRANSACTION;
			error->message = pstrdup(dgettext(
				PG_TEXTDOMAIN("postgres"),
				"current transaction is aborted, commands ignored until end of transaction block"));
			error->cursorpos = 0;
		}
		else if (is_bare)
			capture(error);
		else if (stopped_at_cube(error))
			error->hint = pstrdup(
				"Here a cube statement must be written as SELECT cubeext.execute($$ ... $$).");
	}
	if (next_log_hook != NULL && error->output_to_server)
		next_log_hook(error);
}

void
bare_statements_init(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = inspect_error;
}
