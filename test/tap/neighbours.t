#!/usr/bin/perl
# cubeext works beside pg_stat_statements, auto_explain and contrib's cube, and behind pgbouncer.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use CubeNode qw(start_node create_sales answer_is_from $QUERY);

my $node = start_node('main');
create_sales($node);

# Leaves a transaction open in which the plan of q has a CubeScan that must read the base tables.
my $spoil = "PREPARE q AS $QUERY; EXECUTE q; BEGIN; UPDATE cust SET segment = 'segment 2' WHERE cust_id = 1";

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub preload
{
	my ($libraries, @settings) = @_;

	$node->append_conf('postgresql.conf', join "\n", "shared_preload_libraries = '$libraries'", @settings);
	$node->restart;
	return;
}

sub log_of
{
	my ($sql) = @_;
	my $start = -s $node->logfile;

	sql($sql);
	return slurp_file($node->logfile, $start);
}

sub beside_pg_stat_statements
{
	my ($libraries) = @_;
	my $counts = q{SELECT calls, rows FROM pg_stat_statements WHERE query ~ '^(PREPARE q AS )?SELECT region'};
	my $identify = "EXPLAIN (VERBOSE) $QUERY";
	my $identifier = qr/Query[ ]Identifier:[ ](\S+)/x;

	preload($libraries, 'pg_stat_statements.track = all', 'pg_stat_statements.track_planning = on');
	sql('CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()');
	sql("SET cubeext.rewrite = require; $QUERY; $QUERY; SET cubeext.rewrite = off; $QUERY");
	is(sql($counts), '3|84', "$libraries: one entry counts the query with cubes and without");
	is(sql($counts =~ s/calls,[ ]rows/plans/rx), 3, 'and each planning of it once');

	my $id = sql($counts =~ s/calls,[ ]rows/queryid/rx);
	is((sql($identify) =~ $identifier)[0], $id, 'EXPLAIN shows its id');
	answer_is_from($node, 'cube', $libraries);

	sql('SELECT pg_stat_statements_reset()');
	like(sql("$spoil; EXECUTE q; EXPLAIN EXECUTE q"), qr/Reads[ ]Base[ ]Tables/x, 'the scan falls back');
	is(sql("$counts AND toplevel"), '2|56', 'and counts once');

	sql('CREATE CUBE bare FROM sales DIMENSIONS (cust_id);');
	answer_is_from($node, 'cube', 'a bare CREATE CUBE',
		query => 'SELECT cust_id, count(*) FROM sales GROUP BY 1 ORDER BY 1');
	sql(q{SELECT cubeext.execute('DROP CUBE bare')});
	is(sql(q{SELECT calls FROM pg_stat_statements WHERE query = 'SELECT cubeext.execute($1)'}),
		1, 'cubeext.execute is counted');
	unlike(sql('SELECT query FROM pg_stat_statements'), qr/^$/mx, 'no entry lacks its text');
	return;
}

sub beside_auto_explain
{
	preload('auto_explain, cubeext', 'auto_explain.log_min_duration = 0',
		map { "auto_explain.log_$_ = on" } qw(analyze nested_statements verbose buffers triggers));
	like(log_of($QUERY), qr/CubeScan.*actual.*Cuboid:/sx, 'auto_explain logs the scan');
	like(log_of("DO \$\$ BEGIN PERFORM FROM ($QUERY) q; END \$\$"), qr/Cuboid:/x, 'also a nested one');
	answer_is_from($node, 'cube', 'with auto_explain');

	sql(q{INSERT INTO sales VALUES (0, 1, 'region 1', 5)});
	like(log_of($QUERY), qr/Changes[ ]Merged:[ ]1/x, 'it logs pending changes');
	answer_is_from($node, 'cube', 'with pending changes');

	for my $format (qw(text json))
	{
		like(log_of("SET auto_explain.log_format = $format; $spoil; EXECUTE q"),
			qr/Seq[ ]Scan.*CubeScan.*Reads[ ]Base[ ]Tables/sx, "it logs both plans of a fallback as $format");
	}
	is(sql("$spoil; EXECUTE q"), sql("SET cubeext.rewrite = off; $spoil; EXECUTE q"), 'which has the same answer');
	sql('REFRESH CUBE c;');
	answer_is_from($node, 'cube', 'after a refresh');
	return;
}

