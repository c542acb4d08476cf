\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE boxes AS SELECT (ARRAY['small', 'large']::size[])[1 + i % 2] AS size, i % 2 = 0 OR i = 1 AS open, i FROM generate_series(1, 6) i;
CREATE CUBE c FROM boxes DIMENSIONS (size, open) MEASURES (avg(i), max(size)) WITH (cuboids = all);
SELECT segment FROM cubeext.segments \gset

-- A segment is a table of the cubeext access method.
SELECT amname, relfrozenxid FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE pg_class.oid = :'segment'::regclass;
\pset tuples_only off
SELECT * FROM :segment ORDER BY 1, 2, 3;
\pset tuples_only on
SELECT rows, source_rows, size_bytes = pg_relation_size(segment), algorithm FROM cubeext.segments;
SELECT cubeext.cuboid_tree('c');
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(*) FROM :segment;
RESET ALL;

-- Maintenance works on it.
VACUUM (FREEZE, ANALYZE) :segment;
VACUUM FULL :segment;
SELECT relfrozenxid FROM pg_class WHERE oid = :'segment'::regclass;
SELECT source('SELECT size, avg(i) FROM boxes GROUP BY 1');

-- Nothing else does.
\set VERBOSITY sqlstate
INSERT INTO :segment DEFAULT VALUES;
TRUNCATE :segment;
REFRESH MATERIALIZED VIEW :segment;
REFRESH MATERIALIZED VIEW cubeext.manifests;
DROP MATERIALIZED VIEW :segment;
CREATE INDEX ON :segment (open);
SELECT * FROM :segment TABLESAMPLE SYSTEM (100);
CREATE MATERIALIZED VIEW forged USING cubeext AS SELECT 1;
CREATE MATERIALIZED VIEW forged USING cubeext AS SELECT 1 WITH NO DATA;
CREATE TRIGGER forged AFTER INSERT ON cust EXECUTE FUNCTION cubeext.capture_change('1259');
INSERT INTO cust VALUES (0);
SECURITY LABEL FOR cubeext ON VIEW c IS '{"groups": 1}';
\set VERBOSITY default
CREATE TABLE forged (a integer) USING cubeext;
CREATE TABLE empty ();
ALTER TABLE empty SET ACCESS METHOD cubeext;

-- Dropping a type that the cube uses takes the cube, and not the extension.
DROP TYPE size CASCADE;
SELECT count(*) FROM cubeext.cubes;
SELECT to_regclass(:'segment');

-- Values that are compressed, out of line or missing from old rows
CREATE TABLE documents (gone integer, body text, n smallint);
INSERT INTO documents SELECT 0, CASE i % 3 WHEN 0 THEN repeat('x', 100000) WHEN 1 THEN 'short'
  ELSE (SELECT string_agg(md5(j::text), '') FROM generate_series(1, 9000) j) END, i FROM generate_series(1, 30) i;
ALTER TABLE documents DROP COLUMN gone, ADD COLUMN added float8 DEFAULT 1.5;
INSERT INTO documents VALUES (NULL, 31, 2.5), ('', NULL, NULL);
CREATE CUBE d FROM documents DIMENSIONS (body, added, n) MEASURES (max(body), sum(n));
SELECT source('SELECT md5(body), added, length(max(body)), sum(n) FROM documents GROUP BY body, added');
SELECT * FROM cubeext.verify('d');

-- A fact table of another access method
CREATE ACCESS METHOD heap_too TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE other USING heap_too AS SELECT * FROM sales;
CREATE CUBE o FROM other DIMENSIONS (region) MEASURES (sum(amt));
SELECT source('SELECT region, sum(amt) FROM other GROUP BY 1');

-- DROP EXTENSION takes cubes only when told to.
\set VERBOSITY terse
BEGIN;
DROP EXTENSION cubeext;
ROLLBACK;
BEGIN;
DROP EXTENSION cubeext CASCADE;
INSERT INTO other (id) VALUES (0);
SELECT count(*) FROM other;
CREATE CUBE o FROM other DIMENSIONS (region);
ROLLBACK;
