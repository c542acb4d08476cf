/*
 * estimate.c
 *	  How much a CubeScan will read and give.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "rewrite/match.h"
#include "scan/code_expr.h"

/* What a distinct value of a computed key takes in memory, with its slot. */
#define KEY_VALUE_BYTES 96

/* Segments mostly share the values of a dimension that has fewer. */
#define MANY_VALUES 16384

/* A smaller cuboid is scanned in less time than it takes to plan the query without it. */
#define LARGE_CUBOID_ROWS 100000

/* Conditions on codes are not estimated; this stands in for each. */
#define FILTER_SELECTIVITY 0.33

/* The values of a column in any one piece, and in the others that the largest may lack. */
static void
count_values(const Reading *reading, int column, double *largest, double *others)
{
	*largest = *others = 0;
	foreach_ptr(Piece, piece, reading->pieces)
	{
		double size = dictionary_size(&piece->open.segment->keys[piece->keys[column]].dictionary);

		*largest = Max(*largest, size);
		*others += foreach_current_index(piece) > 0 ? size : 0;
	}
}

static double
count_combinations(const Match *match, const Reading *reading, List *columns)
{
	double product = 1;
	double largest;
	double others;

	foreach_int(column, columns)
	{
		count_values(reading, column, &largest, &others);
		product *= largest;
	}
	return Min(product, match->request.scanned_rows);
}

void
estimate_rows(Match *match, const Reading *reading)
{
	ScanRequest *request = &match->request;
	List *grouped = code_columns((Expr *) request->keys);
	double key_values = 0;
	double largest;
	double others;

	foreach_ptr(Piece, piece, reading->pieces)
		request->scanned_rows += (double) piece_rows(piece);
	foreach_ptr(Expr, key, request->keys)
		key_values += count_combinations(match, reading, code_columns(key));
	foreach_ptr(ScanColumn, column, match->columns)
		if (column->kind == COLUMN_GROUPED)
		{
			grouped = list_append_unique_int(grouped, foreach_current_index(column));
			count_values(reading, foreach_current_index(column), &largest, &others);
			key_values += largest > MANY_VALUES ? others : 0;
		}
	match->needs_rollup |= key_values * KEY_VALUE_BYTES > work_mem * 1024.0 / 2;
	request->output_rows =
		match->header->repeats ? (double) reading->fact_rows : request->scanned_rows;
	for (int i = 0; i < list_length(match->filters); i++)
		request->output_rows *= FILTER_SELECTIVITY;
	if (!match->header->repeats)
		request->output_rows =
			Min(request->output_rows, count_combinations(match, reading, grouped));
	request->output_rows = clamp_row_est(request->output_rows);
}

bool
match_rivals_index(const Match *match)
{
	if (match->request.scanned_rows < LARGE_CUBOID_ROWS)
		return false;

	Relation facts = table_open(match->cube->tables[0].relid, NoLock);
	List *indexes = RelationGetIndexList(facts);
	Bitmapset *columns = NULL;

	table_close(facts, NoLock);
	foreach_member(key, indexes ? match->dimensions : 0)
		pull_varattnos((Node *) match->cube->keys[key].expression, 1, &columns);
	foreach_oid(index, indexes)
	{
		HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

		if (HeapTupleIsValid(tuple) &&
			bms_is_member(((Form_pg_index) GETSTRUCT(tuple))->indkey.values[0] -
							  FirstLowInvalidHeapAttributeNumber,
						  columns))
			return true;
	}
	return false;
}
