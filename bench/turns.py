"""What passes between compare.py and the process of one system.

The process prints a line of JSON when it has made its first call, and then one for each turn that a line of
input asks for.
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Result = dict[str, float]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--saved", type=Path, required=True, help="a folder with the values to expect")
    parser.add_argument("--device", required=True)
    parser.add_argument("--warmup", type=int, required=True)
    parser.add_argument("--iterations", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)


def difference(values: NDArray[Any], expected: NDArray[Any]) -> float:
    """The norm of the difference over that of the expected values; infinite if they cannot be compared."""
    if values.shape != expected.shape:
        return math.inf
    wide = expected.astype(np.float64)
    ratio = float(np.linalg.norm(values - wide) / np.linalg.norm(wide))
    return ratio if math.isfinite(ratio) else math.inf


def milliseconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1e3


def take_turns(run: Callable[[], object], first: Result, options: argparse.Namespace) -> None:
    print(json.dumps(first), flush=True)
    for _ in sys.stdin:
        for _ in range(options.warmup):
            run()
        samples: list[float] = []
        deadline = time.perf_counter() + options.seconds
        while len(samples) < options.iterations or time.perf_counter() < deadline:
            samples.append(milliseconds(run))
        print(json.dumps({"median_ms": statistics.median(samples)}), flush=True)
