#!/usr/bin/perl
# Background jobs: progress, limits, cancelling, failures, restarts and crashes.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CubeNode qw(start_node create_sales answer_is_from session leftovers);

my $node = start_node('main', 'cubeext.max_jobs = 1', 'cubeext.job_history = 3', 'maintenance_work_mem = 1MB',
	'restart_after_crash = on');
create_sales($node);

sub sql
{
	my ($text) = @_;
	return $node->safe_psql('postgres', $text);
}

sub submit
{
	my ($statement) = @_;
	return sql("SELECT cubeext.submit('$statement')");
}

sub eventually
{
	my ($condition, $name) = @_;
	return ok($node->poll_query_until('postgres', "SELECT $condition"), $name);
}

# Starts a rebuild, and waits until it stands at the gate.
sub start_stuck_job
{
	my $gate = session($node, 'SELECT pg_advisory_lock(1)');
	my $job = submit('REFRESH CUBE c FULL');

	eventually(q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)}, "job $job runs");
	return ($gate, $job);
}

my ($gate, $job) = start_stuck_job();
is(sql('SELECT cube, job, phase, percent BETWEEN 20 AND 45, time_left IS NOT NULL FROM cubeext.progress'),
	"c|$job|scanning|t|t", 'its progress is shown');
my $other = submit('CREATE CUBE d FROM cust DIMENSIONS (segment)');
is(sql("SELECT pg_sleep(0.5), state FROM cubeext.jobs WHERE job = $other"), '|queued', 'a second job is over the limit');
cmp_ok(leftovers($node), '>', 0, 'the build has files');
is(sql("SELECT cubeext.cancel($job)"), 't', 'it can be cancelled');
is(sql("SELECT cubeext.wait($other), cubeext.wait($job)"), 'succeeded|cancelled', 'and then the second runs');
is(leftovers($node) + sql('SELECT count(*) FROM cubeext.progress'), 0, 'nothing is left of it');
answer_is_from($node, 'cube', 'the old cube is whole');
$gate->quit;

# Whoever waits for a job that waits for them is in an ordinary deadlock.
($gate, $job) = start_stuck_job();
$gate->query("SELECT cubeext.wait($job)");
like(slurp_file($node->logfile), qr/deadlock[ ]detected/x, 'a deadlock with wait() is detected');
$gate->quit;
sql("SELECT cubeext.wait($job)");

for my $interruption (qw(restart crash terminate))
{
	($gate, $job) = start_stuck_job();
	my $pid = sql("SELECT pid FROM cubeext.jobs WHERE job = $job");

	$node->restart if $interruption eq 'restart';
	kill 'KILL', $pid if $interruption eq 'crash';
	sql("SELECT pg_terminate_backend($pid, 10000)") if $interruption eq 'terminate';
	$gate->quit;
	eventually("state = 'succeeded' AND attempts = 2 FROM cubeext.jobs WHERE job = $job", "it is run again after a $interruption");
}
eventually(q{count(*) = 2 FROM pg_class WHERE relname ~ '^segment_\d'}, 'replaced segments are dropped');
is(leftovers($node), 0, 'and no file is left');
answer_is_from($node, 'cube', 'after the interruptions');

my $listener = session($node, 'LISTEN cubeext');
$job = submit('REFRESH CUBE missing');
is(sql("SELECT cubeext.wait($job)"), 'failed', 'a job fails');
like($listener->query('SELECT'), qr/"job":[ ]$job,[ ]"state":[ ]"failed"/x, 'which is notified');
like(slurp_file($node->logfile), qr/ERROR:.*"missing".*CONTEXT:[ ]+cubeext[ ]job[ ]$job/sx, 'and logged');
$listener->quit;
eventually('count(*) = 3 FROM cubeext.jobs', 'the history is bounded');

# The job that finished last is remembered, however early it was submitted.
$node->append_conf('postgresql.conf', 'cubeext.max_jobs = 2');
$node->reload;
($gate, $job) = start_stuck_job();
sql('SELECT cubeext.wait(' . submit('REFRESH CUBE d') . ')') for 1 .. 4;
$gate->quit;
sql("SELECT cubeext.wait($job)");
eventually("count(*) = 3 AND min(job) = $job FROM cubeext.jobs", 'the history is trimmed by finishing time');

# The launcher takes the only slot.
$node->append_conf('postgresql.conf', "max_worker_processes = 1\nmax_logical_replication_workers = 0");
$node->restart;
$job = submit('REFRESH CUBE c FULL');
is(sql("SELECT pg_sleep(0.5), state FROM cubeext.jobs WHERE job = $job"), '|queued', 'without a slot a job stays queued');
sql('ALTER TABLE cust SET (parallel_workers = 2); REFRESH CUBE d FULL;');
answer_is_from($node, 'cube', 'and a build does without workers', query => 'SELECT count(*) FROM cust');
$node->append_conf('postgresql.conf', 'max_worker_processes = 2');
$node->restart;
is(sql("SELECT cubeext.wait($job)"), 'succeeded', 'until there is one');

done_testing();
