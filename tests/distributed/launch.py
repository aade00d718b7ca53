"""Starts the built programs, alone or under mpirun. FRIT_BIN names their folder."""

import json
import os
import subprocess
from pathlib import Path

BIN = Path(os.environ.get("FRIT_BIN", Path(__file__).resolve().parents[2] / "build/bin"))
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
ON_THIS_HOST = ["--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]


def run(*command, succeeds=True, **environment):
    """Returns the output, and fails unless the status is as expected."""
    result = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
    assert (result.returncode == 0) == succeeds, f"status {result.returncode}: {result.stdout}{result.stderr}"
    return result.stdout


def mpirun(ranks):
    return [*MPIRUN, *ON_THIS_HOST, "-n", ranks]


def train(*arguments, launcher=(), **environment):
    """The report of the example. Parsing it fails if more than one rank has printed."""
    return json.loads(run(*launcher, BIN / "frit-data-parallel", "--json", *arguments, **environment))


def assert_same_losses(report, ranks, expected):
    assert report["ranks"] == ranks, report
    for name in ("first_loss", "final_loss"):
        assert abs(report[name] - expected[name]) <= 1e-4, (report, expected)
