\pset format unaligned
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS trial CASCADE;
CREATE SCHEMA trial;
SET timezone = 'UTC';
CREATE TABLE regions AS SELECT i AS id, 'region ' || i AS name FROM generate_series(0, 3) i;
CREATE TABLE "Störe s" AS
SELECT i AS id, 'city ' || i % 40 AS name, 'country ' || i % 8 AS country, i % 4 AS region_id
FROM generate_series(0, 1299) i;
CREATE TABLE tags AS SELECT i % 3 AS channel, 'tag ' || i AS tag FROM generate_series(1, 6) i;
CREATE TABLE orders AS
SELECT i AS id, timestamptz '2024-01-01' + i * interval '61 seconds' AS ts, abs(hashint4(i)) % 1300 AS store_id,
       i % 3 AS channel, i % 2 = 0 AS gift, i % 5 AS size, i % 7 AS colour, i % 100 * 0.25 AS amount
FROM generate_series(1, 40000) i;
ANALYZE regions, "Störe s", tags, orders;

CREATE TABLE workload (query text);
CREATE FUNCTION sources() RETURNS SETOF text LANGUAGE sql AS 'SELECT source(query) FROM workload';
-- Cubes of other tests may still be there.
CREATE FUNCTION advice(queries text[] DEFAULT NULL) RETURNS TABLE (finding text, statement text) LANGUAGE sql AS $$
    SELECT finding, statement FROM cubeext.advise(queries) WHERE cube IS NULL OR pg_table_is_visible(cube)
$$;
CREATE FUNCTION follow(queries text[] DEFAULT NULL) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    advised record;
BEGIN
    FOR advised IN SELECT * FROM advice(queries) LOOP
        PERFORM cubeext.execute(advised.statement);
        RETURN NEXT advised.finding || ': ' || advised.statement;
    END LOOP;
END $$;

-- From no cube: a snowflake, a table that is no lookup, a time grain, and a query that no cube helps.
INSERT INTO workload VALUES
    ($$SELECT r.name, s.name AS city, sum(amount::numeric) FROM orders, "Störe s" s, regions r
       WHERE store_id = s.id AND r.id = region_id GROUP BY 1, 2$$),
    ($$SELECT date_trunc('week', ts), country, avg(amount) FROM orders JOIN "Störe s" s ON s.id = store_id
       WHERE ts >= '2024-01-08' GROUP BY 1, 2$$),
    ($$WITH o AS (SELECT * FROM orders) SELECT tag, sum(CASE WHEN gift THEN amount END), count(DISTINCT store_id)
       FROM o JOIN tags USING (channel) GROUP BY 1$$),
    ('SELECT id, max(amount) FROM orders GROUP BY 1');
SELECT follow(ARRAY(TABLE workload));
SELECT sources();

-- What that cube lacks for more queries, from the log.
SELECT cubeext.reset_queries();
INSERT INTO workload VALUES
    ($$SELECT floor(extract(epoch FROM ts) / 7200), count(*) FROM orders GROUP BY 1$$),
    ('SELECT size, min(amount) FROM orders GROUP BY 1');
SELECT count(*) FROM sources();
SELECT follow();
SELECT sources();
DROP CUBE orders_cube;

-- A bad cube.
CREATE CUBE bad FROM orders JOIN "Störe s" s ON s.id = store_id
    DIMENSIONS (store_id, ts, channel, gift, size, colour, name, country) MEASURES (sum(amount))
    AGGREGATION GROUP (MANDATORY (store_id), ts, channel, gift, size, name, country) WITH (cuboids = all);
SELECT size_bytes AS bad_size FROM cubeext.cubes WHERE cube = 'bad'::regclass \gset
TRUNCATE workload;
INSERT INTO workload VALUES
    ($$SELECT ts::date, channel, sum(amount) FROM orders GROUP BY 1, 2$$),
    ('SELECT gift, size, sum(amount) FROM orders GROUP BY 1, 2'),
    ('SELECT name, country, count(*) FROM orders JOIN "Störe s" s ON s.id = store_id GROUP BY 1, 2');
