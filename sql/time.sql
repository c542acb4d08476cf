\pset format unaligned
\pset tuples_only on
CALL start_over();
SET DateStyle = ISO;
SET TimeZone = 'UTC';
-- Every quarter of an hour around Europe's change to summer time, and one row at each end of time
CREATE TABLE readings AS SELECT ts, ts::timestamp AS local, 1 AS n
FROM (SELECT generate_series(timestamptz '2024-03-20', '2024-04-10', '15 minutes')
      UNION ALL VALUES (NULL::timestamptz), ('infinity'), ('-infinity')) t (ts);
CREATE FUNCTION grouped(key text, condition text DEFAULT 'true') RETURNS text
RETURN work(format('SELECT %s, count(*) FROM readings WHERE %s GROUP BY 1', key, condition));

-- On a daily cube a bound at midnight cuts no day, unless it includes that instant alone.
CREATE CUBE c FROM readings DIMENSIONS (date_trunc('day', ts) AS day);
SELECT grouped('true::integer', condition) FROM unnest(ARRAY[
    $$ts >= '2024-03-25' AND ts < '2024-04-02'$$, $$ts = '2024-03-25'$$, $$ts <= '2024-03-25'$$, $$ts > '2024-03-25 12:00'$$,
    $$ts BETWEEN '2024-03-25' AND '2024-03-26 23:59:59.999999'$$, $$ts::date = '2024-03-25'$$, 'ts IS NULL']) condition;

-- Coarser buckets and date parts, but nothing finer
SELECT key, grouped(key) FROM unnest(ARRAY[
    $$date_trunc('month', ts)$$, $$date_trunc('week', ts)$$, 'ts::date', 'extract(dow FROM ts)', $$to_char(ts, 'YYYY-"Q"Q')$$,
    'floor(extract(epoch FROM ts) / 86400) * 86400', $$date_trunc('hour', ts)$$, 'extract(hour FROM ts)', 'ts']) key;

-- From Tokyo, only the day that a month's end falls in comes from the table.
SET TimeZone = 'Asia/Tokyo';
SELECT grouped($$date_trunc('month', ts)$$), grouped($$date_trunc('day', ts AT TIME ZONE 'UTC')$$);
DROP CUBE c;

