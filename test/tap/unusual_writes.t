#!/usr/bin/perl
# Rows that come by logical replication, and tables that outlive a crash or a transaction ID epoch.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node answer_is_from);

my $tables = <<'SQL';
CREATE TABLE cust (cust_id integer PRIMARY KEY, segment text);
CREATE TABLE sales (id integer PRIMARY KEY, cust_id integer, region text, amount numeric);
INSERT INTO cust SELECT i, 'segment ' || i % 3 FROM generate_series(1, 9) i;
SQL
my $insert = q{INSERT INTO sales SELECT i, i % 10, 'region ' || i % 7, i * 0.25 FROM generate_series};

my $publisher = PostgreSQL::Test::Cluster->new('publisher');
$publisher->init(allows_streaming => 'logical');
$publisher->start;
$publisher->safe_psql('postgres', "$tables $insert(1, 5000) i; CREATE PUBLICATION everything FOR TABLE sales");

my $node = start_node('subscriber', 'wal_level = logical', 'max_wal_senders = 4', 'autovacuum = off');
my $source = $publisher->connstr('postgres') =~ s/'//gxr;
$node->safe_psql('postgres', <<"SQL");
$tables
CREATE CUBE c FROM sales LEFT JOIN cust USING (cust_id) DIMENSIONS (region, segment) MEASURES (sum(amount))
	SEGMENT BY id EVERY 1000;
CREATE SUBSCRIPTION feed CONNECTION '$source' PUBLICATION everything;
SQL
$node->wait_for_subscription_sync($publisher, 'feed');
is($node->safe_psql('postgres', 'SELECT pending_changes FROM cubeext.cubes'), '5000', 'the first sync is logged');
answer_is_from($node, 'cube', 'after the first sync');

for my $change (
	"$insert(6001, 6100) i",
	q{UPDATE sales SET region = 'moved' WHERE id % 100 = 0},
	'DELETE FROM sales WHERE id < 1500',
	"TRUNCATE sales; $insert(1, 300) i")
{
	$node->safe_psql('postgres', 'REFRESH CUBE c');
	$publisher->safe_psql('postgres', $change);
	$publisher->wait_for_catchup('feed');
	answer_is_from($node, 'cube', 'replicated ' . substr $change, 0, 8);
}
$node->safe_psql('postgres', 'DROP SUBSCRIPTION feed');

# Changes are pending throughout.
$node->safe_psql('postgres', 'UPDATE pg_database SET datallowconn = true');
$node->command_ok([qw(vacuumdb --all --freeze)], 'freeze');
answer_is_from($node, 'cube', 'after freezing');
$node->stop;
command_ok([ 'pg_resetwal', '--epoch=7', $node->data_dir ], 'a new epoch');
$node->start;
$node->safe_psql('postgres', 'DELETE FROM sales WHERE id < 10');
answer_is_from($node, 'cube', 'in a new epoch');
$node->safe_psql('postgres', 'REFRESH CUBE c');
answer_is_from($node, 'cube', 'refreshed in it');

$node->safe_psql('postgres', 'ALTER TABLE sales SET UNLOGGED');
$node->stop('immediate');
$node->start;
$node->safe_psql('postgres', "ALTER TABLE sales SET LOGGED; $insert(1, 20) i");
answer_is_from($node, 'tables', 'emptied by a crash');
$node->safe_psql('postgres', 'REFRESH CUBE c');
answer_is_from($node, 'cube', 'and refreshed');

done_testing();
