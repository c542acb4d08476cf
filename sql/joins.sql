\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE TABLE segments AS SELECT 'retail' AS segment, 1 AS tier, 'small' AS size;
CREATE TABLE prices AS SELECT 'p' || p AS product, q::bigint AS qty, p * q AS price
  FROM generate_series(0, 5) p, generate_series(0, 5) q;
CREATE CUBE c FROM sales s JOIN cust ON cust.id = s.cust_id LEFT JOIN segments USING (segment)
    LEFT JOIN prices p ON p.product = s.product AND p.qty = s.qty LEFT JOIN cust self ON self.id = s.qty
  DIMENSIONS (region, cust.segment, size, self.segment AS own_segment, cust.name DERIVED)
  MEASURES (sum(amt), sum(price * s.qty)) WITH (cuboids = all);

-- Omitted, inner and left joins differ in orphans and NULL keys; a NULL segment is no orphan.
SET cubeext.rewrite = require;
SELECT count(*) FROM sales;
SELECT segment, count(*) FROM sales JOIN cust ON cust.id = cust_id GROUP BY 1 ORDER BY 1;
SELECT segment, count(*) FROM sales LEFT JOIN cust ON cust.id = cust_id GROUP BY 1 ORDER BY 1;
RESET cubeext.rewrite;

-- Any order and spelling
SELECT source('SELECT segment, sum(amt) FROM cust, sales WHERE cust_id = cust.id GROUP BY 1');
SELECT source('SELECT segment, sum(amt) FROM cust RIGHT JOIN sales ON cust_id = cust.id GROUP BY 1');
SELECT source('SELECT size, sum(amt) FROM segments NATURAL JOIN cust JOIN sales ON cust_id = cust.id GROUP BY 1');
SELECT source('SELECT size, sum(amt) FROM sales LEFT JOIN cust ON cust_id = cust.id JOIN segments USING (segment) GROUP BY 1');
SELECT source('SELECT sum(price * s.qty) FROM sales s JOIN prices p ON s.qty = p.qty AND s.product = p.product');
SELECT source('SELECT a.segment x, b.segment y, count(*) FROM cust b, cust a, sales WHERE a.id = cust_id AND b.id = qty GROUP BY 1, 2');
CREATE VIEW joined AS SELECT s.*, upper(segment) AS kind FROM sales s LEFT JOIN (SELECT id, segment FROM cust) c ON c.id = cust_id;
SELECT source('SELECT kind, sum(amt) FROM joined GROUP BY 1');

-- A DERIVED dimension, and anything else that a stored key leads to, is joined above the scan.
SELECT source('SELECT name, segment, sum(amt) FROM sales LEFT JOIN cust ON cust.id = cust_id GROUP BY 1, 2');
SELECT source($$SELECT region, count(*) FROM sales JOIN cust ON cust.id = cust_id WHERE name < 'name 4' GROUP BY 1$$);
SELECT source($$SELECT segment, count(*) FROM sales LEFT JOIN cust ON cust.id = cust_id AND segment = 'trade' GROUP BY 1$$);
SELECT source('SELECT segment, count(*) FROM sales JOIN cust ON cust.id > cust_id GROUP BY 1');
SELECT source($$SELECT label, avg(amt) FROM sales JOIN (VALUES ('west', 1), ('west', 2)) v (region, label) USING (region) GROUP BY 1$$);
SELECT source($$SELECT n, count(*) FROM sales, generate_series(1, 2) n WHERE region = 'nowhere' GROUP BY 1$$);

-- A condition on one table guards one on two.
SELECT source($$SELECT count(*) FROM sales JOIN cust ON cust.id = cust_id
                WHERE length(upper(lower(upper(trim(region))))) <> 4 AND length(segment) / (length(region) - 4) > 1$$);

-- Other joins are not the model's.
SELECT source('SELECT segment, count(*) FROM sales JOIN cust ON cust.id = sales.id GROUP BY 1');
SELECT source('SELECT count(*) FROM sales s JOIN prices p ON s.product = p.product');
SELECT source('SELECT segment, count(*) FROM cust LEFT JOIN sales ON cust.id = cust_id GROUP BY 1');
SELECT source('SELECT segment, count(*) FROM cust FULL JOIN sales ON cust.id = cust_id GROUP BY 1');
SELECT source('SELECT count(*) FROM sales a JOIN sales b USING (region)');
SELECT source('SELECT one, count(*) FROM sales LEFT JOIN (SELECT id, 1 AS one FROM cust) c ON c.id = qty GROUP BY 1');
SELECT source('SELECT count(*) FROM sales TABLESAMPLE BERNOULLI (50) REPEATABLE (1)');

-- A lookup may keep old versions of a key, if the cube's WHERE leaves one.
CREATE TABLE versions AS SELECT * FROM (VALUES (1, 'p1', 'old', 2020), (1, 'p1', 'new', NULL), (1, 'p1', 'older', 2010),
  (2, 'p2', 'gone', 2020), (3, 'p3', 'only', NULL)) v (id, product, label, ended);
CREATE CUBE by_number FROM sales JOIN versions v ON v.id = qty WHERE ended IS NULL DIMENSIONS (label);
CREATE CUBE by_text FROM sales JOIN versions USING (product) WHERE ended IS NULL DIMENSIONS (label);
SELECT source('SELECT label, count(*) FROM sales JOIN versions v ON v.id = qty AND ended IS NULL GROUP BY 1');
SELECT source('SELECT label, count(*) FROM sales LEFT JOIN versions USING (product) WHERE ended IS NULL GROUP BY 1');
SELECT source('SELECT count(*) FROM sales JOIN versions USING (product)');
DROP TABLE versions CASCADE;

-- A view can be the model, and replacing it retires the cube.
DROP CUBE c;
CREATE CUBE by_kind FROM joined DIMENSIONS (kind, region) MEASURES (sum(amt)) WITH (cuboids = all);
CREATE CUBE by_region FROM joined DIMENSIONS (region, product) AGGREGATION GROUP (JOINT (region, product)) WITH (cuboids = all);
SELECT source('SELECT kind, sum(amt) FROM joined GROUP BY 1');
SELECT * FROM cubeext.explain('SELECT region, count(*) FROM sales GROUP BY 1');
CREATE OR REPLACE VIEW joined AS SELECT s.*, upper(segment) AS kind FROM sales s LEFT JOIN cust c ON c.id = qty;
SELECT source('SELECT kind, sum(amt) FROM joined GROUP BY 1');
REFRESH CUBE by_kind;
SELECT source('SELECT kind, sum(amt) FROM joined GROUP BY 1');