-- An hourly cube, built in UTC, answers any zone of whole hours, and is refreshed from any.
SET TimeZone = 'UTC';
CREATE CUBE c FROM readings DIMENSIONS (date_trunc('hour', ts) AS hour) SEGMENT BY ts EVERY '1 month';
CREATE FUNCTION from_zone(zone text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('TimeZone', zone, true);
    INSERT INTO readings VALUES ('2024-03-31 23:45+00');
    PERFORM grouped('ts::date'), grouped('extract(hour FROM ts)'), cubeext.refresh('c');
    RETURN grouped($q$date_trunc('day', ts)$q$);
END $$;
SELECT zone, from_zone(zone) FROM unnest(ARRAY['Asia/Tokyo', 'Europe/Berlin', 'Asia/Kolkata']) zone;
SELECT segments('c');
SELECT * FROM cubeext.verify('c');
SELECT grouped('ts::date', $$ts >= '2024-04-03 10:30'$$);

-- A plan outlives the clock, the zone and the role, and takes parameters and outer rows.
CREATE FUNCTION clock() RETURNS timestamptz STABLE RETURN current_setting('test.now')::timestamptz;
SET plan_cache_mode = force_generic_plan;
\set recent 'SELECT ts::date, count(*) FROM readings WHERE ts >= clock() - $1 * interval ''1 day'' AND isfinite(ts::date) GROUP BY 1 ORDER BY 1'
PREPARE recent (integer) AS :recent;
SET test.now = '2024-04-10 00:00+00';
EXECUTE recent (1);
SET test.now = '2024-04-10 12:20+00';
EXECUTE recent (1);
SET TimeZone = 'Asia/Tokyo';
EXECUTE recent (1);
SELECT runs_on('EXECUTE recent (1)');
GRANT USAGE ON SCHEMA trial TO pg_monitor;
SET ROLE pg_monitor;
EXECUTE recent (1);
RESET ROLE;
RESET plan_cache_mode;
SELECT source($$SELECT t, (SELECT count(*) FROM readings WHERE ts < t) FROM generate_series(timestamptz '2024-03-22', '2024-03-23', '100 minutes') t$$);
SELECT grouped('true::integer', 'ts > now()');
DROP CUBE c;

-- A daily cube where the clocks change: its short day is whole, and its segments end at local midnight.
SET TimeZone = 'Europe/Berlin';
CREATE CUBE c FROM readings DIMENSIONS (ts::date AS day) SEGMENT BY ts WITH (auto_merge = '1 month');
SELECT grouped($$date_trunc('month', ts)$$, $$ts >= '2024-03-31' AND ts < '2024-04-02'$$);
SELECT range_start, range_end FROM cubeext.segments LIMIT 2 OFFSET 2;
DROP CUBE c;

-- Weeks do not roll up into months. A timestamp has no zone to mind.
CREATE CUBE c FROM readings DIMENSIONS (date_trunc('week', local) AS week);
SELECT grouped($$date_trunc('month', local)$$), grouped('extract(week FROM local)', $$local >= '2024-03-25'$$);
DROP CUBE c;

-- Each segment gives its coarsest buckets that the query does not cut, unless it names the finer ones.
CREATE CUBE c FROM readings
    DIMENSIONS (date_trunc('hour', ts) AS hour, ts::date AS day, date_trunc('month', ts) AS month, n)
    SEGMENT BY ts EVERY '1 month' WITH (cuboids = all);
CREATE FUNCTION scanned(key text, condition text DEFAULT 'true') RETURNS text
RETURN grouped(key, condition) || (SELECT ',' || substring(line FROM ' Rows Scanned.*')
    FROM plan(format('SELECT %s, count(*) FROM readings WHERE %s GROUP BY 1', key, condition), 'ANALYZE,') line
    WHERE line ~ 'Rows Scanned');
SELECT key, condition, scanned(key, condition) FROM (VALUES
    ('extract(year FROM ts)', 'true'), ($$date_trunc('week', ts)$$, 'true'), ('extract(hour FROM ts)', 'true'),
    ('ts::date', $$ts >= '2024-03-31'$$), ('n', $$ts >= '2024-03-31 12:00'$$), ('n', $$ts >= '2024-03-31 12:30'$$),
    ($$(ts AT TIME ZONE 'Asia/Tokyo')::date$$, 'true'),
    ('extract(year FROM ts)', $$extract(hour FROM date_trunc('hour', ts)) = 7$$)) cases (key, condition);
SELECT source($$SELECT t, (SELECT count(*) FROM readings WHERE ts < t) FROM generate_series(timestamptz '2024-03-22', '2024-03-23', '6 hours') t$$);

-- A bound after a bucket's last row does not cut it, until a later row comes.
SELECT scanned('n', $$ts <= '2024-04-10 02:20'$$);
INSERT INTO readings VALUES ('2024-04-10 02:21', NULL, 1);
SELECT scanned('n', $$ts <= '2024-04-10 02:20'$$);

-- A pending row's hour is cut, on a day that the segment lacks. A deleted row is not divided by.
DELETE FROM readings WHERE ts::date = '2024-03-27';
INSERT INTO readings VALUES ('2024-04-02 09:00', NULL, 0);
REFRESH CUBE c FULL;
INSERT INTO readings VALUES ('2024-03-27 12:45', NULL, 1);
SELECT scanned('n', $$ts >= '2024-03-27 12:30'$$);
DELETE FROM readings WHERE n = 0;
SELECT scanned('1 / n + extract(year FROM ts)');
DROP CUBE c;

-- Weeks from Sunday are in doubt for days around a change of the clocks: many hours, but a small share.
CREATE TABLE hours AS SELECT generate_series(timestamptz '2024-01-01', '2024-06-30', '1 hour') AS ts;
CREATE CUBE c FROM hours DIMENSIONS (date_trunc('hour', ts) AS hour);
SELECT work($$SELECT date_trunc('week', ts + interval '1 day'), count(*) FROM hours GROUP BY 1$$);
DROP CUBE c;

-- A bound is not taken out of a CASE, a subquery's test, or whatever guards it.
SET TimeZone = 'UTC';
DELETE FROM readings WHERE NOT isfinite(ts);
INSERT INTO readings VALUES ('9999-12-31', NULL, 7);
CREATE TABLE holidays AS SELECT date '2024-03-29' AS day, '' AS since;
CREATE CUBE c FROM readings DIMENSIONS (date_trunc('day', ts) AS day, n) SEGMENT BY ts;
SELECT source(query) FROM unnest(ARRAY[
    'SELECT CASE (SELECT day FROM holidays) WHEN ts::date THEN 1 END, count(*) FROM readings GROUP BY 1',
    $$SELECT count(*) FROM readings WHERE CASE timestamptz '2024-03-29' WHEN ts THEN true END$$,
    'SELECT count(*) FROM readings WHERE ts::date IN (SELECT day FROM holidays)',
    'SELECT max(day), (SELECT count(*) FROM readings WHERE ts >= max(day)) FROM holidays',
    $$SELECT (SELECT count(*) FROM readings WHERE since = '' OR ts >= since::timestamptz) FROM holidays$$,
    $$SELECT (SELECT count(*) FILTER (WHERE since = '' OR ts >= since::timestamptz) FROM readings) FROM holidays$$,
    $$SELECT count(*) FILTER (WHERE ts >= date_trunc('days', now()) - interval '1 day') FROM readings$$,
    'SELECT floor(extract(epoch FROM ts) / 86400)::bigint * 86400000000000, count(*) FROM readings WHERE n = 1 GROUP BY 1',
    $$SELECT date_bin('1 month', ts, '2000-01-01'), count(*) FROM readings WHERE n = 9 GROUP BY 1$$]) query;

-- A cursor's zone is that of its FETCH.
BEGIN;
DECLARE days CURSOR FOR SELECT ts::date, count(*) FROM readings WHERE ts < '2024-03-21' GROUP BY 1 ORDER BY 1;
SET LOCAL TimeZone = 'Asia/Tokyo';
FETCH ALL days;
COMMIT;

-- From PostgreSQL 18, an abbreviation means what it does in the session's zone.
CALL start_over();
SET timezone = 'America/Chicago';
CREATE CUBE c FROM sales DIMENSIONS (extract(hour FROM ts AT TIME ZONE 'CST') AS hour);
\set query 'SELECT extract(hour FROM ts AT TIME ZONE \'CST\'), count(*) FROM sales GROUP BY 1'
SELECT source(:'query');
SET timezone = 'Asia/Shanghai';
SELECT (source(:'query') = 'base tables') = (current_setting('server_version_num')::integer >= 180000);

-- A zone that is named like an abbreviation has its summer time all the same.
SET TimeZone = 'CET';
CREATE TABLE ticks AS SELECT generate_series(timestamptz '2024-06-29', '2024-07-01 00:15', '15 minutes') AS ts;
CREATE CUBE t FROM ticks DIMENSIONS (ts::date AS day) SEGMENT BY ts EVERY '1 month';
SELECT work($$SELECT count(*) FROM ticks WHERE ts <= '2024-07-01 00:30'$$);
DROP CUBE t;
DROP TABLE ticks;

-- Nepal's clocks skipped the first quarter of 1986, whose first hour thus truncates to the day before.
SET TimeZone = 'Asia/Kathmandu';
CREATE TABLE ticks AS SELECT generate_series(timestamptz '1985-12-30', '1986-01-03', '15 minutes') AS ts;
CREATE CUBE t FROM ticks DIMENSIONS (date_trunc('hour', ts)::date AS day);
SELECT source(format('SELECT %s, count(*) FROM ticks GROUP BY 1', key))
FROM unnest(ARRAY['ts::date', $$date_trunc('hour', ts)::date$$]) key;
DROP CUBE t;
DROP TABLE ticks;

-- However a time was moved, it may have landed where the clocks go back: at 01:00 UTC on October 27.
SET TimeZone = 'UTC';
CREATE TABLE ticks AS SELECT generate_series(timestamptz '2024-10-23 20:00', '2024-10-24 04:00', '10 minutes') AS ts;
CREATE CUBE t FROM ticks DIMENSIONS (date_trunc('hour', ts) AS hour);
SELECT work(format($$SELECT count(*) FROM ticks WHERE %s AT TIME ZONE 'Europe/Berlin' < '2024-10-27 02:45'$$, moved))
FROM unnest(ARRAY[
    $$(ts + interval '72:30')$$, 'to_timestamp(extract(epoch FROM ts) + 261000.0)',
    $$ts AT TIME ZONE 'UTC-72:30' AT TIME ZONE 'UTC'$$,
    'ts' || repeat($$ AT TIME ZONE 'UTC-12' AT TIME ZONE 'UTC+12:10'$$, 3)]) moved;

-- In mixed case a pattern is no pattern, and its letters may begin another.
SELECT format, source(format('SELECT to_char(ts, %L), count(*) FROM ticks GROUP BY 1', format))
FROM unnest(ARRAY['Dy dd Mon FMMonth YYYY hh12 am', 'Mmid', 'aMID']) format;

-- What may fail stays under its guard.
SELECT source(format($$SELECT (SELECT count(*) FILTER (WHERE CASE WHEN n > 0 THEN ts >= %s END) FROM ticks)
                       FROM (VALUES (0, 0::float8), (10, 10)) v (n, f)$$, bound))
FROM unnest(ARRAY['make_date(2024, n, 23)', $$timestamptz '2024-10-23' + interval '10 days' / f$$]) bound;
