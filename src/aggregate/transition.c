/*
 * transition.c
 *	  Calls an aggregate's support functions as a partial Agg node would.
 *
 * A bare input points to the row's arguments. A box holds the state, or what
 * the serialization function makes of one of type internal. An empty box is NULL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "aggregate/transition.h"

typedef struct Definition
{
	FormData_pg_aggregate row;
	char *initial; /* or NULL */
} Definition;

typedef struct FinalFunction
{
	Oid aggregate;
	FmgrInfo function; /* has no OID if the state is the result */
	int nargs;
} FinalFunction;

typedef struct Transition
{
	const Accumulator *accumulator;
	FmgrInfo advance;
	FmgrInfo combine;
	FmgrInfo serialize;
	FmgrInfo deserialize;
	NullableDatum initial;
	List *final_functions;
	AggState node; /* as much of one as AggCheckCallContext() and its kin read */
	ExprContext state_memory;
	ExprContext scratch_memory;
} Transition;

static const ValueType varlena = {.length = -1};

static Definition
read_definition(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	Definition definition = {0};
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return definition;
	memcpy(&definition.row, GETSTRUCT(tuple), sizeof(definition.row));

	Datum initial = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &isnull);

	definition.initial = isnull ? NULL : TextDatumGetCString(initial);
	ReleaseSysCache(tuple);
	return definition;
}

List *
transition_functions(Oid aggregate)
{
	FormData_pg_aggregate row = read_definition(aggregate).row;
	List *functions = list_make2_oid(row.aggtransfn, row.aggcombinefn);

	return OidIsValid(row.aggserialfn)
			   ? lappend_oid(lappend_oid(functions, row.aggserialfn), row.aggdeserialfn)
			   : functions;
}

bool
transition_describe(const Aggref *call, AccumulatorSpec *spec)
{
	Definition definition = read_definition(call->aggfnoid);
	const FormData_pg_aggregate *row = &definition.row;

	if (!OidIsValid(row->aggcombinefn) || call->aggvariadic ||
		list_length(call->args) > MAX_AGGREGATE_INPUTS)
		return false;
	*spec = (AccumulatorSpec){
		.kind = ACCUMULATE_TRANSITION, .collation = call->inputcollid, .aggregate = call->aggfnoid};
	foreach_ptr(TargetEntry, argument, call->args)
		spec->input_types[spec->ninputs++] = exprType((Node *) argument->expr);
	spec->type = resolve_aggregate_transtype(call->aggfnoid, row->aggtranstype, spec->input_types,
											 spec->ninputs);
	foreach_oid(function, transition_functions(call->aggfnoid))
		spec->transition = hash_word(spec->transition + function);
	if (definition.initial != NULL)
		spec->transition = hash_bytes_extended((unsigned char *) definition.initial,
											   (int) strlen(definition.initial), spec->transition);
	return spec->type == INTERNALOID ? OidIsValid(row->aggserialfn)
									 : get_typtype(spec->type) != TYPTYPE_PSEUDO;
}

static void
prepare_function(FmgrInfo *function, Expr *call)
{
	fmgr_info(castNode(FuncExpr, call)->funcid, function);
	fmgr_info_set_expr((Node *) call, function);
}

static void
prepare_functions(Transition *transition, AccumulatorSpec spec, const Definition *definition)
{
	const FormData_pg_aggregate *row = &definition->row;
	Expr *call;

	build_aggregate_transfn_expr(spec.input_types, spec.ninputs, 0, false, spec.type,
								 spec.collation, row->aggtransfn, InvalidOid, &call, NULL);
	prepare_function(&transition->advance, call);
	build_aggregate_transfn_expr(&spec.type, 1, 0, false, spec.type, spec.collation,
								 row->aggcombinefn, InvalidOid, &call, NULL);
	prepare_function(&transition->combine, call);
	if (spec.type == INTERNALOID)
	{
		build_aggregate_serialfn_expr(row->aggserialfn, &call);
		prepare_function(&transition->serialize, call);
		build_aggregate_deserialfn_expr(row->aggdeserialfn, &call);
		prepare_function(&transition->deserialize, call);
	}
	transition->initial.isnull = definition->initial == NULL;
	if (definition->initial != NULL)
	{
		Oid input;
		Oid parameter;

		getTypeInputInfo(spec.type, &input, &parameter);
		transition->initial.value = OidInputFunctionCall(input, definition->initial, parameter, -1);
	}
}

