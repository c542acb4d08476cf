\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE TABLE numbers (id serial, g integer, qty integer, n numeric, big bigint, f float8);
INSERT INTO numbers (g, qty, n, big, f) VALUES
  (1, 5, 1.5, 9223372036854775807, 1), (1, 5, 2.2500, 9223372036854775807, 1e16), (1, 5, 3, 1, 1),
  (2, 2, 'NaN', 1, 'NaN'), (2, 2, 7.25, 2, 2), (2, 8, 'Infinity', 3, 3), (2, 8, '-Infinity', 4, 4),
  (3, 0, 1e-30, 1, 1), (3, NULL, 1e30, NULL, NULL), (3, NULL, 0.10, NULL, NULL),
  (4, 1, 1, 1, 1);
CREATE CUBE c FROM numbers DIMENSIONS (g, qty) MEASURES (avg(qty), sum(n), sum(big), min(n), sum(f));
\set exact 'SELECT g, count(*) a, count(qty) b, sum(qty) c, avg(n) d, sum(n) e, sum(big) h FROM numbers GROUP BY 1'

-- Counts and exact sums subtract: a group's last row, its last value, the largest scale, NaN and infinities.
SELECT after('DELETE FROM numbers WHERE g = 4', :'exact');
SELECT after('DELETE FROM numbers WHERE qty = 0', :'exact');
SELECT after('DELETE FROM numbers WHERE n = 2.25', :'exact');
SELECT after($$DELETE FROM numbers WHERE n = 'NaN'$$, :'exact');
SELECT after($$DELETE FROM numbers WHERE n = '-Infinity'$$, :'exact');
SELECT after($$UPDATE numbers SET n = 1.000 WHERE n IN ('Infinity', 1e30)$$, :'exact');
:exact ORDER BY 1;

-- A minimum and a float sum do not, and only they go to the tables.
INSERT INTO numbers (g, n, f) VALUES (1, -1, 1e16);
SELECT source('SELECT g, min(n), sum(f) FROM numbers GROUP BY 1');
DELETE FROM numbers WHERE n = -1;
SELECT source(:'exact'), source('SELECT g, min(n) FROM numbers GROUP BY 1'), source('SELECT g, sum(f) FROM numbers GROUP BY 1');
SELECT gaps('c');
SELECT state FROM cubeext.cubes;
SELECT reason, hint FROM cubeext.explain('SELECT min(n) FROM numbers');
SELECT after('SELECT', 'SELECT g, min(n), sum(f) FROM numbers GROUP BY 1');
DROP CUBE c;

-- The same through layers that are merged, and without a rebuild in between.
CREATE CUBE c FROM numbers DIMENSIONS (g, qty) MEASURES (avg(qty), sum(n), sum(big));
SELECT after($$INSERT INTO numbers (g, qty, n) VALUES (1, 0, 'NaN'), (1, 0, 0.12345678901234567890), (5, 0, 0.00001)$$, :'exact');
SELECT after('DELETE FROM numbers WHERE qty = 0', :'exact');
SELECT algorithm, layers, source_rows FROM cubeext.segments;
SELECT * FROM cubeext.verify('c');

-- No expression sees a row that is gone.
INSERT INTO numbers (g, qty) VALUES (6, 0);
REFRESH CUBE c;
SELECT after('DELETE FROM numbers WHERE qty = 0', 'SELECT 10 / qty, count(*) FROM numbers WHERE 6 / (6 - g) > 0 GROUP BY 1');
SELECT after('DELETE FROM numbers', 'SELECT count(*), sum(n) FROM numbers');
SELECT source('SELECT count(*) FROM numbers HAVING count(*) > 0'), source('SELECT DISTINCT g FROM numbers');
DROP CUBE c;

-- A writer does not fail for a dimension that does, and neither does a query without it.
INSERT INTO numbers (g, qty) VALUES (1, 5);
CREATE CUBE c FROM numbers DIMENSIONS (g, 10 / qty AS tenth);
INSERT INTO numbers (g, qty) VALUES (2, 0);
SELECT source('SELECT g, count(*) FROM numbers GROUP BY 1'), source('SELECT 10 / qty, count(*) FROM numbers WHERE g = 1 GROUP BY 1');
REFRESH CUBE c;
SELECT after('DELETE FROM numbers WHERE qty = 0', 'SELECT 10 / qty, count(*) FROM numbers GROUP BY 1');

-- With segments, only the one that lost a row is read from the tables, and rebuilt.
DROP CUBE c;
CREATE CUBE c FROM sales DIMENSIONS (region) MEASURES (sum(amt), min(amt), max(product)) SEGMENT BY id EVERY 100;
CREATE TABLE built AS SELECT segment::oid FROM cubeext.segments;
DELETE FROM sales WHERE id = 200;
SELECT work('SELECT region, sum(amt) FROM sales GROUP BY 1');
SELECT work('SELECT region, count(*), avg(amt), min(amt), max(product) FROM sales GROUP BY 1');
SELECT gaps('c');
SET cubeext.rewrite = require;
SELECT min(amt) FROM sales WHERE id >= 300;
SELECT min(amt) FROM sales;
RESET cubeext.rewrite;
REFRESH CUBE c;
SELECT range_start FROM cubeext.segments WHERE segment::oid NOT IN (TABLE built);
