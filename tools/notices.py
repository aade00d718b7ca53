"""Prints the notices of other projects' code in Frit, from the copies that it is built with."""

import argparse
import re
from pathlib import Path

DOCUMENTS = Path("/usr/share/doc")
# Debian's notices name the common licences, and leave out their texts.
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")


def first_comment(header: Path) -> str:
    text = header.read_text(encoding="utf-8")
    return text[: text.index("*/") + 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--package", nargs="*", default=[], help="a Debian package")
    parser.add_argument("--header", nargs=2, action="append", default=[], metavar=("NAME", "FILE"))
    parser.add_argument("--licence", nargs=2, action="append", default=[], metavar=("NAME", "FILE"))
    options = parser.parse_args()

    notices = {name: (DOCUMENTS / name / "copyright").read_text(encoding="utf-8") for name in options.package}
    notices |= {name: first_comment(Path(file)) for name, file in options.header}
    notices |= {name: Path(file).read_text(encoding="utf-8") for name, file in options.licence}
    for file in sorted(set(COMMON_LICENCE.findall("".join(notices.values())))):
        notices[file] = Path(file).read_text(encoding="utf-8")

    print("Frit's libraries and programs hold code of these projects, or come with their libraries.")
    print("A notice may also cover files of its project that Frit does not use.")
    for name, text in notices.items():
        print(f"\n{'=' * 80}\n{name}\n{'=' * 80}\n\n{text.rstrip()}")


if __name__ == "__main__":
    main()
