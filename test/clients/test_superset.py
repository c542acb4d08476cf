"""Apache Superset draws the same charts from a cube as from the tables.

The database is registered twice: with cubeext.rewrite = off, and with require, so that a chart
fails unless the cube answers. SUPERSET_BIN names the folder of Superset's programs, SUPERSET_HOME
a new folder for its state, and SUPERSET_LOG the file for its output.
"""

import json
import os
import secrets
import socket
import subprocess
import unittest
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import star

TIMEOUT = 180
# Requests carry a token and no cookie, so they have no session to keep a CSRF token in.
CONFIG = "WTF_CSRF_ENABLED = False\n"
DATASETS = {
    "physical": {"table_name": "sales"},
    "virtual": {
        "table_name": "sales_by_store",
        "sql": """SELECT day, channel, region, city, category, customer, quantity, amount
                  FROM sales JOIN stores ON stores.id = store_id
                  LEFT JOIN products ON products.id = product_id""",
    },
}


def metric(aggregate, column):
    return {
        "expressionType": "SIMPLE",
        "aggregate": aggregate,
        "column": {"column_name": column},
        "label": f"{aggregate}({column})",
    }


def time_axis(grain):
    return {
        "columnType": "BASE_AXIS",
        "expressionType": "SQL",
        "sqlExpression": "day",
        "label": "day",
        "timeGrain": grain,
    }


REVENUE = metric("SUM", "amount")
CUSTOMERS = metric("COUNT_DISTINCT", "customer")
SPREAD = {"expressionType": "SQL", "sqlExpression": "stddev(amount)", "label": "spread"}
TIME_RANGE = {"col": "day", "op": "TEMPORAL_RANGE", "val": "2024-01-10 : 2024-03-15"}


class Superset:
    """A server on 127.0.0.1, and its REST API."""

    def __init__(self, add_cleanup):
        self.programs = Path(os.environ["SUPERSET_BIN"])
        home = Path(os.environ["SUPERSET_HOME"])
        home.mkdir(mode=0o700)
        config = home / "superset_config.py"
        config.write_text(CONFIG)
        log = open(os.environ["SUPERSET_LOG"], "w")
        add_cleanup(log.close)
        environment = os.environ | {
            "FLASK_APP": "superset",
            "HOME": str(home),
            "SUPERSET_CONFIG_PATH": str(config),
            "SUPERSET_SECRET_KEY": secrets.token_hex(),
        }
        self.process_options = {"cwd": home, "env": environment, "stdout": log, "stderr": log}
        self.headers = {"Content-Type": "application/json"}

        password = secrets.token_hex()
        self.initialize(password)
        self.serve(add_cleanup)
        login = {"username": "admin", "password": password, "provider": "db"}
        token = self.request("security/login", login)["access_token"]
        self.headers["Authorization"] = f"Bearer {token}"

    def initialize(self, password):
        admin = "--username admin --firstname A --lastname B --email admin@example.org"
        for command in ("db upgrade", f"fab create-admin {admin} --password {password}", "init"):
            subprocess.run(
                [self.programs / "superset", *command.split()], check=True, **self.process_options
            )

    def serve(self, add_cleanup):
        # The socket listens before the server starts, so the first request just waits for it.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/"
            options = [f"--bind=fd://{listener.fileno()}", f"--timeout={TIMEOUT}"]
            server = subprocess.Popen(
                [self.programs / "gunicorn", *options, "superset.app:create_app()"],
                pass_fds=[listener.fileno()],
                **self.process_options,
            )
        add_cleanup(server.wait)
        add_cleanup(server.terminate)

    def request(self, path, body, method="POST"):
        request = Request(self.url + path, json.dumps(body).encode(), self.headers, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT) as response:
                return json.load(response)
        except HTTPError as error:
            raise RuntimeError(f"{path}: {error.code} {error.read().decode()}") from None

    def add_database(self, rewrite):
        address = urlencode({"host": os.environ["PGHOST"], "port": os.environ["PGPORT"]})
        connect_args = {"options": f"-c cubeext.rewrite={rewrite}"}
        database = {
            "database_name": f"rewrite {rewrite}",
            "sqlalchemy_uri": f"postgresql://{os.environ['PGUSER']}@/{star.DATABASE}?{address}",
            "extra": json.dumps({"engine_params": {"connect_args": connect_args}}),
        }
        return self.request("database/", database)["id"]

    def add_dataset(self, database, dataset):
        return self.request("dataset/", {"database": database, "schema": "public"} | dataset)["id"]

    def chart(self, database, dataset, query):
        # On SQLite, Superset allows one dataset of a name, so it moves between the databases.
        self.request(f"dataset/{dataset}", {"database_id": database}, "PUT")
        body = {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True}
        (result,) = self.request("chart/data", body)["result"]
        return result


