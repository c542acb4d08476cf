\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE FUNCTION bucket(integer, integer DEFAULT 0) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 2 + $2';
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (segment, trial.bucket(qty)) MEASURES (sum(amt));
\set query 'SELECT segment, count(*), sum(amt) FROM sales LEFT JOIN cust ON cust.id = cust_id GROUP BY 1'

CREATE FUNCTION after(change text) RETURNS text RETURN harness.after(change, :'query');

SELECT after('UPDATE sales SET amt = 0 WHERE id = 1');
SELECT after('UPDATE sales SET amt = 0 WHERE false');
SELECT after('DELETE FROM sales WHERE id < 20');
SELECT after($$INSERT INTO cust VALUES (10, 'new')$$);
SELECT after('WITH gone AS (DELETE FROM cust WHERE id = 2) SELECT');
SELECT after('MERGE INTO sales USING cust ON sales.id = cust.id + 30 WHEN MATCHED THEN DELETE');
SELECT after('SET LOCAL session_replication_role = replica; DELETE FROM sales WHERE id = 50');
SELECT after('ALTER TABLE sales DISABLE TRIGGER ALL; DELETE FROM sales WHERE id = 51; ALTER TABLE sales ENABLE TRIGGER ALL');
SELECT after('ALTER TABLE sales SET UNLOGGED; ALTER TABLE sales SET LOGGED');
SELECT after('ALTER TABLE sales ADD COLUMN note text DEFAULT $$none$$');
SELECT after('TRUNCATE cust');
SELECT after($$CREATE OR REPLACE FUNCTION bucket(integer, integer DEFAULT 0) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 3 + $2'$$,
             'SELECT bucket(qty), count(*) FROM sales GROUP BY 1');
SELECT after($$CREATE OR REPLACE FUNCTION bucket(integer, integer DEFAULT 9) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 3 + $2'$$,
             'SELECT bucket(qty), count(*) FROM sales GROUP BY 1');
COPY cust (id, segment) FROM stdin;
1	copied
\.
SELECT state, pending_changes, source(:'query') FROM cubeext.cubes;
REFRESH CUBE c;
SELECT state, pending_changes, source(:'query') FROM cubeext.cubes;

-- Our own writes count, and those that are rolled back do not.
BEGIN;
SAVEPOINT s;
DELETE FROM sales WHERE id = 60;
SELECT source(:'query');
ROLLBACK TO s;
SELECT source(:'query');
DELETE FROM sales WHERE id = 61;
SELECT source(:'query');
REFRESH CUBE c;
SELECT source(:'query');
DELETE FROM sales WHERE id = 62;
SELECT source(:'query');
COMMIT;
REFRESH CUBE c;

-- A query in the middle of a statement sees the rows that it has written so far.
CREATE FUNCTION total() RETURNS bigint VOLATILE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM sales); END';
SELECT total();
INSERT INTO sales (id) VALUES (1), (2) RETURNING total();
REFRESH CUBE c;

-- A cursor keeps its answer.
BEGIN;
DECLARE early CURSOR FOR SELECT count(*) FROM sales;
DELETE FROM sales WHERE id < 3;
REFRESH CUBE c;
REFRESH CUBE c FULL;
FETCH early;
SELECT count(*) FROM sales;
COMMIT;

-- One that has to read the base tables holds on to them.
CREATE FUNCTION open_total() RETURNS refcursor LANGUAGE plpgsql AS
$$ DECLARE total CURSOR FOR SELECT count(*) FROM sales; BEGIN total := 'total'; OPEN total; RETURN total; END $$;
SELECT open_total();
BEGIN;
ALTER CUBE c DROP SEGMENTS;
SELECT open_total();
TRUNCATE sales;
ROLLBACK;

-- Maintenance that changes no row leaves the cube in use.
VACUUM (FULL, FREEZE) sales, cust, pg_trigger;
SELECT source(:'query');

-- A table that gains an inheritance child is out of reach.
CREATE TABLE more_sales () INHERITS (sales);
INSERT INTO more_sales (id) VALUES (0);
SELECT source(:'query'), reason FROM cubeext.cubes;
DROP TABLE more_sales;
SELECT source(:'query');

