"""The programs on the test driver, and their kernels under Intel's compiler for real GPUs.

FRIT_BIN names the programs' folder.
"""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BIN = Path(os.environ["FRIT_BIN"])


def run(*command, **settings):
    """Settings are the test driver's."""
    environment = {f"FRIT_TEST_XPU_{name}": str(value) for name, value in settings.items()}
    result = subprocess.run(
        command,
        env=os.environ | environment | {"FRIT_KERNEL_CACHE": "0"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, (
        f"{command} exited with {result.returncode}: {result.stdout}{result.stderr}"
    )
    return result.stdout


def devices(**settings):
    return json.loads(run(BIN / "frit", "devices", "--json", **settings))


class Discovery(unittest.TestCase):
    def test_every_gpu_is_listed(self):
        names = [device["device"] for device in devices(DEVICES=2)["devices"]]
        self.assertEqual(names[-2:], ["xpu:0", "xpu:1"])

    def test_the_reason_is_given_when_there_is_none(self):
        for settings, reason in [
            ({"DEVICES": 0}, "Level Zero reports no GPU"),
            ({"GROUP_SIZE": 256}, "lacks work-groups of 512"),
            ({"NO_SUBNORMALS": 1}, "lacks f32 with IEEE 754's values"),
            ({"FAIL": "zeInit"}, "zeInit failed"),
            ({"FAIL": "zeDeviceGetComputeProperties"}, "zeDeviceGetComputeProperties failed"),
        ]:
            with self.subTest(settings):
                self.assertIn(reason, devices(**settings)["unavailable"]["xpu"])


class Workloads(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        command = [BIN / "frit-bench", "workloads", "--device", "xpu", "--small", "--json"]
        # dg2 has no f64.
        cls.results = json.loads(
            run(*command, "--iterations", "3", "--seconds", "0", DUMP=cls.folder, NO_F64=1)
        )
        cls.modules = sorted(cls.folder.glob("*.spv"))

    def for_each_module(self, tool, check):
        if not shutil.which(tool):
            self.skipTest(f"{tool} is not installed")
        self.assertGreaterEqual(len(self.modules), len(self.results))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(check, self.modules))

    def compile_for(self, gpu):
        def check(module):
            flags = module.with_suffix(".flags").read_text()
            binary = module.with_suffix(f".{gpu}")
            source = ["-spirv_input", "-file", module, "-options", flags]
            run("ocloc", "compile", *source, "-device", gpu, "-output", binary, "-output_no_suffix")
            self.assertIn(b"frit_", binary.read_bytes())

        self.for_each_module("ocloc", check)

    def test_all_are_accurate(self):
        self.assertEqual(len(self.results), 12)
        for name, result in self.results.items():
            self.assertLessEqual(result["relative_error"], 1e-5, name)

    def test_every_kernel_fixes_its_rounding_and_its_sub_group_size(self):
        def check(module):
            text = run("spirv-dis", module)
            self.assertEqual(text.count("ContractionOff"), text.count("OpEntryPoint"))
            self.assertEqual(text.count("SubgroupSize 16"), text.count("OpEntryPoint"))

        self.for_each_module("spirv-dis", check)

    def test_they_compile_for_pvc(self):
        self.compile_for("pvc")

    def test_they_compile_for_dg2(self):
        self.compile_for("dg2")
