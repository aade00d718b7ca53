"""Frit's linker against LLVM's, and that the stand-in's checks can fail.

FRIT_LLVM names the folder of LLVM's programs, and FRIT_STAND_IN that of the stand-in and of `link`.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LLVM = Path(os.environ["FRIT_LLVM"])
STAND_IN = Path(os.environ["FRIT_STAND_IN"])

MODULE = """
target triple = "amdgcn-amd-amdhsa"
@shared = internal addrspace(3) global [128 x i32] undef
@table = private addrspace(4) constant [4 x i32] [i32 3, i32 1, i32 4, i32 1]
declare i32 @outside(i32)
define internal i32 @look_up(i32 %index) noinline #0 {
  %place = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %number = load i32, ptr addrspace(4) %place
  ret i32 %number
}
define protected amdgpu_kernel void @test(ptr addrspace(4) byref([1 x i64]) %words) #0 {
  %data = load ptr addrspace(1), ptr addrspace(4) %words
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %is_first = icmp eq i32 %thread, 0
  %is_first_wave = icmp ult i32 %thread, 64
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %thread
  BODY
  ret void
}
attributes #0 = { norecurse "amdgpu-no-hostcall-ptr" "amdgpu-no-heap-ptr" }
"""
BARRIER = """
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
"""
WRITE = "store i32 %thread, ptr addrspace(3) %own\n"
READ = "%read = load i32, ptr addrspace(3) @shared\n store i32 %read, ptr addrspace(1) %data\n"
PERMUTE = "%taken = call i32 @llvm.amdgcn.ds.bpermute(i32 0, i32 %thread)\n"


def only_if(condition, body):
    return f"br i1 {condition}, label %then, label %after\nthen:\n{body}br label %after\nafter:\n"


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def launch(image):
    """Runs two waves on 4 bytes, and exits with what HIP said. A fault breaks the device for good."""
    hip = ctypes.CDLL(str(STAND_IN / "libamdhip64.so.7"))
    module, function, stream, data = (ctypes.c_void_p() for _ in range(4))
    parameters = ctypes.byref(ctypes.pointer(data))
    status = (
        hip.hipModuleLoadData(ctypes.byref(module), Path(image).read_bytes())
        or hip.hipModuleGetFunction(ctypes.byref(function), module, b"test")
        or hip.hipStreamCreateWithFlags(ctypes.byref(stream), 1)
        or hip.hipMalloc(ctypes.byref(data), ctypes.c_size_t(4))
        or hip.hipModuleLaunchKernel(function, 1, 1, 1, 128, 1, 1, 0, stream, parameters, None)
        or hip.hipStreamSynchronize(stream)
    )
    text = ctypes.c_char_p()
    hip.hipDrvGetErrorString(status, ctypes.byref(text))
    print(text.value.decode() if status else "done")


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def compile(self, body, processor="gfx942", features="+sramecc,-xnack"):
        bitcode, plain, whole = (self.folder / name for name in ("kernel.bc", "plain.o", "kernel.o"))
        run(LLVM / "llvm-as", "-o", bitcode, input=MODULE.replace("BODY", body).encode())
        run(LLVM / "llc", f"-mcpu={processor}", f"-mattr={features}", "-filetype=obj", bitcode, "-o", plain)
        run(LLVM / "llvm-objcopy", f"--add-section=.llvmbc={bitcode}", plain, whole)
        return whole

    def link_with_lld(self, source, *options):
        run(LLVM / "ld.lld", "-shared", *options, source, "-o", self.folder / "lld.so")
        return self.folder / "lld.so"


class Linking(Case):
    def test_code_data_and_symbols_are_llds(self):
        for target in [("gfx942", "+sramecc,-xnack"), ("gfx1100", "")]:
            source = self.compile(
                "%n = call i32 @look_up(i32 %thread)\nstore i32 %n, ptr addrspace(1) %data", *target
            )
            kinds = set(re.findall(rb"R_AMDGPU_(\w+)", run(LLVM / "llvm-readelf", "--relocs", source)))
            self.assertEqual(kinds, {b"REL32_LO", b"REL32_HI", b"REL64"})
            own = self.folder / "own.so"
            own.write_bytes(run(STAND_IN / "link", input=source.read_bytes()))

            listing = subprocess.run([LLVM / "llvm-readelf", "--all", own], capture_output=True, text=True)
            self.assertEqual((listing.returncode, listing.stderr), (0, ""))
            places = re.findall(r"(\.text|\.rodata\S*) +PROGBITS +(\w+)", listing.stdout)
            script = self.folder / "script"
            lines = [f"{name} 0x{address} : {{ *({name}) }}" for name, address in places]
            script.write_text(f"SECTIONS {{ {' '.join(lines)} .dynsym 0x100000 : {{ *(.dynsym) }} }}")
            theirs = self.link_with_lld(source, "--script", script, "--no-check-sections", "-O0")

            dumps = [f"--hex-dump={name}" for name, _ in places]
            for tool in [("llvm-readelf", *dumps), ("llvm-nm", "--dynamic", "--print-size")]:
                self.assertEqual(*(run(LLVM / tool[0], *tool[1:], file) for file in (own, theirs)))

    def test_an_outside_function_is_named(self):
        source = self.compile("%n = call i32 @outside(i32 0)")
        result = subprocess.run([STAND_IN / "link"], input=source.read_bytes(), capture_output=True)
        self.assertEqual(result.stderr, b"a kernel needs the outside symbol outside\n")


class Strictness(Case):
    def outcome(self, image, **settings):
        return run(sys.executable, __file__, image, env=os.environ | settings, text=True)

    def test_kernels(self):
        for body, outcome in [
            (WRITE + BARRIER + READ + PERMUTE, "done"),
            (WRITE + READ, "since the last barrier"),
            (READ, "has not written"),
            (WRITE + "call void @llvm.amdgcn.s.barrier()\n" + READ, "has no fences"),
            (only_if("%is_first_wave", BARRIER), "part of a block"),
            (only_if("%is_first", PERMUTE), "part of a wave"),
            ("store i64 0, ptr addrspace(1) %data", "out of bounds"),
            (
                "store i32 0, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @shared, i32 128)",
                "out of bounds",
            ),
            ("store i64 0, ptr addrspace(3) %own, align 8", "less aligned"),
            ("call void @llvm.amdgcn.s.sleep(i32 1)", "does not model"),
        ]:
            with self.subTest(body):
                self.assertIn(outcome, self.outcome(self.link_with_lld(self.compile(body))))

    def test_images(self):
        self.assertIn("not linked", self.outcome(self.compile("")))
        for target in [("gfx942", "+sramecc,+xnack"), ("gfx942", ""), ("gfx90a", "+sramecc,-xnack")]:
            self.assertIn(
                "not gfx942:sramecc+:xnack-", self.outcome(self.link_with_lld(self.compile("", *target)))
            )
        wide = self.link_with_lld(self.compile("", "gfx1100", "+wavefrontsize64"))
        self.assertIn("another width", self.outcome(wide, FRIT_HIP_TARGET="gfx1100"))

    def test_spills(self):
        body = "%slot = alloca i32, addrspace(5)\nstore volatile i32 0, ptr addrspace(5) %slot"
        image = self.link_with_lld(self.compile(body))
        self.assertIn("spills", self.outcome(image, FRIT_HIP_REFUSES_SPILLS="1"))


if __name__ == "__main__":
    launch(sys.argv[1])
