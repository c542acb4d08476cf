CREATE EXTENSION cubeext;
CREATE SCHEMA harness;
GRANT USAGE ON SCHEMA harness TO PUBLIC;

-- A query's column types and its rows as text, in order of that text.
CREATE FUNCTION harness.answer(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[];
BEGIN
    EXECUTE 'CREATE TEMP TABLE answer AS ' || query;
    result := ARRAY(SELECT atttypid::regtype::text FROM pg_attribute
                    WHERE attrelid = 'answer'::regclass AND attnum > 0 ORDER BY attnum)
              || ARRAY(SELECT answer::text FROM answer ORDER BY 1);
    DROP TABLE answer;
    RETURN result;
END $$;

CREATE FUNCTION harness.plan(query text, options text DEFAULT '') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (%s COSTS OFF, BUFFERS OFF) %s', options, query) LOOP
        -- From PostgreSQL 18, a count of rows has decimals.
        RETURN NEXT regexp_replace(line, '(rows=\d+)\.00', '\1');
    END LOOP;
END $$;

-- Fails unless the query gives the same with cubes as without. Says where the answer came from.
CREATE FUNCTION harness.source(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    with_cubes text[] := harness.answer(query);
    used text := (SELECT string_agg(substring(line FROM 'Cuboid: (.*)'), ' and ')
                         || CASE WHEN bool_or(line ~ 'in Part') THEN ', and some rows' ELSE '' END
                  FROM harness.plan(query) line);
    without_cubes text[];
BEGIN
    SET LOCAL cubeext.rewrite = off;
    without_cubes := harness.answer(query);
    SET LOCAL cubeext.rewrite = on;
    IF with_cubes IS DISTINCT FROM without_cubes THEN
        RAISE 'cubes give % instead of %', with_cubes, without_cubes;
    END IF;
    RETURN coalesce('cuboid ' || used, 'base tables');
END $$;

-- For a prepared statement, whose plan must not be made again for the comparison.
CREATE FUNCTION harness.runs_on(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(min(trim(line)), 'no CubeScan') FROM harness.plan(statement) line
    WHERE line ~ 'Cuboid:|Reads Base Tables:'
$$;

-- Says where the answer comes from after a change, and after the refresh that follows.
CREATE FUNCTION harness.after(change text, query text, cube regclass DEFAULT NULL) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    before_refresh text;
BEGIN
    EXECUTE change;
    before_refresh := harness.source(query);
    PERFORM cubeext.refresh(coalesce(cube, 'c'::text::regclass));
    RETURN before_refresh || '; then ' || harness.source(query);
END $$;

-- A cube's segments and gaps on one line each.
CREATE FUNCTION harness.segments(name regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(CASE WHEN nulls THEN 'NULL' ELSE format('[%s, %s)', range_start, range_end) END, ' ')
    FROM cubeext.segments WHERE cube = name
$$;
CREATE FUNCTION harness.gaps(name regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('[%s, %s) %s%s', range_start, range_end, (dimensions || measures)::text || ' ', reason)
    FROM cubeext.gaps WHERE cube = name
$$;

-- From EXPLAIN ANALYZE, after the comparison that source() makes.
CREATE FUNCTION harness.work(query text) RETURNS text LANGUAGE sql AS $$
    SELECT harness.source(query) || coalesce(': ' || string_agg(trim(line), ', '), '')
    FROM harness.plan(query, 'ANALYZE,') line WHERE line ~ '(Segments \w+|Changes Merged|Base Table Rows): [1-9]'
$$;

-- Fresh sales and customers in schema "trial", with NULL keys, orphans and a NULL segment.
CREATE PROCEDURE harness.start_over() LANGUAGE sql SET client_min_messages = warning AS $$
    DROP SCHEMA IF EXISTS trial CASCADE;
    CREATE SCHEMA trial;
    CREATE TABLE trial.cust AS
    SELECT id, (ARRAY['retail', 'trade', NULL])[1 + id % 3] AS segment, 'name ' || id AS name
    FROM generate_series(1, 9) id;
    CREATE TABLE trial.sales AS
    SELECT id, (ARRAY['north', 'south', 'west', NULL])[1 + id % 4] AS region,
           'p' || id % 7 AS product, nullif(id % 13, 0) AS cust_id,
           timestamptz '2024-03-29 00:00+00' + id * interval '25 minutes' AS ts,
           CASE WHEN id % 17 > 0 THEN id % 6 END AS qty, id * 1.25 AS amt
    FROM generate_series(1, 500) id;
$$;

SELECT format('ALTER DATABASE %I SET search_path = trial, harness', current_database()) AS set_path \gset
:set_path;

-- A server built without ICU gets a plain collation of that name.
DO $$
BEGIN
    CREATE COLLATION harness.caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION harness.caseless FROM "C";
END $$;
