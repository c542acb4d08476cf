\pset format unaligned
\pset tuples_only on
CALL start_over();

-- Bare statements work however they are typed.
/* a comment /* nested */ */ create -- another
  CuBe "Größe 立方" FROM sales AS dimensions DIMENSIONS (dimensions.region AS "地域", qty % 2, product derived_name)
  MEASURES (sum(amt), count(*), sum(qty * 2), sum(qty * 3)) WITH (Cuboids = ALL, budget = '1 MB', base_cuboid);
SELECT replace(cubeext.definition('"Größe 立方"'), 'dimensions.', '');
SELECT cube, state, fact_table, dimensions, measures, pending_changes FROM cubeext.cubes;
SELECT cubeext.execute(E'REFRESH CUBE\r\n  "Größe 立方" FULL; -- done\r\n');
DROP CUBE "Größe 立方";

-- They are transactional.
BEGIN;
CREATE TABLE witness ();
CREATE CUBE c FROM sales DIMENSIONS (region);
SAVEPOINT s;
DROP CUBE c;
ROLLBACK TO s;
SAVEPOINT s;
CREATE CUBE d FROM sales DIMENSIONS (nothing);
CREATE CUBE d FROM sales DIMENSIONS (qty);
ROLLBACK TO s;
SELECT source('SELECT region, count(*) FROM sales GROUP BY 1');
COMMIT;
SELECT to_regclass('witness'), string_agg(cube::text, ',') FROM cubeext.cubes;
BEGIN;
DROP CUBE c;
CREATE CUBE e FROM sales DIMENSIONS (qty);
ROLLBACK;
SELECT cube FROM cubeext.cubes;
BEGIN READ ONLY;
REFRESH CUBE c;
ROLLBACK;

-- Where they cannot be bare, the error says what to write.
SELECT 1 \; DROP CUBE c;
DROP CUBE c \; SELECT 1;
DO $$ BEGIN DROP CUBE c; END $$;
SET cubeext.bare_statements = off;
DROP CUBE c;
RESET cubeext.bare_statements;
DO $$ BEGIN PERFORM cubeext.execute('REFRESH CUBE c'); END $$;

-- Names that exist, and names that do not.
CREATE CUBE c FROM sales DIMENSIONS (qty);
CREATE CUBE IF NOT EXISTS c FROM sales DIMENSIONS (qty);
CREATE OR REPLACE CUBE cust FROM sales DIMENSIONS (qty);
DROP CUBE sales;
REFRESH CUBE nothing;
CREATE VIEW over_cube AS SELECT * FROM c;
DROP CUBE c;
DROP CUBE IF EXISTS nothing, c CASCADE;

-- WITH NO DATA answers nothing until it is refreshed.
CREATE CUBE c FROM sales DIMENSIONS (region) WITH NO DATA;
SELECT state, source('SELECT count(*) FROM sales') FROM cubeext.cubes;
SELECT cubeext.refresh('c');
SELECT state, source('SELECT count(*) FROM sales') FROM cubeext.cubes;

-- A definition can be run again, and then means the same.
CREATE OR REPLACE CUBE c FROM sales s LEFT JOIN cust ON cust.id = cust_id WHERE qty IS DISTINCT FROM 0
  DIMENSIONS (region, product, qty IS DISTINCT FROM 3 AS "from", segment, name DERIVED, date_trunc('day', ts) AS day)
  MEASURES (avg(amt)) AGGREGATION GROUP (MANDATORY (region), HIERARCHY (segment, name), JOINT (product, "from"))
  AGGREGATION GROUP (day, product) MAX DIMENSIONS 1 CUBOID (day, region) NO CUBOID () WITH (cuboids = all);
SELECT cubeext.definition('c');
SELECT segment AS before FROM cubeext.segments \gset
SET TimeZone = 'Asia/Tokyo';
SELECT cubeext.execute(replace(cubeext.definition('c'), 'CREATE', 'CREATE OR REPLACE'));
SELECT segment = :'before'::regclass FROM cubeext.segments;

-- Like a view, a cube blocks changes to its columns, and follows renames.
ALTER TABLE sales DROP COLUMN region;
ALTER TABLE sales RENAME COLUMN region TO area;
ALTER TABLE sales RENAME TO orders;
ALTER SCHEMA trial RENAME TO renamed;
SELECT source('SELECT area, avg(amt) FROM renamed.orders WHERE qty IS DISTINCT FROM 0 GROUP BY 1');
ALTER SCHEMA renamed RENAME TO trial;

-- However it goes, nothing stays behind.
BEGIN;
INSERT INTO orders (id) VALUES (0);
DROP TABLE orders CASCADE;
COMMIT;
SELECT count(*) FROM pg_class WHERE relnamespace = 'cubeext'::regnamespace AND relname ~ '^(segment|log)_\d';
SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'cubeext%';
SELECT count(*) FROM cubeext.manifests;
