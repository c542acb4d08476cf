/*
 * cache.c
 *	  Finds cubes, and keeps their definitions until something changes.
 *
 * A pg_depend row from a cube's view straight to its fact table is what leads
 * from a query to its cubes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_seclabel.h"
#include "commands/extension.h"
#include "commands/seclabel.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/assembly.h"
#include "catalog/cache.h"
#include "catalog/extension.h"
#include "catalog/registry.h"
#include "catalog/relations.h"
#include "catalog/sources.h"
#include "catalog/star.h"
#include "relation_cache.h"

Cube *supposed_cube = NULL;

static bool
cube_reads(const void *cube, Oid relid)
{
	return list_member_oid(((const Cube *) cube)->relations, relid);
}

static RelationCache definitions = {"cubeext cubes", cube_reads};
static RelationCache cubes_by_table = {"cubeext fact tables"};

static void
forget_definitions(Datum argument, int syscache, uint32 hash)
{
	relation_cache_invalidate(&definitions, InvalidOid);
}

static void
watch_functions(void)
{
	static bool registered = false;

	if (!registered)
		CacheRegisterSyscacheCallback(PROCOID, forget_definitions, (Datum) 0);
	registered = true;
}

static Cube *
load_cube(Oid oid, const char *label)
{
	Query *query = read_view_query(oid);

	if (query == NULL)
		return NULL;

	/* Renaming a view's column leaves the old name in its query. */
	foreach_ptr(TargetEntry, column, query->targetList)
	{
		char *name = get_attname(oid, column->resno, true);

		column->resname = name ? name : column->resname;
	}

	Cube *cube = cube_from_query(query, design_from_label(label));

	cube->oid = oid;
	cube->log = registry_find_log(oid);
	if (cube->options.timezone == NULL && cube_timezone_user(cube) != NULL)
		cube_refuse(cube, ERRCODE_INVALID_OBJECT_DEFINITION, NULL,
					"Set one with ALTER CUBE ... SET (timezone = ...).",
					"%s depends on the time zone, and the cube has none", cube_timezone_user(cube));
	if (cube->on_shards != NULL)
		cube->on_shards->oid = oid;
	if (cube->problem == NULL)
	{
		cube_assign_identities(cube);
		sources_read_watches(cube);
	}
	return cube;
}

Cube *
cube_get(Oid oid)
{
	uint64 invalidations = definitions.invalidations;
	void *cached;

	if (oid == SUPPOSED_CUBE && supposed_cube != NULL)
		return supposed_cube;
	if (relation_cache_find(&definitions, oid, &cached))
		return cached;
	watch_functions();

	char *label = GetSecurityLabel(&(ObjectAddress){RelationRelationId, oid, 0}, LABEL_PROVIDER);

	if (label == NULL)
		return NULL;

	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "cubeext cube", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Cube *cube = load_cube(oid, label);

	MemoryContextSwitchTo(caller);

	/* What was loaded during an invalidation is used once, and not kept. */
	if (cube != NULL && definitions.invalidations == invalidations)
		relation_cache_add(&definitions, oid, cube, context);
	return cube;
}

Cube *
cube_require(Oid oid)
{
	extension_objects();

	Cube *cube = cube_get(oid);

	if (cube == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a cube", cube_name(oid)),
				errhint("The view cubeext.cubes lists the cubes."));
	return cube;
}

Cube *
cube_reload(Oid oid)
{
	InvalidateCatalogSnapshot();
	relation_cache_invalidate(&definitions, oid);
	return cube_require(oid);
}

static List *
dependent_views(Oid table)
{
	List *views = NIL;

	foreach_ptr(FormData_pg_depend, row, relation_dependents(table))
		if (row->classid == RelationRelationId && row->deptype == DEPENDENCY_NORMAL &&
			get_rel_relkind(row->objid) == RELKIND_VIEW)
			views = lappend_oid(views, row->objid);
	list_sort(views, list_oid_cmp);
	return views;
}

/* Most tables have none, and get no context. */
static void
remember_cubes(Oid fact_table, List *cubes)
{
	if (cubes == NIL)
	{
		relation_cache_add(&cubes_by_table, fact_table, NIL, NULL);
		return;
	}

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext cube list", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	relation_cache_add(&cubes_by_table, fact_table, list_copy(cubes), context);
	MemoryContextSwitchTo(caller);
}

List *
cubes_on_table(Oid fact_table)
{
	uint64 invalidations = cubes_by_table.invalidations;
	void *cached;

	if (supposed_cube != NULL)
		return supposed_cube->tables[0].relid == fact_table ? list_make1_oid(SUPPOSED_CUBE) : NIL;
	if (relation_cache_find(&cubes_by_table, fact_table, &cached))
		return list_copy(cached);

	List *views = dependent_views(fact_table);

	if (cubes_by_table.invalidations == invalidations)
		remember_cubes(fact_table, views);
	return views;
}

uint64
cube_cache_generation(void)
{
	return definitions.invalidations;
}

List *
all_cubes(void)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *cubes = NIL;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		bool isnull;
		Datum provider =
			heap_getattr(tuple, Anum_pg_seclabel_provider, RelationGetDescr(catalog), &isnull);

		if (strcmp(TextDatumGetCString(provider), LABEL_PROVIDER) == 0)
			cubes = lappend_oid(cubes, ((FormData_pg_seclabel *) GETSTRUCT(tuple))->objoid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(cubes, list_oid_cmp);
	return cubes;
}

void
cube_announce(const Cube *cube)
{
	ObjectAddress view = {RelationRelationId, cube->oid, 0};
	Oid fact_table = cube->tables[0].relid;

	CacheInvalidateRelcacheByRelid(cube->oid);
	if (cube->ntables == 0)
		return;
	CacheInvalidateRelcacheByRelid(fact_table);
	if (!list_member_oid(dependent_views(fact_table), cube->oid))
	{
		Oid extension = get_extension_oid(EXTENSION_NAME, true);

		deleteDependencyRecordsForClass(RelationRelationId, cube->oid, RelationRelationId,
										DEPENDENCY_NORMAL);
		deleteDependencyRecordsForClass(RelationRelationId, cube->oid, ExtensionRelationId,
										DEPENDENCY_NORMAL);
		recordDependencyOn(&view, &(ObjectAddress){RelationRelationId, fact_table, 0},
						   DEPENDENCY_NORMAL);
		if (OidIsValid(extension))
			recordDependencyOn(&view, &(ObjectAddress){ExtensionRelationId, extension, 0},
							   DEPENDENCY_NORMAL);
	}
	CommandCounterIncrement();
}
