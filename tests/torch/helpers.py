import copy
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map


def moved(values, device):
    """Copies the tensors and modules in a nest of containers."""

    def move(value):
        if isinstance(value, torch.nn.Module):
            return copy.deepcopy(value).to(device)
        if isinstance(value, torch.Tensor):
            return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
        return value

    return tree_map(move, values)


def strides_of(tensor):
    """Those that matter: of the axes that have more than one element, if the tensor has any."""
    return [
        stride
        for stride, size in zip(tensor.stride(), tensor.shape, strict=True)
        if size > 1 and tensor.numel()
    ]


def assert_as_on_cpu(function, *arguments, tolerance=1e-5, strides=False):
    """Calls `function` on both devices, with copies of the arguments, and compares what it returns."""
    expected = tree_leaves(function(*moved(arguments, "cpu")))
    actual = tree_leaves(function(*moved(arguments, "frit")))
    assert expected, "there is nothing to compare"
    for got, wanted in zip(actual, expected, strict=True):
        if not isinstance(wanted, torch.Tensor):
            assert got == wanted
            continue
        assert got.device.type == "frit"
        allowed = tolerance if wanted.is_floating_point() or wanted.is_complex() else 0
        torch.testing.assert_close(got.cpu(), wanted, rtol=allowed, atol=allowed, equal_nan=True)
        assert not strides or got.stride() == wanted.stride()


def growth_of_counters(function):
    torch.frit.synchronize()
    before = torch.frit.stats()
    function()
    torch.frit.synchronize()
    return {name: count - before[name] for name, count in torch.frit.stats().items()}


def backlog(products=300):
    """A 0-d tensor that is 1."""
    x = torch.ones(512, 512, device="frit")
    weight = x / 512
    for _ in range(products):
        x = x @ weight
    return x[0, 0].long()


def run_python(program, timeout=900, **environment):
    """Runs a program in a process of its own, beside these tests, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        env=os.environ | environment,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
