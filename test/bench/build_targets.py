"""B1 to B4 and S1: the time, memory and space of builds."""

from __future__ import annotations

import itertools
import re
import threading
from functools import partial
from pathlib import Path

from harness import (
    Postgres,
    Rows,
    Workload,
    medians,
    report,
    require_equal,
    seconds,
    ssb_cube,
    with_option,
)

ALGORITHMS = ("auto", "layered", "fast")
SMALL_MEMORY_MB = 64
STAR = (
    "lineorder JOIN dates ON lo_orderdate = d_datekey JOIN customer ON lo_custkey = c_custkey "
    "JOIN supplier ON lo_suppkey = s_suppkey JOIN part ON lo_partkey = p_partkey"
)
# From few values to many, which is the order that compresses best.
WIDE = (
    "c_region",
    "s_region",
    "p_mfgr",
    "lo_orderpriority",
    "c_mktsegment",
    "d_year",
    "lo_shipmode",
    "lo_discount",
)
MEASURES = (
    "count(*)",
    "sum(lo_revenue)",
    "sum(lo_supplycost)",
    "sum(lo_extendedprice * lo_discount)",
)
CUBOIDS = [keys for size in range(len(WIDE), -1, -1) for keys in itertools.combinations(WIDE, size)]


def cuboid_table(keys: tuple[str, ...]) -> str:
    return "wide." + "_".join(["cuboid", *keys])


def grouped(keys: tuple[str, ...], outputs: list[str], source: str) -> str:
    return f"SELECT {', '.join([*keys, *outputs])} FROM {source} GROUP BY ({', '.join(keys)})"


def duckdb_build(workload: Workload) -> float:
    """A table per cuboid, each from its smallest parent."""
    duck = workload.duckdb
    types = ["bigint"] + ["decimal(18, 2)" if workload.form == "typed" else "bigint"] * 3
    rows: dict[tuple[str, ...], int] = {}

    def build() -> None:
        for keys in CUBOIDS:
            parents = [
                other for other in rows if len(other) == len(keys) + 1 and set(keys) < set(other)
            ]
            source = cuboid_table(min(parents, key=rows.__getitem__)) if parents else STAR
            sums = [
                f"{f'sum(m{n})' if parents else call}::{types[n]} AS m{n}"
                for n, call in enumerate(MEASURES)
            ]
            created = duck.execute(
                f"CREATE TABLE {cuboid_table(keys)} AS {grouped(keys, sums, source)}"
            )
            rows[keys] = created.fetchall()[0][0]

    duck.execute("DROP SCHEMA IF EXISTS wide CASCADE; CREATE SCHEMA wide; CHECKPOINT")
    return seconds(build)


def check_wide(workload: Workload) -> None:
    """Compares every cuboid's size, and the rows of every ninth."""
    postgres = workload.connect()
    postgres.run("SET cubeext.rewrite = require")
    stored = postgres.run("SELECT dimensions, rows FROM cubeext.cuboids")
    expected: Rows = [
        (
            sorted(keys),
            workload.duckdb.execute(f"SELECT count(*) FROM {cuboid_table(keys)}").fetchall()[0][0],
        )
        for keys in CUBOIDS
    ]
    require_equal("cuboid sizes", [[(sorted(keys), rows) for keys, rows in stored], expected])
    for keys in CUBOIDS[8::9]:
        theirs = workload.duckdb.execute(f"SELECT * FROM {cuboid_table(keys)}").fetchall()
        require_equal(
            cuboid_table(keys), [postgres.run(grouped(keys, list(MEASURES), STAR)), theirs]
        )


def parquet_size(workload: Workload) -> int:
    file = workload.folder / "cuboid.parquet"
    size = 0
    for keys in CUBOIDS:
        workload.duckdb.execute(
            f"COPY (FROM {cuboid_table(keys)} ORDER BY ALL) TO '{file}' (COMPRESSION zstd)"
        )
        size += file.stat().st_size
    return size


def run_as_job(postgres: Postgres, statement: str) -> float:
    postgres.drop_cubes()
    postgres.run("CHECKPOINT")
    return seconds(
        lambda: postgres.run(
            f"SELECT cubeext.wait({postgres.value(f'SELECT cubeext.submit($${statement}$$)')})"
        )
    )


