#!/usr/bin/perl
# Reads the segments, manifest, change log and label in test/fixtures/format, which an earlier build wrote.
#
# They take the place of those of a cube with the same shape but other values. What comes out must be what plain
# PostgreSQL computes from the original values.
#
# A failure means that existing cubes would be misread, or not read. If that is intended, raise the format's
# version, and regenerate the files on PostgreSQL 15:
#     make test ARGS=tap; cp results/tap/format/* test/fixtures/format
use strict;
use warnings;

use Config;
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node);

plan skip_all => 'the files are little-endian' if $Config{byteorder} !~ /\A1234/x;

my $fixture = 'test/fixtures/format';
my $node = start_node('main', 'max_worker_processes = 0', 'autovacuum = off', q{timezone = 'UTC'});
$node->safe_psql('postgres', 'CREATE DATABASE original TEMPLATE postgres');
$node->safe_psql('original', "\\set shift 0\n\\i $fixture.sql");
$node->safe_psql('postgres', "\\set shift 1\n\\i $fixture.sql");

my $watches = q{FROM pg_trigger, string_to_array(encode(tgargs, 'escape'), '\000') arguments }
  . q{WHERE tgisinternal AND tgtype & 16 > 0 ORDER BY arguments[2]};
my $layers = 'SELECT range_start, range_end, nulls, layers, rows, source_rows, size_bytes, algorithm, overlap_ratio, '
  . 'spills, built_at, build_seconds FROM cubeext.segments';
my $gaps = 'SELECT range_start, range_end, dimensions, measures FROM cubeext.gaps';

sub log_of
{
	my ($database) = @_;
	return $node->safe_psql($database, q{SELECT 'cubeext.log_' || 'c'::regclass::oid});
}

# What is stored outside the segments, and what the views made of it, by the name of its file.
sub catalogs_of
{
	my ($database) = @_;
	my %queries = (
		manifest => q{SELECT encode(contents, 'hex') FROM cubeext.manifests},
		log => 'COPY (TABLE ' . log_of($database) . ') TO STDOUT',
		label => 'SELECT label FROM pg_seclabel',
		tokens => "SELECT arguments[4] $watches",
		oids => q{SELECT oid FROM pg_class WHERE relname ~ '^segment_\d' ORDER BY oid},
		layers => $layers,
		gaps => $gaps);

	return map { $_ => $node->safe_psql($database, $queries{$_}) } keys %queries;
}

sub segment_files
{
	my ($database) = @_;
	my $paths = $node->safe_psql($database, 'SELECT pg_relation_filepath(segment) FROM cubeext.segments');

	return map { $node->data_dir . "/$_" } split /\n/x, $paths;
}

sub copy_file
{
	my ($from, $to) = @_;
	return copy($from, $to) || die "cannot copy $from: $!\n";
}

my %original = catalogs_of('original');
my %decoy = catalogs_of('postgres');
my @original_files = segment_files('original');
my @decoy_files = segment_files('postgres');
my $checksums = $node->safe_psql('postgres', 'SHOW data_checksums');
$node->stop;

mkdir(my $regenerated = "$PostgreSQL::Test::Utils::log_path/format");
append_to_file("$regenerated/$_.txt", "$original{$_}\n") for keys %original;
copy_file($original_files[$_], "$regenerated/segment_$_") for keys @original_files;

my %stored = map { $_ => slurp_file("$fixture/$_.txt") =~ s/\n\z//rx } keys %original;
copy_file("$fixture/segment_$_", $decoy_files[$_]) for keys @decoy_files;
system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir) if $checksums eq 'on';
$node->start;

# Tokens are random and OIDs vary. So do the two hashes of them that follow the manifest's version.
my %renamed;
for my $kind ([ 'tokens', 'Q' ], [ 'oids', 'L' ])
{
	my ($name, $type) = @{$kind};

	@renamed{ map { pack $type, $_ } split /\n/x, $stored{$name} } = map { pack $type, $_ } split /\n/x, $decoy{$name};
}
my $names = join q{|}, map { quotemeta } keys %renamed;
my $manifest = unpack 'H*', pack('H*', $stored{manifest}) =~ s/($names)/$renamed{$1}/grx;
substr $manifest, 8, 32, substr $decoy{manifest}, 8, 32;
my $log_rows = $stored{log} =~ s/^(-?\d+)/unpack 'q', $renamed{pack 'q', $1}/egmrx;

