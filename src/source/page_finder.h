/*
 * page_finder.h
 *	  Which pages of the fact table can have rows in some ranges of the segment column.
 */
#ifndef CUBEEXT_PAGE_FINDER_H
#define CUBEEXT_PAGE_FINDER_H

#include "nodes/pg_list.h"

#include "catalog/cube.h"
#include "source/slicer.h"

/* PageRanges, in order. Partition bounds rule leaves out, and a B-tree or BRIN index pages. */
extern List *find_pages(const Cube *cube, const Slicing *slicing);

/* Some of those pages, spread evenly, with the last of each range. */
extern List *sample_pages(List *ranges, uint64 wanted);
extern uint64 count_pages(List *ranges);

#endif
