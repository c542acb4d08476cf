# A cluster with cubeext, and a way to ask where an answer comes from.
package CubeNode;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT_OK = qw(start_node create_sales answer_is_from session leftovers $QUERY);

our $QUERY = 'SELECT region, segment, count(*), sum(amount) FROM sales LEFT JOIN cust USING (cust_id) '
  . 'GROUP BY 1, 2 ORDER BY 1, 2';

sub start_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => [ '--encoding=UTF8', '--locale=C' ]);
	$node->append_conf('postgresql.conf', join "\n", q{shared_preload_libraries = 'cubeext'},
		'cubeext.auto_refresh = off', @settings);
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION cubeext');
	return $node;
}

# A build of the cube stops at its gate while another session holds advisory lock 1.
sub create_sales
{
	my ($node, $database) = @_;

	$node->safe_psql($database // 'postgres', <<'SQL');
CREATE TABLE cust AS SELECT i AS cust_id, 'segment ' || i % 3 AS segment FROM generate_series(1, 50) i;
CREATE TABLE sales AS SELECT i AS id, i % 60 AS cust_id, 'region ' || i % 7 AS region, i * 0.25 AS amount
	FROM generate_series(1, 100000) i;
CREATE FUNCTION gate(id integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	IF id = 90000 THEN PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1); END IF;
	RETURN id % 30000;
END $$;
CREATE CUBE c FROM sales LEFT JOIN cust USING (cust_id) DIMENSIONS (region, segment, gate(id) AS gate)
	MEASURES (sum(amount)) AGGREGATION GROUP (region, segment) WITH (cuboids = all);
SQL
	return;
}

# Checks the answer against the base tables', and that it comes from the 'cube' or the 'tables'.
sub answer_is_from
{
	my ($node, $source, $name, %options) = @_;
	my $database = $options{database} // 'postgres';
	my $query = $options{query} // $QUERY;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is( $node->safe_psql($database, $query),
		$node->safe_psql($database, "SET cubeext.rewrite = off; $query"),
		"$name: same answer");
	is($node->safe_psql($database, "EXPLAIN $query") =~ /Cuboid:/x ? 'cube' : 'tables',
		$source, "$name: from the $source");
	return;
}

# A psql session that has run some SQL, and stays open.
sub session
{
	my ($node, $sql) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_safe($sql);
	return $session;
}

# Temporary files, and segment relations that no cube uses.
sub leftovers
{
	my ($node) = @_;
	my @files = glob $node->data_dir . '/base/pgsql_tmp/*';

	return @files + $node->safe_psql('postgres', <<'SQL');
SELECT count(*) FROM pg_class WHERE relname ~ '^segment_\d' AND oid NOT IN (SELECT segment FROM cubeext.segments)
SQL
}

1;
