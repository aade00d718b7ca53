"""The example framework reaches the CPU's losses on the device under test."""

import json
import unittest

from programs import DEVICE, run


class TwoDevices(unittest.TestCase):
    def test_the_losses_are_the_same(self):
        command = ["--json", "--steps", 4, "--device", "cpu", "--device", DEVICE]
        on_cpu, on_device = json.loads(run("frit-autograd", *command).stdout)
        self.assertLess(on_device["final_loss"], on_device["first_loss"])
        for name in ("first_loss", "final_loss"):
            self.assertAlmostEqual(on_device[name], on_cpu[name], delta=1e-4)
