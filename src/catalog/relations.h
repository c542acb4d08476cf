/*
 * relations.h
 *	  Names, owners and dependents, from the server's catalogs.
 */
#ifndef CUBEEXT_RELATIONS_H
#define CUBEEXT_RELATIONS_H

#include "nodes/pg_list.h"

extern char *cube_name(Oid oid);
extern List *relation_dependents(Oid relid); /* its rows of pg_depend */
extern void check_cube_ownership(Oid oid);	 /* passes if it is gone */
extern Oid relation_owner(Oid relid);		 /* invalid if it is gone */

#endif
