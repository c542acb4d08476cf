/*
 * extension.h
 *	  The extension's own objects in this database.
 *
 * Its catalogs, segments and logs are all materialized views and members of
 * the extension. So they are neither published nor dumped, and SQL cannot
 * write to them.
 */
#ifndef CUBEEXT_EXTENSION_H
#define CUBEEXT_EXTENSION_H

#include "access/tupdesc.h"

#define EXTENSION_NAME "cubeext"

/* The library works with the SQL objects of this version, and of those that add a third number. */
#define EXTENSION_SERIES "0.1"

typedef struct ExtensionObjects
{
	Oid extension;
	Oid schema;
	Oid manifests;
	Oid manifest_index;
	Oid block_catalog;
	Oid capture_function;
	Oid scan_function;
} ExtensionObjects;

/* The library is preloaded for every database; most do not have a version that it works with. */
extern bool extension_installed(void);

/* Raises an error unless it is installed. */
extern const ExtensionObjects *extension_objects(void);

/*
 * The same for any version. Changes to the tables must be noticed also between an upgrade of the
 * library and ALTER EXTENSION UPDATE, so every version keeps the schema and the capture function.
 */
extern bool extension_present(void);
extern const ExtensionObjects *extension_lasting_objects(void);

/* Makes every session look the objects up again, once this transaction commits. */
extern void extension_invalidate(void);

extern Oid extension_owner(void);

/* Of any extension; NULL if it is gone. */
extern char *extension_version(Oid extension);

/* For those that few statements need. */
extern Oid extension_type(const char *name);
extern Oid extension_relation(const char *name);
extern Oid extension_function(const char *name);

/* The columns must be of built-in types: dropping any other would drop the extension. */
extern Oid member_relation_create(const char *name, TupleDesc columns, const char *access_method,
								  Oid tablespace, Oid owner);
extern void member_relation_drop(Oid relid);

#endif
