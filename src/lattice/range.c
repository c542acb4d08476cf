/*
 * range.c
 *	  Sets of ranges, and positions as values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "lattice/range.h"

List *
ranges_add(List *ranges, Range range)
{
	int at = list_length(ranges);

	if (range_is_empty(range))
		return ranges;
	for (; at > 0 && ((Range *) list_nth(ranges, at - 1))->end >= range.start; at--)
	{
		const Range *other = list_nth(ranges, at - 1);

		if (other->start > range.end)
			continue;
		range = range_hull(range, *other);
		ranges = list_delete_nth_cell(ranges, at - 1);
	}
	return list_insert_nth(ranges, at, copy_of(&range));
}

bool
is_position_type(Oid type)
{
	return is_time_type(type) || type == INT2OID || type == INT4OID || type == INT8OID;
}

static Range
storable_positions(Oid type)
{
	Position end = (Position) 1 << (type == INT2OID						 ? 15
									: type == INT4OID || type == DATEOID ? 31
																		 : 63);

	return (Range){-end, end};
}

Range
finite_positions(Oid type)
{
	if (type == DATEOID)
		return (Range){DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE,
					   DATE_END_JULIAN - POSTGRES_EPOCH_JDATE};
	return is_time_type(type) ? (Range){MIN_TIMESTAMP, END_TIMESTAMP} : storable_positions(type);
}

bool
position_as_bound(Oid type, Position position, Datum *value)
{
	Range storable = storable_positions(type);
	Range finite = finite_positions(type);

	*value = Int64GetDatum(
		(int64) (position >= finite.end ? storable.end - 1 : Max(position, finite.start)));
	return position > storable.start && position < storable.end;
}
