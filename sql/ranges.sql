\pset format unaligned
\pset tuples_only on
CALL start_over();
SET DateStyle = ISO;
CREATE TABLE dates AS SELECT d::date AS day, extract(year FROM d)::integer AS year, extract(month FROM d)::integer AS month
FROM generate_series(timestamp '2021-01-01', '2024-12-31', '1 day') d;
CREATE TABLE orders AS SELECT date '2022-01-01' + n / 3 AS day, n % 4 AS kind, n * 0.5 AS amount FROM generate_series(0, 2339) n;
\set model 'FROM orders JOIN dates USING (day) DIMENSIONS (year, month, kind) MEASURES (sum(amount))'
\set star 'SELECT kind, sum(amount) FROM orders JOIN dates USING (day)'

-- A first build cuts history as merging would have left it. Weeks end with their month.
CREATE CUBE c :model SEGMENT BY day;
SELECT segments('c');
SELECT * FROM cubeext.verify('c');

-- A filter on the column, or on a lookup's year or month, reads only the segments that it overlaps.
SELECT work(:'star' || ' WHERE year = 2023 GROUP BY 1');
SELECT work(:'star' || ' WHERE year = 2024 AND month = 1 GROUP BY 1');
SELECT work(:'star' || $$ WHERE orders.day >= '2024-01-01' AND orders.day < '2024-02-05' GROUP BY 1$$);
SELECT work(:'star' || $$ WHERE orders.day > '2024-01-30' GROUP BY 1$$);

-- Late rows, NULL and the infinities come through the log, and count once.
INSERT INTO orders VALUES ('2022-05-05', 9, 1), (NULL, 9, 2), ('infinity', 9, 4), ('-infinity', 9, 8), ('1999-01-01', 9, 16);
SELECT work('SELECT kind, sum(amount) FROM orders GROUP BY 1');
REFRESH CUBE c;
SELECT segments('c');
SELECT work('SELECT kind, sum(amount) FROM orders GROUP BY 1');

-- Merging and dropping by hand
ALTER CUBE c MERGE FROM ('2024-01-15') TO (date '2024-02-01' + 6);
ALTER CUBE c DROP SEGMENTS FROM (MINVALUE) TO ('2022-06-01');
SELECT segments('c');
SELECT state, gaps('c') FROM cubeext.cubes;
SELECT work('SELECT kind, sum(amount) FROM orders GROUP BY 1');
SELECT used, reason, hint FROM cubeext.explain('SELECT sum(amount) FROM orders');
SET cubeext.rewrite = require;
SELECT sum(amount) FROM orders JOIN dates USING (day) WHERE year >= 2023;
SELECT sum(amount) FROM orders JOIN dates USING (day) WHERE year >= 2022;
RESET cubeext.rewrite;
ALTER CUBE c DROP SEGMENTS;
SELECT state, segments('c') FROM cubeext.cubes;
DROP CUBE c;

-- A backfill, month by month and through an index, with writes in between
CREATE INDEX ON orders (day);
CREATE CUBE c :model SEGMENT BY day EVERY '1 month' WITH NO DATA;
SELECT DISTINCT source('SELECT kind, sum(amount) FROM orders GROUP BY 1')
FROM generate_series(timestamp '2022-01-01', '2023-03-01', '1 month') month,
     cubeext.execute(format($$REFRESH CUBE c FROM (%L) TO (%L)$$, month, month + '1 day'));
UPDATE orders SET amount = 0 WHERE extract(day FROM day) = 13;
SELECT segments('c');
SELECT gaps('c');
SELECT after('SELECT', 'SELECT kind, sum(amount) FROM orders GROUP BY 1');
SELECT segments('c');
SELECT cubeext.definition('c');
ALTER TABLE orders DROP COLUMN day;
DROP CUBE c;

-- A year of daily loads, each with late rows. The rules predict whole months, then weeks, then days.
CREATE TABLE loads (day date, kind integer);
CREATE CUBE c FROM loads DIMENSIONS (kind) SEGMENT BY day WITH (volatile_range = '10 days');
CREATE CUBE kylin FROM loads DIMENSIONS (kind) SEGMENT BY day WITH (auto_merge = '7 days, 28 days', retention = '90 days');
CREATE PROCEDURE load(first date, last date) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 0 .. last - first LOOP
        INSERT INTO loads VALUES (first + n, n % 5), (greatest(first + n - n * 7 % 45, '2023-01-01'), 9);
        PERFORM cubeext.refresh('c'), cubeext.refresh('kylin');
        COMMIT;
    END LOOP;
