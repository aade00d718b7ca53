"""Runs clang-tidy on the sources among the given files, and on those that include the given headers.

A source that passed is not checked again until something that the verdict depends on changes: clang-tidy, its
configuration, the compile command, or the contents of any file that the source includes. The checkout's own
path is left out of that key, so a fresh clone finds the verdicts of another.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path.cwd()
KEEP_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Source:
    path: Path
    directory: Path
    command: str

    def inputs(self) -> list[Path]:
        """The source and all that it includes; empty if it cannot be preprocessed."""
        words = shlex.split(self.command)
        output = words.index("-o")
        del words[output : output + 2]
        result = subprocess.run([*words, "-M"], cwd=self.directory, capture_output=True, text=True)
        if result.returncode != 0:
            return []
        _target, *names = shlex.split(result.stdout.replace("\\\n", " "))
        return [Path(os.path.normpath(self.directory / name)) for name in names]


def like_its_neighbours(path: Path, built: list[Source]) -> Source:
    """A source that this configuration does not build borrows the command of the nearest one that it does."""
    nearest = max(built, key=lambda source: len(os.path.commonpath([source.path, path])))
    return Source(path, nearest.directory, nearest.command.replace(str(nearest.path), str(path)))


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tidy_version() -> str:
    banner = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True).stdout
    return re.sub(r".*Host CPU.*", "", banner)


def verdict_key(source: Source, inputs: list[Path]) -> str:
    configurations = [folder / ".clang-tidy" for folder in source.path.parents if folder.is_relative_to(ROOT)]
    files = inputs + [path for path in configurations if path.exists()]
    text = "\n".join([tidy_version(), source.command, *(f"{path} {digest(path)}" for path in files)])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def check(source: Source, wanted: set[Path], build: Path, cache: Path) -> str:
    """Returns `passed`, `cached`, `failed`, or `unrelated` if the source includes none of `wanted`."""
    inputs = source.inputs()
    if inputs and wanted.isdisjoint(inputs):
        return "unrelated"
    verdict = cache / verdict_key(source, inputs)
    if verdict.exists():
        verdict.touch()
        return "cached"
    result = subprocess.run([TIDY, "--quiet", "-p", build, source.path], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return "failed"
    if inputs:
        verdict.touch()
    return "passed"


def forget_old_verdicts(cache: Path) -> None:
    for verdict in cache.iterdir():
        if verdict.stat().st_mtime < time.time() - KEEP_SECONDS:
            verdict.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder for verdicts")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    entries = json.loads((options.build / "compile_commands.json").read_text())
    sources = {Path(e["file"]): Source(Path(e["file"]), Path(e["directory"]), e["command"]) for e in entries}
    wanted = {file.resolve() for file in options.files}
    for path in wanted - sources.keys():
        if path.suffix == ".cpp":
            sources[path] = like_its_neighbours(path, list(sources.values()))

    any_header = any(path.suffix == ".h" for path in wanted)
    candidates = [source for source in sources.values() if any_header or source.path in wanted]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(
            pool.map(lambda source: check(source, wanted, options.build, options.cache), candidates)
        )
    forget_old_verdicts(options.cache)

    clean, cached = results.count("passed") + results.count("cached"), results.count("cached")
    print(f"{clean} sources are clean ({cached} from the cache); {results.count('failed')} have findings")
    return 1 if "failed" in results else 0


if __name__ == "__main__":
    sys.exit(main())
