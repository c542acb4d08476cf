/*
 * roles.c
 *	  Changes the current user, and back.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "roles.h"
#include "settings.h"

Caller
act_as_role(Oid role)
{
	Caller caller = {.nest_level = NewGUCNestLevel()};

	GetUserIdAndSecContext(&caller.role, &caller.security);
	SetUserIdAndSecContext(role, caller.security | SECURITY_RESTRICTED_OPERATION);
	return caller;
}

void
return_to_caller(Caller caller)
{
	AtEOXact_GUC(false, caller.nest_level);
	SetUserIdAndSecContext(caller.role, caller.security);
}

Caller
act_as_role_in_same_path(Oid role)
{
	StringInfo path = makeStringInfo();

	foreach_oid(schema, fetch_search_path(false))
		appendStringInfo(path, "%s%s", path->len > 0 ? ", " : "",
						 quote_identifier(get_namespace_name(schema)));

	Caller caller = act_as_role(role);

	set_until_nest_ends("search_path", path->data);
	return caller;
}
