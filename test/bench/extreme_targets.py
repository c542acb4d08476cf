"""Builds over ten million rows that are awkward in one way each."""

from __future__ import annotations

import random
import statistics
from functools import partial

from build_targets import b3
from harness import Workload, report, require_equal, seconds

ROWS = 10_000_000
CARDINALITIES = (2, 3, 4, 5, 7, 8, 10, 12, 16, 20, 25, 31, 50, 100, 365, 1000)
DIMENSIONS = [f"d{number}" for number in range(31)]


def load(workload: Workload) -> None:
    if workload.postgres.value("SELECT to_regclass('extreme')"):
        return
    columns = ", ".join(
        f"abs(hashint8(i * 64::bigint + {number}) % {CARDINALITIES[number % len(CARDINALITIES)]}) AS {name}"
        for number, name in enumerate(DIMENSIONS)
    )
    workload.postgres.run(
        f"CREATE TABLE extreme AS SELECT {columns}, i % 1000 AS amount, "
        f"abs(hashint4(i) % {ROWS}) AS account, 'visit-' || i * 7919::bigint % 10000019 AS visit, "
        f"({ROWS} / (1.0 + abs(hashint4(i + 1) % {ROWS})))::integer AS skewed FROM generate_series(1, {ROWS}) i;"
        f"CREATE TABLE accounts AS SELECT i AS id, i % 97 AS branch, 'tier ' || i % 5 AS tier, "
        f"'visit-' || i AS code FROM generate_series(0, {ROWS}) i"
    )
    workload.postgres.run("VACUUM (FREEZE, ANALYZE) extreme, accounts")


def many_dimensions(workload: Workload, statement: str) -> None:
    cube, plain = workload.connect(), workload.connect()
    cube.run(
        "SET maintenance_work_mem = '64MB'; SET work_mem = '4MB'; SET max_parallel_maintenance_workers = 2"
    )
    plain.run("SET cubeext.rewrite = off")
    built = cube.build(statement)
    count, size = cube.run("SELECT count(*), sum(size_bytes) FROM cubeext.cuboids")[0]
    report(
        "",
        f"31 dimensions under default settings: {built:.1f} s, {count} cuboids, {size / 10**6:.0f} MB",
    )
    cube.run("SET cubeext.rewrite = require")
    choices = random.Random(1)
    times = []
    for _ in range(15):
        keys = ", ".join(choices.sample(DIMENSIONS, 3))
        groups = f"SELECT count(*) n, sum(amount) total FROM extreme GROUP BY {keys}"
        query = f"SELECT count(*), sum(n * total) FROM ({groups}) groups"
        require_equal(keys, [cube.run(query), plain.run(query)])
        times.append((seconds(partial(cube.run, query)), seconds(partial(plain.run, query))))
    ours, theirs = (statistics.geometric_mean(each) * 1000 for each in zip(*times))
    report(
        "",
        f"any three of them: {ours:.1f} ms, at worst {max(times)[0] * 1000:.0f} ms; base table {theirs:.0f} ms",
    )


def extremes(workload: Workload) -> None:
    load(workload)
    cube = "CREATE CUBE subject FROM {} DIMENSIONS ({}) MEASURES (sum(amount))".format
    many_dimensions(workload, cube("extreme", ", ".join(DIMENSIONS)))
    for name, statement in {
        "a key of 165 bits": cube("extreme", ", ".join([*DIMENSIONS, "account", "skewed"]))
        + " AGGREGATION GROUP (d0, d1)",
        "ten million distinct texts": cube("extreme", "visit, d0, d6"),
        "a lookup of ten million rows": cube(
            "extreme JOIN accounts ON account = id", "branch, tier, d6"
        ),
        "the same by a text key": cube("extreme JOIN accounts ON visit = code", "branch, tier, d6"),
        "heavy skew": cube("extreme", "skewed, d6, d14"),
    }.items():
        b3(workload, name, statement)
