"""Writers, lookup updates, refreshes, merges, upkeep and readers, all at once.

Each reader compares cubes on with cubes off in one snapshot. Any error, such as a deadlock,
fails the test. The server is the one that PGHOST and PGPORT name. STRESS_SECONDS sets the length.
"""

import os
import random
import threading
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg2

SECONDS = float(os.environ.get("STRESS_SECONDS", "20"))
MIN_SHARE_FROM_CUBE = 0.6
MIN_SHARE_WHOLLY_FROM_CUBE = 0.4
WRITERS = 3
IDS_PER_WRITER = 6000

SETUP = """
CREATE EXTENSION cubeext;
CREATE TABLE cust (id serial PRIMARY KEY, segment text);
INSERT INTO cust (segment) SELECT 's' || i % 5 FROM generate_series(1, 3000) i;
CREATE TABLE sales (id integer, ts timestamptz, cust_id integer, region text, amount numeric)
    PARTITION BY RANGE (ts);
CREATE TABLE first_half PARTITION OF sales FOR VALUES FROM ('2024-01-01') TO ('2024-03-01');
CREATE TABLE rest PARTITION OF sales DEFAULT;
CREATE INDEX ON sales (id);
CREATE FUNCTION new_sales(first integer, count integer) RETURNS SETOF sales LANGUAGE sql AS $$
    SELECT first + n, CASE WHEN random() < 0.99 THEN timestamptz '2024-01-01' + random() * interval '100 days' END,
           random() * 3100, 'r' || (random() * 6)::integer, round(random()::numeric * 99, (random() * 3)::integer)
    FROM generate_series(0, count - 1) n
$$;
INSERT INTO sales SELECT * FROM new_sales(0, 18000);
ANALYZE;
SELECT cubeext.execute($$
    CREATE CUBE by_time FROM sales LEFT JOIN cust ON cust.id = cust_id
    DIMENSIONS (date_trunc('day', ts), region, segment) MEASURES (sum(amount), max(amount))
    SEGMENT BY ts EVERY '7 days' $$);
SELECT cubeext.execute('CREATE CUBE whole FROM sales DIMENSIONS (region, cust_id) MEASURES (sum(amount))');
"""
STAR = "sales LEFT JOIN cust ON cust.id = cust_id"
QUERIES = (
    "SELECT region, count(*), sum(amount), avg(amount) FROM sales GROUP BY 1",
    "SELECT cust_id % 7, count(*), sum(amount) FROM sales GROUP BY 1",
    "SELECT date_trunc('month', ts), count(*), sum(amount) FROM sales GROUP BY 1",
    "SELECT region, count(*) FROM sales WHERE ts >= '2024-02-10' AND ts < '2024-03-20' GROUP BY 1",
    "SELECT region, trim_scale(max(amount)) FROM sales GROUP BY 1",
    f"SELECT segment, region, sum(amount) FROM {STAR} GROUP BY 1, 2",
)


def connect(database="stress"):
    connection = psycopg2.connect(dbname=database, options="-c TimeZone=UTC -c jit=off")
    connection.autocommit = True
    return connection.cursor()


def rows_as_text(query):
    return f"(SELECT array_agg(r::text ORDER BY r::text) FROM ({query}) r)"


def write_sales(cursor, rng, number):
    """Each writer has its own ids, so that writers have no reason to wait for each other."""
    cursor.execute("BEGIN")
    for _ in range(rng.randint(1, 3)):
        count = rng.choice([1, 1, 1, 10, 200])
        first = number * IDS_PER_WRITER + rng.randrange(IDS_PER_WRITER - count)
        some = f"id BETWEEN {first} AND {first + count - 1}"
        insert = f"INSERT INTO sales SELECT * FROM new_sales({first}, {count})"
        choices = [
            f"INSERT INTO sales SELECT * FROM new_sales({first}, 1)",
            f"DELETE FROM sales WHERE {some}; {insert}",
            f"UPDATE sales SET amount = amount + 1, region = 'r{rng.randrange(7)}' WHERE {some}",
            f"UPDATE sales SET ts = timestamptz '2024-01-01' + id % 99 * interval '1 day' WHERE {some}",
            f"SAVEPOINT s; {insert}; ROLLBACK TO s",
        ]
        cursor.execute(rng.choices(choices, [12, 1, 1, 1, 1])[0])
        time.sleep(rng.random() * 0.02)
    cursor.execute(rng.choice(["COMMIT"] * 9 + ["ROLLBACK"]))


