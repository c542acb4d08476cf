/*
 * guarded.c
 *	  A subtransaction that catches errors.
 */
#include "postgres.h"

#include "access/xact.h"
#include "optimizer/optimizer.h"
#include "utils/resowner.h"

#include "guarded.h"

bool
error_is_circumstantial(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_SYSTEM_ERROR ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

static ErrorData *
run_in_subtransaction(void (*function)(void *argument), void *argument, bool commit)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		function(argument);
		if (commit)
			ReleaseCurrentSubTransaction();
		else
			RollbackAndReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error != NULL && error_is_circumstantial(error))
		ReThrowError(error);
	return error;
}

ErrorData *
run_guarded(void (*function)(void *argument), void *argument)
{
	return run_in_subtransaction(function, argument, true);
}

ErrorData *
run_and_roll_back(void (*function)(void *argument), void *argument)
{
	return run_in_subtransaction(function, argument, false);
}

static void
fold(void *expression)
{
	*(Node **) expression = eval_const_expressions(NULL, *(Node **) expression);
}

Node *
fold_guarded(Node *expression)
{
	if (expression != NULL && !IsA(expression, Const) && !IsInParallelMode())
		run_guarded(fold, &expression);
	return expression;
}
