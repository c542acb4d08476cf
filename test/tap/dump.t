#!/usr/bin/perl
# Definitions survive pg_dump, whole cubes survive CREATE DATABASE, and database-wide maintenance leaves them working.
use strict;
use warnings;

use lib 'test/fixtures';

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node);
use Shop qw(create_shop definitions shop_is_from shop_carries_on);

# Upkeep would connect to the databases that are being copied.
my $node = start_node('main', 'wal_level = logical', 'cubeext.refresh_interval = 1h');
create_shop($node, 'postgres');
my $definitions = definitions($node, 'postgres');

for my $command ('VACUUM', 'ANALYZE', 'VACUUM (FULL, FREEZE)', 'REINDEX DATABASE postgres')
{
	$node->safe_psql('postgres', $command);
	shop_is_from($node, 'postgres', 'cube', $command);
}
cmp_ok($node->safe_psql('postgres', 'SELECT sum(pending_changes) FROM cubeext.cubes'), '>', 0, 'changes are pending');

# A dump would repeat these grants, on relations that it does not create.
for my $objects ('ALL TABLES IN SCHEMA shop, cubeext', $node->safe_psql('postgres', 'SELECT segment FROM cubeext.segments LIMIT 1'))
{
	like(($node->psql('postgres', "GRANT SELECT ON $objects TO pg_monitor"))[2], qr/cannot[ ]grant/x, "no GRANT on $objects");
}
$node->safe_psql('postgres', 'GRANT SELECT ON cubeext.cubes TO keeper; REVOKE ALL ON ALL TABLES IN SCHEMA cubeext FROM pg_monitor');

sub dump_to
{
	my ($name, @options) = @_;
	my $path = $node->basedir . "/$name.dump";

	$node->command_ok([ 'pg_dump', @options, "--file=$path", 'postgres' ], "$name: pg_dump");
	return $path;
}

sub restore
{
	my ($database, $path, @options) = @_;
	my @program = -f $path && slurp_file($path) =~ /\A--/x
	  ? ('psql', '--no-psqlrc', '--set=ON_ERROR_STOP=1', '--file')
	  : ('pg_restore', '--exit-on-error', @options);

	$node->command_ok([ @program, $path, "--dbname=$database" ], "$database: restore");
	return;
}

my %dumps;
for my $case (
	[ 'plain',     ['--format=plain'] ],
	[ 'custom',    ['--format=custom'], '--jobs=2' ],
	[ 'directory', [ '--format=directory', '--jobs=2' ], '--jobs=2' ],
	[ 'tar',       ['--format=tar'], '--single-transaction' ])
{
	my ($name, $dump_options, @restore_options) = @{$case};

	$node->safe_psql('postgres', "CREATE DATABASE $name");
	restore($name, $dumps{$name} = dump_to($name, @{$dump_options}), @restore_options);
	is(definitions($node, $name), $definitions, "$name: the definitions are the same");
	shop_carries_on($node, $name, 'tables', $name);
}
my $oid = q{SELECT 'shop.orders'::regclass::oid};
isnt($node->safe_psql('plain', $oid), $node->safe_psql('postgres', $oid), 'OIDs differ');
unlike(slurp_file($dumps{plain}), qr/segment_\d|log_\d|cubeext_capture/x, 'no storage or trigger is dumped');

restore('custom', $dumps{custom}, '--clean');
is($node->safe_psql('custom', 'SELECT state FROM cubeext.cubes ORDER BY cube::text'),
	"unbuilt\ndisabled\nunbuilt", 'a restore over built cubes leaves them unbuilt');
shop_carries_on($node, 'custom', 'tables', 'restored over');

# The cubes are built while empty, and then the rows arrive.
my $schema = dump_to('schema', '--schema-only');
my $data = dump_to('data', '--data-only', '--format=custom');
for my $case ([ 'watched', 'cube' ], [ 'unwatched', 'tables', '--disable-triggers' ])
{
	my ($name, $source, @options) = @{$case};

	$node->safe_psql('postgres', "CREATE DATABASE $name");
	restore($name, $schema);
	is(definitions($node, $name), $definitions, "$name: a schema-only dump has the definitions");
	$node->safe_psql($name, "INSERT INTO shop.stores VALUES (30);\nREFRESH CUBE shop.totals;\nREFRESH CUBE shop.buyers;");
	restore($name, $data, @options);
	shop_carries_on($node, $name, $source, $name);
}

# A dump of one schema does not create the extension.
$node->safe_psql('postgres', 'CREATE DATABASE one_schema');
restore('one_schema', dump_to('one_schema', '--schema=shop'));
shop_is_from($node, 'one_schema', 'tables', 'without the extension');
$node->safe_psql('one_schema', 'CREATE EXTENSION cubeext');
is(definitions($node, 'one_schema'), $definitions, 'one_schema: the definitions are the same');
shop_carries_on($node, 'one_schema', 'tables', 'one_schema');

for my $strategy (qw(wal_log file_copy))
{
	$node->safe_psql('template1', "CREATE DATABASE $strategy TEMPLATE postgres STRATEGY $strategy");
}
$node->stop('immediate');
$node->start;
shop_carries_on($node, $_, 'cube', "a copy by $_, after a crash") for qw(wal_log file_copy);
shop_is_from($node, 'postgres', 'cube', 'their template');

$node->safe_psql('wal_log', 'CREATE PUBLICATION everything FOR ALL TABLES');
is($node->safe_psql('wal_log', 'SELECT DISTINCT schemaname FROM pg_publication_tables'),
	'shop', 'nothing of the extension is published');
is($node->psql('postgres', 'DROP DATABASE wal_log'), 0, 'DROP DATABASE');

# No worker visits a template after a restart, so its job stays queued, and is copied.
$node->safe_psql('postgres', 'ALTER DATABASE file_copy IS_TEMPLATE true');
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
my $job = $node->safe_psql('file_copy', q{SELECT cubeext.submit('REFRESH CUBE shop.totals')});
$node->append_conf('postgresql.conf', "max_worker_processes = 8\ncubeext.refresh_interval = 20ms\ncubeext.auto_refresh = on");
$node->restart;
$node->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type ~ 'cubeext launcher'});
$node->safe_psql('postgres', 'CREATE DATABASE busy TEMPLATE file_copy');
ok($node->poll_query_until('busy', "SELECT state = 'succeeded' FROM cubeext.jobs WHERE job = $job"), 'a copy runs its jobs');
ok($node->poll_query_until('busy', 'SELECT sum(pending_changes) = 0 FROM cubeext.cubes'), 'and is kept up');
shop_is_from($node, 'busy', 'cube', 'after upkeep');

done_testing();