def write_customers(cursor, rng):
    some = f"id = {rng.randrange(3100)}"
    choices = [
        "INSERT INTO cust (segment) VALUES ('new')",
        f"UPDATE cust SET segment = 's{rng.randrange(5)}' WHERE {some}",
        f"DELETE FROM cust WHERE {some}",
    ]
    cursor.execute(rng.choices(choices, [8, 2, 1])[0])
    time.sleep(rng.random() * 0.3)


def maintain(cursor, rng):
    day = rng.randrange(100)
    bounds = f"FROM (date '2024-01-01' + {day}) TO (date '2024-01-10' + {day})"
    choices = [
        f"REFRESH CUBE {rng.choice(['by_time', 'whole'])}",
        f"REFRESH CUBE {rng.choice(['by_time', 'whole'])} FULL",
        f"REFRESH CUBE by_time {bounds}",
        f"ALTER CUBE by_time MERGE {bounds}",
        f"ALTER CUBE by_time DROP SEGMENTS {bounds}",
    ]
    cursor.execute(rng.choices(choices, [12, 1, 2, 3, 1])[0])
    time.sleep(rng.random() * 1.5)


def read_repeatably(cursor, rng):
    query = rng.choice(QUERIES)
    cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    time.sleep(rng.choice([0, 0, 0, 0.3]))
    cursor.execute(f"SELECT {rows_as_text(query)}")
    with_cubes = cursor.fetchall()
    cursor.execute(f"EXPLAIN {query}")
    plan = str(cursor.fetchall())
    cursor.execute(f"SET LOCAL cubeext.rewrite = off; SELECT {rows_as_text(query)}")
    assert cursor.fetchall() == with_cubes, query
    cursor.execute("COMMIT")
    return "tables" if "Cuboid" not in plan else "both" if "in Part" in plan else "cube"


def read_prepared(cursor, rng):
    """No cube sees through OFFSET 0, so one statement gives both answers."""
    number = rng.randrange(len(QUERIES))
    cursor.execute(f"SELECT 1 FROM pg_prepared_statements WHERE name = 'q{number}'")
    if not cursor.fetchall():
        plain = QUERIES[number].replace("FROM sales", "FROM (TABLE sales OFFSET 0) sales")
        cursor.execute(
            f"PREPARE q{number} AS SELECT {rows_as_text(QUERIES[number])} = {rows_as_text(plain)}"
        )
    cursor.execute(f"EXECUTE q{number}")
    assert cursor.fetchall() == [(True,)], QUERIES[number]
    time.sleep(0.02)


class Stress(unittest.TestCase):
    def setUp(self):
        admin = connect("postgres")
        admin.execute("DROP DATABASE IF EXISTS stress")
        admin.execute("CREATE DATABASE stress")
        admin.execute("ALTER DATABASE stress SET cubeext.auto_refresh = on")
        self.cursor = connect()
        self.cursor.execute(SETUP)
        self.failed = threading.Event()

    def repeat(self, seed, action, *arguments):
        cursor, rng, counts = connect(), random.Random(seed), Counter()
        deadline = time.monotonic() + SECONDS
        try:
            while time.monotonic() < deadline and not self.failed.is_set():
                counts[action(cursor, rng, *arguments) or action.__name__] += 1
        except Exception:
            self.failed.set()
            raise
        finally:
            cursor.connection.close()
        return counts

    def test_answers_stay_exact(self):
        actors = [(write_sales, number) for number in range(WRITERS)]
        actors += [(write_customers,), (maintain,), (maintain,)]
        actors += [(read_repeatably,), (read_repeatably,), (read_prepared,)]
        with ThreadPoolExecutor(len(actors)) as pool:
            futures = [pool.submit(self.repeat, seed, *actor) for seed, actor in enumerate(actors)]
            counts = sum((future.result() for future in futures), Counter())
        print(dict(counts))
        reads = counts["cube"] + counts["both"] + counts["tables"]
        self.assertGreater(1 - counts["tables"] / reads, MIN_SHARE_FROM_CUBE)
        self.assertGreater(counts["cube"] / reads, MIN_SHARE_WHOLLY_FROM_CUBE)
        self.cursor.execute(
            "SELECT deadlocks, (SELECT count(upkeep_error) FROM cubeext.cubes) "
            "FROM pg_stat_database WHERE datname = 'stress'"
        )
        self.assertEqual(self.cursor.fetchall(), [(0, 0)])
        self.cursor.execute("SELECT cubeext.refresh(cube) FROM cubeext.cubes")
        self.cursor.execute("SELECT cubeext.verify(cube) FROM cubeext.cubes")
        self.assertEqual(self.cursor.fetchall(), [])
