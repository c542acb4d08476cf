\pset format unaligned
\pset tuples_only on
CALL start_over();
SET client_min_messages = warning;
CREATE TABLE accounts AS SELECT i AS id, 'key ' || i AS code, i % 11 AS branch, 'name ' || i AS name FROM generate_series(1, 40000) i;
CREATE TABLE facts AS
SELECT i / 5000 AS day, CASE WHEN i % 10 > 0 THEN 1 ELSE i END AS skewed, nullif(abs(hashint4(i) % 42000), 7) AS account,
       'key ' || i % 41000 AS code, md5(i::text) AS token, (i % 977) / 7.0 AS amount
FROM generate_series(1, 40000) i;
CREATE CUBE c FROM facts LEFT JOIN accounts a ON a.id = account LEFT JOIN accounts b ON b.code = facts.code
  DIMENSIONS (day, skewed, a.branch, b.name, token) MEASURES (sum(amount), min(token), sum(b.branch))
  AGGREGATION GROUP (day, HIERARCHY (branch, skewed), JOINT (name)) MAX DIMENSIONS 1 WITH (cuboids = all) WITH NO DATA;

CREATE FUNCTION build(algorithm text, memory text, workers integer, OUT used text, OUT spilled boolean, OUT rows bigint, OUT differences bigint)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE facts SET (parallel_workers = %s)', workers);
    PERFORM cubeext.execute(format('ALTER CUBE c SET (algorithm = %s)', algorithm));
    PERFORM set_config('max_parallel_maintenance_workers', '4', true), set_config('maintenance_work_mem', memory, true);
    PERFORM cubeext.execute('REFRESH CUBE c FULL');
    SET LOCAL maintenance_work_mem = '64MB';
    SELECT s.algorithm, spills > 0, s.rows, (SELECT count(*) FROM cubeext.verify('c')) INTO used, spilled, rows, differences
    FROM cubeext.segments s;
END $$;

-- Both algorithms store the same, whatever their memory and their workers.
SELECT memory, workers, build.*
FROM unnest('{layered, fast}'::text[]) algorithm, unnest('{1MB, 1GB}'::text[]) memory, generate_series(0, 4) workers,
     build(algorithm, memory, workers);

-- A build that spills says so.
RESET client_min_messages;
SET maintenance_work_mem = '1MB';
REFRESH CUBE c FULL;

-- A duplicate key is found in whichever part of a large lookup it is.
\set SHOW_CONTEXT never
INSERT INTO accounts VALUES (39999, 'other');
REFRESH CUBE c;
SET client_min_messages = warning;

-- "auto" goes by the overlap between splits.
CREATE TABLE clustered AS SELECT i / 8 AS a, i % 2 AS b FROM generate_series(1, 200000) i;
CREATE TABLE shuffled AS SELECT * FROM clustered ORDER BY hashint4(a * 2 + b + (random() * 1e9)::integer);
CREATE CUBE on_clustered FROM clustered DIMENSIONS (a, b) WITH (cuboids = all);
CREATE CUBE on_shuffled FROM shuffled DIMENSIONS (a, b) WITH (cuboids = all);
SELECT cube, algorithm, overlap_ratio < 1.1, overlap_ratio > 2 FROM cubeext.segments WHERE cube::text LIKE 'on%' ORDER BY 1;

-- verify() lists what differs from the base tables, as when a function lies about being IMMUTABLE.
CREATE FUNCTION lie() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RETURN current_setting('test.lie'); END$$;
SET test.lie = 0;
CREATE CUBE small FROM sales DIMENSIONS ((CASE WHEN id % 4 <> lie() THEN region END) AS region) MEASURES (sum(qty)) WITH (budget = 0);
SET test.lie = 1;
SELECT * FROM cubeext.verify('small') ORDER BY key;

-- It reads the table once for all cuboids, and judges each by itself: here two errors cancel in the totals.
CREATE TABLE readings AS SELECT i, i % 2 AS a, (ARRAY[1.0, 1.00])[1 + i / 4] AS b, nullif(i % 2, 0) * 0.5::real AS f FROM generate_series(0, 7) i;
SET test.lie = 0;
CREATE CUBE moved FROM readings DIMENSIONS (a, b)
    MEASURES (avg(i + CASE i WHEN 0 THEN lie() WHEN 1 THEN -lie() ELSE 0 END) AS mean, max(b), count(f)) WITH (cuboids = all);
CREATE CUBE floats FROM readings DIMENSIONS (a, b) MEASURES (avg(f), sum(f), stddev(i), min(i::text), bool_or(f > 0)) WITH (cuboids = all);
SELECT * FROM cubeext.verify('floats');
SET test.lie = 1;
BEGIN;
SELECT pg_stat_get_xact_numscans('readings'::regclass) AS scans \gset
SELECT * FROM cubeext.verify('moved') ORDER BY 1, 2;
SELECT pg_stat_get_xact_numscans('readings'::regclass) - :scans;
COMMIT;
DROP TABLE readings CASCADE;

-- A segment's workers write over the temporary files of the one before.
RESET maintenance_work_mem;
CREATE TABLE periods WITH (parallel_workers = 2) AS
SELECT i / 20000 AS period, i % 20011 AS a, i % 7 AS b, i % 11 AS c, i % 5 AS d FROM generate_series(0, 79999) i;
CREATE CUBE by_period FROM periods DIMENSIONS (a, b, c, d) SEGMENT BY period EVERY 1 WITH (algorithm = layered, auto_merge = off);
SELECT count(*) FROM cubeext.segments WHERE cube = 'by_period'::regclass;
SELECT count(*) FROM cubeext.verify('by_period');
