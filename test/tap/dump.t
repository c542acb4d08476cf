#!/usr/bin/perl
# Definitions survive pg_dump, and database-wide maintenance leaves cubes working.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node create_sales answer_is_from);

my $node = start_node('main', 'wal_level = logical');
create_sales($node);
my $definition = $node->safe_psql('postgres', q{SELECT cubeext.definition('c')});

for my $command ('VACUUM', 'ANALYZE', 'VACUUM (FULL, FREEZE)', 'REINDEX DATABASE postgres')
{
	$node->safe_psql('postgres', $command);
	answer_is_from($node, 'cube', $command);
}

$node->safe_psql('postgres', 'CREATE DATABASE copied TEMPLATE postgres');
answer_is_from($node, 'cube', 'a copy of the database', database => 'copied');

$node->safe_psql('copied', 'CREATE PUBLICATION everything FOR ALL TABLES');
is($node->safe_psql('copied', 'SELECT tablename FROM pg_publication_tables ORDER BY 1'),
	"cust\nsales", 'nothing of the extension is published');
$node->safe_psql('postgres', 'DROP DATABASE copied');

$node->safe_psql('postgres', 'DELETE FROM sales WHERE id < 10');
my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'pg_dump with a change pending');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--jobs=2', '--dbname=restored', $dump ], 'pg_restore');

is($node->safe_psql('restored', q{SELECT cubeext.definition('c')}), $definition, 'the definition is the same');
is($node->safe_psql('restored', 'SELECT state FROM cubeext.cubes'), 'unbuilt', 'the cube is unbuilt');
for my $step ([ 'SELECT', 'tables' ], [ 'REFRESH CUBE c', 'cube' ], [ 'DELETE FROM sales WHERE id = 10', 'cube' ])
{
	$node->safe_psql('restored', $step->[0]);
	answer_is_from($node, $step->[1], "restored, after $step->[0]", database => 'restored');
}

done_testing();
