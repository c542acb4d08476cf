/*
 * roll_up.c
 *	  cubeext.roll_up(state, recipe, result): finishes a CubeScan's partial states above it.
 *
 * States and recipes are of type cubeext.state, of which SQL cannot make a value.
 */
#include "postgres.h"

#include "aggregate/measure.h"

/* The type is aligned for doubles and never toasted, so the box can be read in place. */
#define STATE_HEADER MAXALIGN(VARHDRSZ)

typedef struct Recipe
{
	int32 varlena_header;
	Measure measure;
	AccumulatorSpec spec;
} Recipe;

typedef struct Roller
{
	StateLayout *layout;
	Measure measure;
} Roller;

typedef struct RolledGroup
{
	int64 state;
	StatePool pool;
} RolledGroup;

Datum
roll_up_state(const Box *box)
{
	Size size = STATE_HEADER + sizeof(Box) + box->size;
	char *state = palloc(size);

	memset(state, 0, STATE_HEADER);
	SET_VARSIZE(state, size);
	memcpy(state + STATE_HEADER, box, size - STATE_HEADER);
	return PointerGetDatum(state);
}

Datum
roll_up_recipe(const StateLayout *layout, Measure measure)
{
	Recipe *recipe = palloc0_object(Recipe);

	SET_VARSIZE(recipe, sizeof(Recipe));
	recipe->measure = measure;
	recipe->measure.value = 1;
	recipe->spec = layout_accumulator(layout, measure.value)->spec;
	return PointerGetDatum(recipe);
}

static void
refuse_call(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("only the planner may use cubeext.roll_up() and cubeext.state"));
}

/* The final function gets no arguments, so both read the recipe from the call. */
static const Roller *
get_roller(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra != NULL)
		return fcinfo->flinfo->fn_extra;

	const Aggref *call = AggGetAggref(fcinfo);
	const Const *constant = call && list_length(call->args) == 3
								? (Const *) lsecond_node(TargetEntry, call->args)->expr
								: NULL;

	if (constant == NULL || !IsA(constant, Const) || constant->constisnull)
		refuse_call();

	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	const Recipe *recipe = (Recipe *) DatumGetPointer(constant->constvalue);
	Roller *roller = copy_of(&((Roller){layout_create(), recipe->measure}));

	layout_add_accumulator(roller->layout, &recipe->spec, NULL);
	MemoryContextSwitchTo(caller);
	return fcinfo->flinfo->fn_extra = roller;
}

PG_FUNCTION_INFO_V1(cubeext_roll_up_step);

Datum
cubeext_roll_up_step(PG_FUNCTION_ARGS)
{
	const Roller *roller = get_roller(fcinfo);
	RolledGroup *group = PG_ARGISNULL(0) ? NULL : (RolledGroup *) PG_GETARG_POINTER(0);
	int64 box = PG_ARGISNULL(1) ? 0 : (int64) (PG_GETARG_POINTER(1) + STATE_HEADER);

	if (group == NULL)
	{
		MemoryContext context;

		AggCheckCallContext(fcinfo, &context);
		group = MemoryContextAlloc(context, sizeof(RolledGroup));
		*group = (RolledGroup){0, {context}};
	}
	lane_combine(&roller->layout->lanes[1], &group->state, zero_codes, &box, 1, &group->pool);
	PG_RETURN_POINTER(group);
}

PG_FUNCTION_INFO_V1(cubeext_roll_up_final);

Datum
cubeext_roll_up_final(PG_FUNCTION_ARGS)
{
	const Roller *roller = get_roller(fcinfo);
	RolledGroup *group = PG_ARGISNULL(0) ? &(RolledGroup){0} : (RolledGroup *) PG_GETARG_POINTER(0);
	int64 state = group->state;

	lane_close(&roller->layout->lanes[1], &state, 1, &group->pool);
	return measure_finish(roller->layout, roller->measure,
						  &(Batch){1, NULL, (const int64 *[]){NULL, &state}}, 0, &fcinfo->isnull);
}

PG_FUNCTION_INFO_V1(cubeext_state_in);

Datum
cubeext_state_in(PG_FUNCTION_ARGS)
{
	refuse_call();
	PG_RETURN_NULL();
}
