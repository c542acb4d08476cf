/*
 * tree.c
 *	  cubeext.cuboid_tree(): each cuboid under its smallest stored ancestor.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "changes/coverage.h"
#include "insight/result.h"

typedef struct Tree
{
	const Cube *cube;
	const Segment *segment;
	List **children; /* by cuboid, largest first */
	StringInfo out;
} Tree;

/* Cuboids are in order of size, and a superset comes after its subsets. */
static int
smallest_ancestor(const Segment *segment, int cuboid)
{
	for (int i = cuboid + 1; i < segment->ncuboids; i++)
		if (dimset_within(segment->cuboids[cuboid].keys, segment->cuboids[i].keys))
			return i;
	return -1;
}

static void
print_cuboid(const Tree *tree, int number, const Cuboid *parent, const char *indent, bool is_last)
{
	const Cuboid *cuboid = &tree->segment->cuboids[number];
	Datum size = DirectFunctionCall1(pg_size_pretty, Int64GetDatum(cuboid->run.bytes));

	CHECK_FOR_INTERRUPTS();
	appendStringInfo(tree->out, "%s%s%s%s  rows=%llu  size=%s", tree->out->len > 0 ? "\n" : "",
					 indent, parent ? "+- " : "",
					 cube_cuboid_name(tree->cube, tree->segment, cuboid->keys),
					 (unsigned long long) cuboid->run.rows, TextDatumGetCString(size));
	if (parent != NULL && parent->run.rows > 0)
		appendStringInfo(tree->out, "  shrink=%.1f%%",
						 100.0 * (double) cuboid->run.rows / (double) parent->run.rows);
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

	SegmentRow *row = registry_published(cube->oid, GetActiveSnapshot());
	Coverage open = row ? coverage_open_segment(row) : (Coverage){0};
	int count = open.segment ? open.segment->ncuboids : 0;
	Tree tree = {cube, open.segment, palloc0_array(List *, count), makeStringInfo()};
	List *roots = NIL;

	for (int i = count - 1; i >= 0; i--)
	{
		int parent = smallest_ancestor(open.segment, i);
		List **siblings = parent < 0 ? &roots : &tree.children[parent];

		CHECK_FOR_INTERRUPTS();
		*siblings = lappend_int(*siblings, i);
	}
	foreach_int(root, roots)
		print_cuboid(&tree, root, NULL, "", true);
	coverage_close(&open);
	PG_RETURN_TEXT_P(cstring_to_text(tree.out->data));
}