# SQL can write to a materialized view only while it passes for a table.
sub replace_rows
{
	my ($relation, $rows) = @_;

	return $node->safe_psql('postgres', <<"SQL");
UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE oid = '$relation'::regclass;
DELETE FROM $relation;
COPY $relation FROM STDIN;
$rows
\\.
UPDATE pg_class SET relkind = 'm', relhasrules = true WHERE oid = '$relation'::regclass;
SQL
}

my $cube = $node->safe_psql('postgres', q{SELECT 'c'::regclass::oid});
$node->safe_psql('postgres', "ALTER CUBE c RESET AGGREGATION GROUP;\nALTER CUBE c DISABLE;");
$node->safe_psql('postgres', "SECURITY LABEL FOR cubeext ON VIEW c IS '$stored{label}'");
replace_rows('cubeext.manifests', "$cube\t\\\\x$manifest");
replace_rows(log_of('postgres'), $log_rows);

my $definition = q{SELECT cubeext.definition('c')};
is($node->safe_psql('postgres', $definition), $node->safe_psql('original', $definition), 'the label');
is($node->safe_psql('postgres', $layers), $stored{layers}, q{the manifest's ranges and layers});
is($node->safe_psql('postgres', 'SELECT pending_changes FROM cubeext.cubes'), 12, q{the log's row counts});
is( $node->safe_psql('postgres', "SELECT arguments[2], arguments[6], arguments[7] $watches"),
	"0|0|10 1 1 1 2 2 1 3 3 1 4 4 1 5 5 1 6 6 1 7 7 1 8 8 1 9 9 1 10 10 1\n1|0|2 1 1 1 2 2 0",
	q{the triggers' arguments});

sub same_rows
{
	my ($query, $plain_query, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is_deeply(
		[ sort split /\n/x, $node->safe_psql('postgres', "SET cubeext.rewrite = require; $query") ],
		[ sort split /\n/x, $node->safe_psql('original', "SET cubeext.rewrite = off; $plain_query") ], $name);
}

my $sums = 'count(*), count(small), sum(small), sum(exact)';
my $shown = "$sums, sum(inexact), min(small), max(inexact), max(exact), min(word), bool_and(flag), "
  . 'count(DISTINCT small), count(DISTINCT word), count(DISTINCT tag)';
same_rows(
	$node->safe_psql('postgres', <<'SQL'),
SELECT format('SELECT day, item, city, store_id, _count, count_small, sum_small, sum_exact, sum_inexact, min_small,
	max_inexact, max_exact, min_word, bool_and_flag, smalls, words, tags FROM %s;', segment)
FROM cubeext.segments WHERE range_start <> '10'
SQL
	"SELECT day, item, city, store_id, $shown FROM stored_sales "
	  . 'GROUP BY day / 10, GROUPING SETS ((day, item, city, store_id), (day, item, city), (day, city), (city))',
	'the segments');

SKIP:
{
	skip 'the identities of expressions are those of PostgreSQL 15', 4 if $node->pg_version->major != 15;
	my $all = "$shown, count(DISTINCT span), var_pop(small) FROM sales LEFT JOIN stores USING (store_id) WHERE day < 10";

	is($node->safe_psql('postgres', $gaps), $stored{gaps}, 'what the manifest and the log make stale');
	same_rows($_, $_, 'every measure, with the log') for "SELECT city, $all GROUP BY 1", "SELECT item, $all GROUP BY 1";
	same_rows($_, $_, 'deletions, stored and logged') for "SELECT day, $sums FROM sales WHERE day < 30 GROUP BY 1";
}

substr $manifest, 0, 8, '000000ff';
replace_rows('cubeext.manifests', "$cube\t\\\\x$manifest");
like(($node->psql('postgres', 'SELECT count(*) FROM sales'))[2], qr/format[ ]version[ ]255/x, 'a later format is refused');

done_testing();
