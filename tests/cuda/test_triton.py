"""The simulator must run another compiler's code, or its reading of tensor cores would only be Frit's."""

import ctypes
import os

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

ROWS, COLUMNS, DEPTH = 64, 128, 256
TYPES = {
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float32: "fp32",
    torch.int8: "i8",
    torch.int32: "i32",
}


@triton.jit
def multiply(
    a, b, c, a_row: tl.constexpr, a_deep: tl.constexpr, b_deep: tl.constexpr, b_column: tl.constexpr
):
    rows = tl.arange(0, 64)[:, None]
    columns = tl.program_id(0) * 64 + tl.arange(0, 64)[None, :]
    deep = tl.arange(0, 64)
    sums = tl.zeros((64, 64), c.dtype.element_ty)
    for first in range(0, 256, 64):
        left = tl.load(a + rows * a_row + (first + deep[None, :]) * a_deep)
        right = tl.load(b + (first + deep[:, None]) * b_deep + columns * b_column)
        sums = tl.dot(left, right, sums, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * 128 + columns, sums)


def compile_for(a, b, c):
    strides = dict(zip(multiply.arg_names[3:], a.stride() + b.stride(), strict=True))
    pointers = {name: "*" + TYPES[x.dtype] for name, x in zip("abc", (a, b, c), strict=True)}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(3)}
    source = triton.compiler.ASTSource(
        multiply, pointers | dict.fromkeys(strides, "constexpr"), strides, aligned
    )
    return triton.compile(source, GPUTarget("cuda", 80, 32), {"num_warps": 4, "num_stages": 2})


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL(os.environ["FRIT_SIMULATOR"] + "/libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", 0))
        self.stream = self.make("cuStreamCreate", 0)

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            message = ctypes.c_char_p()
            self.library.cuGetErrorString(status, ctypes.byref(message))
            pytest.fail(f"{name}: {message.value.decode()}")

    def make(self, name, *arguments):
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def run(self, kernel, blocks, tensors):
        """On pinned copies of the tensors, of which it writes the last."""
        module = self.make("cuModuleLoadDataEx", kernel.asm["ptx"].encode(), 0, None, None)
        function = self.make("cuModuleGetFunction", module, kernel.name.encode())
        addresses = [self.make("cuMemAllocHost_v2", ctypes.c_size_t(x.nbytes)) for x in tensors]
        for address, x in zip(addresses, tensors, strict=True):
            ctypes.memmove(address, x.data_ptr(), x.nbytes)
        # Triton adds parameters for scratch memory, which this kernel does not use.
        parameters = [*addresses, ctypes.c_void_p(), ctypes.c_void_p()]
        places = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
        shared = kernel.metadata.shared
        self.call("cuLaunchKernel", function, blocks, 1, 1, 128, 1, 1, shared, self.stream, places, None)
        self.call("cuStreamSynchronize", self.stream)
        ctypes.memmove(tensors[-1].data_ptr(), addresses[-1], tensors[-1].nbytes)


@pytest.mark.parametrize(
    ("dtype", "a_by_columns", "b_by_columns", "instructions"),
    [
        (torch.bfloat16, False, False, ["m16n8k16.row.col.f32.bf16", ".trans"]),
        (torch.float16, True, True, ["m16n8k16.row.col.f32.f16", ".trans"]),
        (torch.int8, False, True, ["m16n8k32.row.col"]),
        (torch.float32, False, True, ["m16n8k8.row.col.f32.tf32"]),
    ],
)
def test_tritons_product_is_right(dtype, a_by_columns, b_by_columns, instructions, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    torch.manual_seed(0)

    def matrix(rows, columns, by_columns):
        x = torch.randint(-9, 10, (rows, columns)).to(dtype)
        return x.T.contiguous().T if by_columns else x

    a, b = matrix(ROWS, DEPTH, a_by_columns), matrix(DEPTH, COLUMNS, b_by_columns)
    c = torch.zeros(ROWS, COLUMNS, dtype=torch.float32 if dtype.is_floating_point else torch.int32)
    kernel = compile_for(a, b, c)
    for instruction in ["mma.sync", "ldmatrix", "cp.async", *instructions]:
        assert instruction in kernel.asm["ptx"]
    Driver().run(kernel, COLUMNS // 64, [a, b, c])
    assert torch.equal(c.double(), a.double() @ b.double())
