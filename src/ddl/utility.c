/*
 * utility.c
 *	  Keeps cubes right when ordinary DDL touches them or their tables.
 *
 * Segments and logs are members of the extension, so they cannot also depend
 * on their cube: dropping it would cascade to the extension. They are dropped
 * here instead, at the end of whichever statement dropped the view.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "commands/dbcommands.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/assembly.h"
#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "catalog/star.h"
#include "changes/capture.h"
#include "ddl/statement.h"
#include "launcher/launcher.h"

static ProcessUtility_hook_type next_utility_hook = NULL;
static object_access_hook_type next_access_hook = NULL;

/* Views that were dropped, unless that has been rolled back since. */
static List *dropped_views = NIL;

typedef struct AlteredTable
{
	Oid relid;
	Oid file; /* before any rewrite */
} AlteredTable;

typedef struct AlteredTables
{
	MemoryContext context; /* the statement's, which outlasts the commits of DETACH CONCURRENTLY */
	List *list;
} AlteredTables;

/* Those that the running ALTER has touched, whichever object it names; NULL outside one. */
static AlteredTables *altered_tables = NULL;

static Oid
table_file(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode, ObjectIdGetDatum(relid));
}

static void
notice_alter(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(altered_tables->context);

	altered_tables->list =
		lappend(altered_tables->list, copy_of(&((AlteredTable){relid, table_file(relid)})));
	MemoryContextSwitchTo(caller);
}

static void
notice_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class, object, column, argument);
	if (access == OAT_POST_ALTER && class == RelationRelationId && altered_tables != NULL)
		notice_alter(object);
	if (access != OAT_DROP || class != RelationRelationId || column != 0 ||
		get_rel_relkind(object) != RELKIND_VIEW ||
		get_rel_persistence(object) == RELPERSISTENCE_TEMP || !extension_present())
		return;

	const Cube *cube = cube_get(object);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	dropped_views = lappend_oid(dropped_views, object);
	MemoryContextSwitchTo(caller);
	if (cube != NULL && cube->ntables > 0 && OidIsValid(relation_owner(cube->tables[0].relid)))
		CacheInvalidateRelcacheByRelid(cube->tables[0].relid);
}

static void
drop_orphaned_storage(void)
{
	List *views = list_copy(dropped_views);

	list_free(dropped_views);
	dropped_views = NIL;
	CommandCounterIncrement();
	foreach_oid(view, extension_present() ? views : NIL)
	{
		Oid log = registry_find_log(view);

		if (!OidIsValid(log) || OidIsValid(relation_owner(view)))
			continue;
		registry_drop_segments(view);
		member_relation_drop(log);
	}
}

/* DROP OWNED would stop at a segment, which the extension requires. */
static void
drop_owned_segments(const DropOwnedStmt *statement)
{
	foreach_ptr(RoleSpec, name, statement->roles)
	{
		Oid role = get_rolespec_oid(name, true);

		foreach_oid(cube,
					OidIsValid(role) && has_privs_of_role(GetUserId(), role) ? all_cubes() : NIL)
			if (relation_owner(cube) == role)
			{
				LockRelationOid(cube, AccessExclusiveLock);
				registry_drop_segments(cube);
			}
	}
}

static bool
is_member_storage(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	return get_rel_relkind(relid) == RELKIND_MATVIEW &&
		   getExtensionOfObject(RelationRelationId, relid) ==
			   extension_lasting_objects()->extension;
}

