/*
 * relations.c
 *	  Names, owners and dependents, from the server's catalogs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/relations.h"
#include "catalog/rows.h"

char *
cube_name(Oid oid)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(oid)));
}

Oid
relation_owner(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relid));
}

void
check_cube_ownership(Oid oid)
{
	if (OidIsValid(relation_owner(oid)) && !relation_ownercheck(oid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of cube %s", get_rel_name(oid)));
}

List *
relation_dependents(Oid relid)
{
	List *tuples = catalog_rows(DependRelationId, DependReferenceIndexId,
								(OidKey){Anum_pg_depend_refclassid, RelationRelationId},
								(OidKey){Anum_pg_depend_refobjid, relid});
	List *rows = NIL;

	foreach_ptr(HeapTupleData, tuple, tuples)
		rows = lappend(rows, GETSTRUCT(tuple));
	return rows;
}
