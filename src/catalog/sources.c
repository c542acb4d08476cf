/*
 * sources.c
 *	  The relations that hold a model's rows, and the triggers that watch them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/assembly.h"
#include "catalog/rows.h"
#include "catalog/sources.h"
#include "catalog/watch.h"

/* Unlike find_inheritance_children(), the same under every snapshot. */
static List *
children_of(Oid parent, bool *detaching)
{
	List *children = NIL;

	foreach_ptr(HeapTupleData, tuple,
				catalog_rows(InheritsRelationId, InheritsParentIndexId,
							 ((OidKey){Anum_pg_inherits_inhparent, parent}), NO_OID_KEY))
	{
		children = lappend_oid(children, ((Form_pg_inherits) GETSTRUCT(tuple))->inhrelid);
		*detaching |= ((Form_pg_inherits) GETSTRUCT(tuple))->inhdetachpending;
	}
	list_sort(children, list_oid_cmp);
	return children;
}

static const char *
why_unwatchable(const FormData_pg_class *class, bool has_children, bool detaching)
{
	if (class->relkind == RELKIND_MATVIEW)
		return "is a materialized view";
	if (class->relkind == RELKIND_FOREIGN_TABLE)
		return "is a foreign table";
	if (class->oid < FirstNormalObjectId ||
		(class->relkind != RELKIND_RELATION && class->relkind != RELKIND_PARTITIONED_TABLE))
		return "is not an ordinary table";
	if (class->relpersistence != RELPERSISTENCE_PERMANENT)
		return class->relpersistence == RELPERSISTENCE_TEMP ? "is temporary" : "is unlogged";
	if (class->relkind == RELKIND_RELATION && has_children)
		return "has inheritance children";
	return detaching ? "has a partition that is being detached" : NULL;
}

static bool
is_shard(const Cube *cube, const ModelTable *table, const FormData_pg_class *class)
{
	if (class->relkind != RELKIND_FOREIGN_TABLE || table != cube->tables)
		return false;

	const ForeignServer *server = GetForeignServer(GetForeignTable(class->oid)->serverid);
	const char *handler = get_func_name(GetForeignDataWrapper(server->fdwid)->fdwhandler);

	return handler != NULL && strcmp(handler, "postgres_fdw_handler") == 0;
}

static bool
add_leaves(Cube *cube, ModelTable *table, Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	bool detaching = false;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	cube->relations = lappend_oid(cube->relations, relid);
	if (!HeapTupleIsValid(tuple))
		return cube_refuse(cube, ERRCODE_UNDEFINED_TABLE, NULL, "Try again.",
						   "a table of the cube was just dropped");

	Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
	List *children = class->relhassubclass || class->relkind == RELKIND_PARTITIONED_TABLE
						 ? children_of(relid, &detaching)
						 : NIL;
	const char *reason = why_unwatchable(class, children != NIL, detaching);

	if (is_shard(cube, table, class) && relid != table->relid)
	{
		cube->shards = lappend_oid(cube->shards, relid);
		return true;
	}

	/* Dropping a child invalidates only the child. */
	if (reason != NULL)
	{
		cube->relations = list_concat(cube->relations, children);
		return cube_refuse(
			cube, ERRCODE_WRONG_OBJECT_TYPE, NULL,
			"A cube must see every change, so it needs logged tables, plain or partitioned.",
			"a cube cannot read \"%s\", because it %s", NameStr(class->relname), reason);
	}
	if (class->relkind == RELKIND_RELATION)
		table->leaves = lappend(table->leaves, copy_of(&((Leaf){relid, ALL_POSITIONS})));
	foreach_oid(child, children)
		if (!add_leaves(cube, table, child))
			return false;
	return true;
}

bool
sources_find_leaves(Cube *cube, ModelTable *table)
{
	if (!add_leaves(cube, table, table->relid))
		return false;
	return cube->shards == NIL || cube->tables[0].leaves == NIL ||
		   cube_refuse(
			   cube, ERRCODE_WRONG_OBJECT_TYPE, NULL,
			   "Make all its partitions foreign tables of postgres_fdw, or none.",
			   "a cube cannot read \"%s\", because it has both local and foreign partitions",
			   get_rel_name(table->relid));
}

AttrNumber
number_in_leaf(Oid table, AttrNumber number, Oid leaf)
{
	if (leaf == table)
		return number;

	AttrNumber found = get_attnum(leaf, get_attname(table, number, false));

	if (found <= 0)
		elog(ERROR, "column %d of table %u is missing from its leaf %u", number, table, leaf);
	return found;
}

/* While a partition was detached, its columns could be replaced unseen. */
uint64
sources_attachment(Oid relid)
{
	uint64 hash = 0;

	while (get_rel_relispartition(relid))
	{
		List *rows = catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
								  (OidKey){Anum_pg_inherits_inhrelid, relid}, NO_OID_KEY);

		if (rows == NIL)
			break;

		HeapTuple tuple = linitial(rows);

		hash = hash_word(hash + HeapTupleHeaderGetRawXmin(tuple->t_data));
		relid = ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent;
	}
	return hash;
}

uint64
sources_hash_leaves(List *leaves)
{
	uint64 hash = 0;

	foreach_ptr(Leaf, leaf, leaves)
		hash = hash_word(hash + leaf->relid) + leaf->token;
	return hash | 1;
}

List *
sources_lookup_leaves(const Cube *cube)
{
	List *leaves = NIL;

	for (int t = 1; t < cube->ntables; t++)
		leaves = list_concat(leaves, cube->tables[t].leaves);
	return leaves;
}

static void
read_watch(const Cube *cube, int table, Leaf *leaf)
{
	const Watch *watch = OidIsValid(cube->log) ? watch_find(leaf->relid, cube->log, table) : NULL;

	if (!watch_is_sound(watch, leaf->relid) || watch->model_identity != cube->model_identity)
		return;
	leaf->token = watch->token;
	if (watch->began_empty)
		leaf->empty_as_of = watch->frozen ? FrozenTransactionId : watch->xmins[ON_UPDATE];
}

void
sources_read_watches(Cube *cube)
{
	bool lookups_watched = true;

	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
		{
			read_watch(cube, t, leaf);
			lookups_watched &= t == 0 || leaf->token != 0;
		}
	cube->fact_tokens = sources_hash_leaves(cube->tables[0].leaves);
	cube->lookup_tokens = lookups_watched ? sources_hash_leaves(sources_lookup_leaves(cube)) : 0;
}

bool
sources_watches_hold(const Cube *cube)
{
	InvalidateCatalogSnapshot();
	for (int t = 0; t < cube->ntables; t++)
		foreach_ptr(Leaf, leaf, cube->tables[t].leaves)
		{
			Leaf now = {leaf->relid};

			read_watch(cube, t, &now);
			if (now.token != leaf->token)
				return false;
		}
	return true;
}