static void
refuse_refreshing_member(const RefreshMatViewStmt *statement)
{
	if (is_member_storage(statement->relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is maintained by cubeext", statement->relation->relname),
				errhint("Use REFRESH CUBE."));
}

/* pg_dump would write the grants on segments and logs without them, and the restore would fail. */
static void
refuse_granting_members(const GrantStmt *statement)
{
	if (!statement->is_grant || statement->objtype != OBJECT_TABLE)
		return;
	foreach_ptr(Node, object, statement->objects)
		if (statement->targtype == ACL_TARGET_ALL_IN_SCHEMA
				? strcmp(strVal(object), EXTENSION_NAME) == 0
				: is_member_storage(castNode(RangeVar, object)))
			ereport(ERROR, errcode(ERRCODE_INVALID_GRANT_OPERATION),
					errmsg("cannot grant privileges on the segments, logs or catalogs of cubeext"),
					errhint("Queries need none, and anyone can read the views in schema cubeext."));
}

static void
after_alter_table(const AlterTableStmt *statement, List *altered)
{
	CommandCounterIncrement();

	/* A rewrite can change any value, and fires no trigger. */
	foreach_ptr(AlteredTable, table, altered)
		if (get_rel_relkind(table->relid) == RELKIND_RELATION &&
			table_file(table->relid) != table->file)
			capture_break(table->relid);

	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	char relkind = get_rel_relkind(relid);

	if (relkind == RELKIND_VIEW && OidIsValid(registry_find_log(relid)))
		registry_set_owner(relid, relation_owner(relid));
	else if (relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE)
		capture_check_triggers(relid);
	foreach_ptr(AlterTableCmd, command, statement->cmds)
		if (command->subtype == AT_AttachPartition && relkind == RELKIND_PARTITIONED_TABLE)
			capture_adopt(RangeVarGetRelid(((PartitionCmd *) command->def)->name, NoLock, false));
	if (cubes_on_table(relid) != NIL)
		launcher_wake_at_commit(false);
}

/* With IF NOT EXISTS, the table may be somebody else's. */
static void
after_create_partition(const CreateStmt *statement)
{
	CommandCounterIncrement();

	Oid relid = get_relname_relid(statement->relation->relname,
								  RangeVarGetCreationNamespace(statement->relation));
	Relation relation = OidIsValid(relid) ? RelationIdGetRelation(relid) : NULL;
	bool is_new = relation != NULL && relation->rd_createSubid != InvalidSubTransactionId;

	if (relation != NULL)
		RelationClose(relation);
	if (is_new)
		capture_adopt(relid);
}

/* A copy has its template's jobs and pending changes. */
static void
after_create_database(const CreatedbStmt *statement)
{
	CommandCounterIncrement();
	foreach_ptr(DefElem, option, statement->options)
		if (strcmp(option->defname, "template") == 0)
			launcher_visit_at_commit(get_database_oid(statement->dbname, false));
}

static void
after_extension_update(const AlterExtensionStmt *statement)
{
	if (strcmp(statement->extname, EXTENSION_NAME) != 0)
		return;
	extension_invalidate();
	CommandCounterIncrement();

	/* Workers stay away from a version that does not fit the library. */
	launcher_wake_at_commit(false);
}

/* A restore sets labels this way; CREATE CUBE does not. */
static void
check_label(const ObjectAddress *object, const char *label)
{
	if (object->classId != RelationRelationId || object->objectSubId != 0 ||
		get_rel_relkind(object->objectId) != RELKIND_VIEW ||
		get_rel_persistence(object->objectId) == RELPERSISTENCE_TEMP || label == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("the security labels of cubeext are the designs of cubes"),
				errhint("Use CREATE CUBE, ALTER CUBE and DROP CUBE."));

	Cube *cube = cube_from_query(read_view_query(object->objectId), design_from_label(label));

	/* Otherwise anyone could make cubeext.rewrite = require refuse queries on any table. */
	if (cube->ntables > 0 && !relation_ownercheck(cube->tables[0].relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(cube->tables[0].relid));
	cube->oid = object->objectId;
	cube_announce(cube);
	CacheInvalidateRelcacheByRelid(cube->oid);
}

/* A provider that was always there would change what SECURITY LABEL without FOR means. */
static void
provide_labels(const SecLabelStmt *statement)
{
	static bool registered = false;

	if (registered || statement->provider == NULL ||
		strcmp(statement->provider, LABEL_PROVIDER) != 0)
		return;
	register_label_provider(LABEL_PROVIDER, check_label);
	registered = true;
}

static void
process_utility(PlannedStmt *wrapper, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	Node *statement = wrapper->utilityStmt;
	bool alters_table = IsA(statement, AlterTableStmt);
	AlteredTables *outer_altered = altered_tables;
	AlteredTables altered = {CurrentMemoryContext};
	bool copies = IsA(statement, CopyStmt);
	bool creates_partition =
		IsA(statement, CreateStmt) && ((CreateStmt *) statement)->partbound != NULL;

	if (IsA(statement, RefreshMatViewStmt) && extension_present())
		refuse_refreshing_member((RefreshMatViewStmt *) statement);
	if (IsA(statement, GrantStmt) && extension_present())
		refuse_granting_members((GrantStmt *) statement);
	if (IsA(statement, DropOwnedStmt) && !XactReadOnly && extension_present())
		drop_owned_segments((DropOwnedStmt *) statement);
	if (IsA(statement, SecLabelStmt))
		provide_labels((SecLabelStmt *) statement);

	PG_TRY();
	{
		altered_tables = alters_table ? &altered : NULL;
		(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
			wrapper, text, read_only_tree, context, parameters, environment, destination,
			completion);
	}
	PG_FINALLY();
	{
		altered_tables = outer_altered;
	}
	PG_END_TRY();

	if (copies)
		capture_flush();
	if (creates_partition && extension_present())
		after_create_partition((CreateStmt *) statement);
	if (alters_table && extension_present())
		after_alter_table((AlterTableStmt *) statement, altered.list);
	if (IsA(statement, CreatedbStmt))
		after_create_database((CreatedbStmt *) statement);
	if (IsA(statement, AlterExtensionStmt))
		after_extension_update((AlterExtensionStmt *) statement);
	if (dropped_views != NIL && IsTransactionState())
		drop_orphaned_storage();
}

void
utility_hooks_init(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_access_hook = object_access_hook;
	object_access_hook = notice_access;
}
