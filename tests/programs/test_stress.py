"""The output of frit-bench stress."""

import json
import unittest
from unittest import mock

from programs import DEVICE, run

ONE_ROUND = ["stress", "--device", DEVICE, "--seconds", 0, "--threads", 3]


class Stress(unittest.TestCase):
    def test_json_has_the_totals(self) -> None:
        totals = json.loads(run("frit-bench", *ONE_ROUND, "--faults", "--json").stdout)
        self.assertEqual((totals.pop("wrong"), totals.pop("leaked_bytes")), (0, 0))
        self.assertEqual(list(totals), ["ops", "reads_checked", "faults_injected", "peak_rss_mb"])
        self.assertGreater(min(totals.values()), 0)

    def test_a_problem_comes_with_the_command_that_repeats_it(self) -> None:
        # Without --faults, nothing excuses running out of memory.
        with mock.patch.dict("os.environ", FRIT_BYTES_LIMIT="1M"):
            errors = run("frit-bench", *ONE_ROUND, "--seed", 7, status=1).stderr
        self.assertIn("out of memory", errors)
        self.assertRegex(errors, r"frit-bench stress --device \S+ --threads 3 --seed 7 --seconds 0\n")
