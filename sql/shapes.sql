\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE TABLE days AS SELECT day::date FROM generate_series(date '2024-03-27', '2024-04-09', '1 day') day;
SET TimeZone = 'UTC';
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (region, qty, segment, ts::date AS day)
  MEASURES (sum(amt), count(DISTINCT product), sum(coalesce(cust_id, 99))) WITH (cuboids = all);

-- CTEs: inlined, materialized, read twice, inside a subquery, and under a recursive one
SELECT source('WITH s AS (SELECT * FROM sales), k AS (SELECT * FROM cust) SELECT segment, sum(amt) FROM s JOIN k ON k.id = cust_id GROUP BY 1');
SELECT source('WITH s AS (SELECT region, amt FROM sales) SELECT region, sum(amt) / (SELECT sum(amt) FROM s) share FROM s GROUP BY 1');
SELECT source('WITH t AS (SELECT region, sum(amt) FROM sales GROUP BY 1) SELECT a.region, b.sum FROM t a JOIN t b ON a.sum < b.sum');
SELECT source('SELECT count(*) FROM (WITH s AS (SELECT * FROM sales WHERE qty > 1) SELECT * FROM s ORDER BY id) virtual_table');
SELECT source($$WITH RECURSIVE s AS (SELECT * FROM sales), r (n) AS (
                    SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE (SELECT count(*) FROM s WHERE qty = n) > 0)
                TABLE r$$);
SELECT source('WITH s AS (SELECT * FROM sales WHERE random() < 2) SELECT count(*) FROM s');

-- A materialized CTE's conditions come before those outside it.
SELECT source($$WITH s AS MATERIALIZED (SELECT * FROM sales WHERE abs(abs(abs(abs(qty)))) > 0) SELECT count(*) FROM s WHERE 10 / qty > 2$$);
SELECT source($$WITH s AS MATERIALIZED (SELECT * FROM sales JOIN (VALUES (1), (2)) v (qty) USING (qty))
                SELECT count(*) FROM s WHERE 10 / qty > 2$$);

-- Subqueries in conditions, and subqueries whose duplicates do not matter
SELECT source('SELECT count(*) FROM (SELECT * FROM sales WHERE qty IN (SELECT id FROM cust WHERE segment = ''trade'')) s');
SELECT source('SELECT region, count(*) FROM sales WHERE NOT EXISTS (SELECT FROM cust WHERE id = qty * 3) GROUP BY 1');
SELECT source('SELECT id FROM cust WHERE id IN (SELECT qty FROM sales WHERE region = ''west'')');
SELECT source('SELECT id FROM cust WHERE NOT EXISTS (SELECT * FROM sales WHERE qty = cust.id)');
SELECT source('SELECT region FROM sales UNION SELECT qty::text FROM sales');
SELECT source('SELECT region FROM sales EXCEPT ALL SELECT segment FROM cust');
SELECT source('SELECT id FROM cust WHERE id IN (SELECT qty FROM sales ORDER BY 1 LIMIT 90)');

-- A scalar subquery bounds the raw column of a bucket, or a segment column.
SELECT work($$SELECT sum(amt) FROM sales WHERE ts >= (SELECT max(day) - 5 FROM days)::timestamptz$$);
SELECT work($$SELECT sum(amt) FROM sales WHERE ts >= (SELECT max(day) - interval '110 hours' FROM days)$$);
CREATE CUBE by_id FROM sales DIMENSIONS (product) SEGMENT BY id EVERY 100;
SELECT work('SELECT product, count(*) FROM sales WHERE id >= (SELECT 200 + max(id) - 9 FROM cust) GROUP BY 1');
SELECT work('SELECT (SELECT count(*) FROM sales WHERE id >= bound) FROM (VALUES (100), (250), (400)) v (bound)');
DROP CUBE by_id;

-- The fact table on the nullable side
\set measures 'count(*) a, count(amt) b, sum(amt) c, count(DISTINCT product) d, sum(1) e, sum(coalesce(amt, 7)) f, avg(qty) g'
SELECT source('SELECT day, ' || :'measures' || ' FROM days LEFT JOIN sales ON ts::date = day AND region = ''west'' GROUP BY 1');
SELECT source('SELECT coalesce(region, ''none'') r, ' || :'measures' || ' FROM days FULL JOIN sales ON ts::date = day + 6 GROUP BY 1');
SELECT source($$SELECT day, segment, count(*) FROM days LEFT JOIN sales ON ts::date = day LEFT JOIN cust ON cust.id = cust_id
                WHERE qty IS NULL GROUP BY 1, 2$$);
SELECT source($$SELECT day, count(*) a, sum(amt) b FROM days LEFT JOIN (sales JOIN cust ON cust.id = cust_id AND segment = 'trade')
                ON ts::date = day GROUP BY 1$$);
SELECT source($$SELECT day, sum(one) a, sum(known) b FROM days
                LEFT JOIN (SELECT ts::date AS day, 1 AS one, coalesce(cust_id, 99) AS known FROM sales) s USING (day) GROUP BY 1$$);
SELECT source('SELECT day, sum(coalesce(cust_id, 99)) FROM days LEFT JOIN sales ON ts::date = day GROUP BY 1');

SELECT source('SELECT region, count(*) FROM days LEFT JOIN sales ON ts::date = day GROUP BY 1 HAVING region = ''west'''),
       source('SELECT day, count(*) FROM days FULL JOIN sales ON ts::date = day GROUP BY 1 HAVING day > ''2024-04-05''');

