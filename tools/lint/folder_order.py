"""Checks that each C++ file includes only from the folders that it may depend on."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include"
# The random programs and failure injection, which the stress test of `frit-bench` shares with the tests.
TRIALS = "tests/trials"
# From the bottom up. A folder may include from its own row and from those before it.
LAYERS = [
    {PUBLIC},
    {"support"},
    {"ir"},
    {"devices"},
    {"fusion"},
    {"streams"},
    {"runtime"},
    {"ops"},
    {"examples", TRIALS},
    {"tools", "bench"},
]
# These stand on the public API, and may include little else.
ON_PUBLIC_API: dict[str, set[str]] = {"ops": {"support", "ir"}, "examples": set(), "integrations": set()}
FOLDERS = {"tests"}.union(ON_PUBLIC_API, *LAYERS)

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+")
# What else a public header may name. Only fmt's own users include the first, and the second stops a build by
# naming a file that does not exist.
EXCEPTIONS = {"include/frit/format.h": "fmt/", "include/frit/version.h": "Frit needs "}


def allowed_folders(folder: str) -> set[str]:
    if folder in ON_PUBLIC_API:
        return {folder, PUBLIC} | ON_PUBLIC_API[folder]
    for row, layer in enumerate(LAYERS):
        if folder in layer:
            return set().union(*LAYERS[: row + 1])
    return FOLDERS


def folder_of(header: str, includer: Path) -> str | None:
    """The project's top-level folder that holds the header, or None for another project's header."""
    if (includer.parent / header).is_file():
        header = (includer.parent / header).as_posix()
    header = posixpath.normpath(header)
    top = TRIALS if header.startswith(TRIALS + "/") else header.split("/")[0]
    if top == "frit":
        return PUBLIC
    return top if top in FOLDERS else None


def is_allowed_in_public(header: str, file: Path) -> bool:
    return bool(STANDARD_HEADER.fullmatch(header)) or header.startswith(EXCEPTIONS.get(file.as_posix(), ()))


def violations(file: Path) -> Iterator[str]:
    """`file` is relative to the project's root, which is the current folder."""
    folder = file.parts[0]
    if folder not in FOLDERS:
        yield f"{file}: C++ belongs in one of {', '.join(sorted(FOLDERS))}"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1]
        source = folder_of(header, file)
        if source is not None and source not in allowed_folders(folder):
            yield f"{file}:{number}: {folder}/ may not include {header}, which is in {source}/"
        elif source is None and folder == PUBLIC and not is_allowed_in_public(header, file):
            yield f"{file}:{number}: a public header may not include {header}, which is not standard"


def main() -> int:
    found = [violation for name in sys.argv[1:] for violation in violations(Path(name))]
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
