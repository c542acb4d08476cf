\pset format unaligned
\pset tuples_only on
CALL start_over();
ALTER TABLE sales ADD cost numeric(8, 2) NOT NULL DEFAULT 0, ADD units integer, ADD weight real, ALTER amt SET NOT NULL;
UPDATE sales SET cost = id % 9 * 1.1, units = nullif(id % 11, 0), weight = id % 4 * 0.25;
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (region, qty, cust_id)
  MEASURES (sum(amt), stddev(cost), sum(units), min(units), sum(weight), sum(amt) FILTER (WHERE product = 'p1'))
  WITH (cuboids = all);

-- Constants, with and without rows
SELECT source('SELECT sum(1) a, min(1) b, count(1) c, avg(1.50) d, max(''x''::text) e, stddev(2) f FROM sales');
SELECT source('SELECT sum(1) a, min(1) b, count(1) c, avg(1.50) d FROM sales WHERE qty > 9');

-- Any aggregate of a dimension, unless it would show the order of the rows
SELECT source('SELECT region, sum(qty) a, avg(qty) b, stddev(qty) c, count(qty) d, sum(qty * cust_id) e FROM sales GROUP BY 1');
SELECT source($$SELECT region, percentile_cont(0.3) WITHIN GROUP (ORDER BY qty) a, mode() WITHIN GROUP (ORDER BY qty) b,
                       array_agg(qty ORDER BY qty) c, bit_xor(qty) d, sum(amt) e, count(*) f FROM sales GROUP BY ROLLUP (1)$$);
SELECT source('SELECT array_agg(qty) FROM sales');

-- Casts that lose nothing
SELECT source($$SELECT sum(units::bigint) a, avg(units::float8) b, sum(units::numeric(12, 2)) c, min(units::numeric) d,
                       sum(cost::numeric) e, stddev(cost::numeric(10, 4)) f, sum(weight::float8) g FROM sales$$);
SELECT source('SELECT sum(cost::numeric(8, 1)) FROM sales'), source('SELECT sum(units::smallint) FROM sales');

-- CASE and FILTER. The scale shows whether a row took the ELSE.
SELECT source('SELECT region, sum(CASE WHEN region = ''west'' THEN units ELSE 0.0 END) FROM sales GROUP BY 1');
SELECT source($$SELECT avg(CASE qty WHEN 1 THEN amt WHEN 2 THEN cost END) a, min(CASE WHEN qty > 3 THEN units END) b,
                       stddev(cost) FILTER (WHERE qty < 3) c, sum(CASE WHEN qty <> 0 THEN 10 / qty END) d FROM sales$$);
SELECT source($$SELECT sum(CASE WHEN product = 'p1' THEN amt END) FROM sales$$);
SELECT source($$SELECT sum(CASE WHEN '' <> '' THEN (region < ''::text::date::text)::integer END) FROM sales$$);

-- Arithmetic, where NULLs allow it
SELECT source('SELECT region, sum(amt - cost) a, avg(2 * amt + cost - 1) b, sum(-units) c FROM sales GROUP BY 1');
SELECT source('SELECT sum(units * qty) a, avg(qty - units) b, sum(coalesce(units, 3)) c, count(units + qty) d FROM sales');
SELECT source('SELECT sum(amt - units) FROM sales'), source('SELECT sum(amt * cost) FROM sales'),
       source('SELECT sum(amt / 3) FROM sales'), source($$SELECT sum((units - 3) * 'Infinity'::numeric) FROM sales$$);
SELECT source($$SELECT region, count(*) FILTER (WHERE units IS NOT NULL) a, sum(CASE WHEN units IS NULL THEN 0.5 ELSE units END) b,
                       max(CASE WHEN units IS NULL THEN 1 ELSE 0 END) c, min(coalesce(units, qty)) d FROM sales GROUP BY 1$$);
SELECT source('SELECT (SELECT sum(units * (10 / z)) FROM sales WHERE qty < z) FROM generate_series(0, 2) z');
PREPARE margin AS SELECT sum(amt - cost) FROM sales;
SELECT runs_on('EXECUTE margin');
ALTER TABLE sales ALTER cost DROP NOT NULL;
SELECT runs_on('EXECUTE margin');

-- The columns of a lookup that the cube lacks, through its foreign key
SELECT source('SELECT sum(amt * length(name)) a, count(name) b, max(name) c FROM sales LEFT JOIN cust ON cust.id = cust_id');

-- A domain's casts
CREATE DOMAIN amount AS integer;
CREATE TABLE counts AS SELECT i % 2 AS kind, i::amount AS n FROM generate_series(1, 9) i;
CREATE CUBE of_domain FROM counts DIMENSIONS (kind) MEASURES (stddev(n), max(n));
SELECT source('SELECT sum(n::bigint) a, sum(n * 1.5) b, max(n::bigint) c, stddev(n::numeric) d FROM counts');
DROP CUBE of_domain;

-- Each hint is a statement that cures the miss.
CREATE FUNCTION cured(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    verdict record;
BEGIN
    SELECT * INTO verdict FROM cubeext.explain(query);
    RETURN NEXT verdict.reason;
    RETURN NEXT verdict.hint;
    PERFORM cubeext.execute(statement) FROM string_to_table(verdict.hint, '; ') statement;
    PERFORM cubeext.refresh('c');
    RETURN NEXT source(query);
END $$;
DROP CUBE c;
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (region) WITH (cuboids = all);
SELECT cured('SELECT product, segment, avg(cost), count(DISTINCT ts) FROM sales JOIN cust ON cust.id = cust_id GROUP BY 1, 2');
SELECT cured($$SELECT sum(CASE WHEN region = 'west' THEN units END), max(amt) FILTER (WHERE product > 'p3') FROM sales$$);
SELECT cured('SELECT sum(amt * cust.id), bit_or(units) FROM sales JOIN cust ON cust.id = cust_id');
SELECT cured('SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY qty) FROM sales');
ALTER CUBE c ADD DIMENSION cust.id AS customer;
REFRESH CUBE c;
SELECT cured('SELECT cust_id, count(*) FROM sales GROUP BY 1');
ALTER CUBE c DISABLE;
SELECT cured('SELECT count(*) FROM sales');
DROP CUBE c;
CREATE CUBE c FROM sales DIMENSIONS (region, qty) AGGREGATION GROUP (region) WITH (cuboids = all, base_cuboid = off);
SELECT cured('SELECT qty, count(*) FROM sales GROUP BY 1');

-- No statement cures these.
SELECT reason, hint FROM cubeext.explain('SELECT product, string_agg(region, '','') FROM sales GROUP BY 1');
DROP CUBE c;
CREATE CUBE c FROM sales WHERE qty > 2 DIMENSIONS (region);
SELECT CASE WHEN false THEN (SELECT count(*) FROM sales WHERE region > (1 / 0)::text) END AS never_run;
SELECT reason, hint FROM cubeext.explain('SELECT count(*) FROM sales');
