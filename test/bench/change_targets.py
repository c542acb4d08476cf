"""W1, W2 and Q6: what writes cost, what a refresh costs, and queries while the table changes."""

from __future__ import annotations

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import (
    Postgres,
    Workload,
    medians,
    report,
    require_equal,
    seconds,
    ssb_cube,
    ssb_queries,
    with_option,
)

COPIED_ROWS = 1_000_000
PENDING_ROWS = 50_000
ROWS_PER_SECOND = 5000
SEGMENT_BY = "SEGMENT BY lo_orderdate"
ONE_ROW = """\\set customer random(1, {customers})
\\set part random(1, {parts})
\\set supplier random(1, {suppliers})
\\set quantity random(1, 50)
INSERT INTO {table} VALUES (0, 1, :customer, :part, :supplier, 19980802, '5-LOW', '0', :quantity,
    4000000, 20000000, 4, 3840000, 60000, 3, 19980901, 'AIR');
"""


def by_hand(name: str) -> str:
    return with_option(ssb_cube(name), "auto_refresh = off")


def segmented(statement: str) -> str:
    return statement.replace("WITH (", f"{SEGMENT_BY} WITH (")


def insert_script(workload: Workload, table: str) -> Path:
    sizes = {
        f"{name}s": workload.postgres.value(f"SELECT count(*) FROM {name}")
        for name in ("customer", "part", "supplier")
    }
    path = workload.folder / f"insert-{table}.sql"
    path.write_text(ONE_ROW.format(table=table, **sizes))
    return path


def pgbench(workload: Workload, script: Path, *arguments: str) -> list[str]:
    database = workload.postgres.database
    return ["pgbench", "-n", "-M", "prepared", "-f", str(script), *arguments, database]


@contextmanager
def new_orders(workload: Workload, rows: int) -> Iterator[str]:
    """Gives an INSERT of rows like the newest ones. All that are added are removed afterwards."""
    postgres = workload.postgres
    last = postgres.value("SELECT pg_relation_size('lineorder') / 8192")
    postgres.run(
        "CREATE TABLE new_orders AS SELECT * FROM lineorder "
        f"WHERE ctid >= '({max(last - rows // 40 - 1, 0)},0)' ORDER BY lo_orderkey DESC LIMIT {rows}; "
        "UPDATE new_orders SET lo_orderkey = 0"
    )
    try:
        yield "INSERT INTO lineorder SELECT * FROM new_orders"
    finally:
        postgres.drop_cubes()
        postgres.run("DROP TABLE new_orders; DELETE FROM lineorder WHERE lo_orderkey = 0")
        postgres.run("VACUUM (FREEZE, ANALYZE) lineorder")


def wait_for_upkeep(postgres: Postgres) -> None:
    while postgres.value("SELECT sum(pending_changes) FROM cubeext.cubes"):
        time.sleep(0.5)


def time_copy(postgres: Postgres, table: str, data: Path) -> float:
    wait_for_upkeep(postgres)
    postgres.run("CHECKPOINT")
    with data.open("rb") as file:
        return seconds(
            lambda: postgres.cursor.copy_expert(f"COPY {table} FROM STDIN", file, 2**20)
        )


def time_inserts(workload: Workload, table: str, options: str) -> float:
    command = pgbench(workload, insert_script(workload, table), "-T", "3")
    output = subprocess.check_output(["env", f"PGOPTIONS={options}", *command], text=True)
    return 1 / float(re.findall(r"tps = ([\d.]+)", output)[0])


def w1(workload: Workload) -> None:
    postgres = workload.postgres
    tables = ("plain", "cubed")
    data = workload.folder / "rows.txt"
    with data.open("wb") as file:
        postgres.cursor.copy_expert(f"COPY (TABLE lineorder LIMIT {COPIED_ROWS}) TO STDOUT", file)
    for table in tables:
        postgres.run(f"CREATE TABLE {table} (LIKE lineorder)")
    postgres.build(ssb_cube("ssb_reports").replace("FROM lineorder", "FROM cubed"))
    kinds = {
        f"COPY of {COPIED_ROWS:,} rows": (1.4, partial(time_copy, postgres, data=data)),
        "one-row INSERT": (1.3, partial(time_inserts, workload, options="")),
        "one-row INSERT, without waiting for the disk": (
            1.3,
            partial(time_inserts, workload, options="-c synchronous_commit=off"),
        ),
    }
    for kind, (limit, action) in kinds.items():
        times = medians({table: partial(action, table=table) for table in tables}, 7)
        ratio = times["cubed"] / times["plain"]
        text = f"{times['cubed'] * 1000:.3f} ms against {times['plain'] * 1000:.3f} ms"
        report("W1", f"{kind}: {text}, {ratio:.2f}x", ratio <= limit)
    postgres.run(f"DROP TABLE {', '.join(tables)} CASCADE")
    data.unlink()


def w2(workload: Workload, rows: int, is_target: bool) -> None:
    postgres = workload.postgres
    with new_orders(workload, rows) as append:
        for name in ("ssb_reports", "ssb_wide"):
            for kind, statement in ("whole", by_hand(name)), ("by date", segmented(by_hand(name))):
                full = postgres.build(statement)
                times = []
                for _ in range(7):
                    postgres.run(append)
                    times.append(seconds(partial(postgres.run, f"REFRESH CUBE {name}")))
                usual = statistics.median(times)
                report(
                    "W2",
                    f"{workload.label}, {name} {kind}, {rows:,} rows: {usual * 1000:.1f} ms "
                    f"(mean {statistics.mean(times) * 1000:.0f} ms) against {full:.2f} s, "
                    f"{full / usual:.0f}x",
                    full / usual >= 50 if is_target else None,
                )


