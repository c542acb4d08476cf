#!/usr/bin/perl
# Point-in-time recovery, and crashes under wal_level = minimal, where new segments skip the WAL.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node answer_is_from session $QUERY);

sub is_whole
{
	my ($node, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	answer_is_from($node, 'cube', $name);
	is($node->safe_psql('postgres', q{SELECT * FROM cubeext.verify('c')}), q{}, "$name: every cuboid is whole");
	return;
}

# Returns a session that has built new segments, and has not committed.
sub unfinished_build
{
	my ($node) = @_;
	return session($node, q{BEGIN; SELECT cubeext.execute('REFRESH CUBE c FULL')});
}

sub create_sales
{
	my ($node) = @_;

	$node->safe_psql('postgres', <<'SQL');
CREATE TABLE cust AS SELECT i AS cust_id, 'segment ' || i % 3 AS segment FROM generate_series(1, 50) i;
CREATE TABLE sales WITH (parallel_workers = 2) AS
SELECT i AS id, i % 60 AS cust_id, 'region ' || i % 7 AS region, hashint4(i) * 0.25 AS amount FROM generate_series(1, 5000) i;
CREATE CUBE c FROM sales LEFT JOIN cust USING (cust_id) DIMENSIONS (region, segment, id) MEASURES (sum(amount))
	AGGREGATION GROUP (region, segment) WITH (cuboids = all);
SQL
	return;
}

my $source = start_node('source', 'wal_level = replica', 'max_wal_senders = 4', 'cubeext.refresh_interval = 20ms');
$source->enable_archiving;
$source->restart;
$source->backup('base');
my %answers;

sub restore_point
{
	my ($name, $sql) = @_;

	$source->safe_psql('postgres', $sql);
	$answers{$name} = $source->safe_psql('postgres', "SET cubeext.rewrite = off; $QUERY");
	$source->safe_psql('postgres', "SELECT pg_create_restore_point('$name')");
	return;
}

create_sales($source);
restore_point('pending', 'UPDATE sales SET amount = 1 WHERE id < 50');
my $build = unfinished_build($source);
restore_point('building', 'DELETE FROM sales WHERE id < 20');
$build->query_safe('COMMIT');
$build->quit;
$source->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_class WHERE relname ~ '^segment_\d'});
restore_point('layered', "INSERT INTO sales VALUES (1, 1, 'new', 1);\nREFRESH CUBE c;");
$source->safe_psql('postgres', 'DROP CUBE c');
my $last_file = $source->safe_psql('postgres', 'SELECT pg_walfile_name(pg_switch_wal())');
$source->poll_query_until('postgres', "SELECT last_archived_wal >= '$last_file' FROM pg_stat_archiver");
$source->stop;

for my $point (sort keys %answers)
{
	my $node = PostgreSQL::Test::Cluster->new($point);

	$node->init_from_backup($source, 'base', has_restoring => 1, standby => 0);
	$node->append_conf('postgresql.conf', "recovery_target_name = $point\nrecovery_target_action = promote\narchive_mode = off");
	$node->start;
	$node->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()');
	is($node->safe_psql('postgres', $QUERY), $answers{$point}, "$point: the answer of that time");
	is_whole($node, $point);
	$node->safe_psql('postgres', "DELETE FROM sales WHERE id < 100;\nREFRESH CUBE c;\nDELETE FROM sales WHERE id < 200;");
	answer_is_from($node, 'cube', "$point, written to and refreshed");
	$node->stop;
}

# At commit, a file under wal_skip_threshold is logged after all, and a larger one is synced.
my $node = start_node('minimal', 'wal_level = minimal', 'allow_in_place_tablespaces = on', 'cubeext.refresh_interval = 1h');
create_sales($node);
$node->safe_psql('postgres', q{CREATE TABLESPACE other LOCATION ''});
my $each_segment = 'FROM cubeext.segments \gexec';

for my $step (
	[ 'a parallel build, synced', 0, 'REFRESH CUBE c FULL' ],
	[ 'a parallel build, logged', '1GB', 'REFRESH CUBE c FULL' ],
	[ 'a layer of changes', 0, "DELETE FROM sales WHERE id < 50;\nREFRESH CUBE c" ],
	[ 'VACUUM FULL', 0, "SELECT 'VACUUM FULL ' || segment $each_segment" ],
	[ 'a move', 0, "SELECT format('ALTER MATERIALIZED VIEW %s SET TABLESPACE other', segment) $each_segment" ])
{
	my ($name, $threshold, $sql) = @{$step};

	$node->safe_psql('postgres', "SET wal_skip_threshold = '$threshold';\n$sql");
	$node->stop('immediate');
	$node->start;
	is_whole($node, "a crash after $name");
}

$build = unfinished_build($node);
$node->safe_psql('postgres', 'DELETE FROM sales WHERE id < 100; CHECKPOINT');
$node->stop('immediate');
$build->quit;
$node->start;
is_whole($node, 'a crash before a build commits');

done_testing();