static void
prepare_node(Transition *transition, const AccumulatorSpec *spec)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = spec->aggregate;
	call->aggtranstype = spec->type;
	call->inputcollid = spec->collation;
	call->aggkind = AGGKIND_NORMAL;
	for (int i = 0; i < spec->ninputs; i++)
	{
		Const *argument = makeNullConst(spec->input_types[i], -1, InvalidOid);

		call->aggargtypes = lappend_oid(call->aggargtypes, spec->input_types[i]);
		call->args = lappend(call->args,
							 makeTargetEntry((Expr *) argument, (AttrNumber) (i + 1), NULL, false));
	}
	NodeSetTag(&transition->node, T_AggState);
	transition->node.curpertrans = copy_of(&((AggStatePerTransData){.aggref = call}));
	transition->node.curaggcontext = &transition->state_memory;
	transition->node.tmpcontext = &transition->scratch_memory;
	transition->scratch_memory.ecxt_per_tuple_memory =
		AllocSetContextCreate(CurrentMemoryContext, "cubeext transition", ALLOCSET_DEFAULT_SIZES);
}

/* Its states will be in the given context. */
static Transition *
get_transition(const Accumulator *accumulator, MemoryContext states)
{
	Transition *transition = accumulator->private;

	if (unlikely(transition == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(accumulator->context);
		Definition definition = read_definition(accumulator->spec.aggregate);

		transition = palloc0_object(Transition);
		transition->accumulator = accumulator;
		prepare_functions(transition, accumulator->spec, &definition);
		prepare_node(transition, &accumulator->spec);
		unconstify(Accumulator *, accumulator)->private = transition;
		MemoryContextSwitchTo(caller);
	}
	transition->state_memory = (ExprContext){T_ExprContext, .ecxt_per_query_memory = states,
											 .ecxt_per_tuple_memory = states};
	return transition;
}

/* A strict function gives NULL for a NULL. */
static NullableDatum
invoke(Transition *transition, FmgrInfo *function, NullableDatum first, const NullableDatum *rest,
	   int nrest)
{
	LOCAL_FCINFO(call, 1 + MAX_AGGREGATE_INPUTS);
	bool any_null = first.isnull;

	InitFunctionCallInfoData(*call, function, 1 + nrest, transition->accumulator->spec.collation,
							 (Node *) &transition->node, NULL);
	call->args[0] = first;
	for (int i = 0; i < nrest; i++)
	{
		call->args[1 + i] = rest[i];
		any_null |= rest[i].isnull;
	}
	if (function->fn_strict && any_null)
		return (NullableDatum){0, true};

	Datum value = FunctionCallInvoke(call);

	return (NullableDatum){value, call->isnull};
}

/* Makes a value the state, in the states' context. */
static void
keep(const Transition *transition, NullableDatum *state, NullableDatum value)
{
	const ValueType *type = &transition->accumulator->type;

	if (!type->by_value && (value.isnull || state->isnull || value.value != state->value))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(transition->state_memory.ecxt_per_tuple_memory);

		value.value = value.isnull ? 0 : value_copy(type, value.value);
		MemoryContextSwitchTo(caller);
		if (!state->isnull)
			pfree(DatumGetPointer(state->value));
	}
	*state = value;
}

/* Under a strict function the first input is the first state, and a NULL one then stays. */
static void
advance(Transition *transition, NullableDatum *state, bool is_first, const NullableDatum *inputs)
{
	if (is_first)
		keep(transition, state, transition->initial);
	keep(transition, state,
		 is_first && state->isnull && transition->advance.fn_strict
			 ? inputs[0]
			 : invoke(transition, &transition->advance, *state, inputs,
					  transition->accumulator->spec.ninputs));
}

static void
combine_box(Transition *transition, NullableDatum *state, bool is_first, const Box *box)
{
	const ValueType *type = &transition->accumulator->type;
	bool is_internal = type->oid == INTERNALOID;
	bool null_is_empty = transition->combine.fn_strict && !transition->advance.fn_strict;
	NullableDatum input = {box->size ? unbox_value(is_internal ? &varlena : type, box) : 0,
						   box->size == 0};

	if (is_internal)
		input = invoke(transition, &transition->deserialize, input, &(NullableDatum){0}, 1);
	if (!is_internal && (is_first || (null_is_empty && state->isnull)))
		keep(transition, state, input);
	else if (!null_is_empty || !input.isnull)
		keep(transition, state, invoke(transition, &transition->combine, *state, &input, 1));
}

