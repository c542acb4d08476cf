"""Q5 and what else must stay quick in a database of many cubes, on servers of their own."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import Postgres, medians, report, seconds

CUBES = 500
SEGMENTS_EACH = 32
PGBENCH_SECONDS = 1
PGBENCH_ROUNDS = 41

# Across cores, most of a transaction's time is waking up, which varies by more than the target.
ON_ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


@contextmanager
def server(owner: int, preload: str) -> Iterator[str]:
    """Gives the folder of its socket."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, owner, -1)
        run = partial(subprocess.run, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        run(["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"])
        options = f"-h '' -k {folder} -c shared_buffers=1GB -c shared_preload_libraries='{preload}'"
        run([*ON_ONE_CORE, "pg_ctl", "start", "-D", "data", "-l", "log", "-o", options])
        try:
            subprocess.run(
                ["pgbench", "-h", folder, "-iq", "-s", "10"], check=True, capture_output=True
            )
            yield folder
        finally:
            run(["pg_ctl", "stop", "-D", "data", "-m", "immediate"])


def create_cubes(database: Postgres) -> None:
    database.run("CREATE EXTENSION cubeext")
    for n in range(CUBES - 1):
        database.run(
            f"CREATE TABLE facts_{n} AS SELECT i % {SEGMENTS_EACH} AS day, i % 7 AS kind, i AS amount "
            "FROM generate_series(1, 1000) i"
        )
        database.run(
            f"CREATE CUBE cube_{n} FROM facts_{n} DIMENSIONS (day, kind) MEASURES (sum(amount)) "
            "SEGMENT BY day EVERY 1 WITH (auto_merge = off)"
        )
    database.run(
        "CREATE CUBE accounts FROM pgbench_accounts DIMENSIONS (bid) MEASURES (sum(abalance))"
    )
    database.run("VACUUM ANALYZE")
    database.run("CHECKPOINT")


def transaction_seconds(host: str) -> float:
    command = [*ON_ONE_CORE, "pgbench", "-h", host, "-nS", "-T", str(PGBENCH_SECONDS)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return 1 / float(re.findall(r"tps = ([\d.]+)", output)[0])


def time_everyday_work(host: str) -> None:
    database = Postgres("postgres", host)
    query = "SELECT kind, sum(amount) FROM facts_7 WHERE day < 20 GROUP BY 1"
    database.run("SET cubeext.rewrite = require")
    views = [
        f"SELECT count(*) FROM cubeext.{view}" for view in ("cubes", "segments", "cuboids", "gaps")
    ]
    for statement in query, *views:
        run = partial(seconds, partial(database.run, statement))
        first, later = run(), medians({"": run}, 5)[""]
        report("Q5", f"{statement}: {later * 1000:.2f} ms, and {first * 1000:.1f} ms at first")

    database.run("INSERT INTO facts_7 VALUES (1, 1, 1)")
    started = time.monotonic()
    while database.value("SELECT sum(pending_changes) FROM cubeext.cubes") > 0:
        time.sleep(0.2)
    report("Q5", f"upkeep folds a row in after {time.monotonic() - started:.1f} s")


def q5(folder: Path) -> None:
    """A second server without the library shows how far two equal ones differ."""
    owner = folder.stat().st_uid
    with server(owner, "cubeext") as loaded, server(owner, "") as plain, server(owner, "") as twin:
        database = Postgres("postgres", loaded)
        elapsed = seconds(lambda: create_cubes(database))
        segments = database.value("SELECT count(*) FROM cubeext.segments")
        report("Q5", f"{CUBES} cubes with {segments:,} segments are built in {elapsed:.0f} s")
        times = medians(
            {host: partial(transaction_seconds, host) for host in (loaded, plain, twin)},
            PGBENCH_ROUNDS,
        )
        ratio = times[loaded] / times[plain]
        text = f"pgbench -S: {times[loaded] * 1e6:.1f} us against {times[plain] * 1e6:.1f} us, {ratio:.3f}x"
        report("Q5", text, ratio <= 1.02)
        report("Q5", f"a second server without the library: {times[twin] / times[plain]:.3f}x")
        time_everyday_work(loaded)
