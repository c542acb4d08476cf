\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE CUBE c FROM sales DIMENSIONS (region, product, qty)
  MEASURES (avg(qty), sum(amt), min(amt), max(ts), min(product), sum(amt * (1 - qty)));

-- Over no rows there is one row, unless HAVING removes it.
SET cubeext.rewrite = require;
SELECT count(*), count(qty), sum(qty), avg(amt), max(ts) FROM sales WHERE region = 'nowhere';
SELECT count(*) FROM sales WHERE region = 'nowhere' HAVING count(*) > 0;
SELECT count(*) FROM sales WHERE false;
SELECT 1 FROM sales WHERE false GROUP BY 1;
RESET cubeext.rewrite;

-- What follows from what is stored, and what does not.
SELECT source('SELECT count(*) a, count(qty) b, count(1) c, sum(qty) d, avg(amt) e, count(product) f FROM sales');
SELECT source('SELECT region, min(amt) a, max(ts) b, min(product) c, sum(amt * (1 - qty)) d FROM sales GROUP BY 1');
SELECT source('SELECT avg(DISTINCT qty), max(region), count(DISTINCT product) FROM sales');
SELECT source($$SELECT sum(qty) FILTER (WHERE region = 'west'), avg(qty) FILTER (WHERE false), count(*) FILTER (WHERE false) FROM sales$$);
SELECT source('SELECT count(cust_id) FROM sales');
SELECT source('SELECT count(NULL::integer) FROM sales');
SELECT source('SELECT max(amt) FROM sales');
SELECT source('SELECT sum(DISTINCT amt) FROM sales');

-- Extremes of range and scale keep PostgreSQL's results.
CREATE TABLE numbers (g integer, i bigint, n numeric, f float8, r real);
INSERT INTO numbers VALUES
  (1, 9223372036854775807, 1.5, '-0', '-0'), (1, 9223372036854775807, 2.250, '-0', '-0'),
  (2, -9223372036854775808, 1e40, 'Infinity', 'NaN'), (2, -9223372036854775808, 1e-40, '-Infinity', 1),
  (3, 0, 'NaN', 'NaN', 3e38), (3, 1, 5, -1e100, -3e38),
  (4, NULL, NULL, NULL, NULL),
  (5, -1, 'Infinity', 0.5, 0.5), (5, 1, '-Infinity', 0.25, 0.25),
  (6, 99999999, 9223372036854775807, 1, 1), (6, 1, -0.0000000000000001, 1, 1),
  (7, 5, 999999999999.999999, 1, 1), (7, 5, -1000000000000, 1, 1), (7, 5, 0.00, 1, 1),
  (8, 0, 1.25, 0, 0), (8, 0, 1.5, 0, 0), (8, 0, NULL, 0, 0), (9, 0, 1.5, 0, 0), (9, 0, NULL, 0, 0), (10, 0, 10000000000000000, 0, 0);
CREATE CUBE n FROM numbers DIMENSIONS (g)
  MEASURES (sum(i), min(i), max(i), sum(n), min(n), max(n), sum(n * n - i), sum(f), min(f), max(f), sum(r), min(r), max(r));
SELECT source('SELECT g, sum(i) a, avg(i) b, min(i) c, max(i) d FROM numbers GROUP BY 1');
SELECT source('SELECT g, sum(n) a, avg(n) b, min(n) c, max(n) d, sum(n * n - i) e FROM numbers GROUP BY 1');
SELECT source('SELECT g, sum(f) a, avg(f) b, min(f) c, max(f) d, sum(r) e, avg(r) h, min(r) i, max(r) j FROM numbers GROUP BY 1');
SELECT source('SELECT g, sum(i) a, avg(n) b, avg(f) c, avg(r) d, sum(r) e, count(i) h FROM numbers GROUP BY GROUPING SETS (g, g)');
SELECT * FROM cubeext.verify('n');

-- Arithmetic under a domain, and a function that catches errors
CREATE DOMAIN price AS numeric;
CREATE FUNCTION tenth(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS
$$ BEGIN RETURN 10 / n; EXCEPTION WHEN division_by_zero THEN RETURN NULL; END $$;
CREATE CUBE d FROM sales DIMENSIONS ((amt * 2)::price AS doubled, tenth(qty)) MEASURES (sum((amt * qty)::price));
SELECT source('SELECT (amt * 2)::price, tenth(qty), sum((amt * qty)::price) FROM sales GROUP BY 1, 2');

-- A float sum that overflows is an error, as it is without the cube.
TRUNCATE numbers;
INSERT INTO numbers (g, f) VALUES (1, 1e308), (1, 1e308);
REFRESH CUBE n;
SET cubeext.rewrite = require;
SELECT sum(f) FROM numbers;
INSERT INTO numbers (g, f) VALUES (1, '-Infinity');
SELECT sum(f) FROM numbers;
INSERT INTO numbers (g, f) VALUES (1, 'NaN');
SELECT sum(f) FROM numbers;

-- An empty table
DELETE FROM numbers;
REFRESH CUBE n;
SELECT count(*), sum(i) FROM numbers;
SELECT g, count(*) FROM numbers WHERE g > 0 GROUP BY 1;
