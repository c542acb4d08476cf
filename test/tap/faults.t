#!/usr/bin/perl
# Kills, immediate stops, a full disk, cancels and timeouts lose nothing and leave nothing.
# CRASHES sets how many come at random points of a mixed workload, and SEED where.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use CubeNode qw(start_node session);

my $node = start_node('main', 'restart_after_crash = on', 'max_worker_processes = 16', 'autovacuum = off',
	'maintenance_work_mem = 2MB', 'cubeext.refresh_interval = 100ms', 'log_statement = none');
my $star = 'sales LEFT JOIN cust USING (cust_id)';
my $query = "SELECT segment, day / 10, count(*), sum(amount), max(amount), count(DISTINCT code) FROM $star "
  . 'GROUP BY 1, 2 ORDER BY 1, 2';

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

sql(<<"SQL");
CREATE TABLE cust AS SELECT i AS cust_id, 'segment ' || i % 3 AS segment FROM generate_series(1, 50) i;
CREATE TABLE sales (id serial, day integer DEFAULT random() * 39, cust_id integer DEFAULT random() * 55,
	amount numeric DEFAULT round(random()::numeric * 99, 2), code text DEFAULT 'c' || (random() * 999)::integer)
	WITH (parallel_workers = 1);
CREATE INDEX ON sales (id);
INSERT INTO sales SELECT FROM generate_series(1, 30000);
CREATE CUBE c FROM $star DIMENSIONS (day, segment, cust_id) MEASURES (sum(amount), max(amount), count(DISTINCT code))
	SEGMENT BY day EVERY 10;
SQL

# Temporary files, markers of unfinished segments, and files that belong to no relation.
sub stray_files
{
	my $folder = $node->data_dir;
	my $database = sql('CHECKPOINT; SELECT oid FROM pg_database WHERE datname = current_database()');
	my %known = map { $_ => 1 } split /\n/x, sql('SELECT pg_relation_filenode(oid) FROM pg_class');
	my @unfinished = glob "$folder/base/pgsql_tmp/* $folder/cubeext_unfinished/*";
	my @strays = (@unfinished, grep { m{/(\d+)\z}x && !$known{$1} && -s } glob "$folder/base/$database/*");

	return @strays;
}

sub check_all_is_well
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $expected = sql("SET cubeext.rewrite = off; $query");

	return is_deeply(
		[ sql($query), sql("REFRESH CUBE c;\nSET cubeext.rewrite = require; $query"), sql(q{SELECT * FROM cubeext.verify('c')}), stray_files() ],
		[ $expected, $expected, q{} ], "$name: exact, refreshes, and nothing is left over");
}

sub crash
{
	my ($pid) = @_;
	my $from = -s $node->logfile;

	# One that was exiting anyway causes no restart. The log tells, once the server has reaped it.
	sleep(0.01) while $pid && kill 'KILL', $pid;
	$node->psql('postgres', 'SELECT');
	if (slurp_file($node->logfile, $from) =~ /terminated[ ]by[ ]signal[ ]9/x)
	{
		$node->wait_for_log(qr/ready[ ]to[ ]accept[ ]connections/x, $from);
		return;
	}
	$node->stop('immediate');
	$node->start;
	return;
}

# Runs a statement up to a named point, and hands its process to a function.
sub interrupt
{
	my ($statement, $point, $action) = @_;
	my $gate = session($node, "SELECT pg_advisory_lock(hashtext('$point'))");
	my $worker = session($node, 'SET cubeext.wait_points = on');
	my $pid = $worker->query_safe('SELECT pg_backend_pid()');

	sql('INSERT INTO sales SELECT FROM generate_series(1, 99)');
	$worker->query_until(qr/started/x, "\\echo started\n$statement;\n");
	$node->poll_query_until('postgres', "SELECT wait_event = 'advisory' FROM pg_stat_activity WHERE pid = $pid")
	  or BAIL_OUT("$statement never came to \"$point\"");
	$action->($pid);
	$_->{run}->kill_kill for $worker, $gate;
	return;
}

