/*
 * view.c
 *	  Stores a definition as a view and its label.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "commands/comment.h"
#include "commands/seclabel.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/cache.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "settings.h"

/* A query that is analyzed already, for the CREATE VIEW that has this very string as its text. */
typedef struct ReadyQuery
{
	const char *text;
	const Query *query;
} ReadyQuery;

static const ReadyQuery *ready = NULL;
static post_parse_analyze_hook_type next_analyze_hook = NULL;

static void
supply_ready_query(ParseState *parse, Query *query, JumbleState *jumble)
{
	if (next_analyze_hook != NULL)
		next_analyze_hook(parse, query, jumble);
	if (ready != NULL && parse->p_sourcetext == ready->text)
		*query = *ready->query;
}

void
view_hook_init(void)
{
	next_analyze_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = supply_ready_query;
}

void
view_set_design(Oid view, const CubeDesign *design)
{
	SetSecurityLabel(&(ObjectAddress){RelationRelationId, view, 0}, LABEL_PROVIDER,
					 design_to_label(design));
	CacheInvalidateRelcacheByRelid(view);
	CommandCounterIncrement();
	cube_announce(cube_require(view));
}

char *
view_text(Oid view, bool pretty)
{
	int nest_level = NewGUCNestLevel();

	set_portable_output();

	/* It reads pg_rewrite under the active snapshot, which may predate the last ALTER CUBE. */
	PushActiveSnapshot(GetLatestSnapshot());

	Datum definition =
		DirectFunctionCall2(pg_get_viewdef_ext, ObjectIdGetDatum(view), BoolGetDatum(pretty));

	PopActiveSnapshot();
	AtEOXact_GUC(true, nest_level);
	return TextDatumGetCString(definition);
}

static List *
view_options(Oid view)
{
	bool isnull;
	Datum options = SysCacheGetAttr(RELOID, SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(view)),
									Anum_pg_class_reloptions, &isnull);

	return isnull ? NIL : untransformRelOptions(options);
}

/*
 * CREATE VIEW analyzes its query as the current user, which must stay the caller: the owner may
 * lack CREATE on the schema. So it gets an empty one, and the hook puts this in its place.
 */
static void
run_with_query(ViewStmt *statement, const Query *query, const char *text)
{
	const ReadyQuery *outer = ready;
	ReadyQuery own = {pstrdup(text), query};

	statement->query = (Node *) makeNode(SelectStmt);
	PG_TRY();
	{
		ready = &own;
		run_utility((Node *) statement, own.text);
	}
	PG_FINALLY();
	{
		ready = outer;
	}
	PG_END_TRY();
}

static void
define_view(RangeVar *name, const Draft *draft, Oid replaced)
{
	ViewStmt *statement = makeNode(ViewStmt);

	statement->view = name;
	statement->query = (Node *) draft_select(draft);
	statement->replace = OidIsValid(replaced);
	statement->options = statement->replace ? view_options(replaced) : NIL;
	if (OidIsValid(draft->owner))
		run_with_query(statement, draft_analyze(draft), draft->parse->p_sourcetext);
	else
		run_utility((Node *) statement, draft->parse->p_sourcetext);
}

Oid
view_create(RangeVar *name, const Draft *draft)
{
	define_view(name, draft, InvalidOid);

	Oid view = RangeVarGetRelid(name, NoLock, false);

	view_set_design(view, draft->design);
	return view;
}

static void
check_no_dependents(Oid view)
{
	Oid own_rule = get_rewrite_oid(view, ViewSelectRuleName, false);

	foreach_ptr(FormData_pg_depend, row, relation_dependents(view))
		if ((row->deptype == DEPENDENCY_NORMAL || row->refobjsubid != 0) &&
			!(row->classid == RewriteRelationId && row->objid == own_rule))
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot change the columns of cube %s because %s depends on it",
					   cube_name(view),
					   getObjectDescription(
						   &(ObjectAddress){row->classid, row->objid, row->objsubid}, false)),
				errhint(
					"Drop that first. Queries on the base tables use the cube without depending on it."));
}

/* CREATE OR REPLACE VIEW can only add columns; this lets it start over, under the same OID. */
static void
remove_columns(Oid view)
{
	Relation relation = table_open(view, NoLock);

	CheckTableNotInUse(relation, "ALTER CUBE");
	check_no_dependents(view);
	find_composite_type_dependencies(relation->rd_rel->reltype, relation, NULL);
	for (int column = 1; column <= RelationGetNumberOfAttributes(relation); column++)
	{
		DeleteComments(view, RelationRelationId, column);
		DeleteSecurityLabel(&(ObjectAddress){RelationRelationId, view, column});
		deleteSharedDependencyRecordsFor(RelationRelationId, view, column);
	}
	table_close(relation, NoLock);
	deleteDependencyRecordsForClass(RelationRelationId, view, TypeRelationId, DEPENDENCY_NORMAL);
	deleteDependencyRecordsForClass(RelationRelationId, view, CollationRelationId,
									DEPENDENCY_NORMAL);
	DeleteAttributeTuples(view);

	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(view));

	((Form_pg_class) GETSTRUCT(tuple))->relnatts = 0;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

void
view_replace(Oid view, const Draft *draft)
{
	/* Plans that read the old fact table must go too. */
	cube_announce(cube_require(view));
	remove_columns(view);
	define_view(makeRangeVar(get_namespace_name(get_rel_namespace(view)), get_rel_name(view), -1),
				draft, view);
	view_set_design(view, draft->design);
}
