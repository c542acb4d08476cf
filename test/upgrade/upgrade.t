#!/usr/bin/perl
# pg_upgrade keeps definitions and jobs. It drops the cubes' triggers, so no segment is trusted afterwards.
use strict;
use warnings;

use lib 'test/fixtures';

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node);
use Shop qw(create_shop definitions shop_is_from shop_carries_on);

# The old server's programs are on the path. Without workers, its job stays queued.
my $old = start_node('old', 'max_worker_processes = 0');
create_shop($old, 'postgres');
$old->safe_psql('postgres', 'REFRESH CUBE shop.buyers FULL');
$old->safe_psql('postgres', q{INSERT INTO shop.orders VALUES (0, now(), 1, 'web', 'late', 1, 1)});
shop_is_from($old, 'postgres', 'cube', 'before');
$old->safe_psql('template1', "CREATE DATABASE $_ TEMPLATE postgres") for qw(queued unattended dropped);
my $job = $old->safe_psql('queued', q{SET ROLE keeper; SELECT cubeext.submit('REFRESH CUBE shop.buyers')});

# Deparsed text differs between servers, so definitions are compared by what they create.
my $old_definitions = $old->safe_psql('postgres', q{SELECT cubeext.definition(cube) || ';' FROM cubeext.cubes});
my $segments = $old->safe_psql('postgres', q{SELECT format('TABLE %s;', segment) FROM cubeext.segments});
my $segment_rows = $old->safe_psql('postgres', $segments);
my $checksums = $old->safe_psql('postgres', 'SHOW data_checksums') eq 'on';

# 15.20 gives every column an option that 18.6 does not know, which stops pg_upgrade with or without cubeext.
if (slurp_file("$ENV{NEW_BINDIR}/postgres") !~ /pg_attver/x)
{
	$old->safe_psql($_, q{UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ '^[{]pg_attver=\d+[}]$'})
	  for qw(postgres queued unattended dropped);
}
$old->stop;

local $ENV{PATH} = "$ENV{NEW_BINDIR}:$ENV{PATH}";
my $new = PostgreSQL::Test::Cluster->new('new');
$new->init(extra => [ '--encoding=UTF8', '--locale=C', $new->pg_version >= 18 && !$checksums ? '--no-data-checksums' : () ]);
$new->append_conf('postgresql.conf', <<'CONF');
shared_preload_libraries = 'cubeext'
cubeext.auto_refresh = off
cubeext.refresh_interval = 20ms
CONF
run_log(
	[
		'pg_upgrade', '--no-sync', "--old-bindir=$ENV{OLD_BINDIR}", "--new-bindir=$ENV{NEW_BINDIR}",
		'--old-datadir=' . $old->data_dir, '--new-datadir=' . $new->data_dir, '--socketdir=' . $new->host,
		'--old-port=' . $old->port, '--new-port=' . $new->port
	])
  or BAIL_OUT(join "\n", 'pg_upgrade failed', map { slurp_file($_) =~ /(ERROR:.*)/gx } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*');
$new->start;

# From 17, pg_upgrade makes the row types of segments and logs members of the extension, which must outlive them.
is( $new->safe_psql('dropped', <<'SQL'), '1|0', 'DROP CUBE takes its segments and log, and no more');
BEGIN;
SELECT cubeext.execute('DROP CUBE shop.totals, shop.buyers, shop.idle') \gset
SELECT (SELECT count(*) FROM pg_extension WHERE extname = 'cubeext'), count(*) FROM pg_class WHERE relname ~ '^(segment|log)_\d';
ROLLBACK;
SQL
is($new->safe_psql('postgres', $segments), $segment_rows, 'segments can still be read');
is($new->psql('postgres', "TABLE cubeext.$_"), 0, "and so can cubeext.$_") for qw(cubes segments cuboids gaps jobs);
like(($new->psql('postgres', q{SELECT cubeext.verify('shop.totals')}))[2], qr/HINT:.*REFRESH[ ]CUBE/x, 'verify() asks for a refresh');
is($new->psql('postgres', 'VACUUM (FREEZE, ANALYZE); VACUUM FULL'), 0, 'VACUUM');
is($new->safe_psql('postgres', q{SELECT DISTINCT relfrozenxid FROM pg_class WHERE relname ~ '^segment_\d'}),
	0, 'segments do not hold back freezing');
shop_is_from($new, 'postgres', 'tables', 'upgraded');
shop_carries_on($new, 'postgres', 'tables', 'upgraded');
is($new->safe_psql('postgres', "SELECT * FROM cubeext.verify('shop.$_')"), q{}, "$_ is whole") for qw(totals buyers);

is($new->safe_psql('queued', "SELECT cubeext.wait($job), role FROM cubeext.jobs"), 'succeeded|keeper', 'the queued job runs');
is($new->safe_psql('queued', q{SELECT state FROM cubeext.cubes WHERE cube = 'shop.buyers'::regclass}), 'ready', 'and repairs its cube');
is($new->safe_psql('queued', q{SELECT cubeext.submit('REFRESH CUBE shop.totals')}), $job + 1, 'job numbers go on');
$new->safe_psql('queued', 'SELECT cubeext.wait(job) FROM cubeext.jobs');
shop_is_from($new, 'queued', 'cube', 'after the jobs');

my $definitions = definitions($new, 'dropped');
$new->safe_psql('dropped', 'DROP CUBE shop.totals, shop.buyers, shop.idle');
$new->safe_psql('dropped', "SET ROLE keeper;\n$old_definitions\nALTER CUBE shop.idle DISABLE;");
is(definitions($new, 'dropped'), $definitions, 'the definitions are those of the old server');
is($new->psql('dropped', 'DROP EXTENSION cubeext CASCADE'), 0, 'DROP EXTENSION');
is($new->safe_psql('dropped', 'SELECT count(*) FROM pg_seclabel'), 0, 'takes the cubes with it');

$new->adjust_conf('postgresql.conf', 'cubeext.auto_refresh', 'on');
$new->restart;
ok($new->poll_query_until('unattended', q{SELECT count(*) = 2 AND sum(pending_changes) = 0 FROM cubeext.cubes WHERE state = 'ready'}),
	'upkeep repairs the cubes by itself');
shop_carries_on($new, 'unattended', 'cube', 'after upkeep');
ok( $new->poll_query_until(
		'unattended', q{SELECT count(*) = (SELECT sum(layers) FROM cubeext.segments) FROM pg_class WHERE relname ~ '^segment_\d'}),
	'and drops the old segments');
unlike(slurp_file($new->logfile), qr/upkeep[ ]of[ ]the[ ]cube/x, 'without an error');

done_testing();
