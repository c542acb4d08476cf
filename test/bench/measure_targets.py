"""Q3: exact distinct counts. And the top N of a million values."""

from __future__ import annotations

import statistics
from functools import partial

from harness import Workload, medians, report, require_equal, seconds

ROUNDS = 5
STAR = """lineorder JOIN dates ON lo_orderdate = d_datekey JOIN customer ON lo_custkey = c_custkey
    JOIN supplier ON lo_suppkey = s_suppkey"""
DISTINCT_CUBE = f"""CREATE CUBE ssb_customers FROM {STAR}
    DIMENSIONS (d_year, c_region, s_region, s_nation, lo_shipmode)
    MEASURES (count(DISTINCT lo_custkey), count(DISTINCT c_name))"""
DISTINCT_QUERIES = (
    ("d_year, s_region", "true"),
    ("c_region, lo_shipmode", "true"),
    ("d_year, c_region, s_region", "true"),
    ("d_year, s_nation, lo_shipmode", "true"),
    ("s_nation, c_region", "d_year BETWEEN 1993 AND 1996"),
    ("d_year, lo_shipmode", "s_nation IN ('CHINA', 'FRANCE', 'PERU')"),
)
TOP_KEY = "lo_orderkey % 1000000"
TOP_CUBE = f"""CREATE CUBE ssb_top FROM lineorder DIMENSIONS ({TOP_KEY} AS item, lo_shipmode)
    MEASURES (sum(lo_revenue))"""


def race(workload: Workload, name: str, query: str) -> float:
    """Reports both times, and returns how many times faster the cube is than DuckDB."""
    cube = workload.connect()
    cube.run("SET cubeext.rewrite = require")
    engines = {"cube": partial(cube.run, query), "duck": partial(workload.ask_duckdb, query)}
    require_equal(name, [run() for run in engines.values()])
    times = medians({engine: partial(seconds, run) for engine, run in engines.items()}, ROUNDS)
    print(f"    {name}: {times['cube'] * 1000:.2f} ms against {times['duck'] * 1000:.0f} ms")
    return times["duck"] / times["cube"]


def build(workload: Workload, target: str, statement: str) -> None:
    database = workload.connect()
    database.drop_cubes()
    elapsed = database.build(statement)
    size = database.value("SELECT size_bytes FROM cubeext.cubes") / 1e6
    report(
        target, f"sf {workload.scale}: the cube builds in {elapsed:.1f} s and takes {size:.0f} MB"
    )


def q3(workload: Workload) -> None:
    build(workload, "Q3", DISTINCT_CUBE)
    for column in "lo_custkey", "c_name":
        ratios = [
            race(
                workload,
                f"{keys} where {condition}",
                f"SELECT {keys}, count(DISTINCT {column}) FROM {STAR} WHERE {condition} "
                f"GROUP BY {keys} ORDER BY {keys}",
            )
            for keys, condition in DISTINCT_QUERIES
        ]
        text = f"{statistics.geometric_mean(ratios):.0f}x DuckDB, and {min(ratios):.0f}x at worst"
        report("Q3", f"sf {workload.scale}, {column}: {text}", min(ratios) >= 10)


def top(workload: Workload) -> None:
    build(workload, "top", TOP_CUBE)
    for condition in "true", "lo_shipmode = 'AIR'", "lo_shipmode IN ('AIR', 'RAIL')":
        query = (
            f"SELECT {TOP_KEY}, sum(lo_revenue) FROM lineorder WHERE {condition} "
            "GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
        )
        report("top", f"sf {workload.scale}: {race(workload, condition, query):.1f}x DuckDB")
