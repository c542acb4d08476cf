#!/usr/bin/perl
# Wherever memory runs out, in the server's allocations or a library's, that is a plain error.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node session answer_is_from);

my $node = start_node('main', 'max_parallel_workers_per_gather = 0', 'autovacuum = off', 'jit = off');
my $query = 'SELECT shop % 2, count(DISTINCT item) FROM sales GROUP BY 1 ORDER BY 1';

# Items lie far apart, so that their bitmaps are many small allocations.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE sales AS SELECT shop, block * 65536 + shop * 20 + i * 2 AS item
	FROM generate_series(0, 3) shop, generate_series(0, 9999) block, generate_series(1, 5) i;
CREATE CUBE c FROM sales DIMENSIONS (shop) MEASURES (count(DISTINCT item));
SQL
answer_is_from($node, 'cube', 'with ample memory', query => $query);

my $expected = $node->safe_psql('postgres', $query);
my %outcomes;

for (my $spare = 0; $spare < 64 * 1024 && !$outcomes{$expected}; $spare += 256)
{
	my $session = session($node, 'SET cubeext.rewrite = require; SELECT count(*) FROM sales');
	my $pid = $session->query_safe('SELECT pg_backend_pid()');
	my ($kilobytes) = slurp_file("/proc/$pid/status") =~ /VmData:\s+(\d+)/x;

	system_or_bail('prlimit', '--data=' . 1024 * ($kilobytes + $spare), '--pid', $pid);

	my $rows = $session->query($query);

	$outcomes{ $session->{stderr} =~ /ERROR:\s+(.*)/x ? $1 : $rows }++;
	$session->quit;
}
is_deeply([ sort keys %outcomes ], [ $expected, 'out of memory' ], 'with little, the answer or an honest error');

done_testing();
