"""Runs the built programs as a user would. FRIT_BIN names their folder, and FRIT_TEST_DEVICE the device."""

import os
import subprocess
from pathlib import Path

BIN = Path(os.environ.get("FRIT_BIN", Path(__file__).resolve().parents[2] / "build/bin"))
DEVICE = os.environ.get("FRIT_TEST_DEVICE", "cpu")


def run(
    program: str, *arguments: object, status: int = 0, stdout=subprocess.PIPE
) -> subprocess.CompletedProcess[str]:
    """Fails unless the program exits with `status`."""
    result = subprocess.run(
        [BIN / program, *map(str, arguments)],
        # Without the disk cache, counts of compiles do not depend on earlier runs.
        env=os.environ | {"FRIT_KERNEL_CACHE": "0"},
        stdout=stdout,
        stderr=subprocess.PIPE,
        timeout=600,
    )
    # Not `text=True`, which would translate line ends. Standard output must be valid UTF-8.
    output, errors = (result.stdout or b"").decode(), result.stderr.decode(errors="replace")
    assert result.returncode == status, f"{program} exited with {result.returncode}: {errors}"
    return subprocess.CompletedProcess(result.args, status, output, errors)


def error_on_a_full_disk(program: str, *arguments: object) -> str:
    with Path("/dev/full").open("wb") as full:
        return run(program, *arguments, status=1, stdout=full).stderr
