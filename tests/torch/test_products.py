"""Products that PyTorch's own samples leave out. The inputs are small integers, so the sums are exact."""

import random

import pytest
import torch
from helpers import assert_as_on_cpu
from torch.nn import functional


def integers(*shape):
    return torch.randint(-4, 5, shape).float()


@pytest.mark.parametrize("seed", range(16))
def test_a_transposed_convolution_with_long_strides(seed):
    draw = random.Random(seed)
    rank = 1 + seed % 3
    strides = [draw.randint(3, 24 // rank) for _ in range(rank)]
    kernel = [draw.randint(stride - (seed % 5 == 0), 3 * stride) for stride in strides]
    options = {
        "stride": strides,
        "padding": [draw.randint(0, size // 2) for size in kernel],
        "output_padding": [draw.randrange(stride) for stride in strides],
        "groups": draw.choice([1, 2]),
    }
    transposed = getattr(functional, f"conv_transpose{rank}d")
    image, weight = integers(2, 6, *[draw.randint(2, 5) for _ in range(rank)]), integers(6, 2, *kernel)
    assert_as_on_cpu(lambda x, w: transposed(x, w, **options), image, weight, tolerance=0)


def test_the_phases_of_a_long_stride_share_a_product():
    x, weight = integers(1, 6, 9).frit(), integers(6, 1, 64).frit()
    before = torch.frit.stats()["ops"]
    functional.conv_transpose1d(x, weight, stride=32).cpu()
    assert torch.frit.stats()["ops"] - before < 8


@pytest.mark.parametrize("transposes", [False, True])
def test_a_product_of_bytes(transposes):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in [(37, 301), (301, 50)])
    assert_as_on_cpu(torch._int_mm, a, b.T.contiguous().T if transposes else b)
