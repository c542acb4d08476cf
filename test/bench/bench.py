"""Measures cubeext beside DuckDB and plain PostgreSQL, on the server that PGHOST names."""

from __future__ import annotations

import argparse
from pathlib import Path

import build_targets
import extreme_targets
import query_targets
from harness import Workload, ssb_cube

TARGETS = ("Q1", "B1", "B2", "B3", "B4", "typed", "overlap", "extremes")


def run(target: str, scales: list[int], folder: Path) -> None:
    if target == "B4":
        build_targets.b4(Workload(min(scales), folder), Workload(max(scales), folder))
    elif target == "extremes":
        extreme_targets.extremes(Workload(min(scales), folder))
    elif target == "overlap":
        for form in ("public", "shuffled"):
            build_targets.overlap(Workload(min(scales), folder, form))
    elif target == "B2":
        build_targets.b2(Workload(max(scales), folder))
    elif target == "B3":
        for name in ("ssb_wide", "ssb_general"):
            build_targets.b3(Workload(max(scales), folder), name, ssb_cube(name))
    elif target == "typed":
        workload = Workload(min(scales), folder, "typed")
        build_targets.b1(workload)
        build_targets.b3(workload, "ssb_wide", ssb_cube("ssb_wide"))
    else:
        for scale in scales:
            (query_targets.q1 if target == "Q1" else build_targets.b1)(Workload(scale, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where DuckDB keeps its files")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    arguments = parser.parse_args()
    for target in arguments.targets:
        run(target, arguments.scales, arguments.folder)


if __name__ == "__main__":
    main()
