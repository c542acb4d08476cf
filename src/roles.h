/*
 * roles.h
 *	  Does work for another role, whose code must not get the caller's rights.
 */
#ifndef CUBEEXT_ROLES_H
#define CUBEEXT_ROLES_H

typedef struct Caller
{
	Oid role;
	int security;
	int nest_level;
} Caller;

/* Starts a restricted operation, and a GUC nest level. An error ends both. */
extern Caller act_as_role(Oid role);

/* Also undoes whatever has been set since. */
extern void return_to_caller(Caller caller);

/* The same start, but names keep the schemas that they have for the caller, "$user" included. */
extern Caller act_as_role_in_same_path(Oid role);

#endif
