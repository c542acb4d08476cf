#!/usr/bin/perl
# A damaged segment gives an error that names the cure, and verify() finds it.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node create_sales answer_is_from);

my $node = start_node('main');
$node->stop;
run_log([ 'pg_checksums', '--disable', '-D', $node->data_dir ]);
$node->start;
create_sales($node);
my $base_query = 'SELECT region, segment, gate(id), sum(amount) FROM sales LEFT JOIN cust USING (cust_id) '
  . 'GROUP BY 1, 2, 3 ORDER BY 1, 2, 3';

# Inverts one byte of the segment. The place is a function of the file's contents.
sub damage
{
	my ($place) = @_;
	my $path = $node->data_dir . q{/}
	  . $node->safe_psql('postgres', 'SELECT pg_relation_filepath(segment) FROM cubeext.segments');

	$node->stop;
	my $bytes = slurp_file($path);
	my $offset = $place->($bytes);
	open my $file, '+<:raw', $path or BAIL_OUT("cannot open $path: $!");
	seek $file, $offset, 0;
	print {$file} chr(255 - ord substr $bytes, $offset, 1);
	close $file;
	$node->start;
	return;
}

damage(sub { length($_[0]) / 8192 >> 1 << 13 | 4000 });
like(($node->psql('postgres', $base_query))[2], qr/cube[ ]c[ ]is[ ]damaged.*REFRESH[ ]CUBE[ ]c[ ]FULL/sx, 'a query says so');
like($node->safe_psql('postgres', q{SELECT cuboid, stored FROM cubeext.verify('c')}),
	qr/\A[(]region,[ ]segment,[ ]gate[)][|].*checksum.*\z/x, 'verify() names the one cuboid');
answer_is_from($node, 'cube', 'another cuboid');
$node->safe_psql('postgres', 'REFRESH CUBE c FULL');
answer_is_from($node, 'cube', 'after the cure', query => $base_query);

damage(sub { rindex $_[0], 'CUBE' });
like(($node->psql('postgres', $base_query))[2], qr/is[ ]damaged/x, 'a damaged trailer');
is($node->safe_psql('postgres', 'SELECT count(*) FROM cubeext.segments'), 1, 'does not break the list of segments');
$node->safe_psql('postgres', 'REFRESH CUBE c FULL');
answer_is_from($node, 'cube', 'after the cure');

# With data checksums, the server is the first to notice.
$node->stop;
command_ok([ 'pg_checksums', '--enable', '--no-sync', '-D', $node->data_dir ], 'data checksums are on');
$node->start;
damage(sub { length($_[0]) / 8192 >> 1 << 13 | 4000 });
like(($node->psql('postgres', $base_query))[2], qr/invalid[ ]page.*REFRESH[ ]CUBE[ ]c[ ]FULL/sx, 'a page that fails its checksum');
$node->safe_psql('postgres', 'REFRESH CUBE c FULL');
answer_is_from($node, 'cube', 'after the cure', query => $base_query);

done_testing();