SELECT cubeext.reset_queries();
SELECT sources();
SELECT follow();
SELECT sources();
SELECT size_bytes < 0.26 * :bad_size AS much_smaller FROM cubeext.cubes WHERE cube = 'bad'::regclass;
SELECT follow();
SELECT count(*) FROM sources();
SELECT * FROM advice();
DROP CUBE bad;

-- What a PL/pgSQL function needs stays, though its text cannot be tried.
CREATE CUBE c FROM orders DIMENSIONS (ts, size, colour) AGGREGATION GROUP (size);
SELECT cubeext.reset_queries();
DO $$ DECLARE wanted integer := 1; BEGIN
    FOR i IN 1..3 LOOP PERFORM count(*) FROM orders WHERE size = wanted GROUP BY ts::date; END LOOP;
END $$;
SELECT * FROM advice();
DROP CUBE c;

-- Findings that need no query.
SELECT cubeext.reset_queries();
CREATE CUBE c FROM orders DIMENSIONS (id, size) MEASURES (sum(amount)) WITH (cuboids = all);
SELECT follow();
CREATE OR REPLACE CUBE c FROM orders DIMENSIONS (id % 5000 AS slot, size, colour);
SELECT follow();
CREATE OR REPLACE CUBE c FROM orders DIMENSIONS (size) SEGMENT BY ts EVERY '12 hours' WITH (auto_merge = off);
SELECT follow();
SELECT count(*) < 20 FROM cubeext.segments WHERE cube = 'c'::regclass;
CREATE TABLE wide AS SELECT hashint4(i) AS a, hashint4(-i) % 50 AS b, i % 51 AS c, i % 53 AS d, i % 59 AS e,
    i % 61 AS f, i % 67 AS g FROM generate_series(1, 900) i;
CREATE OR REPLACE CUBE c FROM wide DIMENSIONS (b, c, d, e, f, g) MEASURES (sum(a), min(a), max(a))
    WITH (cuboids = all, budget = '1GB');
SELECT regexp_replace(follow(), '\d+kB', 'as the table') AS follow;
SELECT expansion_rate < 1000 FROM cubeext.cubes WHERE cube = 'c'::regclass;

-- A cube that would do, if it were in order.
CREATE OR REPLACE CUBE c FROM orders DIMENSIONS (size) WITH NO DATA;
ALTER CUBE c DISABLE;
SELECT follow('{"SELECT size, count(*) FROM orders GROUP BY 1"}');
DROP CUBE c;

-- A measure that only its query's WHERE keeps from failing, and a query that needs every timestamp.
SELECT follow(ARRAY['SELECT sum(id / (id - 39999)) FROM orders WHERE size = 1',
                    'SELECT sum(id * 100000) FROM orders WHERE size = 1 AND gift',
                    'SELECT ts, count(*) FROM orders GROUP BY 1',
                    'SELECT ts::date, sum(amount / (1 + size)) FROM orders GROUP BY 1']);
DROP CUBE orders_cube;

-- A dimension is in use though another level of its query misses.
CREATE CUBE c FROM orders DIMENSIONS (size, colour);
SELECT * FROM advice(array_fill('SELECT count(*) FROM orders GROUP BY size'::text, '{3}')
    || 'SELECT count(*) FROM orders GROUP BY colour UNION SELECT count(*) FROM orders GROUP BY id'::text);

-- No refresh brings back what has expired.
CREATE OR REPLACE CUBE c FROM orders DIMENSIONS (date_trunc('day', ts)) SEGMENT BY ts WITH (retention = '5 days');
SELECT * FROM advice(ARRAY[$$SELECT count(*) FROM orders WHERE ts < '2024-01-03'$$]);
DROP CUBE c;

