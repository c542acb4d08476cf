/*
 * tree.c
 *	  cubeext.cuboid_tree(): each cuboid under its smallest stored ancestor.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "catalog/cache.h"
#include "catalog/cube.h"
#include "catalog/relations.h"
#include "insight/cuboids.h"
#include "insight/result.h"
#include "insight/survey.h"
#include "lattice/dimset.h"
#include "workload/uses.h"

typedef struct Tree
{
	const Cube *cube;
	List *cuboids;
	List **children; /* by cuboid, largest first */
	StringInfo out;
} Tree;

static void
print_cuboid(const Tree *tree, int number, const StoredCuboid *parent, const char *indent,
			 bool is_last)
{
	const StoredCuboid *cuboid = list_nth(tree->cuboids, number);
	Datum size = DirectFunctionCall1(pg_size_pretty, Int64GetDatum(cuboid->bytes));

	CHECK_FOR_INTERRUPTS();
	appendStringInfo(tree->out, "%s%s%s%s  rows=%llu  size=%s", tree->out->len > 0 ? "\n" : "",
					 indent, parent ? "+- " : "", cube_cuboid_name(tree->cube, cuboid->keys),
					 (unsigned long long) cuboid->rows, TextDatumGetCString(size));
	if (parent != NULL && parent->rows > 0)
		appendStringInfo(tree->out, "  shrink=%.1f%%",
						 100.0 * (double) cuboid->rows / (double) parent->rows);
	appendStringInfo(tree->out, "  hits=%lld", (long long) cuboid->hits);
	indent = parent ? psprintf("%s%s", indent, is_last ? "   " : "|  ") : indent;
	foreach_int(child, tree->children[number])
		print_cuboid(tree, child, cuboid, indent, child == llast_int(tree->children[number]));
}

PG_FUNCTION_INFO_V1(cubeext_cuboid_tree);

Datum
cubeext_cuboid_tree(PG_FUNCTION_ARGS)
{
	const Cube *cube = cube_require(PG_GETARG_OID(0));

	if (!may_inspect(relation_owner(cube->oid)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of cube %s, or in pg_read_all_stats", cube_name(cube->oid)));

	List *cuboids = stored_cuboids(cube, cube_survey(cube, false).regions,
								   uses_of_cube(cube, query_log_read(MyDatabaseId, false)));
	int count = list_length(cuboids);
	Tree tree = {cube, cuboids, palloc0_array(List *, count), makeStringInfo()};
	List *roots = NIL;

	for (int i = count - 1; i >= 0; i--)
	{
		int parent = ((StoredCuboid *) list_nth(cuboids, i))->parent;
		List **siblings = parent < 0 ? &roots : &tree.children[parent];

		*siblings = lappend_int(*siblings, i);
	}
	foreach_int(root, roots)
		print_cuboid(&tree, root, NULL, "", true);

	PG_RETURN_TEXT_P(cstring_to_text(tree.out->data));
}
