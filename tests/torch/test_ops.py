"""PyTorch's own samples of its ops, and the Core ATen set."""

import opinfo
import pytest
import torch

pytestmark = pytest.mark.falls_back


def test_every_core_op_has_a_kernel():
    """Those with a composite kernel end in other ops, which the samples below cover."""

    def is_served(op):
        keys = ("PrivateUse1", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
        return any(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in keys)

    names = (name.removeprefix("aten::").partition(".") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    ops = (getattr(getattr(torch.ops.aten, name), overload or "default") for name, _, overload in names)
    missing = {op.name() for op in ops if torch.Tag.core in op.tags and not is_served(op)}
    assert missing <= {"aten::_fft_c2r", "aten::_fft_r2c"}


def test_float32_samples(pytestconfig):
    results = opinfo.run(most_samples=None if pytestconfig.getoption("full") else 2, report=opinfo.print_unless_native)
    assert results["wrong"] + results["error"] == []
    assert len(results["native"]) >= 400


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-13)])
@pytest.mark.parametrize("function", [torch.erfc, torch.erfinv, torch.lgamma, torch.digamma])
def test_special_functions_over_their_range(function, dtype, tolerance):
    sizes = torch.cat([torch.logspace(-30, 6, 999), torch.linspace(0, 12, 999), 1 - torch.logspace(-7, 0, 99)])
    x = torch.cat([sizes, -sizes, torch.tensor([torch.inf, -torch.inf, torch.nan])]).to(dtype)
    # The gamma functions have roots, near which no sum keeps a small relative error.
    floor = tolerance if function in (torch.lgamma, torch.digamma) else torch.finfo(dtype).tiny
    expected = function(x.double()).to(dtype)
    torch.testing.assert_close(function(x.frit()).cpu(), expected, rtol=tolerance, atol=floor, equal_nan=True)