def mean_time(times: list[dict[str, float]], name: str) -> float:
    return statistics.geometric_mean(each[name] for each in times) * 1000


def time_in_new_connection(workload: Workload, query: str) -> float:
    postgres = Postgres(workload.postgres.database)
    elapsed = seconds(partial(postgres.run, query))
    postgres.connection.close()
    return elapsed


def time_after_commit(workload: Workload, other: Postgres, query: str) -> float:
    """Some transaction has ended since the last query, so the log has to be read again."""
    other.run("SELECT pg_current_xact_id()")
    return seconds(partial(workload.postgres.run, query))


def time_queries(workload: Workload) -> list[dict[str, float]]:
    other = workload.connect()
    other.run("SET synchronous_commit = off")
    times = []
    for query in ssb_queries().values():
        require_equal(query, [workload.postgres.run(query), workload.ask_duckdb(query)])
        times.append(
            medians({"warm": partial(time_after_commit, workload, other, query)}, 50)
            | medians({"new": partial(time_in_new_connection, workload, query)}, 7)
            | medians({"DuckDB": partial(seconds, partial(workload.ask_duckdb, query))}, 5)
        )
    return times


def copy_new_orders_to_duckdb(workload: Workload) -> None:
    csv = workload.folder / "new.csv"
    with csv.open("wb") as file:
        workload.postgres.cursor.copy_expert("COPY new_orders TO STDOUT (FORMAT csv)", file)
    workload.duckdb.execute(f"COPY lineorder FROM '{csv}' (HEADER false)")


def cold_parse_time(workload: Workload) -> float:
    """How many ms longer it takes a new connection to parse and analyze a query, and no more."""
    times = []
    for query in ssb_queries().values():
        statement = f"PREPARE parsed AS {query}; DEALLOCATE parsed"
        times.append(
            medians({"warm": partial(seconds, partial(workload.postgres.run, statement))}, 50)
            | medians({"new": partial(time_in_new_connection, workload, statement)}, 7)
        )
    return mean_time(times, "new") - mean_time(times, "warm")


def q6(workload: Workload, is_target: bool) -> None:
    postgres = workload.postgres
    postgres.run("SET cubeext.rewrite = require")
    postgres.build(by_hand("ssb_reports"))
    times = time_queries(workload)
    extra = mean_time(times, "new") - mean_time(times, "warm")
    report(
        "Q6", f"{workload.label}: a new connection's first query: {extra:.2f} ms more", extra <= 2
    )
    report("Q6", f"{workload.label}: parsing alone takes {cold_parse_time(workload):.2f} ms more")
    one_by_one = (
        "DO $$ DECLARE row new_orders; BEGIN FOR row IN TABLE new_orders "
        "LOOP INSERT INTO lineorder VALUES (row.*); END LOOP; END $$"
    )
    with new_orders(workload, PENDING_ROWS) as append:
        for kind, statement in ("in one statement", append), ("a row at a time", one_by_one):
            postgres.run("REFRESH CUBE ssb_reports")
            postgres.run(statement)
            copy_new_orders_to_duckdb(workload)
            times = time_queries(workload)
            warm, duckdb = mean_time(times, "warm"), mean_time(times, "DuckDB")
            report(
                "Q6",
                f"{workload.label}, {PENDING_ROWS:,} pending {kind}: {warm:.2f} ms against "
                f"{duckdb:.1f} ms, {duckdb / warm:.1f}x; "
                f"{mean_time(times, 'new'):.1f} ms in a new connection",
                duckdb / warm >= 10 if is_target else None,
            )
        workload.duckdb.execute("DELETE FROM lineorder WHERE lo_orderkey = 0; CHECKPOINT")


def query_for(postgres: Postgres, duration: float) -> list[float]:
    """The 13 queries in turn, with a pause of 10 ms after each."""
    deadline = time.monotonic() + duration
    times = []
    while time.monotonic() < deadline:
        for query in ssb_queries().values():
            times.append(seconds(partial(postgres.run, query)) * 1000)
            time.sleep(0.01)
    return times


def steady(workload: Workload, minutes: int) -> None:
    """Everything is at its defaults, upkeep included. The rows come a transaction each."""
    postgres = workload.postgres
    script = insert_script(workload, "lineorder")
    load = pgbench(workload, script, "-c", "8", "-R", str(ROWS_PER_SECOND), "-T", str(60 * minutes))
    with new_orders(workload, 1):
        postgres.build(ssb_cube("ssb_reports"))
        with subprocess.Popen(load, stdout=subprocess.PIPE, text=True) as writers:
            for minute in range(1, minutes + 1):
                percentiles = statistics.quantiles(query_for(postgres, 59.5), n=100)
                layers, megabytes, log = postgres.run(
                    "SELECT layers, size_bytes / 1e6, pg_relation_size('cubeext.log_' || cube::oid) "
                    "FROM cubeext.segments"
                )[0]
                report(
                    "Q6",
                    f"{workload.label}, minute {minute}: p50 {percentiles[49]:.2f} ms, p99 "
                    f"{percentiles[98]:.2f} ms; {layers} layers, {megabytes:.0f} MB, "
                    f"log {log / 1e6:.1f} MB",
                )
            rate = re.findall(r"tps = (\d+)", writers.communicate()[0])[0]
        report("Q6", f"{workload.label}: the writers inserted {rate} rows a second")
