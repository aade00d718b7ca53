"""Complex numbers, and what the fallback shares. test_ops.py has torch's own samples."""

import itertools

import pytest
import torch
from helpers import assert_as_on_cpu, growth_of_counters

on_the_cpu_back_end = pytest.mark.skipif(
    not torch.frit.get_device_name().startswith("cpu"), reason="it copies"
)


def numbers(*shape, dtype=torch.cfloat):
    return torch.randn(shape, dtype=dtype)


def rotate(x, angles):
    """As in Llama's own code."""
    turns = torch.polar(torch.ones_like(angles), angles)
    pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * turns[:, None]).flatten(3).type_as(x)


def test_a_rotary_embedding_and_its_gradient():
    def program(x, angles):
        y = rotate(x, angles)
        return y, torch.autograd.grad((y * y.flip(-1)).sum(), [x, angles])

    x, angles = torch.randn(2, 5, 3, 8), torch.randn(5, 4)
    assert_as_on_cpu(program, x.requires_grad_(), angles.requires_grad_())
    x, angles = x.detach().frit(), angles.detach().frit()
    assert growth_of_counters(lambda: rotate(x, angles).cpu())["kernels_launched"] <= 4


def test_promotion_follows_the_cpu():
    operands = [
        numbers(3),
        numbers(dtype=torch.cdouble),
        torch.randn(3).double(),
        torch.randn(3),
        torch.arange(3),
        2j,
        0.5,
    ]
    for a, b in itertools.product(operands, repeat=2):
        if isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor):
            assert_as_on_cpu(lambda a, b: (a * b, a - b, a == b), a, b)


def test_views_conjugates_and_writes():
    def program(z, w):
        z[1].conj().mul_(w[0])
        z[:, 0] = w[:, 1].conj()
        z.imag[2] += z.conj().imag[0]
        z.conj_physical_()
        out = torch.mul(z.t(), 1j, out=z.new_empty(0))
        return (
            z,
            out,
            z.mH @ w,
            z.to(torch.cdouble),
            z.bool(),
            z.real.cfloat(),
            z[0, 0].conj().cpu().item() == z[0, 0].conj().item(),
        )

    assert_as_on_cpu(program, numbers(3, 4), numbers(3, 4), strides=True)


@pytest.mark.parametrize(
    "function", [torch.abs, torch.sqrt, torch.log, torch.sgn, torch.reciprocal, lambda z: z / z.flip(0)]
)
def test_no_square_overflows(function):
    sizes = torch.tensor([1e-30, 1e-3, 0.9999, 1e30])
    z = torch.polar(*torch.meshgrid(sizes, torch.linspace(-3.1, 3.1, 9), indexing="ij")).t().contiguous()
    torch.testing.assert_close(
        function(z.frit()).cpu(), function(z.cdouble()).to(function(z).dtype), atol=0, rtol=1e-5
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda z: z @ z.real,
        lambda z: z.real.add_(z),
        lambda z: z.real.clone().fill_(1j),
        lambda z: z.div(z, rounding_mode="floor"),
        lambda z: z > z,
    ],
)
def test_a_bad_call_gets_the_error_of_the_cpu(call):
    with pytest.raises(RuntimeError) as expected:
        call(numbers(2, 2))
    with pytest.raises(expected.type) as actual:
        call(numbers(2, 2).frit())
    assert str(actual.value) == str(expected.value)


@on_the_cpu_back_end
@pytest.mark.falls_back
@pytest.mark.filterwarnings("ignore:frit")
def test_the_fallback_copies_nothing():
    x, matrix = torch.randn(64, 64).frit(), torch.randn(64, 64).frit()
    torch.frit.synchronize()
    allocations = torch.frit.memory_stats()["num_allocs"]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as run:
        results = torch.fft.fft(x), torch.linalg.qr(matrix), x.t()[::2].i0_()
    assert torch.frit.memory_stats()["num_allocs"] == allocations + 2, "only the factors are new"
    assert "aten::_copy_from" not in {event.name for event in run.events()}
    torch.testing.assert_close((results[1].Q @ results[1].R).cpu(), matrix.cpu())


@pytest.mark.falls_back
@pytest.mark.filterwarnings("ignore:frit")
def test_the_fallback_leaves_no_stale_weight_and_reports_a_failed_input():
    def program(x, weight):
        before = [x @ weight for _ in range(5)]
        weight.i0_()
        # The kernel of the last leaves a conjugation pending in its `out`.
        square = torch.complex(x[:, :8], x[:, 8:16]) + 4 * torch.eye(8, device=x.device)
        solved = torch.linalg.lu_solve(*torch.linalg.lu_factor(square), square.flip(0), left=False)
        return before, x @ weight, torch.fft.rfft(x).resize_(3), solved

    assert_as_on_cpu(program, torch.randn(8, 64), torch.rand(64, 64), tolerance=1e-4)
    x = torch.arange(4.0, device="frit")
    with pytest.raises(RuntimeError, match="out of range"):
        torch.fft.fft(x[(x * 3).long()])
