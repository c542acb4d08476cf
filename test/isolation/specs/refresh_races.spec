# Writers, readers and refreshes at once. Each read says where its answer came from.

setup
{
	CREATE EXTENSION IF NOT EXISTS cubeext;
	CREATE TABLE cust AS SELECT 1 AS id, 'retail' AS segment;
	CREATE TABLE sales AS SELECT 1 AS cust_id, 10 AS qty;
	CREATE TABLE unrelated ();

	-- A build stops here while another session holds the lock.
	CREATE FUNCTION gate(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS
		$$ BEGIN PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1); RETURN n; END $$;
	SELECT cubeext.execute('CREATE CUBE c FROM sales LEFT JOIN cust ON id = cust_id
		DIMENSIONS (segment, gate(qty)) MEASURES (sum(qty))');

	CREATE FUNCTION total(OUT sum bigint, OUT plain bigint, OUT from_cube boolean) LANGUAGE plpgsql AS $$
	DECLARE
		query text := 'SELECT sum(qty) FROM sales LEFT JOIN cust ON id = cust_id WHERE segment = ''retail''';
		plan jsonb;
	BEGIN
		EXECUTE query INTO sum;
		EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
		from_cube := plan @? '$.**.Cuboid';
		SET LOCAL cubeext.rewrite = off;
		EXECUTE query INTO plain;
		SET LOCAL cubeext.rewrite = on;
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP TABLE sales, cust, unrelated CASCADE;
	DROP FUNCTION gate, total;
}

session a
step a_begin	{ BEGIN; }
step a_insert	{ INSERT INTO sales VALUES (1, 1); }
step a_commit	{ COMMIT; }
step a_close_gate	{ SELECT pg_advisory_lock(1); }
step a_open_gate	{ SELECT pg_advisory_unlock(1); }
step a_refresh	{ REFRESH CUBE c; }

session b
step b_insert	{ INSERT INTO sales VALUES (1, 100); }
step b_move_customer	{ UPDATE cust SET segment = 'trade'; }
step b_truncate	{ TRUNCATE sales; }

session m
step m_refresh	{ REFRESH CUBE c; }
step m_rebuild	{ REFRESH CUBE c FULL; }
step m_begin	{ BEGIN; }
step m_drop	{ DROP CUBE c; }
step m_create	{ CREATE CUBE d FROM sales LEFT JOIN cust ON id = cust_id DIMENSIONS (segment) MEASURES (sum(qty)); }
step m_commit	{ COMMIT; }

session r
step r_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM unrelated; }
step r_read		{ SELECT * FROM total(); }
step r_insert	{ INSERT INTO sales VALUES (1, 1000); }
step r_refresh	{ REFRESH CUBE c; }
step r_commit	{ COMMIT; }

# A write that is open when a refresh starts counts once, though a later one committed first.
permutation a_begin a_insert b_insert m_refresh r_read a_commit r_read m_refresh r_read

# The same when the cube is created: that waits for the writer, and holds off the next.
permutation m_drop a_begin a_insert m_begin m_create a_commit b_insert m_commit r_read

# A refresh blocks neither writers nor readers, and a second one waits for it.
permutation a_close_gate m_rebuild r_read b_insert r_read r_refresh a_open_gate r_read

# An uncommitted refresh leaves the old segment to everybody else.
permutation m_begin m_rebuild r_read m_commit r_read

# A sale and its customer change in two transactions.
permutation a_begin a_insert b_move_customer m_refresh a_commit r_read a_refresh r_read

# An old snapshot keeps its answer, and its segment, across writes and refreshes.
permutation r_snapshot r_read b_insert m_refresh m_rebuild r_read r_commit r_read

# It must not use what it has itself built from newer data.
permutation r_snapshot b_insert r_refresh r_read r_commit r_read

# Nor the segment that it started with, once it has folded its own write into another.
permutation r_snapshot r_read m_rebuild r_insert r_refresh r_read r_commit r_read

# TRUNCATE empties the table for older snapshots too.
permutation r_snapshot b_truncate r_read r_commit
