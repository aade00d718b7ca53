#!/usr/bin/env python3
"""Times the workloads on Frit and on its peers, and checks that they give the same values on the same inputs.

Each system runs each workload in a process of its own. They take turns in short rounds, so that a
machine whose speed drifts treats them alike.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

import chart
from peers import PEERS
from workloads import RELATED, WORKLOADS

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-5
# glibc then keeps large blocks for reuse, which spares a peer the page faults of every fresh temporary.
PEER_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}

Command = list[str | Path]
Result = dict[str, float]
Row = dict[str, Result]  # By system: "frit", and then each peer.


def fail(command: Command) -> NoReturn:
    sys.exit(f"failed: {' '.join(map(str, command))}")


def run_frit(command: Command, workload: str) -> Result:
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if finished.returncode != 0:
        fail(command)
    result: Result = json.loads(finished.stdout)[workload]
    return result


class RunningPeer:
    """A process of peers.py that has made its first call, and sleeps between its turns."""

    def __init__(self, command: Command, stack: ExitStack) -> None:
        self.command = command
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, env=os.environ | PEER_ENVIRONMENT, stdin=pipe, stdout=pipe, text=True)
        )
        self.first = self.read()

    def read(self) -> Result:
        assert self.process.stdout
        result: Result = json.loads(self.process.stdout.readline() or fail(self.command))
        time.sleep(0.1)  # Its idle threads spin for a while.
        return result

    def take_turn(self) -> Result:
        print(file=self.process.stdin, flush=True)
        return self.read()


def compare(workload: str, options: argparse.Namespace) -> Row:
    common = [f"--{name}={getattr(options, name)}" for name in ("device", "warmup", "iterations", "seconds")]
    frit = [options.frit_bench, "workloads", workload, "--json", *common, *["--small"] * options.small]
    with ExitStack() as stack:
        saved = stack.enter_context(tempfile.TemporaryDirectory())
        row = {"frit": run_frit([*frit, "--save", saved], workload)}
        turns: dict[str, Callable[[], Result]] = {"frit": lambda: run_frit(frit, workload)}
        for name in options.peers:
            command: Command = [sys.executable, HERE / "peers.py", name, workload, "--saved", saved, *common]
            peer = RunningPeer(command, stack)
            row[name], turns[name] = peer.first, peer.take_turn
        rounds = [{name: turn()["median_ms"] for name, turn in turns.items()} for _ in range(options.rounds)]
    for name, result in row.items():
        result["median_ms"] = statistics.median(times[name] for times in rounds)
    return row


def over_peers(row: Row, measure: str) -> list[float]:
    return [result[measure] for system, result in row.items() if system != "frit"]


def speed_up(row: Row) -> float:
    return min(over_peers(row, "median_ms")) / row["frit"]["median_ms"]


def print_line(label: str, cells: list[str]) -> None:
    print(f"{label:<14}", *(f"{cell:>15}" for cell in cells), flush=True)


def print_row(workload: str, row: Row) -> None:
    times = [f"{result['median_ms']:.4f}" for result in row.values()]
    print_line(workload, [*times, f"{speed_up(row):.2f}", f"{max(over_peers(row, 'difference')):.1e}"])


def print_summary(rows: dict[str, Row]) -> None:
    def means(measure: str) -> dict[str, float]:
        systems = next(iter(rows.values()))
        return {
            each: statistics.geometric_mean(row[each][measure] for row in rows.values()) for each in systems
        }

    mean_speed_up = statistics.geometric_mean(map(speed_up, rows.values()))
    print_line(
        "geometric mean", [*(f"{time:.4f}" for time in means("median_ms").values()), f"{mean_speed_up:.2f}"]
    )
    first = means("first_ms")
    print_line("first call", [f"{time:.1f}" for time in first.values()])
    if "jax.jit" in first:
        print(f"XLA's first call takes {first['jax.jit'] / first['frit']:.2f} times as long as Frit's.")
    if eager := rows.get("tiny_chain", {}).get("torch-eager"):
        ratio = eager["median_ms"] / rows["tiny_chain"]["frit"]["median_ms"]
        print(
            f"In tiny_chain, an op with its share of the kernel takes 1/{ratio:.1f} of PyTorch eager's time."
        )


def usable_peers(device: str) -> list[str]:
    suited = {name: peer for name, peer in PEERS.items() if device != "cpu" or not peer.needs_gpu}
    missing = {peer.package for peer in suited.values() if importlib.util.find_spec(peer.package) is None}
    for package in sorted(missing):
        print(f"warning: {package} is not installed, so its peers are left out", file=sys.stderr)
    return [name for name, peer in suited.items() if peer.package not in missing]


def parse_options() -> argparse.Namespace:
    # The second place is where a bundle has it.
    places = [HERE.parent / "build/bin/frit-bench", HERE.parent / "bin/frit-bench"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="the workloads to run; the twelve by default"
    )
    parser.add_argument("--related", action="store_true", help="without names, run the related workloads")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:1")
    parser.add_argument(
        "--peer", dest="peers", action="append", choices=PEERS, help="by default, all that are installed"
    )
    parser.add_argument("--small", action="store_true", help="use odd sizes of a few thousand elements")
    parser.add_argument("--warmup", type=int, default=5, help="untimed iterations before each turn")
    parser.add_argument("--iterations", type=int, default=5, help="a turn times at least this many")
    parser.add_argument("--seconds", type=float, default=0.2, help="and lasts at least this long")
    parser.add_argument("--rounds", type=int, default=7, help="the turns of each system")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    parser.add_argument(
        "--chart", type=Path, metavar="FILE", help="by default, compare-DEVICE.svg beside bin/"
    )
    parser.add_argument("--frit-bench", type=Path, default=next(filter(Path.exists, places), places[0]))
    options = parser.parse_args()
    options.names = options.names or list(RELATED if options.related else WORKLOADS)
    options.peers = list(dict.fromkeys(options.peers or usable_peers(options.device)))
    options.chart = options.chart or options.frit_bench.parent.parent / f"compare-{options.device}.svg"
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not options.peers:
        parser.error("no peer is installed; tools/dev compare installs them")
    if unknown := set(options.names) - set(known := WORKLOADS | RELATED):
        parser.error(f"there is no workload {', '.join(unknown)}; use some of {', '.join(known)}")
    if not options.frit_bench.exists():
        parser.error(f"{options.frit_bench} does not exist; run tools/dev build")
    return options


def main() -> None:
    options = parse_options()
    if (load := os.getloadavg()[0]) > len(os.sched_getaffinity(0)) / 2:
        # OpenMP's threads wait for each other after every op, so a peer can lose ten times its speed.
        print(f"warning: the load average is {load:.1f}, and a busy machine flatters Frit", file=sys.stderr)
    print_line("", [*(f"{system} ms" for system in ["frit", *options.peers]), "speed-up", "difference"])
    rows = {}
    for workload in options.names:
        rows[workload] = compare(workload, options)
        print_row(workload, rows[workload])
    print_summary(rows)
    times = {
        name: {system: result["median_ms"] for system, result in row.items()} for name, row in rows.items()
    }
    options.chart.write_text(chart.draw(f"Time on {options.device}, as a multiple of Frit's", times))
    print(f"The chart is {options.chart}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
    if wrong := [name for name, row in rows.items() if max(over_peers(row, "difference")) > TOLERANCE]:
        sys.exit(f"Frit's values differ from a peer's by more than {TOLERANCE} in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
