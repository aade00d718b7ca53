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
    with pytest.raises((IndexError, RuntimeError), match="index 5 is out of range for an axis of size 5"):
        x[torch.arange(1, device="frit"), :, torch.arange(5, 6, device="frit")].cpu()


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("padding", [None, 3])
@pytest.mark.parametrize("has_last", [False, True])
def test_bags_of_any_length(mode, padding, has_last):
    def run(table, indices, offsets):
        options = {"mode": mode, "padding_idx": padding, "include_last_offset": has_last}
        return with_gradient(lambda x: functional.embedding_bag(indices, x, offsets, **options))(table)

    indices = torch.randint(0, 9, (300,))
    indices[:2] = 3
    assert_as_on_cpu(run, torch.randn(9, 37).double(), indices, torch.tensor([0, 0, 2, 3, 3, 290, 300]))


def test_bags_widen_only_the_rows_that_they_pick():
    run_python("""
        import torch, torch_frit
        table = torch.ones(20_000, 64, dtype=torch.bfloat16, device="frit")
        bags = torch.arange(600, device="frit").view(2, 300)
        assert torch.nn.functional.embedding_bag(bags, table, mode="sum").unique().tolist() == [300]
        assert torch.frit.max_memory_allocated() < 1.1 * table.nbytes
    """)


def test_the_first_bag_must_begin_at_the_first_index():
    indices = torch.arange(4, device="frit")
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        functional.embedding_bag(indices, torch.ones(4, 2, device="frit"), indices[1:]).cpu()


@pytest.mark.parametrize("function", [torch.tril_indices, torch.triu_indices])
def test_the_indices_of_triangles(function):
    for arguments in [*itertools.product((0, 1, 4), (0, 1, 6), (-9, -2, 0, 1, 5, 9)), (1500, 1200, -7)]:
        assert torch.equal(function(*arguments, device="frit").cpu(), function(*arguments)), arguments


@pytest.mark.parametrize(("dilation", "stride"), [(1, 1), (1, 2), (2, 3), (3, 2), (1, 5)])
def test_overlapping_patches_are_added(dilation, stride):
    def run(x):
        window = {"kernel_size": (3, 4), "dilation": dilation, "padding": 1, "stride": stride}
        return functional.fold(functional.unfold(x, **window).sin(), x.shape[-2:], **window)

    assert_as_on_cpu(run, torch.randn(2, 3, 11, 14))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-13)])
def test_the_inverse_of_erf_as_far_as_the_dtype_goes(dtype, tolerance):
    gaps = torch.finfo(dtype).eps ** torch.linspace(0, 1, 400, dtype=dtype)
    y = torch.cat([gaps, gaps - 1, torch.tensor([1, -1, 1.5, torch.nan], dtype=dtype)])
    x = y.to("frit").erfinv().cpu()
    torch.testing.assert_close(x, y.double().erfinv().to(dtype), rtol=tolerance, atol=0, equal_nan=True)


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


@pytest.mark.parametrize(("shape", "size"), [((50,), 7), ((9, 45), (4, 7)), ((5, 7, 4), (3, 2, 6))])
def test_the_first_of_equal_elements_wins_an_adaptive_pool(shape, size):
    pool = getattr(functional, f"adaptive_max_pool{len(shape)}d")
    x = torch.randint(0, 3, (2, 3, *shape)).log()
    x[0, 0] = -torch.inf
    x[0, 1].view(-1)[17] = torch.nan
    assert_as_on_cpu(lambda x: pool(x, size, return_indices=True), x)
