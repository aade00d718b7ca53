#!/usr/bin/env python3
"""Rewrites pytorch_values.inc: what PyTorch gives for each case of composites_test.cpp.

Inputs come from a formula, and a result is kept as its shape and a few weighted sums of all its elements, so
a case takes one row. A case's arguments are lists of integers, which the C++ function of that name reads in
the same order as the function here.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

Sizes = list[int]
Case = tuple[str, list[Sizes], Any]


def sample(shape: Sizes, seed: int) -> Any:
    """The twin of `sample` in samples.cpp."""
    i = torch.arange(math.prod(shape))
    return (((7 * i * i + (31 + 2 * seed) * i + 17 * seed) % 251 - 125).double() / 64).reshape(shape)


def fingerprint(result: Any) -> list[float]:
    values = result.detach().double().flatten()
    i = torch.arange(len(values), dtype=torch.float64)
    return [float((values * torch.cos(i * frequency + 1)).sum()) for frequency in (0.7, 2.3)]


def with_gradients(name: str, arguments: list[Sizes], result: Any, **inputs: Any) -> Iterator[Case]:
    yield name, arguments, result
    gradients = torch.autograd.grad(result, list(inputs.values()), sample(list(result.shape), 3))
    for suffix, gradient in zip(inputs, gradients, strict=True):
        yield f"{name}_{suffix}", arguments, gradient


def activations() -> Iterator[Case]:
    functions: dict[str, Callable[[Any], Any]] = {
        "relu": functional.relu,
        "leaky_relu": lambda x: functional.leaky_relu(x, 0.2),
        "elu": lambda x: functional.elu(x, 1.5),
        "sigmoid": torch.sigmoid,
        "log_sigmoid": functional.logsigmoid,
        "silu": functional.silu,
        "softplus": functional.softplus,
        "mish": functional.mish,
        "hard_sigmoid": functional.hardsigmoid,
        "hard_swish": functional.hardswish,
        "gelu": functional.gelu,
        "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    }
    for name, function in functions.items():
        yield name, [[3, 23]], function(sample([3, 23], 0) * 4)


def normalisations() -> Iterator[Case]:
    shape = [3, 4, 11]
    x = sample(shape, 0)
    for axis in (-1, 1):
        yield "softmax", [shape, [axis]], torch.softmax(x * 64, axis)
        yield "log_softmax", [shape, [axis]], torch.log_softmax(x * 64, axis)
    for tail in ([11], [4, 11]):
        yield (
            "layer_norm",
            [shape, tail],
            functional.layer_norm(x, tail, sample(tail, 1), sample(tail, 2), 0.01),
        )
        yield "rms_norm", [shape, tail], functional.rms_norm(x, tail, sample(tail, 1), 0.01)
    yield "variance", [shape, [0, 2], [1]], torch.var(x, [0, 2], correction=1)
    for image, training in (([5, 3], 1), ([2, 3, 4, 5], 1), ([2, 3, 7], 0)):
        mean, variance, weight, bias = (sample([3], seed) for seed in (1, 2, 3, 4))
        variance = variance.abs()
        y = functional.batch_norm(sample(image, 0), mean, variance, weight, bias, bool(training), 0.25, 0.01)
        yield "batch_norm", [image, [training]], torch.cat([y.flatten(), mean, variance])


def products() -> Iterator[Case]:
    for a, b in (
        ([5], [5]),
        ([5], [2, 5, 3]),
        ([2, 3, 5], [5]),
        ([7, 5], [5, 9]),
        ([2, 1, 3, 5], [4, 5, 2]),
    ):
        yield "matmul", [a, b], sample(a, 0) @ sample(b, 1)
    for x in ([6], [2, 3, 6]):
        yield "linear", [x, [5, 6]], functional.linear(sample(x, 0), sample([5, 6], 1), sample([5], 2))

    # The third list is: causal, and a mask that is absent, boolean or additive.
    for query, key, (causal, mask_kind) in (
        ([5, 8], [7, 8], (0, 0)),
        ([2, 3, 5, 4], [2, 3, 5, 4], (1, 0)),
        ([3, 2, 4], [3, 6, 4], (1, 2)),
        ([2, 6, 3, 4], [2, 2, 5, 4], (0, 1)),
        ([2, 4, 5, 4], [2, 1, 3, 4], (1, 0)),
    ):
        mask_shape = [*query[-3:-1], key[-2]]
        mask = sample(mask_shape, 3) if mask_kind == 2 else torch.zeros(mask_shape, dtype=torch.float64)
        if mask_kind == 1:
            mask[sample(mask_shape, 3) <= 1] = -math.inf
        if causal:
            mask += torch.full(mask_shape, -math.inf).triu(key[-2] - query[-2] + 1)
        operands = sample(query, 0), sample(key, 1), sample([*key[:-1], 3], 2)
        y = functional.scaled_dot_product_attention(*operands, mask, enable_gqa=len(query) > 2)
        yield "attention", [query, key, [causal, mask_kind]], y


def convolutions() -> Iterator[Case]:
    # Image, weight, stride, padding, dilation, groups.
    for arguments in (
        [[2, 3, 11], [4, 3, 3], [1], [0], [1], [1]],
        [[1, 4, 17], [6, 2, 4], [4], [3], [2], [2]],
        [[2, 3, 7, 9], [4, 3, 3, 3], [1], [1], [1], [1]],
        [[2, 4, 9, 8], [6, 2, 3, 2], [2, 3], [1, 2], [1, 2], [2]],
        [[2, 4, 9, 10], [5, 4, 3, 3], [2], [1], [1], [1]],
        [[1, 3, 6, 6], [3, 1, 3, 3], [2], [1], [1], [3]],
        [[2, 5, 5, 4], [3, 5, 1, 1], [2], [0], [1], [1]],
        [[1, 1, 1, 1], [1, 1, 1, 1], [1], [2], [1], [1]],
        [[2, 2, 4, 5, 4], [4, 2, 2, 3, 2], [1], [0, 1, 0], [1], [1]],
        [[3, 6, 5, 4, 6], [6, 3, 3, 2, 3], [2, 1, 1], [1], [1, 2, 1], [2]],
    ):
        image, weight, stride, padding, dilation, (groups,) = arguments
        x, w = sample(image, 0).requires_grad_(), sample(weight, 1).requires_grad_()
        convolve = getattr(functional, f"conv{len(image) - 2}d")
        y = convolve(x, w, sample(weight[:1], 2), stride, padding, dilation, groups)
        yield from with_gradients("convolution", arguments, y, backward_input=x, backward_weight=w)

    # The same, and then output padding.
    for arguments in (
        [[2, 4, 5], [4, 3, 3], [3], [1], [2], [2], [2]],
        [[1, 2, 4, 3], [2, 3, 4, 2], [2, 1], [1, 0], [1, 3], [1], [1, 2]],
        [[2, 4, 2, 3, 2], [4, 2, 2, 2, 3], [2, 1, 1], [0], [1], [2], [0]],
    ):
        image, weight, stride, padding, dilation, (groups,), extra = arguments
        convolve = getattr(functional, f"conv_transpose{len(image) - 2}d")
        bias = sample([weight[1] * groups], 2)
        y = convolve(sample(image, 0), sample(weight, 1), bias, stride, padding, extra, groups, dilation)
        yield "transposed_convolution", arguments, y


def pools() -> Iterator[Case]:
    # Image, kernel, stride, padding, dilation (for the maximum), and then ceil_mode and count_padding.
    for arguments in (
        [[2, 3, 11], [3], [2], [1], [2], [0, 0]],
        [[2, 2, 8, 7], [2], [], [0], [1], [0, 1]],
        [[1, 3, 8, 9], [3, 2], [2, 3], [1, 1], [1], [1, 1]],
        [[1, 2, 6, 7], [3], [2], [1], [1], [1, 0]],
        [[2, 2, 5, 4, 6], [2, 3, 2], [1, 2, 2], [1, 1, 0], [2, 1, 1], [0, 1]],
    ):
        image, kernel, stride, padding, dilation, (ceil_mode, count_padding) = arguments
        x = sample(image, 0).requires_grad_()
        max_pool, avg_pool = (getattr(functional, f"{kind}_pool{len(image) - 2}d") for kind in ("max", "avg"))
        window = (kernel, stride or kernel, padding)
        y, indices = max_pool(x, *window, dilation, ceil_mode=bool(ceil_mode), return_indices=True)
        yield from with_gradients("max_pool", arguments, y, backward=x)
        yield "max_pool_indices", arguments, indices
        y = avg_pool(x, *window, bool(ceil_mode), bool(count_padding))
        yield from with_gradients("average_pool", arguments, y, backward=x)


def resamplings() -> Iterator[Case]:
    # Image, sizes, and then the `Interpolation` and align_corners.
    for image, sizes, (mode, align) in (
        ([2, 2, 5], [13], (0, 0)),
        ([1, 2, 7, 4], [3, 8], (0, 0)),
        ([2, 2, 9], [4], (1, 0)),
        ([1, 2, 4, 5], [7, 1], (1, 1)),
        ([1, 2, 3, 1, 4], [5, 2, 9], (1, 0)),
        ([1, 2, 4, 6], [9, 5], (2, 0)),
        ([1, 2, 4, 6], [9, 5], (2, 1)),
    ):
        name = ("nearest", ("linear", "bilinear", "trilinear")[len(sizes) - 1], "bicubic")[mode]
        y = functional.interpolate(
            sample(image, 0), sizes, mode=name, align_corners=bool(align) if mode else None
        )
        yield "interpolate", [image, sizes, [mode, align]], y
    for mode, name in enumerate(("reflect", "replicate", "circular")):
        yield (
            "pad",
            [[2, 4, 5], [3, 1], [0, 4], [mode]],
            functional.pad(sample([2, 4, 5], 0), (1, 4, 3, 0), name),
        )


def braces(values: Any) -> str:
    return "{" + ",".join(braces(v) if isinstance(v, list) else f"{v:.14g}" for v in values) + "}"


def main() -> None:
    rows = [f"// Written by pytorch_values.py with PyTorch {torch.__version__.split('+')[0]}."]
    for family in (activations, normalisations, products, convolutions, pools, resamplings):
        for name, arguments, result in family():
            rows.append(
                f'{{"{name}", {braces(arguments)}, {braces(result.shape)}, {braces(fingerprint(result))}}},'
            )
    Path(__file__).with_suffix(".inc").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
