#!/usr/bin/perl
# Without the preloaded library, errors say what to do and writes are still seen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node create_sales answer_is_from);

my $node = start_node('main');
create_sales($node);
$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', q{''});
$node->restart;

for my $sql (q{SELECT cubeext.execute('REFRESH CUBE c')}, 'TABLE cubeext.cubes', q{SELECT cubeext.submit('DROP CUBE c')})
{
	like(($node->psql('postgres', $sql))[2], qr/HINT:.*shared_preload_libraries/x, $sql);
}
like(($node->psql('template1', 'CREATE EXTENSION cubeext'))[2], qr/HINT:.*shared_preload_libraries/x, 'CREATE EXTENSION');
$node->safe_psql('postgres', 'DELETE FROM sales WHERE id = 1');

$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', 'cubeext');
$node->restart;
answer_is_from($node, 'cube', 'a write made meanwhile');

done_testing();