class Charts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        star.create()
        cls.superset = Superset(cls.addClassCleanup)
        cls.cube = cls.superset.add_database("require")
        cls.tables = cls.superset.add_database("off")
        cls.datasets = {
            kind: cls.superset.add_dataset(cls.cube, dataset) for kind, dataset in DATASETS.items()
        }

    def compare(self, kind, ordered=False, **query):
        """Returns the chart's rows."""
        actual = self.superset.chart(self.cube, self.datasets[kind], query)
        expected = self.superset.chart(self.tables, self.datasets[kind], query)
        for field in ("query", "colnames", "coltypes"):
            self.assertEqual(actual[field], expected[field])
        arrange = list if ordered else sorted
        self.assertTrue(expected["data"], expected["query"])
        self.assertEqual(
            arrange(map(repr, actual["data"])),
            arrange(map(repr, expected["data"])),
            expected["query"],
        )
        return actual["data"]

    def test_big_number(self):
        for kind in DATASETS:
            with self.subTest(kind):
                self.compare(kind, metrics=[REVENUE])

    def test_big_number_follows_writes(self):
        before = self.compare("physical", metrics=["count", CUSTOMERS])
        star.write()
        pending = self.compare("physical", metrics=["count", CUSTOMERS])
        self.assertNotEqual(pending, before)
        star.refresh()
        self.assertEqual(self.compare("physical", metrics=["count", CUSTOMERS]), pending)

    def test_time_series(self):
        for kind in DATASETS:
            for grain, periods in (("P1D", 65), ("P1W", 10), ("P1M", 3)):
                with self.subTest(kind, grain=grain):
                    rows = self.compare(
                        kind,
                        columns=[time_axis(grain)],
                        metrics=[REVENUE, metric("AVG", "amount"), SPREAD],
                        filters=[TIME_RANGE],
                    )
                    # Superset ignores a grain or a range that it does not understand.
                    self.assertEqual(len(rows), periods)

    def test_series_limit(self):
        for kind, series in (("physical", "channel"), ("virtual", "city")):
            with self.subTest(kind):
                rows = self.compare(
                    kind,
                    columns=[time_axis("P1W"), series],
                    metrics=[REVENUE],
                    filters=[TIME_RANGE],
                    series_columns=[series],
                    series_limit=2,
                    series_limit_metric=REVENUE,
                )
                self.assertEqual(len({row[series] for row in rows}), 2)

    def test_table_of_distinct_counts(self):
        for kind, columns in (("physical", ["store_id"]), ("virtual", ["region", "category"])):
            with self.subTest(kind):
                rows = self.compare(
                    kind,
                    ordered=True,
                    columns=columns,
                    metrics=[CUSTOMERS, REVENUE, "count"],
                    filters=[{"col": "channel", "op": "IN", "val": ["web", "shop", None]}],
                    orderby=[[CUSTOMERS, False], [REVENUE, False]],
                    row_limit=10,
                )
                self.assertEqual(len(rows), 10)

    def test_filter_values(self):
        for kind, column in (("physical", "channel"), ("virtual", "region")):
            with self.subTest(kind):
                self.compare(
                    kind, ordered=True, columns=[column], metrics=[], orderby=[[column, True]]
                )

    def test_require_refuses_what_the_cube_lacks(self):
        query = {"columns": ["customer"], "metrics": [REVENUE]}
        for kind in DATASETS:
            with self.subTest(kind):
                self.assertTrue(
                    self.superset.chart(self.tables, self.datasets[kind], query)["data"]
                )
                with self.assertRaisesRegex(RuntimeError, star.REFUSAL):
                    self.superset.chart(self.cube, self.datasets[kind], query)
