\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE FUNCTION bucket(integer, integer DEFAULT 0) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 2 + $2';
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (segment, trial.bucket(qty)) MEASURES (sum(amt));
\set query 'SELECT segment, count(*), sum(amt) FROM sales LEFT JOIN cust ON cust.id = cust_id GROUP BY 1'

-- Says where the answer comes from after a change, and after the refresh that follows.
CREATE FUNCTION after(change text, query text DEFAULT :'query', cube regclass DEFAULT 'c') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stale text;
BEGIN
    EXECUTE change;
    stale := source(query);
    PERFORM cubeext.refresh(cube);
    RETURN stale || ', then ' || source(query);
END $$;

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
$$ DECLARE total CURSOR FOR SELECT count(*) FROM sales; BEGIN OPEN total; RETURN total; END $$;
SELECT open_total();
BEGIN;
DELETE FROM sales WHERE id = 70;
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

-- Partitions
CREATE TABLE events (day integer, kind text) PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE late (kind text, day integer);
INSERT INTO late VALUES ('b', 11), ('c', 12);
INSERT INTO events VALUES (1, 'a'), (2, 'b');
CREATE CUBE e FROM events DIMENSIONS (kind);
\set query 'SELECT kind, count(*) FROM events GROUP BY 1'
SELECT after('ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (10) TO (20)', :'query', 'e');
SELECT after($$INSERT INTO late VALUES ('d', 13)$$, :'query', 'e');
SELECT after($$UPDATE events SET day = 15, kind = 'moved' WHERE day = 1$$, :'query', 'e');
SELECT after($$CREATE TABLE rest PARTITION OF events DEFAULT; INSERT INTO events VALUES (99, 'z')$$, :'query', 'e');
SELECT after($$ALTER TABLE events DETACH PARTITION late; ALTER TABLE late DROP kind, ADD kind text DEFAULT 'new';
               ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (10) TO (20)$$, :'query', 'e');
SELECT after('TRUNCATE early', :'query', 'e');
SELECT after('ALTER TABLE events DETACH PARTITION late', :'query', 'e');
SELECT after($$INSERT INTO late VALUES (14, 'e')$$, :'query', 'e');
SELECT after('DROP TABLE rest', :'query', 'e');
SELECT source('SELECT count(*) FROM ONLY events');
