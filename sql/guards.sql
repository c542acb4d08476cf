\pset format unaligned
\pset tuples_only on
CALL start_over();
SET TimeZone = 'UTC';
UPDATE sales SET amt = NULL WHERE qty = 0;
CREATE TABLE numbers AS SELECT n, (ARRAY['north', 'south', 'nowhere'])[1 + n % 3] AS place, date '2024-03-28' + n AS day
  FROM generate_series(0, 8) n;
CREATE CUBE c FROM sales DIMENSIONS (region, qty, ts::date AS day) MEASURES (sum(amt)) WITH (cuboids = all);

-- An outer query's column is none of the scan's, whatever its number.
SELECT source('SELECT (SELECT count(*) FROM sales WHERE qty = extract(day FROM day)) FROM numbers');
SELECT source('SELECT (SELECT count(*) FROM sales WHERE row(qty, region, day) = numbers) FROM numbers');
SELECT source('SELECT (SELECT count(*) FROM sales GROUP BY qty > i ORDER BY 1 LIMIT 1)
               FROM (VALUES (0, 0, 0, 0, 0, 0, 0, 0, 2), (0, 0, 0, 0, 0, 0, 0, 0, 3)) v (a, b, c, d, e, f, g, h, i)');

-- One that is an expression is evaluated only where the subquery reaches it.
CREATE VIEW shares AS SELECT *, 10 / n AS share, day + 1 AS next_day FROM numbers;
SELECT source('SELECT (SELECT count(*) FROM sales WHERE n <> 0 AND qty > share) FROM shares');
SELECT source('SELECT (SELECT sum(CASE WHEN n = 0 THEN 0 WHEN qty > share THEN amt END) FROM sales) FROM shares');
SELECT source('SELECT total FROM shares a JOIN numbers b USING (n), LATERAL (SELECT share AS least) l,
               LATERAL (SELECT count(*) total FROM sales WHERE n = 0 OR qty > l.least) s');
SELECT source('SELECT (SELECT count(*) FROM sales WHERE n = 0 OR qty > share) FROM numbers, LATERAL (VALUES (10 / n)) v (share)');
SELECT source('SELECT (SELECT count(*) FROM sales WHERE ts >= day AND ts < next_day) FROM shares');

-- A condition without columns guards a scalar subquery.
SELECT source('SELECT count(*) FROM sales WHERE (SELECT min(n) FROM numbers) <> 0 AND qty > (SELECT 10 / min(n) FROM numbers)');
SELECT source('SELECT (SELECT count(*) FROM sales WHERE n <> 0 AND qty > (SELECT 10 / n)) FROM numbers');
SET plan_cache_mode = force_generic_plan;
PREPARE above(int) AS SELECT count(*) FROM sales WHERE $1 <> 0 AND qty > (SELECT 10 / $1);
SELECT runs_on('EXECUTE above(0)');
EXECUTE above(0);
RESET plan_cache_mode;

-- In HAVING, a subquery guards other conditions, and is guarded by them.
SELECT source('SELECT qty FROM sales GROUP BY 1 HAVING count(amt) IN (SELECT n + 75 FROM numbers) AND 100 / count(amt) > 0');
SELECT source('SELECT qty FROM sales GROUP BY 1 HAVING count(amt) > 0 AND 10 / qty IN (SELECT n FROM numbers)');

-- A test of a measure for NULL guards an expression of dimensions.
SELECT source('SELECT count(CASE WHEN amt IS NOT NULL THEN 10 / qty END), avg(10 / qty) FILTER (WHERE amt IS NOT NULL) FROM sales');

-- EXISTS evaluates no outputs and no keys.
SET cubeext.rewrite = require;
SELECT EXISTS (SELECT 10 / qty FROM sales GROUP BY 1), EXISTS (SELECT DISTINCT ON (10 / qty) id FROM sales),
       EXISTS (SELECT 10 / qty FROM sales WHERE region = 'nowhere' GROUP BY 1),
       EXISTS (SELECT 10 / (qty * 0) FROM sales ORDER BY 1 FETCH FIRST ROW WITH TIES);
SELECT EXISTS (SELECT FROM sales GROUP BY region OFFSET 3), EXISTS (SELECT FROM sales GROUP BY region OFFSET 4);
RESET cubeext.rewrite;

-- A materialized CTE's rows come before conditions beyond an outer join, or in an outer query.
\set positive 'WITH s AS MATERIALIZED (SELECT * FROM sales WHERE abs(abs(abs(abs(qty)))) > 0) '
SELECT source(:'positive' || 'SELECT count(*) FROM numbers LEFT JOIN s ON true WHERE 10 / qty > 2');
SELECT source(:'positive' || 'SELECT * FROM (SELECT qty, count(*) FROM s GROUP BY 1) g WHERE 10 / qty > 2');
SELECT source(:'positive' || 'SELECT * FROM (SELECT qty, count(*) FROM s GROUP BY 1) g WHERE qty > 2');
\set joined 'WITH s AS MATERIALIZED (SELECT n FROM sales LEFT JOIN numbers ON n = qty WHERE qty > 0) '
SELECT source(:'joined' || 'SELECT count(*) FROM s WHERE 10 / n > 2');
SELECT source(:'joined' || 'SELECT count(*) FROM cust LEFT JOIN s ON 10 / n > 2');
SELECT source(:'joined' || 'SELECT count(*) FROM s WHERE n > 2');

-- ORDER BY ... USING lends its equality to GROUP BY.
CREATE FUNCTION compare_halves(a int, b int) RETURNS int IMMUTABLE RETURN a / 2 - b / 2;
CREATE FUNCTION lower_half(a int, b int) RETURNS bool IMMUTABLE RETURN a / 2 < b / 2;
CREATE FUNCTION same_half(a int, b int) RETURNS bool IMMUTABLE RETURN a / 2 = b / 2;
CREATE OPERATOR <^ (function = lower_half, leftarg = int, rightarg = int);
CREATE OPERATOR =^ (function = same_half, leftarg = int, rightarg = int);
CREATE OPERATOR CLASS halves FOR TYPE int USING btree AS OPERATOR 1 <^, OPERATOR 3 =^, FUNCTION 1 compare_halves;
SELECT source('SELECT count(*) FROM sales GROUP BY qty ORDER BY qty USING <^');
