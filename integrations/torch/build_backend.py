"""scikit-build-core, told where torch is.

The library must be built for the torch that will load it. pip hides the installed packages from a build, and
would fetch the newest torch for it, so this looks in the environment that pip is installing into.
"""

import subprocess
import sys

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

Settings = dict[str, str | list[str]] | None

# Importing torch would take seconds.
PRINT_FOLDER = "from importlib.util import find_spec; print(*find_spec('torch').submodule_search_locations)"


def torch_folder() -> str | None:
    # pip hides them through environment variables, which -E ignores.
    for options in (["-E"], []):
        found = subprocess.run([sys.executable, *options, "-c", PRINT_FOLDER], capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
    return None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return [
        *build.get_requires_for_build_wheel(config_settings),
        *([] if torch_folder() else ["torch>=2.10"]),
    ]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    folder = torch_folder() or sys.exit("torch_frit needs torch to build: install it first")
    settings = {"cmake.define.FRIT_TORCH_ROOT": folder, **(config_settings or {})}
    return str(build.build_wheel(wheel_directory, settings, metadata_directory))
