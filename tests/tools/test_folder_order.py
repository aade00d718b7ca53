"""The folder-order check, on one-line files in a scratch tree."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "tools/lint/folder_order.py"


def findings(file: str, include: str) -> str:
    with tempfile.TemporaryDirectory() as root:
        for name in file, "runtime/server.h":
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(f"#include {include}\n")
        result = subprocess.run([sys.executable, CHECK, file], cwd=root, capture_output=True, text=True)
    assert result.returncode == bool(result.stdout), result.stderr
    return result.stdout


class FolderOrder(unittest.TestCase):
    def test_allows_includes_from_below(self) -> None:
        for file, include in [
            ("fusion/plan.h", '"ir/kernel.h"'),
            ("support/error.h", "<frit/error.h>"),
            ("devices/cpu/pool.cpp", "<tbb/task_arena.h>"),
            ("include/frit/tensor.h", "<string_view>"),
            ("include/frit/format.h", "<fmt/format.h>"),
            ("tools/cli/demo.cpp", '"bench/measure.h"'),
            ("examples/gpt2/main.cpp", '"examples/gpt2/model.h"'),
            ("bench/stress/round.h", '"tests/trials/random_program.h"'),
            ("tests/ir/print.cpp", '"runtime/server.h"'),
        ]:
            self.assertEqual(findings(file, include), "")

    def test_names_the_line_that_breaks_the_order(self) -> None:
        for file, include in [
            ("ir/kernel.h", '"fusion/plan.h"'),
            ("ir/kernel.h", "<devices/backend.h>"),
            ("ir/kernel.h", '"../runtime/server.h"'),
            ("ops/attention.cpp", '"runtime/server.h"'),
            ("bench/main.cpp", '"tests/harness/harness.h"'),
            ("include/frit/tensor.h", '"support/error.h"'),
            ("include/frit/tensor.h", "<fmt/format.h>"),
            ("include/frit/format.h", "<spdlog/spdlog.h>"),
            ("examples/custom_op.cpp", '"support/error.h"'),
        ]:
            self.assertRegex(findings(file, include), f"^{file}:1: .* may not include {include[1:-1]}")

    def test_rejects_an_unknown_folder(self) -> None:
        self.assertIn("utilities/misc.h: C++ belongs in one of", findings("utilities/misc.h", "<vector>"))
