"""Adopts the adapter as a user would: with pip, and from C++."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FRIT_BUILD", ROOT / "build"))
SETTINGS = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))


def run(*command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run([str(word) for word in command], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{result.args} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def documented(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/torch.md").read_text(), re.DOTALL)[1]


def test_the_example_trains():
    output = run(BUILD / "integrations/torch/frit-torch-train")
    assert float(re.search(r"accuracy (\S+)", output)[1]) > 0.95
    assert "with 0 kinds of fallback" in output


def test_the_readmes_model_runs():
    model = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert subprocess.check_output([sys.executable, "-c", model], text=True) == "True\n"


def test_another_torch_is_told_what_to_do_before_the_library_loads(tmp_path):
    package = shutil.copytree(
        BUILD / "python/torch_frit", tmp_path / "torch_frit", ignore=lambda *_: ["libtorch_frit.so"]
    )
    (package / "built_for.txt").write_text("2.9\n")
    result = subprocess.run(
        [sys.executable, "-c", "import torch_frit"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert re.search(r"ImportError: torch_frit was built for torch 2.9, but .*'torch==2.9.\*'", result.stderr)


def test_pip_installs_from_a_git_url(tmp_path):
    # A repository of its own, since the checkout may have changes that are not committed.
    repository = tmp_path / "frit.git"
    git = ["git", "-C", ROOT, "--git-dir", repository, "--work-tree", ROOT]
    run("git", "init", "--bare", "--initial-branch=main", repository)
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "--message", "Frit")

    # An environment that has torch already.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "environment")
    (packages,) = tmp_path.glob("environment/lib/python*/site-packages")
    (packages / "torch.pth").write_text(
        f"{Path(SETTINGS['FRIT_TORCH_ROOT']).parent}\n{sysconfig.get_path('purelib')}"
    )
    python = tmp_path / "environment/bin/python"

    # With the main build's flags, the objects come from the cache.
    shared = [
        "CMAKE_CXX_COMPILER",
        "FRIT_WARNINGS_AS_ERRORS",
        "FRIT_LLVM_CONFIG",
        "FRIT_CUDA_INCLUDE",
        "FRIT_ROCM_INCLUDE",
    ]
    options = [f"--config-settings=cmake.define.{name}={SETTINGS[name]}" for name in shared]
    run(python, "-m", "pip", "install", "--no-cache-dir", *options, f"git+{repository.as_uri()}")

    assert run(python, "-c", documented("python")) == "0\n"
    libraries = run("ldd", packages / "torch_frit/libtorch_frit.so")
    assert Path(re.search(r"libfrit\.so\S* => (\S+)", libraries)[1]).parent == packages / "torch_frit"


@pytest.mark.skipif(SETTINGS["FRIT_INSTALL"] != "ON", reason="this build installs nothing")
def test_a_program_finds_the_installed_library(tmp_path):
    for component in ("Unspecified", "torch"):
        run("cmake", "--install", BUILD, "--prefix", tmp_path / "frit", "--component", component)
    (tmp_path / "app.cpp").write_text(documented("cpp"))
    (tmp_path / "CMakeLists.txt").write_text(documented("cmake"))
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'frit'}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/app") == "15\n"
