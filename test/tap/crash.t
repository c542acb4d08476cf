#!/usr/bin/perl
# Segments and logged changes survive a crash, and reach a standby.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node create_sales answer_is_from);

for my $level (qw(minimal replica))
{
	my $node = start_node($level, "wal_level = $level", 'max_wal_senders = 0', 'wal_skip_threshold = 0');

	create_sales($node);
	$node->stop('immediate');
	$node->start;
	answer_is_from($node, 'cube', "$level, after a crash");
	is($node->safe_psql('postgres', q{SELECT * FROM cubeext.verify('c')}), q{}, "$level: every cuboid is whole");

	$node->safe_psql('postgres', 'DELETE FROM sales WHERE id = 1');
	$node->stop('immediate');
	$node->start;
	answer_is_from($node, 'cube', "$level, a write and a crash");
	$node->stop;
}

my $primary = start_node('primary', 'wal_level = replica', 'max_wal_senders = 4', 'wal_consistency_checking = all');
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
create_sales($primary);

for my $step (
	[ 'SELECT', 'cube' ],
	[ 'DELETE FROM sales WHERE id < 100', 'cube' ],
	[ 'DELETE FROM cust WHERE cust_id = 1', 'tables' ],
	[ 'REFRESH CUBE c', 'cube' ])
{
	$primary->safe_psql('postgres', $step->[0]);
	$primary->wait_for_catchup($standby);
	answer_is_from($standby, $step->[1], "standby after $step->[0]");
}
like(($standby->psql('postgres', 'REFRESH CUBE c'))[2], qr/during[ ]recovery/x, 'a standby refuses to refresh');

done_testing();
