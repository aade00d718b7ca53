"""Runs the built programs as a user would. FRIT_BIN names their folder, and FRIT_TEST_DEVICE the device."""

import os
import subprocess
from pathlib import Path

BIN = Path(os.environ.get("FRIT_BIN", Path(__file__).resolve().parents[2] / "build/bin"))
DEVICE = os.environ.get("FRIT_TEST_DEVICE", "cpu")


def run(program: str, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    """Fails unless the program exits with `status`."""
    result = subprocess.run(
        [BIN / program, *map(str, arguments)],
        # Without the disk cache, counts of compiles do not depend on earlier runs.
        env=os.environ | {"FRIT_KERNEL_CACHE": "0"},
        capture_output=True,
        timeout=600,
    )
    # Not `text=True`, which would translate line ends. Standard output must be valid UTF-8.
    output, errors = result.stdout.decode(), result.stderr.decode(errors="replace")
    assert result.returncode == status, f"{program} exited with {result.returncode}: {errors}"
    return subprocess.CompletedProcess(result.args, status, output, errors)
