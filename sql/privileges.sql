\pset format unaligned
\pset tuples_only on
CALL start_over();
CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
GRANT USAGE, CREATE ON SCHEMA trial TO regress_owner, regress_reader;
\set create 'CREATE CUBE c FROM sales LEFT JOIN cust ON cust.id = cust_id DIMENSIONS (region, segment) MEASURES (sum(amt))'

-- The owner of the fact table may create a cube, given SELECT and TRIGGER on the lookups.
GRANT SELECT ON sales, cust TO regress_owner;
SET ROLE regress_owner;
:create;
RESET ROLE;
ALTER TABLE sales OWNER TO regress_owner;
SET ROLE regress_owner;
:create;
RESET ROLE;
GRANT TRIGGER ON cust TO regress_owner;
ALTER DEFAULT PRIVILEGES FOR ROLE regress_owner GRANT SELECT ON TABLES TO PUBLIC;
SET ROLE regress_owner;
:create;
SELECT segment FROM cubeext.segments \gset
SELECT sum(_count) FROM :segment WHERE _cuboid = '{region}';

-- A query needs what it needs without the cube: no less, and no more.
SET ROLE regress_reader;
SELECT count(*) FROM sales;
SELECT * FROM cubeext.explain('SELECT count(*) FROM sales');
RESET ROLE;
GRANT SELECT (region, cust_id) ON sales TO regress_reader;
CREATE VIEW amounts AS SELECT region, amt FROM sales;
CREATE VIEW guarded WITH (security_barrier) AS SELECT region, amt FROM sales WHERE region = 'west';
SET ROLE regress_reader;
SELECT source('SELECT region, count(*) FROM sales GROUP BY 1');
SELECT sum(amt) FROM sales;
SELECT count(*) FROM sales LEFT JOIN cust ON cust.id = cust_id;
SELECT sum(amt) FROM amounts;
RESET ROLE;
GRANT SELECT ON amounts, guarded TO regress_reader;
SET ROLE regress_reader;
SELECT source('SELECT sum(amt) FROM amounts');
SELECT source('SELECT sum(amt) FROM guarded');

-- Other roles see nothing of a cube, and can do nothing to it.
SELECT (SELECT count(*) FROM cubeext.cubes), (SELECT count(*) FROM cubeext.segments), (SELECT count(*) FROM cubeext.cuboids);
SELECT relname FROM pg_class WHERE relnamespace = 'cubeext'::regnamespace AND relkind = 'm' AND has_table_privilege(oid, 'SELECT');
REFRESH CUBE c;
ALTER CUBE c DISABLE;
DROP CUBE c;
SELECT cubeext.refresh('c');
SELECT cubeext.verify('c');
SELECT cubeext.cuboid_tree('c');
SELECT cubeext.estimate('CREATE CUBE d FROM sales DIMENSIONS (amt)');

-- A row policy applies, even to a statement that was prepared before.
PREPARE total AS SELECT count(*) FROM sales;
EXECUTE total;
RESET ROLE;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_west ON sales USING (region = 'west');
SET ROLE regress_reader;
EXECUTE total;
SET ROLE regress_owner;
EXECUTE total;
SELECT runs_on('EXECUTE total');
ALTER TABLE sales FORCE ROW LEVEL SECURITY;
EXECUTE total;
REFRESH CUBE c FULL;
ALTER TABLE sales DISABLE ROW LEVEL SECURITY;

-- A build runs the owner's functions as the owner, whoever asks for it.
CREATE FUNCTION who(integer) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
CREATE CUBE spy FROM sales DIMENSIONS (who(qty)) WITH NO DATA;
RESET ROLE;
REFRESH CUBE spy;
SELECT segment FROM cubeext.segments WHERE cube = 'spy'::regclass \gset
SELECT DISTINCT who_qty FROM :segment;

-- A stored definition is read and sampled as its owner too, who need not be able to create a view.
SET ROLE regress_owner;
CREATE FUNCTION as_owner(integer) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'regress_owner' THEN RAISE 'run as %', current_user; END IF;
    PERFORM set_config('application_name', 'planted', false);
    RETURN true;
END $$;
CREATE DOMAIN checked AS integer CHECK (as_owner(VALUE));
CREATE CUBE typed FROM sales DIMENSIONS (region, qty = ANY ('{1}'::checked[]) AS one, as_owner(qty));
RESET ROLE;
REVOKE CREATE ON SCHEMA trial FROM regress_owner;
SET application_name = 'own';
ALTER CUBE typed SET (auto_refresh = off);
ALTER CUBE typed ADD CUBOID (one);
ALTER CUBE typed ADD MEASURE sum(amt);
ALTER CUBE typed DROP DIMENSION region;
REFRESH CUBE typed;
SELECT count(*) FROM cubeext.verify('typed');
SELECT count(*) > 0 FROM cubeext.estimate(cubeext.definition('typed'));
SELECT replace(cubeext.definition('typed'), 'sales.', '');
SELECT state, current_setting('application_name') FROM cubeext.cubes WHERE cube = 'typed'::regclass;
DROP CUBE typed;
GRANT CREATE ON SCHEMA trial TO regress_owner;

-- A stored result is no way round a function's privileges.
REVOKE EXECUTE ON FUNCTION who FROM PUBLIC;
GRANT SELECT (qty) ON sales TO regress_reader;
SET ROLE regress_reader;
SELECT who(qty) FROM sales GROUP BY 1;
RESET ROLE;

-- Segments follow their cube's owner, and go with DROP OWNED.
ALTER CUBE spy OWNER TO regress_reader;
SELECT relowner::regrole FROM pg_class WHERE oid = :'segment'::regclass;
REASSIGN OWNED BY regress_reader TO regress_owner;
SELECT relowner::regrole FROM pg_class WHERE oid = :'segment'::regclass;
DROP VIEW amounts, guarded;
DROP OWNED BY regress_owner, regress_reader;
DROP ROLE regress_owner, regress_reader;
SELECT count(*) FROM pg_class WHERE relnamespace = 'cubeext'::regnamespace AND relname ~ '^(segment|log)_\d';
