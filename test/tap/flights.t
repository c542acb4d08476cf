#!/usr/bin/perl
# Real data, with orphans and NULLs: the nycflights13 tables, if FLIGHTS_DATA has them.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node);

plan skip_all => 'the flights data are not there' unless -f 'flights/load.sql';

my $node = start_node('main', 'shared_buffers = 128MB', 'autovacuum = off', 'max_parallel_workers_per_gather = 0');
$node->safe_psql('postgres', "\\cd flights\n\\i load.sql");
$node->safe_psql('postgres', <<'SQL');
CREATE CUBE flights_cube
	FROM flights f JOIN airlines l ON l.carrier = f.carrier
		LEFT JOIN airports d ON d.faa = f.dest LEFT JOIN planes p ON p.tailnum = f.tailnum
	DIMENSIONS (flight_date, hour, origin, f.carrier, dest, manufacturer, engines,
		l.name AS airline, d.name AS airport, tzone)
	MEASURES (avg(distance), avg(dep_delay), avg(arr_delay), avg(air_time), min(dep_delay), max(dep_delay),
		min(arr_delay), max(arr_delay), min(air_time), count(f.tailnum));
SQL

# A query's sorted rows, and whether it touched a page of the table flights.
sub run
{
	my ($query, $rewrite) = @_;
	my @lines = split /\n/x, $node->safe_psql('postgres', <<"SQL");
BEGIN; SET LOCAL cubeext.rewrite = $rewrite;
$query;
SELECT pg_stat_get_xact_blocks_fetched('flights'::regclass);
SQL
	my $pages = pop @lines;

	return ([ sort @lines ], $pages > 0);
}

# Every way to join or leave out the three lookups.
my @lookups = (
	[ 'airlines l ON l.carrier = f.carrier', 'l.name' ],
	[ 'airports d ON d.faa = f.dest', 'tzone' ],
	[ 'planes p ON p.tailnum = f.tailnum', 'engines' ]);
for my $choice (0 .. 26)
{
	my ($from, $keys) = ('flights f', 'origin');

	for my $n (0 .. 2)
	{
		my $join = (undef, 'JOIN', 'LEFT JOIN')[ $choice / 3**$n % 3 ] or next;
		$from .= " $join $lookups[$n][0]";
		$keys .= ", $lookups[$n][1]";
	}
	my $query = "SELECT $keys, count(*), count(f.tailnum), sum(distance), avg(arr_delay), min(air_time) "
	  . "FROM $from WHERE hour >= 6 GROUP BY $keys";
	is_deeply([ run($query, 'on') ], [ (run($query, 'off'))[0], !1 ], $from);
}

my $from_cube = 0;
for my $query (split /;\s*\n/x, slurp_file('flights/queries.sql'))
{
	my ($rows, $read_flights) = run($query, 'on');

	is_deeply($rows, (run($query, 'off'))[0], $query =~ /--[ ](.*)/x);
	$from_cube += !$read_flights;
}
cmp_ok($from_cube, '>=', 30, "$from_cube of the BI queries read no row of flights");

done_testing();
