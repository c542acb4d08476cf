/*
 * identity.c
 *	  Hashes that tell whether stored values still mean what they meant.
 *
 * An expression's identity covers its tree, the bodies of the user-defined
 * functions that it leads to and the versions of the collations that it uses.
 * Names are left out, so renaming anything keeps a cube working, while
 * replacing a function retires exactly what was computed with the old one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "aggregate/transition.h"
#include "catalog/assembly.h"
#include "catalog/callees.h"
#include "catalog/cube.h"
#include "catalog/expression.h"
#include "catalog/extension.h"

static uint64
mix_string(uint64 hash, const char *string)
{
	return string ? hash_bytes_extended((const unsigned char *) string, (int) strlen(string), hash)
				  : hash_word(hash);
}

static void
mix_definition(Oid function, uint64 *hash)
{
	static const AttrNumber parts[] = {Anum_pg_proc_prosrc, Anum_pg_proc_probin,
									   Anum_pg_proc_prosqlbody, Anum_pg_proc_proconfig,
									   Anum_pg_proc_proargdefaults};
	static const ValueType varlena = {.length = -1};
	HeapTuple tuple = function >= FirstNormalObjectId
						  ? SearchSysCache1(PROCOID, ObjectIdGetDatum(function))
						  : NULL;

	if (!HeapTupleIsValid(tuple))
		return;
	*hash = hash_word(*hash + ((Form_pg_proc) GETSTRUCT(tuple))->proisstrict) +
			((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	for (Size i = 0; i < lengthof(parts); i++)
	{
		bool isnull;
		Datum part = SysCacheGetAttr(PROCOID, tuple, parts[i], &isnull);

		*hash = hash_word(*hash + (isnull ? 0 : value_hash(&varlena, part)));
	}
	ReleaseSysCache(tuple);
}

static bool
mix_function(Oid function, void *hash)
{
	mix_definition(function, hash);
	foreach_oid(callee, function_callees(function))
		mix_definition(callee, hash);
	return false;
}

/* PostgreSQL 15 gives the version of the default collation only when asked about the database. */
static uint64
mix_collation(uint64 hash, Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;

	LOCAL_FCINFO(call, 1);

	if (!OidIsValid(collation))
		return hash;
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(is_default ? MyDatabaseId : collation), false};

	Datum version =
		is_default ? pg_database_collation_actual_version(call) : pg_collation_actual_version(call);

	return mix_string(hash, call->isnull ? NULL : TextDatumGetCString(version));
}

static bool
mix_dependencies(Node *node, uint64 *hash)
{
	if (node == NULL)
		return false;
	check_functions_in_node(node, mix_function, hash);
	*hash = mix_collation(*hash, exprInputCollation(node));
	foreach_oid(collation,
				IsA(node, RowCompareExpr) ? ((RowCompareExpr *) node)->inputcollids : NIL)
		*hash = mix_collation(*hash, collation);
	return expression_tree_walker(node, mix_dependencies, hash);
}

/* A cast is the same whether it was written or implied; deparsing writes some out. */
static bool
forget_spelling(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
		((FuncExpr *) node)->funcformat = COERCE_EXPLICIT_CALL;
	else if (IsA(node, RelabelType))
		((RelabelType *) node)->relabelformat = COERCE_EXPLICIT_CALL;
	else if (IsA(node, CoerceViaIO))
		((CoerceViaIO *) node)->coerceformat = COERCE_EXPLICIT_CALL;
	return expression_tree_walker(node, forget_spelling, context);
}

/* Trees read from a stored view have no locations, so the same tree always prints the same. */
static uint64
mix_expression(uint64 hash, void *expression)
{
	expression = copyObject(expression);
	forget_spelling(expression, NULL);
	hash = mix_string(hash, nodeToString(expression));
	mix_dependencies(expression, &hash);
	return hash;
}

static uint64
mix_extension_version(uint64 hash, Oid function)
{
	Oid extension = function >= FirstNormalObjectId
						? getExtensionOfObject(ProcedureRelationId, function)
						: InvalidOid;

	return OidIsValid(extension) ? mix_string(hash, extension_version(extension)) : hash;
}

/* Nobody promises that a serialized state stays readable, even by the next minor release. */
static uint64
mix_transition(uint64 hash, const AccumulatorSpec *spec)
{
	bool serialized_by_server = spec->type == INTERNALOID && spec->aggregate < FirstNormalObjectId;

	hash = mix_string(hash + spec->transition,
					  serialized_by_server ? GetConfigOption("server_version_num", false, false)
										   : PG_MAJORVERSION);
	foreach_oid(function, transition_functions(spec->aggregate))
	{
		mix_function(function, &hash);
		hash = mix_extension_version(hash, function);
	}
	return hash;
}

static uint64
design_identity(const Cube *cube)
{
	CubeDesign design = *cube->design;

	design.disabled = false;
	design.every = NULL;
	design.options = options_for_storage(design.options);

	uint64 hash = mix_string(0, design_to_label(&design));

	for (int key = 0; key < cube->nkeys; key++)
		hash = mix_string(hash + cube->keys[key].identity, cube->keys[key].name);
	foreach_ptr(Accumulator, accumulator, cube->layout->accumulators)
		hash = hash_word(hash + accumulator->spec.identity);
	foreach_ptr(CubeMeasure, measure, cube->measures)
		foreach_ptr(MeasurePart, part, measure->parts)
			hash = mix_string(
				hash_bytes_extended((unsigned char *) &part->measure, sizeof(Measure), hash),
				measure->name);
	return hash;
}

void
cube_assign_identities(Cube *cube)
{
	uint64 model =
		mix_expression(cube->segment_column ? cube->segment_column->varattno : 0, cube->filters);

	for (int t = 0; t < cube->ntables; t++)
	{
		model = hash_word(model + cube->tables[t].relid);
		foreach_ptr(JoinKey, join, cube->tables[t].join_keys)
			model = mix_expression(model, join->condition);
	}
	for (int k = 0; k < cube->nkeys; k++)
	{
		CubeKey *key = &cube->keys[k];

		key->identity = mix_expression(
			mix_string(0, key->needs_timezone ? cube->options.timezone : NULL), key->expression);
	}
	foreach_ptr(Accumulator, accumulator, cube->layout->accumulators)
	{
		AccumulatorSpec *spec = &accumulator->spec;
		uint64 kind = (uint64) spec->collation << 32 | spec->kind << 1 | spec->is_min;

		if (spec->kind == ACCUMULATE_TRANSITION)
			kind = mix_transition(kind, spec);
		if (accumulator->argument != NULL)
			spec->identity =
				mix_expression(mix_collation(kind, spec->collation), accumulator->argument);
	}
	cube->design_identity = design_identity(cube);
	cube->model_identity = model;
	cube->calls_user_functions = calls_user_function(cube_expressions(cube));
}
