\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (region, product, qty, segment);

-- No row is repeated for a constant fraction.
SELECT count(*) FROM plan('SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY qty) FROM sales') line WHERE line ~ 'Repeats';
SELECT DISTINCT source(format('SELECT region, percentile_%s(%s) WITHIN GROUP (ORDER BY %s) FROM sales GROUP BY 1',
                              kind, fraction, key))
FROM unnest('{disc, cont}'::text[]) kind, unnest('{0, 0.001, 0.1, 0.25, 0.333, 0.5, 0.83, 0.999, 1, NULL}'::text[]) f,
     coalesce(f, 'NULL::float8') fraction,
     unnest(ARRAY['qty', 'qty / 7.0 DESC', $$CASE WHEN qty > 3 THEN 'Infinity'::float8 ELSE qty END$$]) key;
SELECT source('SELECT percentile_disc(0.4) WITHIN GROUP (ORDER BY product COLLATE "C" DESC) FILTER (WHERE qty > 2),
                      percentile_cont(0.7) WITHIN GROUP (ORDER BY qty), region
               FROM sales GROUP BY ROLLUP (region)');
SELECT source('SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY qty) FROM sales WHERE qty > 100');

-- Beside an aggregate that does repeat them, and where an outer join makes rows up.
SELECT source('SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY qty), mode() WITHIN GROUP (ORDER BY qty),
                      percentile_disc(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY qty) FROM sales');
SELECT source('SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY n) FROM generate_series(0, 200) n LEFT JOIN sales ON qty = n');
SELECT percentile_disc(1.5) WITHIN GROUP (ORDER BY qty) FROM sales;

-- A fraction that the planner would never have worked out raises no error.
SELECT source('SELECT count(*), CASE WHEN false THEN percentile_cont(1 / 0) WITHIN GROUP (ORDER BY qty) END FROM sales');
