#!/usr/bin/perl
# A bare statement behaves like any other, or is refused.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node create_sales session leftovers);

my $node = start_node('main', 'log_statement = ddl');
create_sales($node);

my ($status, $out, $err) = $node->psql('postgres', "\\set QUIET off\nREFRESH CUBE c;");
is("$out$err", 'REFRESH CUBE', 'it has a command tag, and no error');
my $log = slurp_file($node->logfile);
like($log, qr/statement:[ ]REFRESH[ ]CUBE[ ]c/x, 'it is logged as DDL');
unlike($log, qr/syntax[ ]error/x, 'its syntax error is not');

my $gate = session($node, 'SELECT pg_advisory_lock(1)');
($status, $out, $err) = $node->psql('postgres',
	"SET maintenance_work_mem = '1MB'; SET statement_timeout = '1s'; REFRESH CUBE c FULL;");
like($err, qr/statement[ ]timeout/x, 'it obeys statement_timeout');
is(leftovers($node), 0, 'and leaves nothing');
$gate->quit;

for my $protocol (qw(extended prepared))
{
	$node->pgbench("--no-vacuum --transactions=1 --protocol=$protocol", 2, [], [qr/HINT:.*cubeext[.]execute/x],
		"the $protocol protocol gets a hint", { "bare_$protocol" => 'DROP CUBE c' });
}
($status, $out, $err) = $node->psql('postgres', 'SET update_process_title = off; DROP CUBE c;');
like($err, qr/HINT:.*cubeext[.]execute/x, 'so does a session whose protocol is unknown');
is($node->safe_psql('postgres', 'SELECT count(*) FROM cubeext.cubes'), 1, 'none of them has run');

done_testing();
