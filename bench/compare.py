#!/usr/bin/env python3
"""Times the workloads on Frit and on its peers, and checks that they give the same values on the same inputs.

Each system runs each workload in a process of its own. They take turns workload by workload, so that a
machine whose speed drifts treats them alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import PEERS
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-5
# glibc then keeps large blocks for reuse, which spares a peer the page faults of every fresh temporary.
PEER_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}

Result = dict[str, float]
Row = dict[str, Result]  # By system: "frit", and then each peer.


def run(command: list[str | Path], environment: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, env=os.environ | (environment or {}), stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"failed with status {result.returncode}: {' '.join(map(str, command))}")
    return result.stdout


def compare(workload: str, options: argparse.Namespace) -> Row:
    common = [f"--{name}={getattr(options, name)}" for name in ("device", "warmup", "iterations", "seconds")]
    with tempfile.TemporaryDirectory() as saved:
        command = [options.frit_bench, "workloads", workload, "--json", "--save", saved, *common]
        row = {"frit": json.loads(run(command + ["--small"] * options.small))[workload]}
        for peer in options.peers:
            command = [sys.executable, HERE / "peers.py", peer, workload, "--saved", saved, *common]
            row[peer] = json.loads(run(command, PEER_ENVIRONMENT))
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


def print_means(rows: list[Row]) -> None:
    times = [statistics.geometric_mean(row[system]["median_ms"] for row in rows) for system in rows[0]]
    mean_speed_up = statistics.geometric_mean(map(speed_up, rows))
    print_line("geometric mean", [*(f"{time:.4f}" for time in times), f"{mean_speed_up:.2f}"])


def parse_options() -> argparse.Namespace:
    # The second place is where a bundle has it.
    places = [HERE.parent / "build/bin/frit-bench", HERE.parent / "bin/frit-bench"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the workloads to run; all by default")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:1")
    parser.add_argument("--peer", dest="peers", action="append", choices=PEERS, help="all by default")
    parser.add_argument("--small", action="store_true", help="use odd sizes of a few thousand elements")
    parser.add_argument("--warmup", type=int, default=10, help="untimed iterations after the first")
    parser.add_argument("--iterations", type=int, default=10, help="time at least this many iterations")
    parser.add_argument("--seconds", type=float, default=1.0, help="time for at least this long")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    parser.add_argument("--frit-bench", type=Path, default=next(filter(Path.exists, places), places[0]))
    options = parser.parse_args()
    options.names = options.names or list(WORKLOADS)
    options.peers = list(dict.fromkeys(options.peers or PEERS))
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(unknown)}; use some of {', '.join(WORKLOADS)}")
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
    print_means(list(rows.values()))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
    if wrong := [name for name, row in rows.items() if max(over_peers(row, "difference")) > TOLERANCE]:
        sys.exit(f"Frit's values differ from a peer's by more than {TOLERANCE} in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
