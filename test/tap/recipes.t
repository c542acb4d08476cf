#!/usr/bin/perl
# The examples of docs/freshness.md, as they stand there, with pg_cron in both its modes.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node answer_is_from);

plan skip_all => 'this server has no pg_cron'
  unless -f ((run_command([qw(pg_config --sharedir)]))[0] . '/extension/pg_cron.control');

my ($create, $backfill, $schedule, $dbt_model) = slurp_file('docs/freshness.md') =~ /^```sql\n(.*?)^```/gmsx;
my $by_city = 'SELECT city, sum(amount) FROM orders JOIN stores ON stores.id = store_id GROUP BY 1 ORDER BY 1';

sub start_with_cron
{
	my ($workers) = @_;
	my $node = start_node("workers_$workers", q{shared_preload_libraries = 'cubeext, pg_cron'},
		'max_worker_processes = 16', "cron.use_background_workers = $workers");

	$node->append_conf('postgresql.conf', q{cron.host = '} . $node->host . q{'});
	$node->restart;
	$node->safe_psql('postgres', <<"SQL");
CREATE EXTENSION pg_cron;
CREATE TABLE stores AS SELECT id, 'city ' || id AS city FROM generate_series(0, 4) id;
CREATE TABLE orders AS SELECT now() - n * interval '5 hours' AS placed_at, n % 5 AS store_id, n AS amount
	FROM generate_series(1, 3000) n;
$create
$schedule
INSERT INTO orders VALUES (now(), 1, 1);
SQL
	return $node;
}

# Both wait for the same minute to begin.
my %nodes = map { $_ => start_with_cron($_) } qw(off on);
my $node = $nodes{off};

$node->safe_psql('postgres', $backfill);
is($node->safe_psql('postgres', q{SELECT state FROM cubeext.cubes WHERE cube = 'history'::regclass}),
	'ready', 'the backfill is complete');

# What dbt does for a table model, in one transaction, with the old table dropped afterwards.
my ($hook, $select) = $dbt_model =~ /post_hook=\["(.*)"\]\)[ ]\}\}(.*)/sx;
$hook =~ s/\{\{[ ]this[ ]\}\}/daily/x;
for my $run (1, 2)
{
	my $job = $node->safe_psql('postgres', <<"SQL");
BEGIN;
CREATE TABLE daily_new AS $select;
ALTER TABLE IF EXISTS daily RENAME TO daily_old;
ALTER TABLE daily_new RENAME TO daily;
$hook;
COMMIT;
DROP TABLE IF EXISTS daily_old CASCADE;
SQL
	$node->safe_psql('postgres', "SELECT cubeext.wait($job)");
	answer_is_from($node, 'cube', "dbt run $run", query => 'SELECT city, sum(amount) FROM daily GROUP BY 1 ORDER BY 1');
}

for my $workers (qw(off on))
{
	$node = $nodes{$workers};
	ok($node->poll_query_until('postgres', q{SELECT bool_or(status = 'succeeded') FROM cron.job_run_details}),
		"pg_cron runs the refresh, with background workers $workers");
	is($node->safe_psql('postgres', q{SELECT pending_changes FROM cubeext.cubes WHERE cube = 'sales'::regclass}),
		'0', 'and the change is folded in');
	answer_is_from($node, 'cube', "background workers $workers", query => $by_city);
}

done_testing();
