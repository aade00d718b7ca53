"""Adopts Frit as a user would, outside the checkout, with the whole programs of the README and the manual."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("FRIT_BIN", ROOT / "build/bin")).parent
SETTINGS = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
COMPILER = SETTINGS["CMAKE_CXX_COMPILER"]
JOBS = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0)))

# What the program on each page prints.
OUTPUTS = {"README": "4096\n", "embedding": "7 22 in 1 kernel\n"}


def run(*command, **variables):
    environment = os.environ | {"FRIT_KERNEL_CACHE": "0"} | variables
    result = subprocess.run([str(word) for word in command], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{result.args} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def documented_programs():
    return {
        page.stem: code
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for code in re.findall(r"```cpp\n(.*?)```", page.read_text(), re.DOTALL)
        if "int main(" in code and "<frit/frit.h>" in code
    }


class InTemporaryFolder(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.consumer = shutil.copytree(HERE / "consumer", cls.folder / "consumer")
        for name, code in documented_programs().items():
            (cls.consumer / f"{name}.cpp").write_text(code)

    def check_consumer(self, *options):
        build = self.folder / "build"
        run(
            "cmake",
            "-S",
            self.consumer,
            "-B",
            build,
            "-G",
            SETTINGS["CMAKE_GENERATOR"],
            *options,
            CXX=COMPILER,
        )
        run("cmake", "--build", build, "--parallel", JOBS)
        self.assertEqual({name: run(build / name) for name in documented_programs()}, OUTPUTS)


class Installed(InTemporaryFolder):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        run("cmake", "--install", BUILD, "--prefix", cls.folder / "installed")
        cls.prefix = (cls.folder / "installed").rename(cls.folder / "moved")
        cls.libraries = cls.prefix / SETTINGS["CMAKE_INSTALL_LIBDIR"]
        cls.headers = sorted(cls.prefix.glob("include/frit/*.h"))

    def test_find_package(self):
        self.check_consumer(f"-DCMAKE_PREFIX_PATH={self.prefix}")

    def test_pkg_config(self):
        flags = run("pkg-config", "--cflags", "--libs", "frit", PKG_CONFIG_PATH=self.libraries / "pkgconfig")
        program = self.folder / "program"
        run(COMPILER, "-std=c++20", self.consumer / "README.cpp", *flags.split(), "-o", program)
        self.assertEqual(run(program, LD_LIBRARY_PATH=self.libraries), OUTPUTS["README"])

    def test_the_tools_use_the_versioned_library_beside_them(self):
        for tool in ["frit", "frit-bench"]:
            found = re.search(r"libfrit\.so\.\d+\.\d+ => (\S+)", run("ldd", self.prefix / "bin" / tool))
            self.assertEqual(Path(found[1]).resolve().parent, self.libraries)
        self.assertIn("cpu:0", run(self.prefix / "bin/frit", "devices"))

    def test_the_library_exports_only_what_the_headers_declare(self):
        declared = set(re.findall(r"\w+", "".join(header.read_text() for header in self.headers)))
        exports = run(
            "nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", self.libraries / "libfrit.so"
        )
        self.assertIn("frit::shutdown()", exports)
        for symbol in exports.splitlines():
            name = re.match(r"(?:(?:typeinfo|typeinfo name|vtable) for )?(frit::[\w:~]+)", symbol)
            self.assertTrue(name and declared.issuperset(re.findall(r"\w+", name[1])), symbol)

    def test_a_compiler_that_is_set_up_wrongly_gets_one_error(self):
        cases = [(header, ["-std=c++17"], "Frit needs C++20") for header in self.headers]
        cases.append((self.consumer / "README.cpp", ["-std=c++20", "-D_GLIBCXX_USE_CXX11_ABI=0"], "ABI"))
        for source, flags, cause in cases:
            with self.subTest(source.name):
                command = [
                    COMPILER,
                    *flags,
                    "-fsyntax-only",
                    "-I",
                    self.prefix / "include",
                    "-x",
                    "c++",
                    source,
                ]
                errors = re.findall(
                    "error: .*", subprocess.run(command, capture_output=True, text=True).stderr
                )
                self.assertEqual(len(errors), 1)
                self.assertIn(cause, errors[0])

    def test_the_headers_need_no_other_library(self):
        headers = [header for header in self.headers if header.name != "format.h"]  # It is for fmt's users.
        included = run(COMPILER, "-std=c++20", "-M", "-I", self.prefix / "include", "-x", "c++", *headers)
        self.assertIn("/frit/client.h", included)
        self.assertNotRegex(
            included.replace(str(self.prefix), ""), r"llvm|cuda|tbb|hwy|spdlog|fmt/|level_zero|mpi\.h"
        )


class Fetched(InTemporaryFolder):
    def test_fetch_content(self):
        # A repository of its own, since the checkout may have changes that are not committed.
        repository = self.folder / "frit.git"
        git = ["git", "-C", ROOT, "--git-dir", repository, "--work-tree", ROOT]
        run("git", "init", "--bare", "--initial-branch=main", repository)
        run(*git, "add", "--all")
        run(
            *git,
            "-c",
            "user.name=test",
            "-c",
            "user.email=",
            "-c",
            "commit.gpgsign=false",
            "commit",
            "-m",
            "Frit",
        )

        # With the main build's flags, most objects come from the cache.
        shared = [
            "CMAKE_BUILD_TYPE",
            "FRIT_WARNINGS_AS_ERRORS",
            "FRIT_LLVM_CONFIG",
            "FRIT_CUDA_INCLUDE",
            "FRIT_ROCM_INCLUDE",
        ]
        options = [f"-D{name}={SETTINGS[name]}" for name in shared] + [
            "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"
        ]
        if shutil.which("ccache"):
            checkout = self.folder / "build/_deps/frit-src"
            options.append(f"-DCMAKE_CXX_COMPILER_LAUNCHER={HERE / 'share-ccache'};{checkout}")
        self.check_consumer(f"-DFRIT_URL={repository.as_uri()}", *options)


@unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "there are no Debian packaging tools")
class Debian(InTemporaryFolder):
    def test_the_package_names_its_dependencies_and_runs(self):
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        (package,) = self.folder.glob("frit_*.deb")
        dependencies = run("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libtbb", dependencies)
        self.assertNotIn("llvm", dependencies)
        run("dpkg-deb", "--extract", package, self.folder / "root")
        self.assertIn("cpu:0", run(self.folder / "root/usr/bin/frit", "devices"))
        if SETTINGS["FRIT_NOTICES"]:
            notices = (self.folder / "root/usr/share/doc/frit/NOTICES").read_text()
            for words in ["LLVM Exceptions", "Victor Zverovich", "END OF TERMS AND CONDITIONS"]:
                self.assertIn(words, notices)
        self.assertTrue(any(self.folder.glob("root/usr/lib/**/cmake/frit/frit-config.cmake")))
