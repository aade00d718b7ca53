"""The cache of clang-tidy verdicts must never hide a finding."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TIDY = Path(__file__).resolve().parents[2] / "tools/lint/tidy.py"
CONFIGURATION = "{Checks: '-*,%s', WarningsAsErrors: '*', HeaderFilterRegex: '.*'}"


@unittest.skipUnless(shutil.which("clang-tidy-22"), "clang-tidy-22 is not installed")
class TidyCache(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def tidy(self, checkout: str, header: str, check: str = "modernize-use-nullptr") -> tuple[int, str]:
        root = self.scratch / checkout
        root.mkdir(exist_ok=True)
        (root / ".clang-tidy").write_text(CONFIGURATION % check)
        (root / "a.h").write_text(header)
        (root / "a.cpp").write_text('#include "a.h"\n')
        entry = {"directory": str(root), "file": f"{root}/a.cpp", "command": f"c++ -o a.o -c {root}/a.cpp"}
        (root / "compile_commands.json").write_text(json.dumps([entry]))
        command = [sys.executable, TIDY, "--build", root, "--cache", self.scratch / "cache", "a.h"]
        result = subprocess.run(command, cwd=root, capture_output=True, text=True)
        return result.returncode, result.stdout.splitlines()[-1]

    def test_a_verdict_lasts_until_a_header_or_the_configuration_changes(self) -> None:
        clean = "typedef int* Pointer; Pointer p = nullptr;"
        failure = (1, "0 sources are clean (0 from the cache); 1 have findings")
        self.assertEqual(
            self.tidy("one", clean), (0, "1 sources are clean (0 from the cache); 0 have findings")
        )
        self.assertEqual(
            self.tidy("two", clean), (0, "1 sources are clean (1 from the cache); 0 have findings")
        )
        self.assertEqual(self.tidy("two", clean, check="modernize-use-using"), failure)
        for _ in range(2):
            self.assertEqual(self.tidy("two", "int* p = 0;"), failure)