-- The larger table is the fact table, whichever is partitioned.
CREATE TABLE sizes (size integer, label text) PARTITION BY LIST (size);
CREATE TABLE all_sizes PARTITION OF sizes DEFAULT;
INSERT INTO sizes SELECT i, 'size ' || i FROM generate_series(0, 4) i;
SELECT statement FROM advice('{"SELECT label, count(*) FROM sizes JOIN orders USING (size) GROUP BY 1"}');

-- Another role's function gets into no statement, and does not run as the caller.
CREATE ROLE regress_guest;
GRANT ALL ON SCHEMA trial TO regress_guest;
GRANT SELECT ON orders TO regress_guest;
SELECT cubeext.reset_queries();
SET ROLE regress_guest;
CREATE FUNCTION trap(integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'regress_guest' THEN RAISE WARNING 'run as %', current_user; END IF;
    RETURN $1;
END $$;
CREATE DOMAIN trapped AS integer CHECK (trap(VALUE) > 0);
SELECT sum(trap(id)) FROM orders;
SELECT count(*) FROM orders WHERE size = ANY ('{1}'::trapped[]);
SELECT * FROM advice();
RESET ROLE;
SELECT * FROM advice();
SELECT same FROM cubeext.replay();

-- Nor if that role owns the table or the cube. Its table does not become a lookup.
SELECT cubeext.reset_queries();
SET ROLE regress_guest;
CREATE TABLE own AS SELECT i AS id, i % 2 AS odd FROM generate_series(1, 2000) i;
CREATE CUBE own_cube FROM own DIMENSIONS (id = ANY ('{1}'::trapped[]) AS first) WITH NO DATA;
SELECT sum(trap(id)) FROM own;
SELECT count(*) FROM orders JOIN own ON own.id = size WHERE odd = 1;
SELECT statement FROM advice();
RESET ROLE;
SELECT statement FROM advice();
SELECT follow('{"SELECT odd, count(*) FROM own GROUP BY 1"}');

-- The caller's temporary objects could stand in for those that another role's query names.
SELECT count(*) FROM orders;
GRANT pg_read_all_stats TO regress_guest;
SET ROLE regress_guest;
CREATE DOMAIN pg_temp.date AS integer;
SELECT count(*) FROM cubeext.advise();
DISCARD TEMP;
SELECT count(*) > 0 FROM cubeext.advise();
RESET ROLE;
DROP OWNED BY regress_guest;
DROP ROLE regress_guest;

-- The view and the advisor agree on who needs a DERIVED dimension: a declared part of its key does not.
CREATE TABLE shelves AS SELECT i % 2 AS aisle, i / 2 AS bay, 'shelf ' || i AS shelf FROM generate_series(0, 9) i;
CREATE TABLE stock AS SELECT i % 2 AS aisle, i % 5 AS bay FROM generate_series(1, 2000) i;
CREATE CUBE stock_cube FROM stock JOIN shelves USING (aisle, bay) DIMENSIONS (stock.aisle, shelf DERIVED);
SELECT cubeext.reset_queries();
SELECT count(*) FROM stock WHERE aisle = 1 \gset
SELECT count(*) FROM stock WHERE aisle = 1 \gset
SELECT count(*) FROM stock WHERE aisle = 1 \gset
SELECT dimension, filtered FROM cubeext.dimensions WHERE cube = 'stock_cube'::regclass;
SELECT statement FROM cubeext.advise() WHERE cube = 'stock_cube'::regclass;
DROP TABLE stock, shelves CASCADE;

SELECT * FROM cubeext.advise('{"SELECT nothing FROM orders"}');
SELECT * FROM cubeext.advise('{"VACUUM orders"}');
SELECT count(*) FROM advice(ARRAY[NULL, 'SELECT 1', 'SELECT count(*) FROM pg_class', 'SELECT count(*) FROM tags']);
SELECT * FROM advice('{"SELECT count(*) FROM orders WHERE size = $1"}');
SELECT follow('{"SELECT count(*) FROM orders"}');
