CREATE EXTENSION cubeext;

-- Five million sales in 200 stores.
CREATE TABLE stores AS
SELECT id, 'City ' || id % 40 AS city, (ARRAY['North', 'East', 'South', 'West'])[1 + id % 4] AS region
FROM generate_series(1, 200) id;
CREATE TABLE sales AS
SELECT date '2024-01-01' + n / 7000 AS day, 1 + abs(hashint4(n) % 200) AS store_id,
       (ARRAY['web', 'shop', 'phone'])[1 + n % 3] AS channel, (n % 9973 / 100.0)::numeric(8, 2) AS amount
FROM generate_series(1, 5000000) n;
VACUUM ANALYZE stores, sales;

\set report 'SELECT region, extract(year FROM day) AS year, sum(amount) FROM sales JOIN stores ON stores.id = store_id GROUP BY 1, 2 ORDER BY 1, 2'
\timing on

-- The report, from the tables.
:report;

CREATE CUBE sales_cube
    FROM sales JOIN stores ON stores.id = store_id
    DIMENSIONS (day, region, city, channel)
    MEASURES (sum(amount), max(amount));

-- The same report, from the cube.
:report;

\timing off
EXPLAIN (COSTS OFF) :report;
\pset format unaligned
SELECT cubeext.cuboid_tree('sales_cube');