-- Other joins: on a range, null-safe, to the star's own aggregate, and LATERAL
SELECT source('SELECT day, count(DISTINCT product) a, sum(amt) b FROM days JOIN sales ON ts::date BETWEEN day - 2 AND day GROUP BY 1');
SELECT source('SELECT r, sum(amt) FROM sales JOIN (VALUES (''west''), (NULL)) v (r) ON region IS NOT DISTINCT FROM r GROUP BY 1');
SELECT source('SELECT region, sum(amt) FROM sales JOIN (SELECT qty FROM sales GROUP BY 1 ORDER BY sum(amt) LIMIT 2) top USING (qty) GROUP BY 1');
SELECT source('SELECT n, sum(amt) FROM sales, generate_series(1, qty) n GROUP BY 1');
SELECT source('SELECT name, count(*) FROM sales LEFT JOIN LATERAL (SELECT name FROM cust WHERE id > qty * 2 ORDER BY id LIMIT 1) l ON true GROUP BY 1');

-- Grouping sets over a subquery's expressions and constants
SELECT source($$SELECT a, b, k, a + 1 next, GROUPING(a, b, k), count(DISTINCT product) FROM
                (SELECT qty AS a, qty + 1 AS b, 'all'::varchar(5) AS k, product FROM sales) s GROUP BY CUBE (a, b, k) HAVING a > 1 OR a IS NULL$$);

SELECT source($$SELECT upper(v), count(*) FROM (SELECT region::varchar(9) AS v FROM sales) s GROUP BY ROLLUP (v) HAVING v > 'n' OR v IS NULL$$);
SELECT source('SELECT qty, rank(qty) WITHIN GROUP (ORDER BY length(region)) FROM sales GROUP BY ROLLUP (qty)');

-- Subqueries that move with a dissolved level, and that must not run too soon
SELECT source('SELECT qty, (SELECT count(*) FROM cust WHERE id < m) n FROM (SELECT (SELECT max(id) FROM cust) m, qty FROM sales) s GROUP BY qty, m');
SELECT source('SELECT (SELECT count(*) FROM (SELECT region FROM sales, days TABLESAMPLE bernoulli(100 + 0 * o.id)) s) FROM cust o');
SELECT source($$SELECT count(*) FROM sales WHERE region = 'nowhere' AND qty::text = (SELECT name FROM cust)$$);

-- Writing out a chain of CTEs stops before it takes for ever.
SELECT reason FROM cubeext.explain(
  (SELECT 'WITH a0 AS (SELECT qty AS x FROM sales)'
          || string_agg(format(', a%s AS MATERIALIZED (SELECT (x + x) / 2 AS x FROM a%s)', n, n - 1), '') || ' SELECT sum(x) FROM a60'
   FROM generate_series(1, 60) n));

-- Either side of a join stands for the other, where it has the same values.
DROP CUBE c;
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (cust_id) MEASURES (count(DISTINCT cust_id));
SELECT source('SELECT cust.id, count(DISTINCT cust.id) FROM sales JOIN cust ON cust.id = cust_id GROUP BY 1');
SELECT source('SELECT cust.id, count(cust.id) FROM sales LEFT JOIN cust ON cust.id = cust_id GROUP BY 1');
DROP CUBE c;
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (cust.id);
\set by_key 'SELECT cust_id, count(*) FROM sales GROUP BY 1'
SELECT source('SELECT cust_id, count(*) FROM sales JOIN cust ON cust.id = cust_id GROUP BY 1'), source(:'by_key');
DELETE FROM sales WHERE cust_id > 9;
REFRESH CUBE c FULL;
SELECT source(:'by_key');
SELECT after('INSERT INTO sales (cust_id) VALUES (77)', :'by_key');

-- Top N: the scan gives few more rows than the LIMIT, and all the ties.
CREATE TABLE orders AS SELECT i % 20000 AS item, i % 3 AS shop, CASE WHEN i % 20000 > 2 THEN hashint4(i) % 1000 * 0.01 END AS price
  FROM generate_series(1, 60000) i;
CREATE CUBE o FROM orders DIMENSIONS (item, shop) MEASURES (avg(price), max(price), count(DISTINCT price)) WITH (cuboids = all);
CREATE FUNCTION top(tail text) RETURNS text LANGUAGE sql AS $$
    SELECT source(query) || ': ' || substring(line FROM 'rows=\d+')
    FROM concat('SELECT item, sum(price) FROM orders GROUP BY 1 ORDER BY ', tail) query, plan(query, 'ANALYZE, TIMING OFF,') line
    WHERE line ~ 'CubeScan'
$$;
SELECT top('2 DESC, 1 LIMIT 5'), top('2 DESC NULLS LAST, 1 LIMIT 5 OFFSET 10'), top('avg(price), 1 LIMIT 3');
SELECT top('max(price) DESC NULLS LAST FETCH FIRST 2 ROWS WITH TIES'), top('count(DISTINCT price), 1 LIMIT 2');
SELECT top('count(*), 1 LIMIT 2'), top('2, 1 LIMIT ALL'), top('1 LIMIT 2');
DELETE FROM orders WHERE item % 2 = 0;
INSERT INTO orders VALUES (5, 0, 'NaN'), (7, 0, 1e30);
SELECT top('2 DESC NULLS LAST, 1 LIMIT 5'), top('count(price), 1 LIMIT 1');