static int64
absorb(void *argument, int64 word, int64 input, StatePool *pool)
{
	Transition *transition = get_transition(argument, pool->context);
	MemoryContext scratch = transition->scratch_memory.ecxt_per_tuple_memory;
	NullableDatum *state = word ? word_pointer(word) : copy_of(&((NullableDatum){0, true}));

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(scratch);
	MemoryContextSwitchTo(scratch);
	if (word_tag(input) == WORD_BOX)
		combine_box(transition, state, word == 0, (const Box *) input);
	else

		advance(transition, state, word == 0, word_pointer(input));
	MemoryContextSwitchTo(pool->context);
	return (int64) state | WORD_OPEN;
}

static const Box *
close_state(void *argument, int64 word, StatePool *pool)
{
	Transition *transition = get_transition(argument, pool->context);
	const ValueType *type = &transition->accumulator->type;
	NullableDatum state = *(NullableDatum *) word_pointer(word);

	CHECK_FOR_INTERRUPTS();
	if (type->oid == INTERNALOID)
		state = invoke(transition, &transition->serialize, state, NULL, 0);
	return state.isnull ? palloc0_object(Box)
						: box_value(type->oid == INTERNALOID ? &varlena : type, state.value);
}

/* With a FILTER, its results follow the arguments. */
static void
load_arguments(const Accumulator *accumulator, const Vector *input, int rows, const int64 **lanes)
{
	bool strict = get_transition(accumulator, NULL)->advance.fn_strict;
	bool filtered = castNode(Aggref, accumulator->argument)->aggfilter != NULL;
	int count = accumulator->spec.ninputs;
	NullableDatum *arguments = palloc_array(NullableDatum, (Size) rows * count);
	int64 *words = palloc_array(int64, rows);

	for (int i = 0; i < rows; i++, arguments += count)
	{
		bool skipped = filtered && !DatumGetBool(input[count].values[i]);

		for (int a = 0; a < count; a++)
		{
			arguments[a] = (NullableDatum){input[a].values[i], vector_is_null(&input[a], i)};
			skipped |= strict && arguments[a].isnull;
		}
		words[i] = skipped ? 0 : (int64) arguments | WORD_INPUT;
	}
	lanes[0] = words;
}

const AccumulatorKind transition_accumulator = {
	1, {LANE_BOX}, load_arguments, .open = &(const OpenMethods){absorb, close_state}};

static FinalFunction *
find_final_function(Transition *transition, Oid aggregate, Oid type)
{
	foreach_ptr(FinalFunction, final, transition->final_functions)
		if (final->aggregate == aggregate)
			return final;

	MemoryContext caller = MemoryContextSwitchTo(transition->accumulator->context);
	AccumulatorSpec spec = transition->accumulator->spec;
	FormData_pg_aggregate row = read_definition(aggregate).row;
	FinalFunction *final = palloc0_object(FinalFunction);
	Expr *call;

	final->aggregate = aggregate;
	final->nargs = 1 + (row.aggfinalextra ? spec.ninputs : 0);
	if (OidIsValid(row.aggfinalfn))
	{
		build_aggregate_finalfn_expr(spec.input_types, final->nargs, spec.type, type,
									 spec.collation, row.aggfinalfn, &call);
		prepare_function(&final->function, call);
	}
	transition->final_functions = lappend(transition->final_functions, final);
	MemoryContextSwitchTo(caller);
	return final;
}

Datum
transition_finish(const Accumulator *accumulator, Oid aggregate, Oid type, const Box *box,
				  bool *isnull)
{
	Transition *transition = get_transition(accumulator, CurrentMemoryContext);
	FinalFunction *final = find_final_function(transition, aggregate, type);
	NullableDatum state = {0, true};
	NullableDatum extras[MAX_AGGREGATE_INPUTS];

	for (int i = 0; i < MAX_AGGREGATE_INPUTS; i++)
		extras[i] = state;
	if (box != NULL)
		combine_box(transition, &state, true, box);
	else
		keep(transition, &state, transition->initial);
	if (OidIsValid(final->function.fn_oid))
		state = invoke(transition, &final->function, state, extras, final->nargs - 1);
	*isnull = state.isnull;
	return state.value;
}
