\pset format unaligned
\pset tuples_only on
CALL start_over();

-- Syntax
CREATE CUBE FROM sales DIMENSIONS (region);
CREATE CUBE c FROM sales;
CREATE CUBE c FROM sales DIMENSIONS ();
CREATE CUBE c FROM sales DIMENSIONS (region,);
CREATE CUBE "é" FROM sales DIMENSIONS (qty + * 2);
CREATE CUBE c FROM sales GROUP BY 1 DIMENSIONS (region);
CREATE CUBE c FROM sales DIMENSIONS (region FROM cust);
CREATE CUBE c FROM sales DIMENSIONS (*);
CREATE CUBE c FROM sales DIMENSIONS (region) MEASURE (sum(qty));
SELECT cubeext.execute('CREATE CUBE c FROM sales DIMENSIONS (regoin)');
SELECT cubeext.execute('CREATE CUBE c FROM sales DIMENSIONS (''region)');
SELECT cubeext.execute('');

-- Dimensions and measures
\set VERBOSITY sqlstate
CREATE CUBE c FROM sales DIMENSIONS (region, region AS again);
\echo :LAST_ERROR_MESSAGE
\set VERBOSITY default
CREATE CUBE c FROM sales JOIN cust ON cust_id = cust.id DIMENSIONS (sales.id, cust.id);
CREATE CUBE c FROM sales DIMENSIONS (1 + 1);
CREATE CUBE c FROM sales DIMENSIONS (qty + random());
CREATE CUBE c FROM sales DIMENSIONS (ts::text);
CREATE CUBE c FROM sales DIMENSIONS (ts > current_date);
CREATE CUBE c FROM sales DIMENSIONS (to_json(qty));
CREATE CUBE c FROM sales DIMENSIONS (ctid);
CREATE CUBE c FROM sales DIMENSIONS (generate_series(1, qty));
CREATE CUBE c FROM sales DIMENSIONS (qty + (SELECT 1));
CREATE FUNCTION pg_temp.same(n integer) RETURNS integer IMMUTABLE RETURN n;
CREATE CUBE c FROM sales DIMENSIONS (pg_temp.same(qty));
CREATE CUBE c FROM sales DIMENSIONS (region DERIVED);
CREATE CUBE c FROM sales DIMENSIONS (region) MEASURES (sum(qty) + 1);
CREATE CUBE c FROM sales DIMENSIONS (region) MEASURES (string_agg(product, ','));
CREATE CUBE c FROM sales DIMENSIONS (region) MEASURES (min(ts::date));

-- Rules and options
CREATE CUBE c FROM sales DIMENSIONS (region) AGGREGATION GROUP (product);
CREATE CUBE c FROM sales DIMENSIONS (region, qty) AGGREGATION GROUP (region, JOINT (qty, region));
CREATE CUBE c FROM sales DIMENSIONS (region) AGGREGATION GROUP (region) MAX DIMENSIONS 1.5;
CREATE CUBE c FROM sales DIMENSIONS (region) CUBOID (region) NO CUBOID (region);
CREATE CUBE c FROM sales DIMENSIONS (region) WITH (cubiods = all);
CREATE CUBE c FROM sales DIMENSIONS (region) WITH (cuboids = some);
CREATE CUBE c FROM sales DIMENSIONS (region) WITH (budget = 10 MB);
CREATE CUBE c FROM sales DIMENSIONS (region) WITH (algorithm = fast, algorithm = fast);
CREATE CUBE c FROM sales DIMENSIONS (region) WITH (tablespace = nowhere);

-- Models
CREATE CUBE c FROM sales, cust DIMENSIONS (region);
CREATE CUBE c FROM sales JOIN cust ON cust_id < cust.id DIMENSIONS (region);
CREATE CUBE c FROM sales LEFT JOIN cust ON cust_id = cust.id AND segment = 'x' DIMENSIONS (region);
CREATE CUBE c FROM sales FULL JOIN cust ON cust_id = cust.id DIMENSIONS (region);
CREATE CUBE c FROM (SELECT * FROM sales LIMIT 5) few DIMENSIONS (region);
CREATE CUBE c FROM sales JOIN cust ON product = segment DIMENSIONS (region);
CREATE CUBE c FROM cust JOIN sales ON cust_id = cust.id DIMENSIONS (region);
CREATE CUBE pg_temp.c FROM sales DIMENSIONS (region);

-- Tables whose writes cannot be seen
CREATE UNLOGGED TABLE unlogged (a integer);
CREATE TEMP TABLE temporary (a integer);
CREATE MATERIALIZED VIEW materialized AS SELECT 1 AS a;
CREATE TABLE parent (a integer);
CREATE TABLE child () INHERITS (parent);
CREATE CUBE c FROM unlogged DIMENSIONS (a);
CREATE CUBE c FROM temporary DIMENSIONS (a);
CREATE CUBE c FROM materialized DIMENSIONS (a);
CREATE CUBE c FROM parent DIMENSIONS (a);
CREATE CUBE c FROM pg_class DIMENSIONS (relkind);

-- Limits
\set VERBOSITY sqlstate
SELECT cubeext.execute(format('CREATE CUBE c FROM sales DIMENSIONS (%s)', string_agg('qty + ' || n, ',')))
FROM generate_series(1, 65) n;
SELECT cubeext.execute(format('CREATE CUBE c FROM sales DIMENSIONS (qty) MEASURES (%s)', string_agg(format('sum(qty + %s)', n), ',')))
FROM generate_series(1, 257) n;
SELECT cubeext.execute('DROP CUBE c' || repeat(' ', 1024 * 1024));
\set VERBOSITY default
SELECT cubeext.execute(format('CREATE CUBE c FROM sales DIMENSIONS (%s) WITH (cuboids = all)', string_agg('qty + ' || n, ',')))
FROM generate_series(1, 31) n;

-- A build that fails
CREATE CUBE c FROM sales DIMENSIONS (10 / qty);
CREATE CUBE c FROM sales DIMENSIONS (region) MEASURES (sum(id * 2147483647));

-- None of them has left anything.
SELECT count(*) FROM pg_class WHERE relname ~ '^(c|segment_\d.*|log_\d.*)$';
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'cubeext%';
