"""Generators. Frit's draws are not the CPU's, so these check distributions and repeatability."""

import math

import pytest
import torch
from torch.utils.checkpoint import checkpoint

COUNT = 40000


def test_a_seed_or_a_state_repeats_the_draws():
    def draw():
        return torch.randn(5, device="frit").tolist()

    torch.manual_seed(1)
    first, state, second = draw(), torch.frit.get_rng_state(), draw()
    assert first != second
    torch.frit.set_rng_state(state)
    assert draw() == second
    torch.frit.manual_seed(1)
    assert draw() == first


def test_a_generator_is_apart_from_the_default():
    generator = torch.Generator("frit").manual_seed(7)
    state = torch.frit.get_rng_state()
    first = torch.rand(5, device="frit", generator=generator)
    assert torch.equal(torch.frit.get_rng_state(), state)
    assert torch.equal(torch.rand(5, device="frit", generator=generator.manual_seed(7)), first)
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(5, device="frit", generator=torch.Generator())


DRAWS = {
    "uniform": lambda x: x.uniform_(2, 5),
    "normal": lambda x: x.normal_(1, 3),
    "normal around tensors": lambda x: torch.normal(x, x * 2),
    "truncated normal": lambda x: torch.nn.init.trunc_normal_(x, a=-1, b=2),
    "log normal": lambda x: x.log_normal_(0, 0.5),
    "exponential": lambda x: x.exponential_(2),
    "geometric": lambda x: x.geometric_(0.3),
    "cauchy": lambda x: x.cauchy_(1, 2),
    "bernoulli": lambda x: torch.bernoulli(x * 0.2),
    "integers": lambda x: torch.randint_like(x, -3, 9),
    "permutation": lambda x: torch.randperm(COUNT, device=x.device)[: COUNT // 2],
    "dropout": lambda x: torch.nn.functional.dropout(x, 0.25),
    "one category": lambda x: torch.multinomial(x[:, None] * x.new_tensor([1, 0, 3, 4]), 1),
    "categories": lambda x: torch.multinomial(x.new_tensor([1, 0, 3, 4]), COUNT, replacement=True),
    "distinct categories": lambda x: torch.multinomial(x[:, None] * x.new_tensor([1, 2, 3, 9]), 2)[:, 1],
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_distribution_is_the_cpus(name):
    """The Kolmogorov-Smirnov test, at a level of one in a million."""
    ours, theirs = (
        DRAWS[name](torch.ones(COUNT, device=device)).cpu().flatten() for device in ("frit", "cpu")
    )
    points = torch.cat([ours, theirs]) + 1e-5
    shares = [torch.searchsorted(x.sort().values, points, right=True) / len(x) for x in (ours, theirs)]
    assert (shares[0] - shares[1]).abs().max() < math.sqrt(math.log(2e6) / len(ours))


def test_a_checkpoint_draws_its_mask_again():
    x = torch.ones(1000, device="frit", requires_grad=True)
    y = checkpoint(torch.nn.functional.dropout, x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, y)