interrupt('REFRESH CUBE c FULL', 'before publishing', sub { sql('CHECKPOINT'); crash(@_) });
ok(scalar stray_files(), 'a crash leaves the files of unfinished segments');
sql('BEGIN; SAVEPOINT s; REFRESH CUBE c; ROLLBACK TO s; COMMIT');
check_all_is_well('kill -9 in a build');
interrupt('REFRESH CUBE c', 'after folding', sub { crash() });
check_all_is_well('an immediate stop in a refresh');
interrupt('ALTER CUBE c MERGE FROM (0) TO (20)', 'before publishing', \&crash);
check_all_is_well('kill -9 in a merge');
interrupt('REFRESH CUBE c FULL', 'before publishing', sub { sql("SELECT pg_cancel_backend($_[0])") });
check_all_is_well('a cancel');

# The limit on a file's size stands in for a full disk. It is above a WAL segment's.
sql(q{INSERT INTO sales (code) SELECT string_agg(md5(i || '.' || n), '') FROM generate_series(1, 50) i,
	generate_series(1, 14000) n GROUP BY i});
my $writer = session($node, 'SELECT');
system_or_bail('prlimit', '--fsize=17000000', '--pid', $writer->query_safe('SELECT pg_backend_pid()'));
$writer->query("SET max_parallel_maintenance_workers = 0;\nREFRESH CUBE c FULL;");
like($writer->{stderr}, qr/could[ ]not[ ](write|extend)/x, 'a full disk is an error');
$writer->quit;
sql('DELETE FROM sales WHERE length(code) > 99');
for my $limit ('temp_file_limit = 16', 'statement_timeout = 5')
{
	like(($node->psql('postgres', "SET $limit;\nREFRESH CUBE c FULL"))[2], qr/temp_file_limit|timeout/x, "$limit is an error");
}
check_all_is_well('a full disk and a timeout');

my %workload = (
	'insert@20' => 'INSERT INTO sales SELECT FROM generate_series(1, 20)',
	'delete@5' => "\\set id random(1, 30000)\nDELETE FROM sales WHERE id BETWEEN :id AND :id + 70",
	'lookup@1' => q{UPDATE cust SET segment = 'segment ' || (random() * 3)::integer WHERE cust_id = 7},
	'refresh@4' => q{SELECT cubeext.refresh('c')},
	'rebuild@1' => q{SELECT cubeext.execute('REFRESH CUBE c FULL')},
	'merge@1' => q{SELECT cubeext.execute('ALTER CUBE c MERGE FROM (0) TO (30)')},
	'job@1' => q{SELECT cubeext.submit('REFRESH CUBE c FROM (10) TO (20)')},
	'read@5' => $query);
my @scripts;
for my $name (sort keys %workload)
{
	my $path = $node->basedir . q{/} . ($name =~ s/@.*//rx);

	append_to_file($path, $workload{$name});
	push @scripts, '-f', $path . ($name =~ s/.*@/@/rx);
}

srand($ENV{SEED} // 1);
for my $round (1 .. $ENV{CRASHES} // 5)
{
	sql('ALTER SYSTEM SET cubeext.auto_refresh = on; SELECT pg_reload_conf()');

	my $load = IPC::Run::start([ qw(pgbench -n -c 3 -T 99), @scripts, $node->connstr('postgres') ], '>&', \my $output);
	sleep(0.2 + rand 0.8);
	my @victims = split /\n/x, sql(<<'SQL');
ALTER SYSTEM SET cubeext.auto_refresh = off;
SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench' OR backend_type ~ 'cubeext|checkpointer|walwriter';
SQL
	crash(rand() < 0.3 ? 0 : $victims[ rand @victims ]);
	$load->kill_kill;

	# What is still at work would have temporary files.
	sql('SELECT pg_reload_conf()');
	$node->poll_query_until('postgres', <<'SQL') or BAIL_OUT('the jobs did not end');
SELECT NOT EXISTS (SELECT FROM cubeext.jobs WHERE state IN ('queued', 'running'))
	AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type ~ 'cubeext' AND datname IS NOT NULL)
SQL
	check_all_is_well("crash $round");
}

done_testing();