-- Less obvious ways to write
CREATE UNIQUE INDEX ON sales (id);
SELECT after('INSERT INTO sales (id, amt) VALUES (100, 1), (1000, 2) ON CONFLICT (id) DO UPDATE SET amt = 7.125');
SELECT after('INSERT INTO sales (id, amt) VALUES (100, 1) ON CONFLICT DO NOTHING');
SELECT after('WITH moved AS (DELETE FROM sales WHERE id = 101 RETURNING amt) INSERT INTO sales (id, amt) SELECT 1001, amt FROM moved');
SELECT after('MERGE INTO sales USING (VALUES (102), (1002)) v (n) ON id = n WHEN MATCHED THEN UPDATE SET cust_id = 3 WHEN NOT MATCHED THEN INSERT (id) VALUES (n)');
CREATE TABLE inbox (id integer PRIMARY KEY);
CREATE RULE forward AS ON INSERT TO inbox DO ALSO INSERT INTO sales (id, amt) VALUES (NEW.id, 5);
SELECT after('INSERT INTO inbox VALUES (1003), (1004)');
ALTER TABLE sales ADD FOREIGN KEY (id) REFERENCES inbox ON DELETE CASCADE NOT VALID;
SELECT after('DELETE FROM inbox WHERE id = 1003');
DROP TABLE inbox CASCADE;
SELECT after($$DO 'BEGIN INSERT INTO sales (id) VALUES (1005), (100); EXCEPTION WHEN unique_violation THEN INSERT INTO sales (id) VALUES (1006); END'$$);
COPY sales (id, cust_id, amt) FROM stdin;
1007	1	0.5
\.
SELECT state, pending_changes, source(:'query') FROM cubeext.cubes;
SELECT trim(line) FROM plan(:'query', 'ANALYZE,') line WHERE line ~ 'Changes|Base Table';
REFRESH CUBE c;

-- An update of no column that the cube reads is not logged.
UPDATE sales SET product = 'other', amt = amt;
SELECT pending_changes FROM cubeext.cubes;

-- A prepared transaction counts once it commits, and a refresh meanwhile does not lose it.
BEGIN;
INSERT INTO sales (id, amt) VALUES (1008, 8);
PREPARE TRANSACTION 'kept';
BEGIN;
DELETE FROM sales WHERE id = 103;
PREPARE TRANSACTION 'abandoned';
SELECT after('DELETE FROM sales WHERE id = 104');
COMMIT PREPARED 'kept';
ROLLBACK PREPARED 'abandoned';
SELECT pending_changes, source(:'query') FROM cubeext.cubes;

-- A STABLE function does not see what its own statement writes.
CREATE FUNCTION stable_total() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM sales); END';
SELECT total();
INSERT INTO sales (id) VALUES (1009), (1010) RETURNING stable_total(), total();

-- A refresh in the middle of a write would count it twice.
CREATE FUNCTION refresh_now() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM cubeext.refresh('c'); RETURN NULL; END $$;
CREATE TRIGGER a_refresh AFTER DELETE ON sales FOR EACH ROW EXECUTE FUNCTION refresh_now();
\set VERBOSITY terse
DELETE FROM sales WHERE id IN (1009, 1010);
\set VERBOSITY default
DROP TRIGGER a_refresh ON sales;

-- The definition changes while changes are pending, and a column that it read is dropped.
ALTER CUBE c ADD DIMENSION region;
UPDATE sales SET region = 'east', amt = 1 WHERE id = 105;
SELECT source(:'query'), source('SELECT region, count(*) FROM sales GROUP BY 1');
SELECT after('SELECT', 'SELECT region, count(*) FROM sales GROUP BY 1');
ALTER CUBE c DROP DIMENSION region;
UPDATE sales SET region = 'west' WHERE id = 106;
ALTER CUBE c ADD DIMENSION region;
SELECT source('SELECT region, count(*) FROM sales GROUP BY 1');
ALTER CUBE c DROP DIMENSION region;
ALTER TABLE sales DROP COLUMN region;
SELECT after('INSERT INTO sales (id) VALUES (1011); UPDATE sales SET amt = 2 WHERE id = 107; DELETE FROM sales WHERE id = 108');

