-- What the mutations start from. Each is accepted as it stands; a blank line ends it.
CREATE CUBE n FROM sales DIMENSIONS (region)

CREATE OR REPLACE CUBE c FROM sales s JOIN cust ON cust.id = s.cust_id WHERE qty > 0
DIMENSIONS (region, segment DERIVED, date_trunc('day', ts) AS day, qty % 2 AS "odd é")
MEASURES (sum(amt) AS total, count(DISTINCT product), max(qty) FILTER (WHERE qty < 5))

CREATE CUBE IF NOT EXISTS trial.n FROM sales LEFT JOIN cust USING (id)
DIMENSIONS (region, product, qty, name, CASE WHEN amt > 9 THEN ARRAY[1] END AS big)
MEASURES (avg(amt), stddev(qty), corr(qty, amt), cubeext.approx_count_distinct(product, 4))
AGGREGATION GROUP (MANDATORY (region), HIERARCHY (product, qty), JOINT (name, big)) MAX DIMENSIONS 2
AGGREGATION GROUP (region, qty) CUBOID (name) CUBOID () NO CUBOID (qty)
WITH (cuboids = all, algorithm = fast, base_cuboid = off)

CREATE CUBE n FROM sales DIMENSIONS (ts::date) SEGMENT BY sales.ts EVERY INTERVAL '7 days'
WITH (timezone = 'UTC', auto_merge = '1 month, 1 year', volatile_range = '2 days', retention = '99 years')

CREATE CUBE n FROM (SELECT * FROM sales WHERE id < 90) few DIMENSIONS (region) SEGMENT BY id EVERY 50
WITH (budget = '1MB', auto_refresh, auto_merge = '100, 1000', tablespace = pg_default) WITH NO DATA

REFRESH CUBE c

REFRESH CUBE trial.c FULL;

REFRESH CUBE c FROM ('2024-03-30') TO (MAXVALUE)

ALTER CUBE c MERGE FROM (MINVALUE) TO (date '2024-04-01' + 30)

ALTER CUBE c DROP SEGMENTS FROM (MINVALUE) TO (now())

ALTER CUBE c ADD DIMENSION lower(name) AS low DERIVED

ALTER CUBE c DROP DIMENSION qty

ALTER CUBE c ADD MEASURE min(amt * 1.5e3) AS least

ALTER CUBE c DROP MEASURE sum_amt

ALTER CUBE c ADD CUBOID (region, qty)

ALTER CUBE c DROP CUBOID (region)

ALTER CUBE c SET AGGREGATION GROUP (region, JOINT (segment, qty)) MAX DIMENSIONS 1

ALTER CUBE c RESET AGGREGATION GROUP

ALTER CUBE c SET (cuboids = auto, retention = INTERVAL '1 year')

ALTER CUBE c RESET (budget, algorithm)

ALTER CUBE c /* for now */ DISABLE

ALTER CUBE c ENABLE

ALTER CUBE c RENAME TO "d"

ALTER CUBE c SET SCHEMA public

ALTER CUBE c OWNER TO CURRENT_USER

DROP CUBE IF EXISTS c, n CASCADE
