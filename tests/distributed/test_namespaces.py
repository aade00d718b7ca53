"""Training on two hosts: network namespaces that this test makes and removes, joined by a veth pair."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from launch import MPIRUN, assert_same_losses, run, train

# From the block that is reserved for documentation. They exist only inside the namespaces.
ADDRESSES = ("192.0.2.1", "192.0.2.2")
LINK = "frit0"


class TwoHosts(unittest.TestCase):
    def setUp(self):
        self.hosts = [f"frit-{os.getpid()}-{name}" for name in "ab"]
        for host in self.hosts:
            if (
                not shutil.which("ip")
                or subprocess.run(["ip", "netns", "add", host], capture_output=True).returncode
            ):
                self.skipTest("cannot make a network namespace, which needs iproute2 and root")
            self.addCleanup(run, "ip", "netns", "delete", host)
        first, second = self.hosts
        run("ip", "-n", first, "link", "add", LINK, "type", "veth", "peer", "name", LINK, "netns", second)
        for host, address in zip(self.hosts, ADDRESSES, strict=True):
            run("ip", "-n", host, "address", "add", f"{address}/24", "dev", LINK)
            for link in (LINK, "lo"):
                run("ip", "-n", host, "link", "set", link, "up")

    def bytes_sent(self, host):
        return json.loads(run("ip", "-n", host, "-s", "-j", "link", "show", LINK))[0]["stats64"]["tx"][
            "bytes"
        ]

    def test_the_loss_is_that_of_one_device(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        # In place of ssh. The second host gets its own folder for Open MPI's session files.
        agent = folder / "enter"
        agent.write_text(f'#!/bin/sh\nshift\nTMPDIR={folder} exec ip netns exec {self.hosts[1]} sh -c "$*"\n')
        agent.chmod(0o755)
        settings = {"plm_rsh_agent": agent, "pml": "ob1", "btl": "self,tcp"}
        settings |= {"btl_tcp_if_include": LINK, "oob_tcp_if_include": LINK}
        launcher = ["ip", "netns", "exec", self.hosts[0], *MPIRUN, "--host", ",".join(ADDRESSES), "-n", 2]
        for name, value in settings.items():
            launcher += ["--mca", name, value]

        steps, gradient_bytes = 200, 4 * (16 * 64 + 64 + 64 * 4 + 4)
        assert_same_losses(train("--steps", steps, launcher=launcher), 2, train("--steps", steps))
        for host in self.hosts:
            self.assertGreater(self.bytes_sent(host), steps * gradient_bytes)
