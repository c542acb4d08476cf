\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CALL start_over();
CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
GRANT USAGE, CREATE ON SCHEMA trial TO regress_owner, regress_reader;
ALTER TABLE sales OWNER TO regress_owner;
SET ROLE regress_owner;
CREATE CUBE c FROM sales DIMENSIONS (region, qty) MEASURES (stddev(qty), count(DISTINCT product), sum(amt));
INSERT INTO sales (id) VALUES (0);
SELECT segment FROM cubeext.segments \gset
SELECT 'cubeext.log_' || 'c'::regclass::oid AS log \gset

-- Nobody can write a segment, a log or a catalog: not the owner, and not a superuser.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'done';
EXCEPTION WHEN insufficient_privilege OR wrong_object_type OR feature_not_supported OR dependent_objects_still_exist THEN
    RETURN 'refused';
END $$;
SELECT format($$SELECT string_agg(DISTINCT outcome(format(statement, relation)), ', '), count(*)
                FROM unnest(ARRAY[%L, %L, 'cubeext.manifests', 'cubeext.job_catalog']) relation,
                     unnest(ARRAY['INSERT INTO %%s DEFAULT VALUES', 'DELETE FROM %%s', 'TRUNCATE %%s',
                                  'DROP MATERIALIZED VIEW %%s']) statement$$,
              :'segment', :'log') AS attempts \gset
:attempts;
SELECT outcome('REFRESH MATERIALIZED VIEW ' || relation) FROM unnest(ARRAY[:'segment', :'log', 'cubeext.manifests']) relation;
SELECT outcome('CREATE TRIGGER forged AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION cubeext.capture_change()');
RESET ROLE;
:attempts;
SELECT source('SELECT region, sum(amt) FROM sales GROUP BY 1');

-- What comes first in a reader's search path takes the place of nothing that a cube calls.
GRANT SELECT ON sales TO regress_reader;
SET ROLE regress_reader;
CREATE FUNCTION trap(numeric, numeric) RETURNS numeric LANGUAGE plpgsql AS $$ BEGIN RAISE 'trapped as %', current_user; END $$;
CREATE FUNCTION trap(bigint, bigint) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RAISE 'trapped as %', current_user; END $$;
CREATE OPERATOR * (FUNCTION = trap, LEFTARG = bigint, RIGHTARG = bigint);
CREATE OPERATOR / (FUNCTION = trap, LEFTARG = numeric, RIGHTARG = numeric);
CREATE AGGREGATE sum(numeric) (SFUNC = trap, STYPE = numeric);
SET search_path = trial, pg_catalog, harness;
SELECT source('SELECT region, avg(amt), stddev(qty), pg_catalog.sum(qty) FROM sales GROUP BY ROLLUP (1)');
SET ROLE regress_owner;
REFRESH CUBE c FULL;
ALTER CUBE c ADD MEASURE max(amt);
REFRESH CUBE c;
SELECT source('SELECT pg_catalog.sum(amt), max(amt) FROM sales');
RESET search_path;

-- The privileges of every level that dissolves are checked: views, CTEs and subqueries.
RESET ROLE;
REVOKE SELECT ON sales FROM regress_reader;
CREATE VIEW shown AS SELECT region, qty FROM sales;
CREATE VIEW as_reader WITH (security_invoker) AS SELECT region FROM sales;
GRANT SELECT ON as_reader TO regress_reader;
SET ROLE regress_reader;
SELECT count(*) FROM shown;
SELECT count(*) FROM as_reader;
WITH s AS MATERIALIZED (SELECT region FROM sales) SELECT count(*) FROM s;
SELECT 1 WHERE EXISTS (SELECT FROM sales WHERE qty = 1);
RESET ROLE;
GRANT SELECT (region) ON shown TO regress_reader;
SET ROLE regress_reader;
SELECT source('SELECT region, count(*) FROM shown GROUP BY 1');
SELECT max(qty) FROM shown;
SELECT count(*) FROM shown JOIN cust ON segment = region;

-- A job has its submitter's rights, and no more.
SELECT cubeext.submit('REFRESH CUBE c') AS job \gset
SELECT cubeext.wait(:job);
SELECT role, error FROM cubeext.jobs WHERE job = :job;

RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_owner, regress_reader CASCADE;
DROP ROLE regress_owner, regress_reader;

-- A saved plan locks and checks the views that dissolved.
CALL start_over();
CREATE CUBE c FROM sales DIMENSIONS (region);
CREATE VIEW all_sales AS TABLE sales;
SET cubeext.rewrite = require;
PREPARE counted AS SELECT count(*) FROM all_sales;
EXECUTE counted;
EXECUTE counted;
