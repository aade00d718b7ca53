"""Reductions, norms, scans, scatters and half products on hard inputs, against float64.

Frit may have four times the error of the CPU device, or a few ULP where that is exact.
"""

import pytest
import torch
from helpers import moved
from torch.nn import functional
from torch.utils._pytree import tree_leaves

FEW_ULP = 4
TERMS = 1_000_000

INPUTS = {
    "large offset": lambda: torch.randn(TERMS, dtype=torch.float64) * 0.01 + 1000.3,
    "equal terms": lambda: torch.full((TERMS,), 200.3, dtype=torch.float64),
    "positive terms": lambda: torch.rand(TERMS, dtype=torch.float64),
    "few distinct terms": lambda: torch.randint(1, 4, (TERMS,)).double() * 0.1,
}


def image(x):
    return x.view(2, 8, 250, 250)


def in_order(function):
    """The CPU's threads would add in any order, and so have another error in each run."""

    def run(x):
        torch.use_deterministic_algorithms(x.is_cpu)
        try:
            return function(x)
        finally:
            torch.use_deterministic_algorithms(False)

    return run


def slots(x, count=7):
    return (torch.arange(x.size(0)) % count).to(x.device)


def near_one(x):
    return (1 + x.cpu().double() * (1e-5 / x.max().item())).to(x)


