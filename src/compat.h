/*
 * compat.h
 *	  Everything that depends on the server's major version or on the platform.
 *
 * The Makefile includes this file ahead of every source file.
 */
#ifndef CUBEEXT_COMPAT_H
#define CUBEEXT_COMPAT_H

#include "postgres.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 160000
#error "cubeext needs PostgreSQL 15"
#endif

#if SIZEOF_VOID_P != 8 || !defined(HAVE_INT128)
#error "cubeext needs a 64-bit platform"
#endif

/* Compiles a kernel for AVX2 as well, to be chosen when the library is loaded. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define vectorized __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define vectorized
#endif

/* Typed list loops, as from 17. The outer loop only declares the variable. */
#define compat_foreach(type, var, list, fetch) \
	for (type var = 0, *var##_once = &var; var##_once != NULL; var##_once = NULL) \
		for (ForEachState var##__state = {(list), 0}; \
			 var##__state.i < list_length(var##__state.l) && \
			 (var = fetch(&var##__state.l->elements[var##__state.i]), true); \
			 var##__state.i++)
#define foreach_ptr(type, var, list) compat_foreach(__typeof__(type *), var, list, lfirst)
#define foreach_int(var, list) compat_foreach(int, var, list, lfirst_int)
#define foreach_oid(var, list) compat_foreach(Oid, var, list, lfirst_oid)

/* A copy of a struct in the current memory context. */
#define copy_of(pointer) memcpy(palloc(sizeof(*(pointer))), pointer, sizeof(*(pointer)))

/* From 16 there is one ownership test for all objects, and the type of a file's name changes. */
#define relation_ownercheck(relid, roleid) pg_class_ownercheck(relid, roleid)
#define schema_aclcheck(schema, roleid, mode) pg_namespace_aclcheck(schema, roleid, mode)
#define function_aclcheck(function, roleid, mode) pg_proc_aclcheck(function, roleid, mode)
#define tablespace_aclcheck(space, roleid, mode) pg_tablespace_aclcheck(space, roleid, mode)
#define check_plan_privileges(plan) ExecCheckRTPerms((plan)->rtable, true)
#define RelFileLocator RelFileNode
#define RelationGetLocator(relation) ((relation)->rd_node)
#define RelationHasNewStorage(relation) \
	((relation)->rd_firstRelfilenodeSubid != InvalidSubTransactionId)
#define TU_UpdateIndexes bool
#define relation_set_new_filelocator relation_set_new_filenode

/* From 17 a backend's slot has another name and starts at zero. */
#define MyProcNumber (MyBackendId - 1)
#define MyLocalTransactionId (MyProc->lxid)

#endif
