\pset format unaligned
\pset tuples_only on
CALL start_over();

-- The pattern, formatted with each number from 1 to n.
CREATE FUNCTION listed(pattern text, n integer, separator text DEFAULT ', ') RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format(pattern, i), separator) FROM generate_series(1, n) i
$$;
-- A clause for each of the first n sets of the dimensions d1 to d13.
CREATE FUNCTION cuboids(clause text, n integer) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('%s (%s)', clause, (SELECT string_agg('d' || d, ', ') FROM generate_series(1, 13) d
                                                 WHERE i >> (d - 1) & 1 = 1)), ' ')
    FROM generate_series(1, n) i
$$;
CREATE FUNCTION attempt(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cubeext.execute(statement);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE FUNCTION define(rest text) RETURNS text LANGUAGE sql AS $$
    SELECT attempt('CREATE OR REPLACE CUBE c FROM ' || rest)
$$;
CREATE TABLE few AS SELECT x FROM generate_series(1, 3) x;

-- Dimensions. mistakes.sql has a CREATE CUBE with too many of them, of measures, and of bytes.
SELECT define(format('few DIMENSIONS (%s)', listed('x + %1$s AS d%1$s', 64)));
SELECT source('SELECT x + 64, count(*) FROM few GROUP BY 1') LIKE 'cuboid%';
SELECT attempt('ALTER CUBE c ADD DIMENSION x + 65');

-- Measures
SELECT define(format('few DIMENSIONS (x) MEASURES (%s)', listed('sum(x + %1$s) AS m%1$s', 256)));
SELECT source('SELECT x, sum(x + 256) FROM few GROUP BY 1');
SELECT attempt('ALTER CUBE c ADD MEASURE sum(x + 257)');

-- Tables, of which the fact table is one
\set join 'JOIN few t%1$s ON t%1$s.x = few.x'
SELECT n, define(format('few %s DIMENSIONS (t31.x)', listed(:'join', n - 1, ' '))) FROM generate_series(32, 33) n;
SELECT source(format('SELECT t31.x, count(*) FROM few %s GROUP BY 1', listed(:'join', 31, ' ')));

-- Columns in a join key
SELECT format('CREATE TABLE wide AS SELECT %s FROM few', listed('x + %1$s AS k%1$s', 17)) AS create_wide \gset
:create_wide;
SELECT n, define(format('wide JOIN wide other USING (%s) DIMENSIONS (other.k17)', listed('k%s', n)))
FROM generate_series(16, 17) n;
SELECT source(format('SELECT other.k17, count(*) FROM wide JOIN wide other USING (%s) GROUP BY 1', listed('k%s', 16)));

-- Aggregation groups
SELECT format('few DIMENSIONS (%s) ', listed('x + %1$s AS d%1$s', 13)) AS thirteen \gset
SELECT n, define(:'thirteen' || cuboids('AGGREGATION GROUP', n)) FROM generate_series(256, 257) n;

-- CUBOID and NO CUBOID clauses
SELECT n, define(:'thirteen' || cuboids('CUBOID', n)) FROM generate_series(4096, 4097) n;
SELECT attempt('ALTER CUBE c ADD CUBOID (d1, d13)');
SELECT n, define(:'thirteen' || cuboids('NO CUBOID', n)) FROM generate_series(4096, 4097) n;
SELECT attempt('ALTER CUBE c DROP CUBOID (d1, d13)');

-- Stored cuboids: 2^15, and with the base cuboid one more. An empty table keeps that cheap.
CREATE TABLE nothing (x integer);
SELECT n, define(format('nothing DIMENSIONS (%s) AGGREGATION GROUP (%s) WITH (cuboids = all)',
                        listed('x + %1$s AS d%1$s', n), listed('d%s', 15)))
FROM generate_series(15, 16) n;

-- Bytes in a statement
SELECT n, attempt(rpad('DROP CUBE c', n)) FROM generate_series(1048576, 1048577) n;
