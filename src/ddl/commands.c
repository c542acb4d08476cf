/*
 * commands.c
 *	  Runs cube statements, and the SQL functions that do.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "build/build.h"
#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "launcher/launcher.h"
#include "maintain/maintain.h"

static void
check_ownership(const RangeVar *name, Oid relid, Oid old_relid, void *argument)
{
	check_cube_ownership(relid);
}

Oid
lock_owned_cube(RangeVar *name, LOCKMODE mode, bool missing_ok, ParseState *parse)
{
	Oid oid = RangeVarGetRelidExtended(name, mode, RVR_MISSING_OK, check_ownership, NULL);

	if (OidIsValid(oid) ? cube_get(oid) == NULL : !missing_ok)
		ereport(ERROR,
				errcode(OidIsValid(oid) ? ERRCODE_WRONG_OBJECT_TYPE : ERRCODE_UNDEFINED_TABLE),
				OidIsValid(oid) ? errmsg("\"%s\" is not a cube", name->relname)
								: errmsg("cube \"%s\" does not exist", name->relname),
				errhint("The view cubeext.cubes lists the cubes."),
				parser_errposition(parse, name->location));
	return oid;
}

/* Through the usual door, so that event triggers and other extensions see it. */
void
run_utility(Node *statement, const char *text)
{
	PlannedStmt *wrapper = makeNode(PlannedStmt);

	wrapper->commandType = CMD_UTILITY;
	wrapper->utilityStmt = statement;
	wrapper->stmt_location = -1;
	ProcessUtility(wrapper, text, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver, NULL);
	CommandCounterIncrement();
}

static void
drop_cubes(const CubeStatement *statement)
{
	DropStmt *drop = castNode(DropStmt, statement->view_statement);
	List *existing = NIL;

	foreach_ptr(List, parts, drop->objects)
	{
		RangeVar *name = makeRangeVarFromNameList(parts);

		name->location = foreach_current_index(parts) == 0 ? statement->name->location : -1;
		if (OidIsValid(
				lock_owned_cube(name, AccessExclusiveLock, drop->missing_ok, statement->parse)))
			existing = lappend(existing, parts);
		else
			ereport(NOTICE, errmsg("cube \"%s\" does not exist, skipping", name->relname));
	}
	drop->objects = existing;
	if (existing != NIL)
		run_utility((Node *) drop, statement->parse->p_sourcetext);
}

static void
refresh(Oid cube, RefreshMode mode, Range range)
{
	refresh_cube(cube, (RefreshRequest){mode, range});
}

static void
change_segments(const CubeStatement *statement)
{
	Oid cube = lock_owned_cube(statement->name, MAINTENANCE_LOCK, false, statement->parse);
	Range range = statement->from ? statement_range(statement, cube_require(cube)) : ALL_POSITIONS;

	if (statement->kind == ALTER_CUBE_MERGE)
		merge_segments(cube, range);
	else if (statement->kind == ALTER_CUBE_DROP_SEGMENTS)
		drop_segments(cube, range);
	else if (statement->from != NULL)
		refresh(cube, REFRESH_CHANGES, range);
	else
		refresh(cube, statement->full ? REFRESH_FULL : REFRESH_MISSING, NO_POSITIONS);
}

static void
optimize(const CubeStatement *statement)
{
	Oid cube = lock_owned_cube(statement->name, MAINTENANCE_LOCK, false, statement->parse);

	if (adopt_demands(cube, statement->parse))
		refresh(cube, REFRESH_REPAIR, NO_POSITIONS);
}

static void
check_may_write(const char *tag)
{
	extension_objects();
	PreventCommandDuringRecovery(tag);
	PreventCommandIfReadOnly(tag);
	PreventCommandIfParallelMode(tag);

	/* Upkeep drops what this retires, and keeps a new cube under watch. */
	launcher_wake_at_commit(false);
}

void
statement_execute(CubeStatement *statement)
{
	Oid created;

	check_may_write(statement_tag(statement));
	switch (statement->kind)
	{
		case CREATE_CUBE:
			created = create_cube(statement);
			CommandCounterIncrement();
			if (OidIsValid(created) && !statement->no_data)
				refresh(created, REFRESH_MISSING, NO_POSITIONS);
			break;
		case REFRESH_CUBE:
		case ALTER_CUBE_MERGE:
		case ALTER_CUBE_DROP_SEGMENTS:
			change_segments(statement);
			break;
		case ALTER_CUBE_OPTIMIZE:
			optimize(statement);
			break;
		case DROP_CUBE:
			drop_cubes(statement);
			break;
		default:
			alter_cube(statement);
	}
	CommandCounterIncrement();
}

void
point_into_statement(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

void
with_statement(const char *text, void (*function)(CubeStatement *statement, void *argument),
			   void *argument)
{
	ErrorContextCallback callback = {error_context_stack, point_into_statement,
									 unconstify(char *, text)};

	extension_objects();
	error_context_stack = &callback;
	function(statement_parse(text), argument);
	error_context_stack = callback.previous;
}

static void
execute_statement(CubeStatement *statement, void *argument)
{
	statement_execute(statement);
}

PG_FUNCTION_INFO_V1(cubeext_execute);

Datum
cubeext_execute(PG_FUNCTION_ARGS)
{
	with_statement(text_to_cstring(PG_GETARG_TEXT_PP(0)), execute_statement, NULL);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(cubeext_refresh);

Datum
cubeext_refresh(PG_FUNCTION_ARGS)
{
	Oid cube = PG_GETARG_OID(0);

	check_may_write("REFRESH CUBE");
	cube_require(cube);
	check_cube_ownership(cube);
	refresh(cube, REFRESH_MISSING, NO_POSITIONS);
	PG_RETURN_VOID();
}
