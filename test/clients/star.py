"""The star that every client queries, on the server that PGHOST and PGPORT name."""

from contextlib import closing

import psycopg2

DATABASE = "clients"
REFUSAL = "no cube can answer the query"

# Every column has NULLs, and both keys have values that their lookup lacks.
SETUP = """
CREATE EXTENSION cubeext;
CREATE TABLE stores (id integer PRIMARY KEY, region varchar(20), city text);
INSERT INTO stores
SELECT i, (ARRAY['north', 'south', 'Côte d''Or', NULL])[1 + i % 4], 'city ' || i % 8
FROM generate_series(1, 12) i;
CREATE TABLE products (id integer PRIMARY KEY, category text);
INSERT INTO products SELECT i, 'category ' || nullif(i % 5, 0) FROM generate_series(1, 20) i;
CREATE TABLE sales (day date, shipped timestamp, store_id integer, product_id integer,
                    channel text, customer integer, quantity integer, amount numeric(10, 2));
CREATE FUNCTION up_to(n integer) RETURNS integer LANGUAGE sql AS $$
    SELECT CASE WHEN random() < 0.97 THEN 1 + floor(random() * n)::integer END
$$;
CREATE FUNCTION add_sales(count integer) RETURNS void LANGUAGE sql AS $$
    INSERT INTO sales
    SELECT date '2023-12-31' + up_to(90), timestamp '2024-04-01' + up_to(6) * interval '7 hours',
           up_to(14), up_to(22), (ARRAY['web', 'shop', 'phone'])[up_to(3)],
           up_to(2000), up_to(9), up_to(50000) / 100.0
    FROM generate_series(1, count)
$$;
SELECT setseed(0.5);
SELECT add_sales(5000);
ANALYZE;
CREATE VIEW star AS
SELECT sales.*, region, city, category
FROM sales LEFT JOIN stores ON stores.id = store_id LEFT JOIN products ON products.id = product_id;
SELECT cubeext.execute($$
    CREATE CUBE sales_cube
    FROM sales JOIN stores ON stores.id = store_id JOIN products ON products.id = product_id
    DIMENSIONS (day, shipped, store_id, channel, region, city, category)
    MEASURES (sum(quantity), sum(amount), avg(amount), stddev(amount), count(DISTINCT customer))
    AGGREGATION GROUP (day, shipped, store_id, channel, region, city, category) MAX DIMENSIONS 2
    SEGMENT BY day EVERY '1 month' $$);
"""


def execute(*statements: str, database: str = DATABASE) -> None:
    """Commits each statement, in a session of its own that fails rather than wait for a reader."""
    with closing(psycopg2.connect(dbname=database, options="-c lock_timeout=10s")) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def create() -> None:
    drop = f"DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)"
    execute(drop, f"CREATE DATABASE {DATABASE}", database="postgres")
    execute(SETUP)


def write() -> None:
    execute("SELECT add_sales(300)")


def refresh() -> None:
    execute("SELECT cubeext.execute('REFRESH CUBE sales_cube')")
