#!/usr/bin/env python3
"""Times workloads, whole models or single ops on Frit and on its peers, and checks that the values agree.

Each system runs each case in a process of its own. They take turns in short rounds, so that a machine whose
speed drifts treats them alike.
"""

import argparse
import importlib.util
import json
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import chart
from suites import HERE, Models, Ops, Row, Suite, Workloads


def compare(suite: Suite, name: str, rounds: int) -> Row:
    with ExitStack() as stack:
        systems = suite.start(name, Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
        times = [{key: each.take_turn()["median_ms"] for key, each in systems.items()} for _ in range(rounds)]
    return {
        key: each.first | {"median_ms": statistics.median(turn[key] for turn in times)}
        for key, each in systems.items()
    }


def speed_up(row: Row) -> float | None:
    peers = [result["median_ms"] for system, result in row.items() if not system.startswith("frit")]
    return min(peers) / row["frit"]["median_ms"] if peers else None


def difference(row: Row) -> float | None:
    return max((result["difference"] for result in row.values() if "difference" in result), default=None)


def cell(number: float | None, form: str) -> str:
    return "" if number is None else format(number, form)


def print_line(label: str, cells: list[str]) -> None:
    print(f"{label:<27}", *(f"{each:>16}" for each in cells), flush=True)


def print_row(name: str, row: Row, systems: list[str]) -> None:
    times = [cell(row.get(system, {}).get("median_ms"), ".4f") for system in systems]
    print_line(name, [*times, cell(speed_up(row), ".2f"), cell(difference(row), ".1e")])


def print_summary(rows: dict[str, Row], systems: list[str]) -> None:
    def mean(system: str, measure: str) -> float | None:
        if any(system not in row for row in rows.values()):
            return None
        return statistics.geometric_mean(row[system][measure] for row in rows.values())

    speed_ups = [ratio for ratio in map(speed_up, rows.values()) if ratio]
    means = [cell(mean(system, "median_ms"), ".4f") for system in systems]
    print_line("geometric mean", [*means, f"{statistics.geometric_mean(speed_ups):.2f}" if speed_ups else ""])
    print_line("first call", [cell(mean(system, "first_ms"), ".1f") for system in systems])
    if (xla := mean("jax.jit", "first_ms")) and (frit := mean("frit", "first_ms")):
        print(f"XLA's first call takes {xla / frit:.2f} times as long as Frit's.")
    if eager := rows.get("tiny_chain", {}).get("torch-eager"):
        ratio = eager["median_ms"] / rows["tiny_chain"]["frit"]["median_ms"]
        print(
            f"In tiny_chain, an op with its share of the kernel takes 1/{ratio:.1f} of PyTorch eager's time."
        )


def print_costs(rows: dict[str, Row]) -> None:
    print_line("", ["first call, ms", "Inductor's", "peak MB", "eager's", "weights MB"])
    for name, row in rows.items():
        frit, eager, inductor = (row.get(system, {}) for system in ("frit", "torch-eager", "torch.compile"))
        figures = [
            frit["first_ms"],
            inductor.get("first_ms"),
            frit["peak_mb"],
            eager.get("peak_mb"),
            frit["weights_mb"],
        ]
        print_line(name, [cell(figure, ".0f") for figure in figures])


def installed_peers(suite: Suite) -> list[str]:
    missing = {package for package in suite.peers.values() if importlib.util.find_spec(package) is None}
    for package in sorted(missing):
        print(f"warning: {package} is not installed, so its peers are left out", file=sys.stderr)
    return [name for name, package in suite.peers.items() if package not in missing]


def parse_options() -> tuple[Suite, argparse.Namespace]:
    # The second place is where a bundle has it.
    places = [HERE.parent / "build/bin/frit-bench", HERE.parent / "bin/frit-bench"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the cases to run; by default the main ones")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--models", action="store_true", help="unchanged PyTorch models, from models.py")
    kinds.add_argument("--ops", action="store_true", help="single PyTorch ops, from single_ops.py")
    parser.add_argument("--related", action="store_true", help="without names, run the related cases")
    parser.add_argument("--channels-last", action="store_true", help="time Frit on channels-last images too")
    parser.add_argument("--compiled", action="store_true", help="time Frit from Python, under torch.compile")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:1")
    parser.add_argument("--peer", dest="peers", action="append", help="by default, all that are installed")
    parser.add_argument("--small", action="store_true", help="give the workloads odd, small sizes")
    parser.add_argument("--warmup", type=int, help="untimed iterations before each turn: 5, or 1 of a model")
    parser.add_argument("--iterations", type=int, help="a turn times at least this many: 5, or 3 of a model")
    parser.add_argument("--seconds", type=float, default=0.2, help="and lasts at least this long")
    parser.add_argument("--rounds", type=int, default=7, help="the turns of each system")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    parser.add_argument(
        "--chart", type=Path, metavar="FILE", help="by default, compare-[models-|ops-]DEVICE.svg beside bin/"
    )
    parser.add_argument("--frit-bench", type=Path, default=next(filter(Path.exists, places), places[0]))
    options = parser.parse_args()

    suite = (Models if options.models else Ops if options.ops else Workloads)(options)
    kind = "models-" if options.models else "ops-" if options.ops else ""
    options.names = options.names or list(suite.related if options.related else suite.names)
    options.peers = list(dict.fromkeys(options.peers or installed_peers(suite)))
    options.warmup = suite.warmup if options.warmup is None else options.warmup
    options.iterations = suite.iterations if options.iterations is None else options.iterations
    options.chart = options.chart or options.frit_bench.parent.parent / f"compare-{kind}{options.device}.svg"
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.channels_last and not kind:
        parser.error("--channels-last needs --models or --ops")
    if options.compiled and options.ops:
        parser.error("--compiled is for models and workloads")
    if options.small and kind:
        parser.error("--small is for the workloads alone")
    if not options.peers:
        parser.error("no peer is installed; tools/dev compare installs them")
    if unknown := set(options.peers) - set(suite.peers):
        parser.error(f"there is no peer {', '.join(unknown)}; use some of {', '.join(suite.peers)}")
    if unknown := set(options.names) - set(known := [*suite.names, *suite.related]):
        parser.error(f"there is no case {', '.join(unknown)}; use some of {', '.join(known)}")
    return suite, options


def main() -> None:
    suite, options = parse_options()
    if (load := os.getloadavg()[0]) > len(os.sched_getaffinity(0)) / 2:
        # OpenMP's threads wait for each other after every op, so a peer can lose ten times its speed.
        print(f"warning: the load average is {load:.1f}, and a busy machine flatters Frit", file=sys.stderr)
    systems = suite.systems()
    print_line("", [*(f"{system} ms" for system in systems), "speed-up", "difference"])
    rows = {}
    for name in options.names:
        rows[name] = compare(suite, name, options.rounds)
        print_row(name, rows[name], systems)
    print_summary(rows, systems)
    if options.models:
        print_costs(rows)
    times = {name: {system: each["median_ms"] for system, each in row.items()} for name, row in rows.items()}
    options.chart.write_text(chart.draw(f"Time on {options.device}, as a multiple of Frit's", systems, times))
    print(f"The chart is {options.chart}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
    if wrong := [name for name, row in rows.items() if (difference(row) or 0) > suite.tolerance(row)]:
        sys.exit(f"The values differ by more than the tolerance in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
