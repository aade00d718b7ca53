"""The output and the errors of frit, frit-bench and the custom op example."""

import ast
import json
import math
import re
import tempfile
import unittest
from pathlib import Path

from programs import DEVICE, error_on_a_full_disk, run

BRIEFLY = ["--device", DEVICE, "--small", "--seconds", 0]


class Bench(unittest.TestCase):
    def test_json_has_the_named_workloads_and_their_figures(self) -> None:
        report = json.loads(run("frit-bench", "workloads", "stencil", "gelu", *BRIEFLY, "--json").stdout)
        self.assertEqual(list(report), ["stencil", "gelu"])
        gelu = report["gelu"]
        self.assertEqual(
            list(gelu), ["first_ms", "median_ms", "kernels", "compiles_after_warmup", "relative_error"]
        )
        self.assertEqual((gelu["kernels"], gelu["compiles_after_warmup"]), (1, 0))
        self.assertTrue(0 < gelu["relative_error"] < 1e-5)

    def test_prints_a_table_and_saves_arrays(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            table = run("frit-bench", "workloads", "stencil", *BRIEFLY, "--save", folder).stdout
            saved = Path(folder, "stencil/output0.npy").read_bytes()
        self.assertRegex(table, r"median ms.*\nstencil ")
        start = 10 + int.from_bytes(saved[8:10], "little")
        self.assertEqual(ast.literal_eval(saved[10:start].decode())["shape"], (45, 67))
        self.assertEqual(len(saved) - start, 45 * 67 * 4)

    def test_quantized_products_are_accurate(self) -> None:
        report = json.loads(run("frit-bench", "quantized", *BRIEFLY, "--json").stdout)
        self.assertEqual(list(report), ["f32", "int8", "int4"])
        for figures in report.values():
            self.assertTrue(0 < figures["relative_error"] < 1e-5)

    def test_chains_are_accurate_on_one_stream_and_on_two(self) -> None:
        report = json.loads(run("frit-bench", "streams", *BRIEFLY, "--json").stdout)
        self.assertEqual(list(report), ["one_stream", "two_streams"])
        for figures in report.values():
            self.assertTrue(0 < figures["relative_error"] < 1e-5)

    def test_related_workloads_are_accurate(self) -> None:
        report = json.loads(run("frit-bench", "workloads", "--related", *BRIEFLY, "--json").stdout)
        self.assertIn("rotary", report)
        for figures in report.values():
            self.assertLess(figures["relative_error"], 1e-5)
            self.assertEqual(figures["compiles_after_warmup"], 0)

    def test_graphs_give_the_same_values_and_share_a_pool(self) -> None:
        report = json.loads(run("frit-bench", "graphs", *BRIEFLY, "--json").stdout)
        self.assertEqual([report[way]["kernels"] for way in ("direct", "automatic", "captured")], [100] * 3)
        self.assertLess(4 * report["shared_pool_bytes"], report["separate_pool_bytes"])

    def test_queue_has_each_count_of_threads_on_both_kinds_of_stream(self) -> None:
        report = json.loads(run("frit-bench", "queue", *BRIEFLY, "--json").stdout)
        self.assertEqual(list(report), ["register_ns", "end_to_end_ns", "read_us", "throughput"])
        self.assertEqual([row["threads"] for row in report["throughput"]], [1, 2, 4, 16] * 2)
        self.assertEqual({row["streams"] for row in report["throughput"]}, {"shared", "separate"})

    def test_transfers_are_timed_beside_memcpy(self) -> None:
        rows = json.loads(run("frit-bench", "transfers", "--json", *BRIEFLY).stdout)["transfers"]
        self.assertEqual([row["name"] for row in rows], ["memcpy", "from_host", "read_into", "read"])

    def test_scaling_prints_a_table(self) -> None:
        self.assertRegex(run("frit-bench", "scaling", *BRIEFLY).stdout, r"tenfold_ms +ratio\n +ops +\d")

    def test_names_what_it_does_not_know(self) -> None:
        errors = run("frit-bench", "workloads", "gelu", "glue", status=1).stderr
        self.assertIn("there is no workload 'glue'; use one of tiny_chain, gelu,", errors)
        self.assertIn("'tpu'", run("frit-bench", "workloads", "--device", "tpu", status=1).stderr)


class Cli(unittest.TestCase):
    def test_demo_compares_unfused_with_fused(self) -> None:
        output = run("frit", "demo", "tiny_chain", "--device", DEVICE).stdout
        rows = {
            row[0]: row[1:] for row in re.findall(r"^(\w+) +(\d+) +(\d+) +[\d.]+ ms$", output, re.MULTILINE)
        }
        self.assertEqual(rows["unfused"], ("200", "200"))
        self.assertEqual(rows["fused"][0], "200")
        self.assertLess(int(rows["fused"][1]), 10)

    def test_explain_shows_kernels_as_text_and_as_a_graph(self) -> None:
        text = run("frit", "explain", "mlp_step", "--device", DEVICE).stdout
        kernels = text.count("fusion stops here: ")
        self.assertRegex(text, rf"^plan: 22 ops in {kernels} kernels")
        graph = run("frit", "explain", "mlp_step", "--device", DEVICE, "--dot").stdout
        self.assertRegex(graph, r"^digraph (?s:.*) -> ")
        self.assertEqual(graph.count("[label="), kernels)

    def test_devices_accounts_for_every_back_end(self) -> None:
        report = json.loads(run("frit", "devices", "--json").stdout)
        cpu = report["devices"][0]
        self.assertEqual((cpu["device"], cpu["ordinal"]), ("cpu:0", 0))
        self.assertGreater(cpu["memory_bytes"], 0)
        present = {device["device"].split(":")[0] for device in report["devices"]}
        self.assertCountEqual([*present, *report["unavailable"]], ["cpu", "cuda", "xpu", "rocm"])

        text = run("frit", "devices").stdout
        self.assertIn(f"cpu:0: {cpu['name']} ({cpu['architecture']})", text)
        for backend, reason in report["unavailable"].items():
            self.assertIn(f"{backend}: unavailable: {reason}", text)


class Examples(unittest.TestCase):
    def test_custom_op_runs_between_generated_kernels(self) -> None:
        self.assertEqual(run("frit-custom-op").stdout.split(), ["11", "21", "41", "51", "41", "51", "71"])

    def test_the_framework_learns_alike_on_two_devices_and_with_no_replay(self) -> None:
        first, second = json.loads(run("frit-autograd", "--json").stdout)
        (registered,) = json.loads(run("frit-autograd", "--json", "--device", "cpu", "--no-replay").stdout)
        self.assertEqual([first["device"], second["device"]], ["cpu:0", "cpu:1"])
        self.assertEqual(first["final_loss"], second["final_loss"])
        self.assertAlmostEqual(first["first_loss"], registered["first_loss"], delta=1e-5)
        # With no look back, four tokens are equally likely everywhere. With it, only at the
        # first of eight positions.
        for each in (first, registered):
            self.assertLess(each["final_loss"], math.log(4) * 2 / 8)


class Output(unittest.TestCase):
    def test_a_failed_write_is_an_error(self) -> None:
        for command in (
            ["frit", "devices", "--json"],
            ["frit", "--help"],
            ["frit-bench", "workloads", "stencil", *BRIEFLY],
            ["frit-data-parallel"],
            ["frit-custom-op"],
            ["frit-autograd", "--device", "cpu", "--steps", 2],
        ):
            with self.subTest(command):
                self.assertIn("cannot write the output", error_on_a_full_disk(*command))