END $$;
CALL load('2023-01-01', '2023-12-31');
SELECT segments('c');
SELECT segments('kylin');
SELECT gaps('kylin');
SELECT work('SELECT kind, count(*) FROM loads GROUP BY 1');
CALL load('2024-01-01', '2024-01-10');
SELECT segments('c');
SELECT * FROM cubeext.verify('c') UNION ALL SELECT * FROM cubeext.verify('kylin');

-- Retention counts from the newest row that is not in the future, and a full build skips what has expired.
DROP CUBE c;
INSERT INTO loads VALUES ('9999-12-31', 0), (NULL, 0);
REFRESH CUBE kylin FULL;
SELECT segments('kylin');
SELECT work('SELECT kind, count(*) FROM loads GROUP BY 1');

-- An integer column gets a size from its range, and merges at ten times that.
CREATE CUBE c FROM sales DIMENSIONS (region) SEGMENT BY id;
SELECT segments('c');
SELECT after('INSERT INTO sales (id) VALUES (-2147483648), (1234), (2147483647)', 'SELECT region, count(*) FROM sales GROUP BY 1');
SELECT segments('c');

-- A domain, a precision, and spans as people write them
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE TABLE typed AS SELECT id::positive, ts::timestamptz(0), region FROM sales WHERE id BETWEEN 1 AND 500;
CREATE CUBE by_domain FROM typed DIMENSIONS (region) MEASURES (min(id)) SEGMENT BY id;
SELECT after('DELETE FROM typed WHERE id = 1', 'SELECT min(id) FROM typed', 'by_domain');
SELECT work('SELECT region, count(*) FROM typed WHERE id >= 400 GROUP BY 1');
CREATE DOMAIN business_day AS date;
CREATE TABLE diary AS SELECT (date '2024-01-01' + i)::business_day AS day FROM generate_series(0, 89) i;
CREATE CUBE by_day FROM diary DIMENSIONS (day) SEGMENT BY day EVERY month;
SELECT work($$SELECT count(*) FROM diary WHERE day < '2024-01-10'$$);
SELECT work('SELECT count(*) FROM diary WHERE extract(year FROM day) = 2023');
CREATE CUBE by_quarter FROM typed DIMENSIONS (region) SEGMENT BY ts EVERY quarter
  WITH (auto_merge = '2 quarters, YEAR', retention = interval '3 years', timezone = 'UTC');
SELECT segments('by_quarter'), work($$SELECT count(*) FROM typed WHERE ts >= '2024-04-01 00:00+00'$$);

-- A row in the far future does not end the volatile range, and a range that has expired gets a notice.
ALTER CUBE kylin SET (volatile_range = '10 days');
REFRESH CUBE kylin FULL;
SELECT segments('kylin');
REFRESH CUBE kylin FROM ('2023-01-01') TO ('2023-01-02');

-- Mistakes
\set VERBOSITY terse
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY product;
CREATE CUBE d FROM sales JOIN cust ON cust.id = cust_id DIMENSIONS (region) SEGMENT BY cust.id;
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY date_trunc('day', ts);
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY ts EVERY 1000;
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY ts EVERY '1 month 1 day';
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY id EVERY 0;
CREATE CUBE d FROM loads DIMENSIONS (kind) SEGMENT BY day EVERY 6 hours;
CREATE CUBE d FROM sales DIMENSIONS (region) WITH (retention = '1 year');
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY ts WITH (auto_merge = '1 week,');
INSERT INTO sales (id) SELECT generate_series(1, 5000);
CREATE CUBE d FROM sales DIMENSIONS (region) SEGMENT BY id EVERY 1 WITH (auto_merge = off);
REFRESH CUBE c FROM (5) TO (5);
REFRESH CUBE c FROM (generate_series(1, 2)) TO (5);
ALTER CUBE c SET (retention = 'forever');
ALTER CUBE c SET (retention = 1e6);
REFRESH CUBE c FROM (NULL) TO (5);
REFRESH CUBE c FROM ('soon') TO (5);
CREATE CUBE d FROM sales DIMENSIONS (region);
ALTER CUBE d MERGE FROM (1) TO (5);
