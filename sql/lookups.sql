\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE TABLE tier AS SELECT segment, length(segment) AS rank FROM (VALUES ('retail'), ('trade')) v (segment);
INSERT INTO cust SELECT id, 'trade', 'idle' FROM generate_series(100, 20000) id;
CREATE INDEX ON cust (id);
ANALYZE cust;
INSERT INTO sales (id, cust_id) VALUES (450, 100);
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id LEFT JOIN tier USING (segment)
  DIMENSIONS (region, name, rank) MEASURES (sum(amt)) SEGMENT BY sales.id EVERY 250;
\set star 'FROM sales LEFT JOIN cust ON cust.id = cust_id'

-- Where four queries come from: without the lookup, joining it, reading its name, and through it.
CREATE FUNCTION sources(star text DEFAULT :'star') RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(CASE WHEN answer ~ 'some rows' THEN 'both' WHEN answer ~ 'cuboid' THEN 'cube' ELSE 'tables' END)
    FROM unnest(ARRAY['SELECT region, sum(amt) FROM sales GROUP BY 1', 'SELECT sum(amt) ' || star,
                      'SELECT name, sum(amt) ' || star || ' GROUP BY 1',
                      'SELECT rank, sum(amt) ' || star || ' LEFT JOIN tier USING (segment) GROUP BY 1']) query,
         source(query) answer
$$;
CREATE FUNCTION judged(change text, OUT sources text[], OUT rebuilt bigint) LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
BEGIN
    EXECUTE change;
    sources := sources();
    PERFORM cubeext.refresh('c');
    ASSERT sources() = '{cube,cube,cube,cube}';
    rebuilt := count(*) FROM cubeext.segments WHERE built_at > started AND algorithm IN ('layered', 'fast');
END $$;

-- New keys cost nothing, also with their first sales, and so do changes to rows that nothing refers to.
SELECT * FROM judged($$INSERT INTO cust VALUES (50, 'retail', 'new')$$);
SELECT * FROM judged($$INSERT INTO cust VALUES (51, 'retail', 'newer'); INSERT INTO sales (id, cust_id, amt) VALUES (1, 51, 1), (1, 50, 1)$$);
SELECT * FROM judged($$UPDATE cust SET name = 'still idle' WHERE id = 200; DELETE FROM cust WHERE id = 201$$);

-- A changed column costs the queries that read it, in the segments that have the key.
SELECT * FROM judged($$UPDATE cust SET name = 'renamed' WHERE id = 100$$);
SELECT * FROM judged($$UPDATE cust SET segment = 'retail' WHERE id = 100$$);
SELECT * FROM judged($$UPDATE tier SET rank = 0 WHERE segment = 'trade'$$);

-- These cost all that join the lookup: a changed key, an orphan's match, and a delete.
SELECT * FROM judged($$UPDATE cust SET id = 52 WHERE id = 100$$);
SELECT * FROM judged($$INSERT INTO cust VALUES (100, 'trade', 'found')$$);
SELECT * FROM judged($$DELETE FROM cust WHERE id = 51$$);

-- A sale that is pending finds its customer later.
INSERT INTO sales (id, cust_id, amt) VALUES (2, 60, 9);
SELECT sources();
INSERT INTO cust VALUES (60, 'trade', 'late');
SELECT sources();
REFRESH CUBE c;

-- A duplicate key, with an index and without
INSERT INTO cust VALUES (100, 'trade', 'twin');
SELECT sources();
SELECT gaps('c');
REFRESH CUBE c;
SELECT * FROM judged($$DELETE FROM cust WHERE name = 'twin'$$);
INSERT INTO tier VALUES ('trade', 1);
SELECT sources();
SELECT * FROM judged($$DELETE FROM tier WHERE rank = 1$$);

-- One that only a pending sale refers to
INSERT INTO cust VALUES (300, 'trade', 'twin');
INSERT INTO sales (id, cust_id, amt) VALUES (3, 300, 1);
SELECT sources();
SELECT * FROM judged($$DELETE FROM cust WHERE name = 'twin'$$);

-- A slowly changing lookup, of which the cube reads the current rows
DROP CUBE c;
ALTER TABLE cust ADD is_current boolean DEFAULT true;
UPDATE cust SET is_current = false WHERE id = 2;
CREATE CUBE c FROM sales JOIN cust ON cust.id = cust_id WHERE is_current DIMENSIONS (name);
\set query 'SELECT name, count(*) FROM sales JOIN cust ON cust.id = cust_id WHERE is_current GROUP BY 1'
SELECT after($$INSERT INTO cust VALUES (70, 'trade', 'new')$$, :'query');
SELECT after($$INSERT INTO cust VALUES (2, 'trade', 'back again')$$, :'query');
