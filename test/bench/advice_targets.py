"""The advisor: a cube from queries alone, the repair of a bad cube, and the cost of the query log."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from functools import partial

from harness import (
    Postgres,
    Workload,
    medians,
    report,
    require_equal,
    seconds,
    ssb_cube,
    ssb_queries,
)

ROUNDS = 200
TURNS = 5
BAD_TABLE = """CREATE TABLE IF NOT EXISTS visits AS
SELECT timestamp '2024-01-01' + i * interval '15 seconds' AS at, abs(hashint4(i) % 1300) AS shop,
       abs(hashint8(i + 1000000000::bigint) % 3) AS device, abs(hashint4(-i) % 2) AS member,
       i % 5 AS channel, i % 7 AS weekday, i % 9973 AS amount
FROM generate_series(1, 2000000) i"""
BAD_CUBE = """CREATE CUBE visits_cube FROM visits DIMENSIONS (shop, at, device, member, channel, weekday)
    MEASURES (sum(amount)) AGGREGATION GROUP (MANDATORY (shop), at, device, member, channel, weekday)
    WITH (cuboids = all)"""
BAD_QUERIES = (
    "SELECT at::date, sum(amount) FROM visits GROUP BY 1",
    "SELECT date_trunc('month', at), device, count(*) FROM visits GROUP BY 1, 2",
    "SELECT channel, sum(amount) FROM visits WHERE at >= '2024-06-01' AND member = 1 GROUP BY 1",
    "SELECT device, member, channel, weekday, sum(amount) FROM visits GROUP BY 1, 2, 3, 4",
    "SELECT weekday, avg(amount) FROM visits WHERE channel IN (1, 2) GROUP BY 1",
)


def mean_time(database: Postgres, cube: str, queries: Iterable[str], rounds: int) -> float:
    """With all other cubes disabled."""
    for (each,) in database.run("SELECT cube::text FROM cubeext.cubes"):
        database.run(f"ALTER CUBE {each} {'ENABLE' if each == cube else 'DISABLE'}")
    database.run("SET cubeext.rewrite = require")
    actions = {query: partial(seconds, partial(database.run, query)) for query in queries}
    mean = statistics.geometric_mean(medians(actions, rounds).values())
    database.run("RESET cubeext.rewrite")
    return mean


def race_cubes(database: Postgres, queries: Iterable[str], rounds: int) -> list[float]:
    """The time on each of the database's cubes, the oldest first."""
    cubes = database.run("SELECT cube::text FROM cubeext.cubes ORDER BY cubes.cube::oid")
    actions = {cube: partial(mean_time, database, cube, queries, rounds) for (cube,) in cubes}
    return list(medians(actions, TURNS).values())


def follow_advice(database: Postgres, queries: Iterable[str]) -> None:
    database.run("SELECT cubeext.reset_queries()")
    before = {query: database.run(query) for query in queries}
    for (statement,) in database.run("SELECT statement FROM cubeext.advise()"):
        database.run(statement)
    for query, rows in before.items():
        require_equal(query, [rows, database.run(query)])


def log_cost(workload: Workload) -> None:
    databases = {setting: workload.connect() for setting in ("on", "off")}
    for setting, database in databases.items():
        database.run(f"SET cubeext.log_queries = {setting}")
    ratios = []
    for query in ssb_queries().values():
        actions = {
            name: partial(seconds, partial(each.run, query)) for name, each in databases.items()
        }
        times = medians(actions, 10 * ROUNDS)
        ratios.append(times["on"] / times["off"])
    ratio = statistics.geometric_mean(ratios)
    report("log", f"{workload.label}: Q1 takes {ratio:.3f}x with log_queries on", ratio < 1.02)


def from_queries(workload: Workload) -> None:
    database, queries = workload.connect(), ssb_queries().values()
    database.build(ssb_cube("ssb_reports"))
    log_cost(workload)
    database.drop_cubes()
    follow_advice(database, queries)
    database.run(ssb_cube("ssb_reports"))
    advised, by_hand = race_cubes(database, queries, ROUNDS // TURNS)
    text = f"the advised cube takes {advised * 1000:.3f} ms, ssb_reports {by_hand * 1000:.3f} ms"
    report("advice", f"{workload.label}: {text}: {advised / by_hand:.2f}x", advised <= 2 * by_hand)


def bad_cube(workload: Workload) -> None:
    database = workload.connect()
    database.run(f"{BAD_TABLE}; ANALYZE visits")
    database.build(BAD_CUBE)
    size = partial(database.value, "SELECT size_bytes FROM cubeext.cubes")
    old_size = size()
    follow_advice(database, BAD_QUERIES)
    new_size = size()
    database.run(BAD_CUBE.replace("visits_cube", "as_it_was"))
    new_time, old_time = race_cubes(database, BAD_QUERIES, 5)
    cut, gain = 1 - new_size / old_size, old_time / new_time
    text = f"from {old_size / 1e6:.0f} MB to {new_size / 1e6:.1f} MB, {cut:.1%} less"
    report("advice", f"a bad cube: {text}, and {gain:.0f}x faster", cut >= 0.74 and gain >= 5)
    database.run("DROP TABLE visits CASCADE")
