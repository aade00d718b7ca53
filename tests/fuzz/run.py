"""usage: run.py FOLDER [SECONDS]

Runs the fuzzers in FOLDER from a few sound inputs: a fixed number of times with a fixed seed, or for
SECONDS each with a new seed. An input that fails is kept in FOLDER.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "programs"))
from tiny_gpt2 import TinyGpt2, join_safetensors

# The fuzzer, the file or folder that it overwrites, and its runs in a short test.
TARGETS = [
    ("operations", "", 150_000),
    ("cache_entry", "cache", 10_000),
    ("model_files", "config.json", 10_000),
    ("model_files", "model.safetensors", 10_000),
    ("model_files", "vocab.json", 1_500),
    ("model_files", "merges.txt", 1_000),
]


def write_model(folder):
    TinyGpt2().write(folder)
    # Mutations of real weights would seldom hit the header.
    header = {"weight": {"dtype": "F16", "shape": [2, 3], "data_offsets": [0, 12]}, "__metadata__": {}}
    (folder / "model.safetensors").write_bytes(join_safetensors(header, bytes(12)))


def passes(fuzzer, name, limits):
    with tempfile.TemporaryDirectory() as folder:
        path, corpus = Path(folder, name), Path(folder, "corpus")
        corpus.mkdir()
        write_model(Path(folder))
        if path.is_file():
            (corpus / name).write_bytes(path.read_bytes())
        elif name == "cache":
            (corpus / name).write_bytes(b"\n5\nkey\n1code")
        result = subprocess.run(
            [fuzzer, *limits, "-len_control=0", "-timeout=120", f"-artifact_prefix={fuzzer}-", corpus],
            env=os.environ | {"FRIT_FUZZ_PATH": str(path), "FRIT_KERNEL_CACHE": "0"},
            stderr=subprocess.PIPE,
            errors="replace",
        )
    progress = re.compile(r"^(#\d+\s+(NEW|REDUCE|pulse)|\s+NEW_FUNC).*\n", re.MULTILINE)
    summary = re.search(r"#(\d+)\s+DONE +cov: (\d+)", result.stderr)
    if result.returncode != 0 or not summary:
        print(progress.sub("", result.stderr), f"{fuzzer.name} {name}: failed", sep="\n", flush=True)
        return False
    print(f"{fuzzer.name} {name}: {summary[1]} inputs, {summary[2]} edges", flush=True)
    return True


def main():
    folder, *seconds = sys.argv[1:]
    results = [
        passes(
            Path(folder, fuzzer),
            name,
            [f"-max_total_time={seconds[0]}"] if seconds else ["-seed=1", f"-runs={runs}"],
        )
        for fuzzer, name, runs in TARGETS
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
