"""`torch.distributed`, in processes that `torchrun` starts on loopback. ranks.py has the checks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("size", "parts"), [(2, ["collectives", "ddp", "sharded", "death"]), (3, ["collectives"])]
)
def test_ranks(size, parts, pytestconfig):
    if size > 2 and not pytestconfig.getoption("full"):
        pytest.skip("it needs --full")
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={size}", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    result = subprocess.run(
        [sys.executable, *launcher, *loopback, Path(__file__).with_name("ranks.py"), *parts],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    expected = {f"{part} passed on rank {rank}" for part in parts for rank in range(size)}
    assert set(re.findall(r"[a-z]+ passed on rank \d", result.stdout)) == expected - {
        "death passed on rank 1"
    }