def b1(workload: Workload) -> None:
    postgres = workload.postgres
    statement = ssb_cube("ssb_wide")
    builds = {
        name: partial(postgres.build, with_option(statement, f"algorithm = {name}"))
        for name in ALGORITHMS
    }
    builds["auto, as a job"] = partial(run_as_job, postgres, statement)
    duckdb_build(workload)
    for build in builds.values():
        build()
        check_wide(workload)
    times = medians({"DuckDB": partial(duckdb_build, workload), **builds}, 3)
    report("B1", f"{workload.label}: DuckDB builds ssb_wide in {times['DuckDB']:.2f} s")
    for name in builds:
        ratio = times["DuckDB"] / times[name]
        report(
            "B1", f"{workload.label}: {name} {times[name]:.2f} s, {ratio:.1f}x DuckDB", ratio >= 4
        )
    ours, theirs = postgres.value("SELECT size_bytes FROM cubeext.cubes"), parquet_size(workload)
    report(
        "S1",
        f"{workload.label}: {ours / 1e6:.1f} MB, Parquet {theirs / 1e6:.1f} MB",
        ours <= theirs,
    )


def b2(workload: Workload) -> None:
    postgres = workload.postgres
    plain = workload.connect()
    plain.run("SET cubeext.rewrite = off")
    count = f"SELECT count(*) FROM {STAR}"
    builds = {
        name: partial(postgres.build, with_option(ssb_cube("ssb_general"), f"algorithm = {name}"))
        for name in reversed(ALGORITHMS)
    }
    times = medians({"count": partial(seconds, partial(plain.run, count)), **builds}, 1)
    postgres.run("SET cubeext.rewrite = require")
    require_equal(count, [postgres.run(count), plain.run(count)])
    postgres.run("RESET cubeext.rewrite")
    for name in ALGORITHMS:
        text = f"{workload.label}: ssb_general, {name} {times[name]:.1f} s; counting its join {times['count']:.1f} s"
        report("B2", text, times[name] < times["count"] if name == "auto" else None)
    size, rate = postgres.run("SELECT size_bytes, expansion_rate FROM cubeext.cubes")[0]
    cuboids = postgres.value("SELECT count(*) FROM cubeext.cuboids")
    report(
        "B2",
        f"{workload.label}: {cuboids} cuboids, {size / 1e6:.0f} MB, {rate:.0f}% of the fact table",
        rate < 50,
    )


def private_megabytes(pid: int) -> float:
    try:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) / 1024 if found else 0


def peak_memory(builder: Postgres, statement: str) -> float:
    """The most private memory that the leader or any worker is seen with."""
    watcher = Postgres(builder.database)
    leader = builder.value("SELECT pg_backend_pid()")
    build = threading.Thread(target=builder.build, args=[statement])
    peak = 0.0
    build.start()
    while build.is_alive():
        team = watcher.run(f"SELECT pid FROM pg_stat_activity WHERE {leader} IN (pid, leader_pid)")
        for _ in range(10):
            peak = max(peak, *(private_megabytes(pid) for (pid,) in team))
            build.join(0.005)
    return peak


def b3(workload: Workload, name: str, statement: str) -> None:
    small = workload.connect()
    small.run(f"SET maintenance_work_mem = '{SMALL_MEMORY_MB}MB'")
    peak = peak_memory(small, statement)
    times = medians(
        {
            "small": partial(small.build, statement),
            "ample": partial(workload.postgres.build, statement),
        },
        1,
    )
    ratio = times["small"] / times["ample"]
    report(
        "B3",
        f"{workload.label}: {name} in {SMALL_MEMORY_MB} MB peaks at {peak:.0f} MB and takes "
        f"{times['small']:.1f} s, {ratio:.2f}x the time with ample memory",
        peak <= 2 * SMALL_MEMORY_MB and ratio <= 3,
    )


def b4(small: Workload, large: Workload) -> None:
    for name in ("ssb_wide", "ssb_general"):
        times = medians(
            {each.label: partial(each.postgres.build, ssb_cube(name)) for each in (small, large)}, 3
        )
        ratio = times[large.label] / times[small.label]
        each = ", ".join(f"{time:.2f} s at {label}" for label, time in times.items())
        text = f"{name}: {each}, {ratio:.1f}x"
        report("B4", text, ratio <= 1.1 * large.scale / small.scale)


def overlap(workload: Workload) -> None:
    """Both algorithms at several overlap ratios: what cubeext.overlap_threshold is set from."""
    postgres = workload.connect()
    for name, memory in itertools.product(
        ("ssb_wide", "ssb_reports", "ssb_general"), ("1GB", "64MB")
    ):
        postgres.run(f"SET maintenance_work_mem = '{memory}'")
        builds = {
            each: partial(postgres.build, with_option(ssb_cube(name), f"algorithm = {each}"))
            for each in ALGORITHMS[1:]
        }
        times = medians(builds, 1)
        ratio = postgres.value("SELECT overlap_ratio FROM cubeext.segments")
        report(
            "",
            f"{workload.label}: {name} in {memory}, overlap {ratio:.2f}: "
            f"layered {times['layered']:.2f} s, fast {times['fast']:.2f} s",
        )
