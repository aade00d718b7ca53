#!/usr/bin/env python3
"""Times every native op of the adapter against eager, at a realistic size and at ten times that.

A case whose result has a gradient is timed with its backward pass too. Only those that miss a bound are
printed, unless they are named.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import sweep_system
import turns
from suites import PEER_ENVIRONMENT
from sweep_cases import CASES, Case

MAX_SLOWDOWN = 2
MAX_MEMORY = 2
MAX_GROWTH = {False: 12, True: 14}  # By whether it sorts.
SLACK_MB = 4  # Memory comes in huge pages.
TOLERANCE = 1e-4


class System:
    def __init__(self, device: str, environment: dict[str, str]) -> None:
        self.device = device
        with patch.dict(os.environ, environment):
            self.process = get_context("spawn").Pool(1)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.process.apply(function, arguments)

    def take_turn(self, seconds: float) -> Any:
        time.sleep(0.01)  # The other's idle threads spin for a while.
        return self.call(sweep_system.take_turn, seconds)


def measure(systems: list[System], name: str, backward: bool, options: argparse.Namespace) -> dict[str, Any]:
    """Empty if there is no such pass."""
    scales = options.scale, 10 * options.scale
    ours, theirs = (
        system.call(sweep_system.start, name, system.device, backward, scales) for system in systems
    )
    if backward and not theirs:
        return {}
    pairs = [] if CASES[name].is_random else zip(ours, theirs, strict=True)
    difference = max((turns.difference(a, b) for a, b in pairs if not np.array_equal(a, b)), default=0)
    peaks = [system.call(sweep_system.peak_megabytes, name, system.device, scales[-1]) for system in systems]
    rounds = [[system.take_turn(options.seconds) for system in systems] for _ in range(options.rounds)]
    frit_ms, eager_ms = np.min(rounds, axis=0).tolist()
    return {"frit_ms": frit_ms, "eager_ms": eager_ms, "peak_mb": peaks, "difference": difference}


def misses(case: Case, row: dict[str, Any]) -> list[str]:
    ours, theirs = row["peak_mb"]
    found = {
        "slow": any(a > MAX_SLOWDOWN * b for a, b in zip(row["frit_ms"], row["eager_ms"], strict=True)),
        "memory": ours > MAX_MEMORY * theirs + SLACK_MB,
        "growth": row["frit_ms"][1] > MAX_GROWTH[case.sorts] * row["frit_ms"][0],
        "wrong": not row["difference"] <= TOLERANCE,
    }
    return [name for name, is_missed in found.items() if is_missed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the cases to run; by default all")
    parser.add_argument("--rounds", type=int, default=2, help="the turns of each system; the quickest counts")
    parser.add_argument("--seconds", type=float, default=0.01, help="a turn lasts at least this long")
    parser.add_argument("--scale", type=int, default=1, help="multiplies both sizes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}; use some of {', '.join(CASES)}")
    if min(options.rounds, options.scale) < 1:
        parser.error("--rounds and --scale must be at least 1")

    columns = ["ms", "eager's", "x10, ms", "eager's", "x10, MB", "eager's"]
    print(f"{'':<34}", *(f"{each:>8}" for each in columns))
    # Unbound, eager's threads may wake on one core, and take milliseconds to part.
    systems = [System("frit", {}), System("cpu", PEER_ENVIRONMENT | {"OMP_PROC_BIND": "true"})]
    rows = {}
    for name in options.names or CASES:
        for backward in (False, True):
            if not (row := measure(systems, name, backward, options)):
                continue
            label = name + " backward" * backward
            rows[label] = row
            row["misses"] = misses(CASES[name], row)
            figures = [x for pair in zip(row["frit_ms"], row["eager_ms"], strict=True) for x in pair]
            if row["misses"] or options.names:
                print(
                    f"{label:<34}",
                    *(f"{x:8.2f}" for x in figures + row["peak_mb"]),
                    *row["misses"],
                    flush=True,
                )
    ratios = [b / a for row in rows.values() for a, b in zip(row["frit_ms"], row["eager_ms"], strict=True)]
    print(f"{len(rows)} cases, at {statistics.geometric_mean(ratios):.2f} times eager's speed in the mean")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
    if fallbacks := systems[0].call(sweep_system.fallback_counts):
        print(f"warning: these fell back to the CPU device: {fallbacks}", file=sys.stderr)
    if wrong := [label for label, row in rows.items() if "wrong" in row["misses"]]:
        sys.exit(f"The values differ by more than {TOLERANCE} in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
