/*
 * design.h
 *	  The part of a cube's definition that its view cannot say.
 *
 * It is kept as JSON in the view's security label, which follows the view
 * through dumps, upgrades and drops. Dimensions are given by position.
 */
#ifndef CUBEEXT_DESIGN_H
#define CUBEEXT_DESIGN_H

#include "parser/parse_node.h"

#include "lattice/rules.h"

#define LABEL_PROVIDER "cubeext"
#define MAX_NAMED_CUBOIDS 4096

typedef enum BuildAlgorithm
{
	ALGORITHM_AUTO,
	ALGORITHM_LAYERED,
	ALGORITHM_FAST,
	ALGORITHM_DERIVED /* no option: a segment that was made from the one before */
} BuildAlgorithm;

typedef struct CubeOptions
{
	bool all_cuboids;
	int64 budget; /* in bytes, or -1 for the default */
	bool base_cuboid;
	BuildAlgorithm algorithm;
	const char *tablespace; /* or NULL */
	const char *timezone;	/* or NULL */
} CubeOptions;

typedef struct CubeDesign
{
	List *groups;
	DimSet derived;
	DimSets added; /* cuboids named by the user */
	DimSets dropped;
	List *options; /* DefElems with String arguments */
	bool disabled;
} CubeDesign;

extern char *design_to_label(const CubeDesign *design);

/* Raises an error for anything that design_to_label() could not have written. */
extern CubeDesign *design_from_label(const char *label);

/* Every dimension that the design mentions. */
extern DimSet design_dimensions(const CubeDesign *design);

/* options.c. Raises an error for a bad name or value; "parse" may be NULL. */
extern CubeOptions options_parse(List *list, ParseState *parse);
extern void option_check_name(const DefElem *option, ParseState *parse);
extern bool timezone_is_current(const char *name);
extern List *options_without(List *options, const char *name);

#endif