def gradient(function):
    def differentiated(x):
        x = x.detach().requires_grad_()
        y = function(x)
        weights = torch.rand(y.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
        return torch.autograd.grad(y, x, weights.to(y))[0]

    return differentiated


def batch_norm(x):
    mean, variance = x.new_zeros(8), x.new_ones(8)
    return functional.batch_norm(image(x), mean, variance, training=True, momentum=1.0), mean, variance


OPS = {
    "sum": torch.sum,
    "sum of rows": lambda x: x.view(20, -1).sum(1),
    "sum of columns": lambda x: x.view(-1, 20).sum(0),
    "sum of wide columns": lambda x: x.view(500, -1).sum(0),
    "sum of planes": lambda x: image(x).sum((0, 2, 3)),
    "nansum": torch.nansum,
    "mean": torch.mean,
    "mean of columns": lambda x: x.view(-1, 20).mean(0),
    "var": torch.var,
    "std of rows": lambda x: x.view(20, -1).std(1),
    "var_mean of columns": lambda x: torch.var_mean(x.view(-1, 20), 0),
    "norm": torch.linalg.vector_norm,
    "1-norm of columns": lambda x: torch.linalg.vector_norm(x.view(-1, 20), 1, 0),
    "dot": lambda x: x @ x,
    "mv": lambda x: x.view(20, -1) @ x[:50000],
    "logsumexp": lambda x: x.logsumexp(0),
    "softmax": lambda x: x.view(20, -1).softmax(1),
    "log_softmax of columns": lambda x: x.view(-1, 20).log_softmax(0),
    "mse_loss": lambda x: functional.mse_loss(x, torch.zeros_like(x)),
    "nll_loss": lambda x: functional.nll_loss(x.view(-1, 8), slots(x.view(-1, 8))),
    "average pool": lambda x: functional.adaptive_avg_pool2d(image(x), 2),
    "layer_norm": lambda x: functional.layer_norm(x.view(-1, 1000), (1000,)),
    "long layer_norm": lambda x: functional.layer_norm(image(x), (8, 250, 250)),
    "rms_norm": lambda x: functional.rms_norm(x.view(20, -1), (50000,), eps=1e-6),
    "group_norm": lambda x: functional.group_norm(image(x), 4),
    "instance_norm": lambda x: functional.instance_norm(image(x)),
    "batch_norm": batch_norm,
    "layer_norm's gradient": gradient(lambda x: functional.layer_norm(x.view(-1, 1000), (1000,))),
    "batch_norm's gradient": gradient(lambda x: batch_norm(x)[0]),
    "cumsum": lambda x: x.cumsum(0),
    "cumsum of columns": lambda x: x.view(-1, 2000).cumsum(0),
    "logcumsumexp": lambda x: x[:50000].logcumsumexp(0),
    "scatter_add": lambda x: x.new_zeros(7).scatter_add(0, slots(x), x),
    "scatter mean": lambda x: x.new_zeros(7).scatter_reduce(0, slots(x), x, "mean"),
    "index_add": lambda x: x.new_zeros(7, 8).index_add(0, slots(x.view(-1, 8)), x.view(-1, 8), alpha=0.3),
    "index_put": in_order(lambda x: x.new_zeros(7).index_put((slots(x),), x, accumulate=True)),
    "embedding_bag": lambda x: functional.embedding_bag(slots(x[:50000])[None], x.view(-1, 8)),
    "gather's gradient": gradient(lambda x: x[:7].gather(0, slots(x))),
    "index_select's gradient": gradient(lambda x: x[:7].index_select(0, slots(x))),
}
PRODUCTS = {
    "prod": torch.prod,
    "prod of columns": lambda x: x.view(-1, 20).prod(0),
    "cumprod": lambda x: x.cumprod(0),
}
HALF_PRODUCTS = {
    "addmm": lambda a, c: torch.addmm(c, a, a.T, beta=-1.28, alpha=0.01),
    "baddbmm": lambda a, c: torch.baddbmm(c, a[None], a.T[None], beta=-1.28, alpha=0.01),
    "addbmm": lambda a, c: torch.addbmm(c, a[None], a.T[None], beta=-1.28, alpha=0.01),
    "addmv": lambda a, c: torch.addmv(c[0], a, a[0], beta=-1.28, alpha=0.01),
    "addr": lambda a, c: torch.addr(c, a[:, 0], a[:, 1], beta=-0.38, alpha=0.9),
    "linear": lambda a, c: functional.linear(a / 128, a, -c[0]),
    "conv1d": lambda a, c: functional.conv1d(a.T[None] / 128, a[..., None], -c[0]),
}


def in_float64(values):
    return [value.double() for value in values]


def assert_accurate(function, *arguments, beside_cpu=True):
    results = [
        tree_leaves(function(*values))
        for values in (in_float64(arguments), moved(arguments, "cpu"), moved(arguments, "frit"))
    ]
    for truth, of_cpu, of_frit in zip(*results, strict=True):
        assert of_frit.dtype == of_cpu.dtype
        # Where the true value overflows the dtype, both must.
        is_finite = truth.to(of_cpu.dtype).isfinite()
        assert torch.equal(of_frit.cpu().isfinite(), is_finite)
        if not is_finite.any():
            continue
        cpu_error, frit_error = ((x.cpu() - truth)[is_finite].abs().max().item() for x in (of_cpu, of_frit))
        ulp = torch.finfo(of_cpu.dtype).eps * truth[is_finite].abs().max().item()
        # The CPU's own half results may overflow on the way.
        allowed = 4 * cpu_error if beside_cpu and cpu_error < torch.inf else 0
        assert frit_error <= max(allowed, FEW_ULP * ulp)


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("name", OPS)
def test_float32(name, kind):
    assert_accurate(OPS[name], INPUTS[kind]().float())


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name, kind):
    assert_accurate(PRODUCTS[name], near_one(INPUTS[kind]().float()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", OPS)
def test_halves_round_once(name, dtype):
    """The CPU device rounds some of these at each step, so it sets no standard."""
    assert_accurate(OPS[name], INPUTS["positive terms"]().to(dtype) / 8, beside_cpu=False)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", HALF_PRODUCTS)
def test_half_products_round_after_alpha_and_bias(name, dtype):
    """The product overflows f16, and the addend cancels most of it."""
    factors = (torch.rand(24, 300) * 0.25 + 16).to(dtype)
    addend = torch.full((24, 24), 608.0, dtype=dtype)
    assert_accurate(HALF_PRODUCTS[name], factors, addend, beside_cpu=False)


def test_small_cases_with_exact_answers():
    def on_frit(values, dtype):
        return torch.tensor(values, dtype=dtype, device="frit")

    a = on_frit([[256]], torch.float16)
    assert torch.addmm(a, a, a, beta=0, alpha=0.5).item() == 32768
    arguments = (on_frit(values, torch.bfloat16) for values in ([[256, 1]], [[1, 1]], [-256]))
    assert functional.linear(*arguments).item() == 1
    ones = on_frit([1] * 300, torch.bfloat16)
    assert ones.new_zeros(1).scatter_add(0, slots(ones, 1), ones).item() == 300
    assert functional.instance_norm(torch.full((1, 3, 512, 512), 200.3, device="frit")).abs().max() == 0
    assert not on_frit([0] + [1.2] * 16999, torch.float32).cumprod(0).any()
