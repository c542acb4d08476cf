"""psycopg2, psqlODBC and pgJDBC get from a cube what they get from the tables.

Each test runs its queries in two sessions. One has cubeext.rewrite = off. The other has require,
so it fails unless the cube answers. JDBC needs the server on 127.0.0.1, and PGPASSWORD.
"""

import os
import subprocess
import tempfile
import unittest
from datetime import date, datetime
from pathlib import Path

import psycopg2
import pyodbc

import star

JDBC_DRIVER = os.environ.get("JDBC_DRIVER", "/usr/share/java/postgresql.jar")
FETCH_SIZE = 7

MEASURES = (
    "count(*), sum(quantity), sum(amount), avg(amount), stddev(amount), count(DISTINCT customer)"
)
# No ORDER BY, so that a cursor stops in the cube's scan rather than in a sort above it.
WITHOUT_PARAMETERS = (
    (f"SELECT day, channel, {MEASURES} FROM sales GROUP BY 1, 2", ()),
    (f"SELECT region, category, {MEASURES} FROM star GROUP BY 1, 2", ()),
    (f"SELECT city, shipped, {MEASURES} FROM sales JOIN stores ON id = store_id GROUP BY 1, 2", ()),
)
WITH_PARAMETERS = (
    (f"SELECT day, {MEASURES} FROM star WHERE region = ? GROUP BY 1", ["Côte d'Or"]),
    (
        f"SELECT city, category, {MEASURES} FROM star WHERE day >= ? AND shipped < ? GROUP BY 1, 2",
        [date(2024, 2, 10), datetime(2024, 4, 2, 4, 30)],
    ),
    (f"SELECT day, {MEASURES} FROM sales WHERE store_id IN (?, ?) GROUP BY 1", [3, 14]),
    (f"SELECT day, {MEASURES} FROM sales WHERE channel IS NOT DISTINCT FROM ? GROUP BY 1", [None]),
)
UNANSWERABLE = "SELECT customer, sum(amount) FROM sales GROUP BY 1"


def setUpModule():
    os.environ["ODBCSYSINI"] = str(Path(__file__).parent)
    star.create()


def as_text(rows):
    """Unlike ==, repr tells 1.0 from 1.00, and an int from a Decimal."""
    return sorted(repr(tuple(row)) for row in rows)


class PythonClient(unittest.TestCase):
    """Subclasses provide connect(), and run_query(), which gives a cursor."""

    def setUp(self):
        self.cube, self.tables = self.sessions = [self.connect(), self.connect()]
        for connection, rewrite in zip(self.sessions, ["require", "off"]):
            self.addCleanup(connection.close)
            connection.cursor().execute(f"SET cubeext.rewrite = {rewrite}")
            connection.commit()

    def describe(self, cursor):
        return cursor.description

    def open_cursors(self):
        """The pattern does not match itself, which matters since ODBC makes this a cursor too."""
        cursor = self.cube.cursor()
        cursor.execute("SELECT is_holdable::integer FROM pg_cursors WHERE statement ~ 'stddev[(]'")
        return ["held" if holdable else "plain" for holdable, in cursor.fetchall()]

    def compare(self, queries, midway=lambda: None, **options):
        """Calls midway while each query's result is partly fetched."""
        for query, parameters in queries:
            with self.subTest(query=query):
                for connection in self.sessions:
                    connection.rollback()
                cursors = [self.run_query(c, query, parameters, **options) for c in self.sessions]
                heads = [cursor.fetchmany(3) for cursor in cursors]
                self.assertEqual(*map(self.describe, cursors))
                midway()
                actual, expected = (head + list(cursor) for head, cursor in zip(heads, cursors))
                for cursor in cursors:
                    cursor.close()
                self.assertGreater(len(expected), 2 * FETCH_SIZE)
                self.assertEqual(as_text(actual), as_text(expected))

    def change_under_cursor(self, kind):
        self.assertEqual(self.open_cursors(), [kind])
        star.write()
        star.refresh()
        # The next query starts with changes pending.
        star.write()


class Psycopg2(PythonClient):
    def connect(self):
        return psycopg2.connect(dbname=star.DATABASE)

    def run_query(self, connection, query, parameters, **options):
        cursor = connection.cursor(**options)
        cursor.itersize = FETCH_SIZE
        cursor.execute(query.replace("?", "%s"), parameters)
        return cursor

    def test_plain_cursor(self):
        self.compare(WITHOUT_PARAMETERS + WITH_PARAMETERS)

    def test_named_cursor(self):
        self.compare(
            WITHOUT_PARAMETERS + WITH_PARAMETERS,
            lambda: self.change_under_cursor("plain"),
            name="report",
        )

    def test_named_cursor_with_hold(self):
        def commit_and_change():
            for connection in self.sessions:
                connection.commit()
            self.change_under_cursor("held")

        self.compare(
            WITHOUT_PARAMETERS + WITH_PARAMETERS, commit_and_change, name="report", withhold=True
        )

    def test_require_refuses_what_the_cube_lacks(self):
        for name in (None, "report"):
            with self.subTest(name=name), self.assertRaisesRegex(psycopg2.Error, star.REFUSAL):
                self.cube.rollback()
                self.run_query(self.cube, UNANSWERABLE, (), name=name).fetchall()


class Odbc(PythonClient):
    def describe(self, cursor):
        """The driver takes a numeric's size from whichever rows come first."""
        return [(name, kind) for name, kind, *_ in cursor.description]

    def connect(self):
        return pyodbc.connect(
            driver="{PostgreSQL Unicode}",
            server=os.environ["PGHOST"],
            port=os.environ["PGPORT"],
            uid=os.environ["PGUSER"],
            database=star.DATABASE,
            UseDeclareFetch=1,
            Fetch=FETCH_SIZE,
        )

    def run_query(self, connection, query, parameters):
        return connection.execute(query, *parameters)

    def test_without_parameters(self):
        self.compare(WITHOUT_PARAMETERS, lambda: self.change_under_cursor("held"))

    def test_with_parameters(self):
        self.compare(WITH_PARAMETERS, lambda: self.change_under_cursor("held"))

    def test_require_refuses_what_the_cube_lacks(self):
        with self.assertRaisesRegex(pyodbc.Error, star.REFUSAL):
            self.cube.execute(UNANSWERABLE).fetchall()


class Jdbc(unittest.TestCase):
    """The checks themselves are in JdbcChecks.java."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        source = Path(__file__).with_name("JdbcChecks.java")
        subprocess.run(["javac", "-d", folder.name, source], check=True)
        cls.class_path = os.pathsep.join([folder.name, JDBC_DRIVER])

    def check(self, name):
        url = f"jdbc:postgresql://127.0.0.1:{os.environ['PGPORT']}/{star.DATABASE}"
        command = ["java", "-cp", self.class_path, "JdbcChecks", url, name]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_prepared_statements(self):
        self.check("prepared")

    def test_prepared_statements_with_forced_generic_plans(self):
        self.check("generic")

    def test_fetch_size(self):
        self.check("cursor")

    def test_require_refuses_what_the_cube_lacks(self):
        self.check("refusal")
