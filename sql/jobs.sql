\pset format unaligned
\pset tuples_only on
CALL start_over();

-- A job means what it meant in the session that submitted it.
SET TimeZone = 'Asia/Tokyo';
SELECT cubeext.submit('CREATE CUBE c FROM sales DIMENSIONS (ts::date AS day) WITH NO DATA') AS first,
       cubeext.submit('ALTER CUBE c ADD MEASURE sum(qty)') AS second, cubeext.submit('REFRESH CUBE c') AS job \gset
SELECT cubeext.wait(:job);
SELECT state, attempts, queue_time >= '0', run_time > '0', error FROM cubeext.jobs WHERE job >= :first ORDER BY job;
SELECT step ->> 'step', step ->> 'worker', (step ->> 'seconds')::float8 >= 0
FROM cubeext.jobs, jsonb_array_elements(steps) step WHERE job = :job;
SELECT source('SELECT ts::date, sum(qty) FROM sales GROUP BY 1');
SELECT cubeext.cancel(:job);

-- A failure is recorded.
SELECT cubeext.submit('CREATE CUBE d FROM sales DIMENSIONS (1 / qty)') AS job \gset
SELECT cubeext.wait(:job);
SELECT sqlstate, error, to_regclass('d') FROM cubeext.jobs WHERE job = :job;
SELECT cubeext.submit('REFRESH CUBE');

-- It starts only once the caller commits.
\set VERBOSITY sqlstate
BEGIN;
SELECT cubeext.submit('DROP CUBE c') AS job \gset
SELECT cubeext.wait(:job);
ROLLBACK;
SELECT cubeext.wait(:job);
BEGIN;
SELECT cubeext.submit('DROP CUBE c') AS job \gset
SELECT cubeext.cancel(:job);
COMMIT;
SELECT cubeext.wait(:job), to_regclass('c');

-- It has its submitter's rights, and is hidden from other roles.
CREATE ROLE regress_submitter;
GRANT USAGE ON SCHEMA trial TO regress_submitter;
SET ROLE regress_submitter;
SELECT cubeext.cancel(:job);
SELECT cubeext.submit('DROP CUBE c') AS job \gset
SELECT cubeext.wait(:job);
SELECT role, error FROM cubeext.jobs;
RESET ROLE;
DROP OWNED BY regress_submitter;
DROP ROLE regress_submitter;
