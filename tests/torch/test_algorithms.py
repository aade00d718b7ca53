"""Ops whose cost has to follow their result, and the sweep that times them all."""

import itertools

import pytest
import torch
import torch_frit  # noqa: F401
from helpers import assert_as_on_cpu, run_python
from torch.nn import functional

ALL = slice(None)


def with_gradient(function):
    def run(x):
        y = function(x.requires_grad_())
        return y, torch.autograd.grad(y, x, y.detach().cos())

    return run


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
@pytest.mark.parametrize(
    "axes", [each for count in (2, 3) for each in itertools.combinations(range(4), count)]
)
def test_several_indices_on_any_axes(order, axes):
    def run(x, indices):
        view = x.permute(order)[:, 1:]
        key = [ALL] * 4
        for axis, index in zip(axes, indices, strict=False):
            key[axis] = index
        picked = view[tuple(key)]
        view[tuple(key)] = picked + 1
        return picked, x, with_gradient(lambda y: y[tuple(key)])(view.detach())

    indices = [torch.tensor([[0], [-1]]), torch.tensor([2, 0, 1], dtype=torch.int32), torch.tensor([1])]
    assert_as_on_cpu(run, torch.randn(4, 5, 6, 7), indices)


def test_a_cache_is_read_and_written_without_a_copy():
    run_python("""
        import torch, torch_frit
        cache = torch.zeros(8, 4, 512, 32, device="frit")
        rows = torch.arange(8, device="frit")
        torch.frit.synchronize()
        cache[rows, :, rows * 60] = torch.ones(8, 4, 32, device="frit")
        assert cache[rows, :, rows * 60].sum().item() == 8 * 4 * 32
        assert torch.frit.max_memory_allocated() < 1.1 * cache.nbytes
    """)


def test_an_index_beyond_its_own_axis_is_not_taken_for_another():
    x = torch.zeros(3, 4, 5, device="frit")
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        x[torch.arange(1, device="frit"), :, torch.arange(5, 6, device="frit")].cpu()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
@pytest.mark.parametrize("spread", [1, 10**6])
def test_unique_integers(dtype, spread):
    x = (torch.randint(-40, 40, (20, 30)) * spread).to(dtype)
    assert_as_on_cpu(lambda x: x.unique(return_inverse=True, return_counts=True), x)


def test_unique_of_the_extreme_integers():
    assert_as_on_cpu(torch.unique, torch.tensor([2**63 - 1, -(2**63), 0, 0]))


def test_ranks_of_long_rows():
    x = torch.randn(3, 501)
    x[1, ::7] = torch.nan
    assert_as_on_cpu(lambda x: (x.median(1)[0], x.nanmedian(1), x.kthvalue(17), x[0].median()), x)


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("amounts", [(2, 3, 1, 0), (-2, 4, 3, -1), (0, 0, 0, 0)])
def test_edges_are_padded_and_cropped(mode, amounts):
    assert_as_on_cpu(with_gradient(lambda x: functional.pad(x, amounts, mode)), torch.randn(2, 3, 6, 9))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: functional.interpolate(x[0], scale_factor=1.7, mode="linear"),
        lambda x: functional.interpolate(x[0], size=1234, mode="nearest-exact"),
        lambda x: functional.interpolate(x, size=(2, 301), mode="bicubic", antialias=True),
        lambda x: functional.interpolate(x, scale_factor=(1, 0.13), mode="bilinear", antialias=True),
        lambda x: functional.adaptive_avg_pool2d(x, (2, 7)),
        lambda x: functional.adaptive_avg_pool2d(x, (5, 30)),
        lambda x: functional.adaptive_max_pool2d(x, (2, 7)),
        lambda x: functional.avg_pool1d(x[0], 700, 300, 20),
    ],
)
def test_resampling_long_lines(function):
    assert_as_on_cpu(with_gradient(function), torch.randn(1, 2, 3, 3000), tolerance=1e-3)


def test_the_sweep_reaches_every_native_op():
    printed = run_python("""
        import sys
        sys.path.append("../../bench")
        import sweep_system, torch_frit
        print(sweep_system.uncovered(), sweep_system.fallback_counts())
    """)
    assert printed.splitlines()[-1] == "set() {}"


@pytest.mark.parametrize("length", [0, 1, 2, 3, 6, 7, 100, 257])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_running_log_sum_exp_keeps_prefixes_far_below_the_rest(length, axis):
    x = torch.randn(length, 3) + 200 * torch.arange(length)[:, None] * torch.tensor([1, 0, -1])
    x[: length // 2, 1] = -torch.inf
    assert_as_on_cpu(lambda x: x.logcumsumexp(axis), x.transpose(0, axis))