-- TRUNCATE leaves the log all that there is.
BEGIN;
TRUNCATE sales;
COPY sales (id, cust_id, amt) FROM stdin (FREEZE);
1	1	2.50
\.
SELECT source(:'query');
TRUNCATE sales;
INSERT INTO sales (id, amt) VALUES (2, 3);
COMMIT;
SELECT after('SELECT');

-- Values larger than a page, inserted and deleted
CREATE TABLE notes (id integer, body text);
CREATE CUBE n FROM notes DIMENSIONS (body);
SELECT after($$INSERT INTO notes SELECT n, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 2000 * n) i) FROM generate_series(1, 3) n$$,
             'SELECT body, count(*) FROM notes GROUP BY 1', 'n');
DELETE FROM notes WHERE id = 2;
VACUUM notes;
SELECT after('INSERT INTO notes TABLE notes', 'SELECT body, count(*) FROM notes GROUP BY 1', 'n');

-- A load far larger than the cube is left to PostgreSQL until it is folded in.
SELECT after($$INSERT INTO notes SELECT i, i % 5 FROM generate_series(1, 150000) i$$, 'SELECT count(*) FROM notes', 'n');

-- A rewrite counts, whichever object the statement names; TRUNCATE before an ALTER is none.
CREATE TYPE shape AS (a integer, x integer);
CREATE TABLE shapes OF shape;
CREATE CUBE s FROM shapes DIMENSIONS (a, x);
INSERT INTO shapes VALUES (1, 12345);
ALTER CUBE s DROP DIMENSION x;
ALTER TYPE shape ALTER ATTRIBUTE x TYPE text CASCADE;
SELECT after($$SELECT cubeext.execute('ALTER CUBE s ADD DIMENSION x')$$, 'SELECT x, count(*) FROM shapes GROUP BY 1', 's');
SELECT after('TRUNCATE shapes; INSERT INTO shapes VALUES (2); ALTER TABLE shapes ADD CHECK (a > 0)', 'SELECT a FROM shapes GROUP BY 1', 's');
DROP CUBE s;

-- A replaced view brings in a lookup's column, whose changes are not logged until a refresh.
CREATE VIEW labelled AS SELECT segment AS label FROM sales LEFT JOIN cust ON cust.id = cust_id;
CREATE CUBE l FROM labelled DIMENSIONS (label);
CREATE OR REPLACE VIEW labelled AS SELECT name AS label FROM sales LEFT JOIN cust ON cust.id = cust_id;
TRUNCATE sales;
INSERT INTO sales (id, cust_id) VALUES (1, 1);
\set labels 'SELECT label, count(*) FROM labelled GROUP BY 1'
SELECT source(:'labels');
SELECT after($$UPDATE cust SET name = 'unseen'$$, :'labels', 'l');
SELECT after($$UPDATE cust SET name = 'seen'$$, :'labels', 'l');
DROP CUBE l;
DROP VIEW labelled;

-- A watch ends, and its invalidation has not come: a direct change to the catalog sends none.
-- The note in the log is that of a former partition, so the cached definition stays.
CREATE TABLE parts (k integer) PARTITION BY LIST (k);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts VALUES (1), (1);
CREATE CUBE p FROM parts DIMENSIONS (k) SEGMENT BY k;
ALTER TABLE parts DETACH PARTITION part_2;
\connect
SELECT count(*) FROM parts;
UPDATE pg_trigger SET tgenabled = 'D' WHERE tgrelid = 'part_1'::regclass;
DELETE FROM part_1;
TRUNCATE part_2;
SELECT source('SELECT count(*) FROM parts');
DROP CUBE p;

-- SQL cannot forge a change.
SELECT ('1'::cubeext.watch)[1];

-- Writing to a table and dropping it, or its cube, in one transaction
BEGIN;
INSERT INTO notes VALUES (0, 'last');
DROP CUBE n;
INSERT INTO notes VALUES (0, 'later');
DELETE FROM sales;
DROP TABLE sales CASCADE;
COMMIT;
SELECT count(*) FROM pg_class WHERE relname ~ '^(segment|log)_\d';
