\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (region, product::varchar AS product, segment)
  MEASURES (sum(amt), max(qty)) AGGREGATION GROUP (HIERARCHY (region, product)) WITH (cuboids = all);
COMMENT ON VIEW c IS 'kept';
CREATE VIEW status AS
SELECT state, algorithm, ARRAY(SELECT array_to_string(dimensions, ' ') FROM cubeext.cuboids ORDER BY 1)
FROM cubeext.cubes JOIN cubeext.segments USING (cube);
TABLE status;

-- Until the refresh, the old segment serves what it can.
ALTER CUBE c ADD DIMENSION qty % 2 AS odd;
ALTER CUBE c ADD MEASURE min(amt);
TABLE status;
SELECT source('SELECT product::varchar, sum(amt) FROM sales GROUP BY 1');
SELECT source('SELECT min(amt) FROM sales');
SELECT reason, hint FROM cubeext.explain('SELECT qty % 2, count(*) FROM sales GROUP BY 1');
REFRESH CUBE c;
TABLE status;
SELECT source('SELECT qty % 2 odd, min(amt) FROM sales GROUP BY 1');

-- These are derived from stored cuboids, and read no fact row.
ALTER CUBE c ADD CUBOID (odd, segment);
ALTER CUBE c DROP CUBOID ();
ALTER CUBE c DROP MEASURE max_qty;
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('sales'::regclass) AS before \gset
REFRESH CUBE c;
SELECT pg_stat_get_xact_blocks_fetched('sales'::regclass) - :before;
COMMIT;
TABLE status;
ALTER CUBE c DROP DIMENSION region;
ALTER CUBE c SET AGGREGATION GROUP (MANDATORY (segment), product) AGGREGATION GROUP (odd);
REFRESH CUBE c;
TABLE status;
SELECT * FROM cubeext.verify('c');
SELECT source('SELECT max(qty) FROM sales');
SELECT cubeext.definition('c'), obj_description('c'::regclass);
ALTER CUBE c RESET AGGREGATION GROUP;
ALTER CUBE c RESET (cuboids);
ALTER CUBE c SET (budget = '1MB', algorithm = fast);
ALTER CUBE c ADD DIMENSION name DERIVED;
REFRESH CUBE c;
SELECT cubeext.definition('c');
SELECT source('SELECT name, sum(amt) FROM sales JOIN cust ON cust.id = cust_id GROUP BY 1');

-- A disabled cube is maintained, but answers nothing.
ALTER CUBE c DISABLE;
DELETE FROM sales WHERE id = 1;
REFRESH CUBE c;
SELECT state, source('SELECT sum(amt) FROM sales') FROM cubeext.cubes;
ALTER CUBE c ENABLE;
SELECT state, source('SELECT sum(amt) FROM sales') LIKE 'cuboid%' FROM cubeext.cubes;

ALTER CUBE c RENAME TO "D";
ALTER CUBE "D" SET SCHEMA public;
ALTER CUBE public."D" OWNER TO CURRENT_USER;
SELECT cube, state FROM cubeext.cubes;
ALTER CUBE public."D" SET SCHEMA trial;
ALTER CUBE "D" RENAME TO c;

-- Mistakes
ALTER CUBE c ADD DIMENSION segment;
ALTER CUBE c ADD MEASURE sum(nothing);
ALTER CUBE c DROP MEASURE nothing;
ALTER CUBE c RESET (nothing);
ALTER CUBE c RENAME COLUMN odd TO even;
CREATE VIEW over_cube AS SELECT odd FROM c;
ALTER CUBE c DROP DIMENSION odd;
DROP VIEW over_cube;

-- OR REPLACE binds to the table that now has the name.
ALTER TABLE sales RENAME TO old_sales;
CREATE TABLE sales AS SELECT * FROM old_sales WHERE id < 100;
CREATE OR REPLACE CUBE c FROM sales DIMENSIONS (region) MEASURES (sum(amt));
SELECT source('SELECT sum(amt) FROM sales'), source('SELECT sum(amt) FROM old_sales');
DROP TABLE old_sales, cust;
SELECT state, fact_table FROM cubeext.cubes;

-- ALTER keeps the rest of the definition, whatever the session's settings.
CREATE TABLE codes (code varchar(5), at timestamptz, f float8, derived boolean, n integer);
INSERT INTO codes VALUES ('a', '2024-01-01 20:00+00', 0.30000000000000004, true, 1);
\set rows 'codes WHERE code IN (''a'', ''b'') AND at > ''2024-01-01 18:30+00'' AND f = ''0.30000000000000004'''
CREATE CUBE k FROM :rows DIMENSIONS (NOT derived) MEASURES (count(*) AS total, sum(n));
ALTER VIEW k SET (security_invoker);
SET DateStyle = 'SQL, DMY';
SET TimeZone = 'Asia/Kolkata';
SET extra_float_digits = 0;
ALTER CUBE k DROP MEASURE total;
ALTER CUBE k ADD MEASURE count(*) AS total;
SELECT source('SELECT sum(n) FROM ' || :'rows'), reloptions FROM pg_class WHERE oid = 'k'::regclass;
REFRESH CUBE k;
SELECT * FROM cubeext.verify('k');

-- A type that only an old segment still has can be dropped.
CREATE TYPE grade AS ENUM ('a');
ALTER TABLE codes ADD COLUMN grade grade DEFAULT 'a';
CREATE CUBE g FROM codes DIMENSIONS (code, grade) MEASURES (max(grade));
ALTER CUBE g DROP MEASURE max_grade;
ALTER CUBE g DROP DIMENSION grade;
ALTER TABLE codes DROP COLUMN grade;
DROP TYPE grade;
\connect
SELECT source('SELECT code, count(*) FROM codes GROUP BY 1');
SELECT segment FROM cubeext.segments WHERE cube = 'g'::regclass \gset
\set VERBOSITY sqlstate
TABLE :segment;
REFRESH CUBE g;
SELECT * FROM cubeext.verify('g');
