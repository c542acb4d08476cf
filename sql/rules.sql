\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE TABLE one AS SELECT 1 AS x;
CREATE FUNCTION define(dimensions integer, rules text) RETURNS text LANGUAGE sql AS $$
    SELECT format('CREATE CUBE c FROM one DIMENSIONS (%s) %s WITH (cuboids = all)',
                  string_agg(format('x + %s AS %s', n, chr(96 + n)), ', '), rules)
    FROM generate_series(1, dimensions) n
$$;
CREATE FUNCTION candidates(dimensions integer, rules text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cubeext.execute(define(dimensions, rules));
    ASSERT (SELECT count(*) FROM cubeext.cuboids) = (SELECT count(*) FROM cubeext.estimate(define(dimensions, rules)));
    dimensions := count(*) FROM cubeext.cuboids;
    PERFORM cubeext.execute('DROP CUBE c');
    RETURN dimensions;
END $$;

SELECT candidates(4, '');
SELECT candidates(3, 'AGGREGATION GROUP (MANDATORY (a), b, c)');
SELECT candidates(4, 'AGGREGATION GROUP (JOINT (a, b, c), d)');
SELECT candidates(4, 'AGGREGATION GROUP (HIERARCHY (a, b, c), d)');
SELECT candidates(4, 'AGGREGATION GROUP (a, b) AGGREGATION GROUP (c, d)');
SELECT candidates(4, 'AGGREGATION GROUP (a, b, c, d) MAX DIMENSIONS 2');
SELECT candidates(17, 'AGGREGATION GROUP (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q) MAX DIMENSIONS 3');
SELECT candidates(9, 'AGGREGATION GROUP (MANDATORY (a), b, c, HIERARCHY (d, e, f), JOINT (g, h, i))');
-- ssb_general
SELECT candidates(15, 'AGGREGATION GROUP (HIERARCHY (j, k, l), HIERARCHY (g, h, i), HIERARCHY (m, n, o), HIERARCHY (a, b))
                       AGGREGATION GROUP (HIERARCHY (a, c, d), JOINT (f, e))');
SET cubeext.max_cuboids = 7;
SELECT cubeext.execute(define(4, 'AGGREGATION GROUP (a, b) AGGREGATION GROUP (c, d)'));
RESET cubeext.max_cuboids;

-- Random rules over seven dimensions, against trying each of the 128 sets.
SELECT setseed(0.5);
CREATE TABLE members AS
SELECT trial, grp, chr(96 + n) AS name, 1 << (n - 1) AS bit, (random() * 4)::integer AS item, random() AS position
FROM generate_series(1, 300) trial, generate_series(1, 1 + trial % 3) grp, generate_series(1, 7) n WHERE n = 1 OR random() < 0.7;
CREATE TABLE items AS
SELECT trial, grp, (ARRAY['MANDATORY', 'HIERARCHY', 'JOINT', 'PLAIN', 'PLAIN'])[1 + floor(random() * 5)] AS kind,
       string_agg(name, ', ' ORDER BY position) AS names, array_agg(bit ORDER BY position) AS bits, sum(bit)::integer AS whole
FROM members GROUP BY trial, grp, item;
CREATE TABLE groups AS
SELECT trial, grp, sum(whole)::integer AS whole, (random() * 6)::integer AS max_dimensions,
       string_agg(CASE kind WHEN 'PLAIN' THEN names ELSE format('%s (%s)', kind, names) END, ', ') AS items
FROM items GROUP BY trial, grp;
WITH allowed AS (
    SELECT trial, candidate FROM groups JOIN items USING (trial, grp), generate_series(0, 127) candidate,
        LATERAL (SELECT candidate & items.whole AS taken, bit_count((candidate & items.whole)::bit(7))::integer AS size) part
    WHERE candidate & ~groups.whole = 0
    GROUP BY trial, grp, candidate, max_dimensions
    HAVING bool_and(CASE kind WHEN 'MANDATORY' THEN taken = items.whole WHEN 'JOINT' THEN taken IN (0, items.whole)
                              WHEN 'HIERARCHY' THEN taken = (SELECT coalesce(sum(b), 0) FROM unnest(bits[:size]) b) ELSE true END)
       AND sum(CASE kind WHEN 'MANDATORY' THEN 0 WHEN 'PLAIN' THEN size ELSE sign(size) END) <= max_dimensions
    UNION SELECT trial, 127 FROM groups
), listed AS (
    SELECT trial, (SELECT coalesce(sum(1 << (ascii(d) - 97)), 0) FROM unnest(dimensions) d) AS candidate
    FROM (SELECT trial, string_agg(format('AGGREGATION GROUP (%s) MAX DIMENSIONS %s', items, max_dimensions), ' ') AS rules
          FROM groups GROUP BY trial) definitions, cubeext.estimate(define(7, rules))
)
SELECT count(*) > 3000 AS enough, count(*) FILTER (WHERE allowed IS NULL OR listed IS NULL) AS differences
FROM allowed FULL JOIN listed USING (trial, candidate);
