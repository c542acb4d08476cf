/*
 * bounds.c
 *	  The bounds of FROM (...) TO (...), as positions.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/nodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"
#include "nodes/value.h"
#include "parser/parse_node.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "catalog/cube.h"
#include "catalog/relations.h"
#include "ddl/statement.h"
#include "lattice/range.h"
#include "scan/cube_scan.h"

static bool
is_word(const Node *expression, const char *word)
{
	const ColumnRef *name = (const ColumnRef *) expression;

	return IsA(expression, ColumnRef) && list_length(name->fields) == 1 &&
		   IsA(linitial(name->fields), String) && strcmp(strVal(linitial(name->fields)), word) == 0;
}

/* It is the statement's own user who runs it, in the session's time zone. */
static Position
evaluate_bound(Node *expression, Oid type, ParseState *parse)
{
	if (is_word(expression, "minvalue") || is_word(expression, "maxvalue"))
		return is_word(expression, "minvalue") ? NULL_POSITION : END_POSITION;

	RawStmt *raw = makeNode(RawStmt);
	SelectStmt *select = makeNode(SelectStmt);
	ResTarget *target = makeNode(ResTarget);
	TypeCast *cast = makeNode(TypeCast);
	TupleTableSlot *slot;

	*cast =
		(TypeCast){T_TypeCast, expression, makeTypeNameFromOid(type, -1), exprLocation(expression)};
	target->name = "bound";
	target->val = (Node *) cast;
	select->targetList = list_make1(target);
	raw->stmt = (Node *) select;

	Query *query =
		linitial(pg_analyze_and_rewrite_fixedparams(raw, parse->p_sourcetext, NULL, 0, NULL));

	if (query->hasTargetSRFs)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a range bound cannot return a set"), errhint("Give one value."),
				parser_errposition(parse, exprLocation(expression)));

	Tuplestorestate *rows =
		plain_query_collect(plain_query_plan(query), NULL, GetActiveSnapshot(), &slot);
	bool isnull = true;
	Datum value =
		tuplestore_gettupleslot(rows, true, false, slot) ? slot_getattr(slot, 1, &isnull) : 0;
	ValueType value_kind = value_type(type);

	tuplestore_end(rows);
	if (isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a range bound cannot be NULL"),
				errhint("For a range without a bound, write MINVALUE or MAXVALUE."),
				parser_errposition(parse, exprLocation(expression)));
	return (int64) value_normalize(&value_kind, value);
}

Range
statement_range(const CubeStatement *statement, const Cube *cube)
{
	int location = exprLocation(statement->from);

	cube_raise_problem(cube, NULL);
	if (cube->segment_column == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cube %s has no segment column", cube_name(cube->oid)),
				errhint("Leave the range out, or define the cube with SEGMENT BY."),
				parser_errposition(statement->parse, location));

	Oid type = cube->segment_column->vartype;
	Range range = {evaluate_bound(statement->from, type, statement->parse),
				   evaluate_bound(statement->to, type, statement->parse)};

	if (range_is_empty(range))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the range is empty"),
				errhint("FROM is included and TO is not, so FROM must be less than TO."),
				parser_errposition(statement->parse, location));
	return range;
}
