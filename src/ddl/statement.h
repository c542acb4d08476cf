/*
 * statement.h
 *	  Cube statements, parsed but not yet checked against the catalogs.
 */
#ifndef CUBEEXT_STATEMENT_H
#define CUBEEXT_STATEMENT_H

#include "storage/lockdefs.h"

#include "catalog/cube.h"
#include "ddl/tokens.h"

typedef enum StatementKind
{
	CREATE_CUBE,
	REFRESH_CUBE,
	DROP_CUBE,
	ALTER_CUBE_VIEW, /* RENAME, SET SCHEMA, OWNER */
	ALTER_CUBE_ADD_DIMENSION,
	ALTER_CUBE_DROP_DIMENSION,
	ALTER_CUBE_ADD_MEASURE,
	ALTER_CUBE_DROP_MEASURE,
	ALTER_CUBE_ADD_CUBOID,
	ALTER_CUBE_DROP_CUBOID,
	ALTER_CUBE_SET_GROUPS,
	ALTER_CUBE_SET_OPTIONS,
	ALTER_CUBE_RESET_OPTIONS,
	ALTER_CUBE_OPTIMIZE,
	ALTER_CUBE_MERGE,
	ALTER_CUBE_DROP_SEGMENTS,
	ALTER_CUBE_ENABLE,
	ALTER_CUBE_DISABLE
} StatementKind;

/* These name dimensions by lists of Token. */
typedef struct ItemClause
{
	GroupItemKind kind;
	List *names;
} ItemClause;

typedef struct GroupClause
{
	List *items;
	int max_dimensions;
} GroupClause;

typedef struct CubeStatement
{
	StatementKind kind;
	ParseState *parse;
	RangeVar *name; /* for DROP, the first */

	bool replace;
	bool if_not_exists;
	bool no_data;
	bool full;
	Node *from; /* the bounds of a range, or NULL */
	Node *to;
	Node *view_statement; /* DROP VIEW or ALTER VIEW, where that does the work */

	SelectStmt *model;
	List *dimensions; /* ResTargets */
	DimSet derived;
	List *measures; /* ResTargets */
	List *groups;
	List *added_cuboids;
	List *dropped_cuboids;
	Node *segment_column;
	const char *every;
	List *options;
	const Token *member; /* the dimension or measure to drop */
} CubeStatement;

/* grammar.c */
extern CubeStatement *statement_parse(const char *text);
extern const char *statement_tag(const CubeStatement *statement);

/* commands.c */
extern void statement_execute(CubeStatement *statement);

/* Runs a function on the statement in a string, with error positions pointing into that string. */
extern void with_statement(const char *text,
						   void (*function)(CubeStatement *statement, void *argument),
						   void *argument);

/* The error context callback that does so. */
extern void point_into_statement(void *text);

/* Locks a cube that the current user owns. */
extern Oid lock_owned_cube(RangeVar *name, LOCKMODE mode, bool missing_ok, ParseState *parse);
extern void run_utility(Node *statement, const char *text);

/* bounds.c */
extern Range statement_range(const CubeStatement *statement, const Cube *cube);

/* create.c, alter.c */
extern Oid create_cube(CubeStatement *statement); /* invalid if there was nothing to do */
extern void alter_cube(CubeStatement *statement);

/* Puts what the logged queries need into a locked cube's design. False if there are none. */
extern bool adopt_demands(Oid oid, ParseState *parse);

/* draft.c: a definition on its way into the catalogs. */

typedef struct Draft
{
	SelectStmt *model;
	List *dimensions; /* ResTargets, all named */
	List *measures;
	CubeDesign *design;
	ParseState *parse;
	bool model_is_typed; /* its locations are in the statement */
	Oid owner;			 /* of the stored cube that it comes from, if it does */
} Draft;

extern Draft *draft_from_statement(const CubeStatement *statement);
extern Draft *draft_from_cube(const Cube *cube, ParseState *parse);
extern void draft_add_column(Draft *draft, ResTarget *column, bool is_measure);
extern int draft_find_column(const Draft *draft, const Token *name, bool is_measure);
extern DimSet draft_cuboid(const Draft *draft, List *names);
extern void draft_set_groups(Draft *draft, List *groups);
extern SelectStmt *draft_select(const Draft *draft);

/* As the owner, if it has one: reading a constant runs the constraints of any domain in it. */
extern Query *draft_analyze(const Draft *draft);

/* alter.c. For the kinds of ALTER CUBE that change dimensions, measures, rules or options. */
extern void draft_change(Draft *draft, const CubeStatement *statement);

/* Raises an error unless the current user may define this cube. */
extern Cube *draft_check(Draft *draft);

/* view.c */
extern void view_hook_init(void);
extern char *view_text(Oid view, bool pretty);

/* These need the view locked exclusively; a label alone needs the maintenance lock. */
extern Oid view_create(RangeVar *name, const Draft *draft);
extern void view_replace(Oid view, const Draft *draft);
extern void view_set_design(Oid view, const CubeDesign *design);

/* bare.c, utility.c */
extern void bare_statements_init(void);
extern void utility_hooks_init(void);

/* definition.c. Clauses of a CREATE CUBE, each after the separator; and how it ends. */
extern void append_groups(StringInfo out, const Cube *cube, List *groups, const char *separator);
extern void append_cuboids(StringInfo out, const Cube *cube, const char *keyword,
						   const DimSets *cuboids);
extern void append_every_and_options(StringInfo out, const char *every, List *options);

#endif