sub beside_contrib_cube
{
	my ($libraries) = @_;

	preload($libraries);
	sql(<<'SQL');
CREATE EXTENSION cube;
CREATE TABLE boxes AS SELECT cube(i % 5, i % 5 + i % 3) AS cube, i % 4 AS kind FROM generate_series(1, 1000) i;
CREATE CUBE box_cube FROM boxes DIMENSIONS (cube, kind) MEASURES (sum(cube_size(cube)), count(DISTINCT cube));
SQL
	answer_is_from($node, 'cube', "$libraries: a dimension of type cube",
		query => q{SELECT cube, sum(cube_size(cube)) FROM boxes WHERE cube && '(1),(2)' GROUP BY 1 ORDER BY 1});
	answer_is_from($node, 'cube', 'GROUP BY CUBE',
		query => 'SELECT kind, count(DISTINCT cube) FROM boxes GROUP BY CUBE (kind) ORDER BY 1');
	sql('DROP CUBE box_cube; DROP TABLE boxes; DROP EXTENSION cube;');
	return;
}

# Two clients take turns on one server connection.
sub check_pooled_clients
{
	my ($connection) = @_;
	my @clients = map { $node->background_psql('postgres', extra_params => [ '-d', $connection ]) } 1 .. 2;
	my $query = 'SELECT cust_id, sum(id) FROM sales GROUP BY 1 ORDER BY 1';
	my $compare = sub {
		is( $clients[1]->query_safe("BEGIN; SET LOCAL cubeext.rewrite = require; $query; COMMIT;"),
			sql("SET cubeext.rewrite = off; $query"), "through pgbouncer, $_[0]: same answer");
		like($clients[1]->query_safe("EXPLAIN $query"), qr/Cuboid:/x, 'from the cube');
	};

	is($clients[0]->query_safe('SELECT pg_backend_pid()'),
		$clients[1]->query_safe('SELECT pg_backend_pid()'), 'the clients share a backend');
	$clients[0]->query_safe('CREATE CUBE pooled FROM sales DIMENSIONS (cust_id) MEASURES (sum(id))');
	$compare->('a bare statement');
	$clients[0]->query_safe('BEGIN; DROP CUBE pooled; ROLLBACK');
	$compare->('one that is rolled back');
	$clients[0]->query_safe(q{INSERT INTO sales VALUES (7, 7, 'region 0', 1)});
	$compare->('a write');
	$clients[0]->query_safe(q{SELECT cubeext.execute('REFRESH CUBE pooled FULL')});
	$compare->('cubeext.execute');
	like(($node->psql('postgres', 'REFRESH CUBE missing;', connstr => $connection))[2],
		qr/does[ ]not[ ]exist/x, 'a bare statement fails with its own error');
	$compare->('after that');
	$_->quit for @clients;
	return;
}

sub behind_pgbouncer
{
	my ($program) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir_short();
	my ($host, $port, $user) = ($node->host, $node->port, sql('SELECT current_user'));

	append_to_file("$folder/users", qq{"$user" ""\n});
	append_to_file("$folder/pgbouncer.ini", <<"INI");
[databases]
postgres = host=$host port=$port
[pgbouncer]
unix_socket_dir = $folder
listen_port = $port
auth_type = trust
auth_file = $folder/users
pool_mode = transaction
default_pool_size = 1
INI
	my $pooler = IPC::Run::start([ $program, '--quiet', "$folder/pgbouncer.ini" ]);
	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		last if -S "$folder/.s.PGSQL.$port";
		sleep 0.01;
	}
	my $finished = eval { check_pooled_clients("host=$folder port=$port dbname=postgres"); 1 };
	ok($finished, 'no client failed') or diag $@;
	$pooler->kill_kill;
	return;
}

beside_pg_stat_statements($_) for 'cubeext, pg_stat_statements', 'pg_stat_statements, cubeext';
beside_auto_explain();
beside_contrib_cube($_) for 'cube, cubeext', 'cubeext, cube';
SKIP:
{
	my ($program) = grep { -x } map { "$_/pgbouncer" } split(/:/x, $ENV{PATH}), '/usr/sbin';

	skip 'pgbouncer is not installed', 1 unless $program;
	behind_pgbouncer($program);
}

done_testing();
