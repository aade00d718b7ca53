"""PyTorch's own samples of its ops, and the Core ATen set."""

import opinfo
import pytest
import torch

pytestmark = pytest.mark.falls_back

FOURIER = {"aten::_fft_c2c", "aten::_fft_c2r", "aten::_fft_r2c"}


def core_ops():
    names = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    parts = (name.removeprefix("aten::").partition(".") for name in names)
    ops = (getattr(getattr(torch.ops.aten, name), overload or "default") for name, _, overload in parts)
    return {op.name() for op in ops if torch.Tag.core in op.tags}


def test_every_core_op_has_a_kernel():
    """Those with a composite kernel end in other ops, which the samples below cover."""

    def is_served(name):
        keys = ("PrivateUse1", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
        return any(torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in keys)

    copies = {"aten::copy", "aten::select_scatter", "aten::slice_scatter"}  # These end in `copy_`.
    assert {name for name in core_ops() if not is_served(name)} <= FOURIER | copies


def test_float32_samples(pytestconfig):
    fallen = set()

    def report(name, verdict, reason):
        opinfo.print_unless_native(name, verdict, reason)
        if verdict == "fallback" and not name.startswith("fft.") and name != "chalf":
            fallen.update(op.partition(".")[0].rstrip("_") for op in reason.split())

    results = opinfo.run(most_samples=None if pytestconfig.getoption("full") else 2, report=report)
    assert results["wrong"] + results["error"] == []
    assert len(results["native"]) >= 505
    assert fallen & {name.partition(".")[0] for name in core_ops()} <= FOURIER


# The entries of arithmetic, reductions and products.
NATIVE_ON_COMPLEX = """
    __radd__ __rdiv__ __rmatmul__ __rmul__ __rpow__ __rsub__ abs add addbmm addcdiv addcmul addmm addmv addr
    all angle any baddbmm bmm conj conj_physical cos count_nonzero cross cumprod cumsum div.no_rounding_mode
    dot einsum eq exp inner isnan kron lerp linalg.cross linalg.multi_dot linalg.vecdot linalg.vector_norm
    log logsumexp matmul mean mm mul mv ne neg nn.functional.linear outer pow prod reciprocal rsqrt rsub sgn
    sin sqrt square std std_mean sub sum tanh tensordot trace true_divide var var_mean vdot
"""


def test_complex64_samples(pytestconfig):
    is_full, native = pytestconfig.getoption("full"), set(NATIVE_ON_COMPLEX.split())
    names = () if is_full else {entry.name for entry in opinfo.op_db if opinfo.name_of(entry) in native}
    results = opinfo.run("plain", torch.complex64, None if is_full else 2, names, opinfo.print_unless_native)
    assert results["wrong"] + results["error"] == []
    assert native - set(results["native"]) == set()


VARIANTS = [(mode, torch.float32) for mode in opinfo.MODES if mode != "plain"]
VARIANTS += [
    ("plain", dtype) for dtype in (torch.float64, torch.bfloat16, torch.int64, torch.uint8, torch.bool)
]
VARIANTS += [("gradients", torch.complex64)]


@pytest.mark.parametrize(("mode", "dtype"), VARIANTS, ids=str)
def test_other_calls_and_dtypes(pytestconfig, mode, dtype):
    """Without --full, each variant takes its own share of the entries."""
    is_full = pytestconfig.getoption("full")
    share = [entry.name for entry in opinfo.op_db[VARIANTS.index((mode, dtype)) :: 3 * len(VARIANTS)]]
    results = opinfo.run(
        mode, dtype, None if is_full else 1, () if is_full else share, opinfo.print_unless_native
    )
    assert results["wrong"] + results["error"] == []
    assert results["native"]


def digamma_by_recurrence(x):
    """Torch's own loses half of its digits just above a pole."""
    shifted = torch.digamma(x + 13) - (x[:, None] + torch.arange(13)).reciprocal().sum(1)
    return torch.where((x < 0) & (x > -13) & (x != x.round()), shifted, torch.digamma(x))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-13)])
@pytest.mark.parametrize("function", [torch.erfc, torch.erfinv, torch.lgamma, torch.digamma])
def test_special_functions_over_their_range(function, dtype, tolerance):
    sizes = torch.cat(
        [torch.logspace(-30, 6, 999), torch.linspace(0, 12, 999), 1 - torch.logspace(-7, 0, 99)]
    )
    x = torch.cat([sizes, -sizes, torch.tensor([torch.inf, -torch.inf, torch.nan])]).to(dtype)
    # The gamma functions have roots, near which no sum keeps a small relative error.
    floor = tolerance if function in (torch.lgamma, torch.digamma) else torch.finfo(dtype).tiny
    expected = (digamma_by_recurrence if function is torch.digamma else function)(x.double()).to(dtype)
    torch.testing.assert_close(function(x.frit()).cpu(), expected, rtol=tolerance, atol=floor, equal_nan=True)
