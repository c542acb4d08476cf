# Writers, readers and refreshes at once. Each read says where its answer came from.

setup
{
	CREATE EXTENSION IF NOT EXISTS cubeext;
	CREATE TABLE cust AS SELECT 1 AS id, 'retail' AS segment;
	CREATE TABLE sales AS SELECT 1 AS cust_id, 10 AS qty;
	CREATE TABLE unrelated ();
	CREATE TABLE events (day integer) PARTITION BY RANGE (day);
	CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
	CREATE TABLE late (day integer);
	SELECT cubeext.execute('CREATE CUBE e FROM events DIMENSIONS (day)');

	SELECT cubeext.execute('CREATE CUBE c FROM sales LEFT JOIN cust ON id = cust_id
		DIMENSIONS (segment, qty) MEASURES (sum(qty)) SEGMENT BY qty EVERY 100');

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
	DROP TABLE sales, cust, unrelated, events CASCADE;
	DROP TABLE IF EXISTS late;
	DROP FUNCTION total;
}

session a
step a_begin	{ BEGIN; }
step a_insert	{ INSERT INTO sales VALUES (1, 1); }
step a_new_customer	{ INSERT INTO cust VALUES (3, 'retail'); }
step a_commit	{ COMMIT; }
step a_attach	{ ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (10) TO (20); INSERT INTO events VALUES (11); }
step a_refresh	{ REFRESH CUBE c; }

session b
step b_insert	{ INSERT INTO sales VALUES (1, 100); }
step b_move_customer	{ UPDATE cust SET segment = 'trade'; }
step b_new_customer	{ INSERT INTO cust VALUES (2, 'retail'); }
step b_sell_to_new	{ INSERT INTO sales VALUES (2, 500); }
step b_truncate	{ TRUNCATE sales; }

# A refresh of session m stops at each named point for which this session holds the lock.
session w
step w_before_snapshot	{ SELECT pg_advisory_lock(hashtext('before snapshot')); }
step w_after_snapshot	{ SELECT pg_advisory_lock(hashtext('after snapshot')); }
step w_after_folding	{ SELECT pg_advisory_lock(hashtext('after folding')); }
step w_before_publishing	{ SELECT pg_advisory_lock(hashtext('before publishing')); }
step w_release	{ SELECT pg_advisory_unlock_all(); }

session m
setup	{ SET cubeext.wait_points = on; }
step m_merge	{ ALTER CUBE c MERGE; }
step m_drop_segments	{ ALTER CUBE c DROP SEGMENTS; }
step m_refresh_events	{ REFRESH CUBE e; }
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
step r_open	{ BEGIN; DECLARE early CURSOR FOR SELECT sum(qty) FROM sales; }
step r_fetch	{ FETCH early; }
step r_events	{ SET cubeext.rewrite = require; SELECT count(*) FROM events; RESET cubeext.rewrite; }
step r_commit	{ COMMIT; }

# A write that is open when a refresh starts counts once, though a later one committed first.
permutation a_begin a_insert b_insert m_refresh r_read a_commit r_read m_refresh r_read

# The same when the cube is created: that waits for the writer, and holds off the next.
permutation m_drop a_begin a_insert m_begin m_create a_commit b_insert m_commit r_read

# It does not hold the fact table while it waits for a lookup, whose writer may want both.
permutation m_drop a_begin a_new_customer m_create a_insert a_commit r_read

# A refresh blocks neither writers nor readers, and a second one waits for it.
permutation w_before_publishing m_rebuild r_read b_insert r_read r_refresh w_release r_read

# Two refreshes at once apply nothing twice, and a write at any point of one counts once.
permutation b_insert w_before_snapshot m_refresh a_insert r_refresh w_release r_read
permutation b_insert w_after_snapshot m_refresh a_insert r_read w_release r_read m_refresh r_read
permutation b_insert a_begin a_insert w_after_folding m_refresh a_commit r_read w_release r_read
permutation a_begin a_insert w_after_snapshot m_rebuild a_commit w_release r_read

# Writers do not wait for each other.
permutation a_begin a_insert b_insert b_move_customer a_commit r_read

# A customer changes, or an orphan's arrives, while a refresh folds a sale in.
permutation b_insert w_after_snapshot m_refresh b_move_customer w_release r_read m_refresh r_read
permutation b_sell_to_new w_after_snapshot m_refresh b_new_customer r_read w_release r_read m_refresh r_read

# A partition is attached and written to, before a refresh has its snapshot and after.
permutation w_before_snapshot m_refresh_events a_attach w_release r_events
permutation w_after_snapshot m_refresh_events a_attach w_release r_events

# An uncommitted refresh leaves the old segment to everybody else.
permutation m_begin m_rebuild r_read m_commit r_read

# A sale and its customer change in two transactions.
permutation a_begin a_insert b_move_customer m_refresh a_commit r_read a_refresh r_read

# An old snapshot, or a cursor, keeps its answer across refresh, merge and DROP SEGMENTS.
permutation b_insert r_snapshot r_read a_insert m_refresh r_read m_merge r_read m_drop_segments r_read r_commit r_read
permutation b_insert r_open a_insert m_refresh m_merge m_drop_segments r_fetch r_commit

# It must not use what it has itself built from newer data.
permutation r_snapshot b_insert r_refresh r_read r_commit r_read

# Nor what it started with, once it has folded its own write into a later version.
permutation r_snapshot r_read m_rebuild r_insert r_refresh r_read r_commit r_read

# TRUNCATE empties the table for older snapshots too.
permutation r_snapshot b_truncate r_read r_commit
