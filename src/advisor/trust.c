/*
 * trust.c
 *	  Keeps one role's code from running with another's rights.
 *
 * Any role can put a query in the log, and own a table. The caller will run the
 * advice as it comes, so a statement may bring no code of a lesser role with it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "advisor/advisor.h"

bool
role_is_trusted(Oid role, Oid caller)
{
	return has_privs_of_role(role, caller) && has_privs_of_role(role, GetUserId());
}

static bool
is_untrusted(int cache, AttrNumber owner_column, Oid object, Oid caller)
{
	return object >= FirstNormalObjectId &&
		   !role_is_trusted(GetSysCacheOid1(cache, owner_column, ObjectIdGetDatum(object)), caller);
}

static bool
is_untrusted_function(Oid function, void *caller)
{
	return is_untrusted(PROCOID, Anum_pg_proc_proowner, function, *(Oid *) caller);
}

/* A domain's constraint is code too, and any type but an enum may have a domain inside. */
static bool
has_untrusted_type(const Node *node, Oid caller)
{
	return is_untrusted(TYPEOID, Anum_pg_type_typowner, exprType(node), caller) &&
		   !type_is_enum(exprType(node));
}

static bool
has_untrusted_part(Node *node, Oid *caller)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Const:
		case T_CoerceToDomain:
		case T_CoerceViaIO:
			if (has_untrusted_type(node, *caller))
				return true;
			break;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
			/* Its owner could give it another function before the statement runs. */
			if (is_untrusted(OPEROID, Anum_pg_operator_oprowner,
							 IsA(node, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) node)->opno
														  : ((OpExpr *) node)->opno,
							 *caller))
				return true;
			break;
		default:
			break;
	}
	return check_functions_in_node(node, is_untrusted_function, caller) ||
		   expression_tree_walker(node, has_untrusted_part, caller);
}

bool
is_trusted(Node *expression, Oid caller)
{
	return !has_untrusted_part(expression, &caller);
}

static bool
has_temporary_objects(void)
{
	Oid schema;
	Oid toast_schema;
	ScanKeyData keys[2];

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema))
		return false;
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));

	Relation catalog = table_open(DependRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	bool found = HeapTupleIsValid(systable_getnext(scan));

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* The caller's temporary tables and types would come first in the role's search_path. */
void
check_may_analyze_as(Oid role)
{
	if (!may_act_as(role) && has_temporary_objects())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot advise for other roles in a session that has temporary objects"),
				errhint("Use a new session, or DISCARD TEMP."));
}
