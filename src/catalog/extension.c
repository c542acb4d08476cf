/*
 * extension.c
 *	  Finds the extension's objects, and adds and removes member relations.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "commands/matview.h"
#include "commands/view.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/extension.h"
#include "settings.h"

static ExtensionObjects objects;
static NameData version;
static bool version_fits;

/* The above hold while these two are equal. */
static uint64 invalidations = 1;
static uint64 found_after = 0;

/* The extension comes and goes with its schema. */
static void
forget_objects(Datum argument, int cache, uint32 hash)
{
	invalidations++;
}

/* pg_extension has no cache whose invalidations would tell. This one also discards cached plans. */
void
extension_invalidate(void)
{
	CacheInvalidateCatalog(NamespaceRelationId);
}

char *
extension_version(Oid extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_extension_oid, extension);
	bool isnull = row == NULL;
	Datum name =
		isnull ? 0 : heap_getattr(row, Anum_pg_extension_extversion, catalog->rd_att, &isnull);

	table_close(catalog, AccessShareLock);
	return isnull ? NULL : TextDatumGetCString(name);
}

static void
read_version(void)
{
	const char *name = extension_version(objects.extension);

	namestrcpy(&version, name ? name : "");
	version_fits =
		strcmp(NameStr(version), EXTENSION_SERIES) == 0 ||
		strncmp(NameStr(version), EXTENSION_SERIES ".", strlen(EXTENSION_SERIES ".")) == 0;
}

static Oid
find_function(const char *name)
{
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid function = InvalidOid;

	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc candidate = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (candidate->pronamespace == objects.schema)
			function = candidate->oid;
	}
	ReleaseSysCacheList(candidates);
	return function;
}

Oid
extension_type(const char *name)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(extension_objects()->schema));
}

Oid
extension_relation(const char *name)
{
	return get_relname_relid(name, extension_objects()->schema);
}

Oid
extension_function(const char *name)
{
	extension_objects();
	return find_function(name);
}

static void
find_objects(void)
{
	static bool registered = false;
	uint64 before = invalidations;

	if (!registered)
		CacheRegisterSyscacheCallback(NAMESPACEOID, forget_objects, (Datum) 0);
	registered = true;
	objects.schema = get_namespace_oid(EXTENSION_NAME, true);
	objects.extension =
		OidIsValid(objects.schema) ? get_extension_oid(EXTENSION_NAME, true) : InvalidOid;
	if (OidIsValid(objects.extension))
	{
		read_version();
		objects.manifests = get_relname_relid("manifests", objects.schema);
		objects.manifest_index = get_relname_relid("manifests_cube", objects.schema);
		objects.block_catalog = get_relname_relid("block_catalog", objects.schema);
		objects.capture_function = find_function("capture_change");
		objects.scan_function = find_function("cube_scan");
	}
	found_after = before;
}

bool
extension_present(void)
{
	/* Our script, or pg_upgrade, may be halfway through creating the objects. */
	if (IsBinaryUpgrade ||
		(creating_extension && CurrentExtensionObject == get_extension_oid(EXTENSION_NAME, true)))
		return false;
	if (found_after != invalidations)
		find_objects();
	return OidIsValid(objects.extension);
}

bool
extension_installed(void)
{
	return extension_present() && version_fits;
}

const ExtensionObjects *
extension_lasting_objects(void)
{
	require_preload();
	if (!extension_present())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"cubeext\" is not installed in this database"),
				errhint("Run CREATE EXTENSION cubeext."));
	return &objects;
}

const ExtensionObjects *
extension_objects(void)
{
	extension_lasting_objects();
	if (!version_fits)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"this database has version %s of extension \"cubeext\", and the server has loaded the library of version %s",
				NameStr(version), EXTENSION_SERIES),
			errhint(
				"If the library is newer, run ALTER EXTENSION cubeext UPDATE. Otherwise install a newer one, and restart the server."));
	return &objects;
}

Oid
extension_owner(void)
{
	Oid schema = extension_objects()->schema;

	return GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner, ObjectIdGetDatum(schema));
}

/* Every materialized view needs a query, if only for pg_upgrade to restore. */
static Query *
empty_query(TupleDesc columns)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, makeBoolConst(false, false));
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Const *null = makeNullConst(column->atttypid, column->atttypmod, column->attcollation);

		query->targetList =
			lappend(query->targetList, makeTargetEntry((Expr *) null, (AttrNumber) (i + 1),
													   NameStr(column->attname), false));
	}
	return query;
}

Oid
member_relation_create(const char *name, TupleDesc columns, const char *access_method,
					   Oid tablespace, Oid owner)
{
	ObjectAddress extension = {ExtensionRelationId, extension_objects()->extension, 0};
	Oid caller;
	int security;

	/* It would be a member of that extension too. */
	if (creating_extension)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot create or build a cube in the script of an extension"),
				errhint("Do it after the script, or queue it with cubeext.submit()."));

	/* No default privileges apply: nobody else may read it. */
	Oid relid =
		heap_create_with_catalog(name, objects.schema, tablespace, InvalidOid, InvalidOid,
								 InvalidOid, owner, get_table_am_oid(access_method, false), columns,
								 NIL, RELKIND_MATVIEW, RELPERSISTENCE_PERMANENT, false, false,
								 ONCOMMIT_NOOP, (Datum) 0, false, false, true, InvalidOid, NULL);

	recordDependencyOn(&(ObjectAddress){RelationRelationId, relid, 0}, &extension,
					   DEPENDENCY_EXTENSION);
	CommandCounterIncrement();
	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(owner, security | SECURITY_LOCAL_USERID_CHANGE);
	StoreViewQuery(relid, empty_query(columns), false);
	SetUserIdAndSecContext(caller, security);
	CommandCounterIncrement();

	Relation relation = table_open(relid, AccessExclusiveLock);

	SetMatViewPopulatedState(relation, true);
	table_close(relation, NoLock);
	return relid;
}

static void
leave_extension(Oid catalog, Oid object)
{
	deleteDependencyRecordsForClass(catalog, object, ExtensionRelationId, DEPENDENCY_EXTENSION);
}

/* Dropping a member cascades to the extension, and from 17 pg_upgrade makes the types members. */
void
member_relation_drop(Oid relid)
{
	ObjectAddress relation = {RelationRelationId, relid, 0};

	AcquireDeletionLock(&relation, 0);

	Oid row_type = get_rel_type_id(relid);

	leave_extension(RelationRelationId, relid);
	leave_extension(TypeRelationId, row_type);
	leave_extension(TypeRelationId, get_array_type(row_type));
	CommandCounterIncrement();
	performDeletion(&relation, DROP_CASCADE, PERFORM_DELETION_INTERNAL);
}
