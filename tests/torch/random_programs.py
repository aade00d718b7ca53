"""Seeded random PyTorch programs, which run on the CPU device and on frit in step.

A program is a list of statements over named tensors: views, in-place writes through them, mixed dtypes,
scalars that the dtype cannot hold, indexing, reductions and gradients. The CPU decides which drawn statements
are valid. Floats start as small whole numbers, and a program ends with its first inexact or large one, which
leaves little room for rounding to explain a difference.

Run this file with a range of seeds to search for longer than the tests do.
"""

import random
import re
import sys

import torch
import torch_frit  # noqa: F401
from helpers import strides_of

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float32", "float64"]
SMALL = [-3, -1, 0, 1, 2, 5, 0.5, -0.25, True]
OUT_OF_RANGE = [-1, -129, 128, 256, 300, -200, 2**31, 2**40]
REDUCTIONS = ["sum", "amax", "amin", "argmax", "any"]
WRITES_OF_A_NUMBER = ["fill_", "add_", "clamp_min_", "clamp_max_"]
STATEMENTS = 30


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.cpu = {"torch": torch, "device": "cpu"}
        self.names = []

    def pick(self, choices):
        return self.random.choice(choices)

    def literal(self, shape, dtype, least=-4, most=4, turned=True):
        values = [self.random.randint(least, most) for _ in range(torch.Size(shape).numel())]
        order = self.random.sample(range(len(shape)), len(shape)) if turned else list(range(len(shape)))
        made = (
            f"torch.tensor({values}, dtype=torch.int64).to(torch.{dtype}).view({[shape[i] for i in order]})"
        )
        return f"{made}.permute({[order.index(i) for i in range(len(shape))]}).to(device)"

    def fresh(self):
        shape = [self.pick([1, 2, 3, 3, 4]) for _ in range(self.random.randint(1, 4))]
        dtype = self.pick(DTYPES)
        tracks = dtype in ("float32", "float64") and self.random.random() < 0.5
        return self.literal(shape, dtype) + ".requires_grad_()" * tracks

    def partner(self, x):
        """A tensor that broadcasts to `x`."""
        fitting = [
            name for name in self.names if self.cpu[name].shape == x.shape[x.dim() - self.cpu[name].dim() :]
        ]
        if fitting and self.random.random() < 0.7:
            return self.pick(fitting)
        return self.literal([self.pick([size, size, 1]) for size in x.shape], self.pick(DTYPES))

    def draw(self):
        """An expression on an earlier tensor, and its kind."""
        name = self.pick(self.names[-6:] if self.random.random() < 0.6 else self.names)
        x = self.cpu[name]
        axis, other_axis = (self.random.randrange(max(x.dim(), 1)) for _ in range(2))
        size = x.size(axis) if x.dim() else 1
        y = self.partner(x)
        small = self.pick(SMALL)
        wide = self.pick(OUT_OF_RANGE) if not x.is_floating_point() else small
        before = ":, " * axis
        index = self.literal([self.random.randint(1, 4)], "int64", 0, max(size - 1, 0))
        signed = self.literal([self.pick([1, 2]), 2], "int64", -size, max(size - 1, 0))
        elements = self.literal(x.shape, "int64", 0, max(size - 1, 0))
        distinct = f"torch.tensor({self.random.sample(range(size), (size + 1) // 2)}, device=device).long()"
        # Detached copies, since the CPU rejects or mangles an input that overlaps what is written.
        source = f"{y}.detach().clone()"
        same = f"{source}.to({name}.dtype).expand_as({name})"
        kinds = {
            "view": [
                f"{name}.transpose({axis}, {other_axis})",
                f"{name}[{before}{self.random.randint(0, 1)}::{self.random.randint(1, 2)}]",
                f"{name}.select({axis}, -1)",
                f"{name}.unsqueeze({axis})",
                f"{name}.flatten()",
                f"{name}.diagonal(0, {axis}, {other_axis})",
                f"{name}.unfold({axis}, 2, 2)",
                f"{name}.detach()",
            ],
            "pointwise": [
                f"{name} {self.pick('+-*')} {y}",
                f"{name} {self.pick('+-*')} {self.pick([small, wide])}",
                f"{name} {self.pick(['<', '>=', '=='])} {y}",
                f"{name} {self.pick('&|^')} {y}",
                f"torch.{self.pick(['maximum', 'minimum'])}({name}, {y})",
                f"torch.add({name}, {y}, alpha={self.pick([small, wide])})",
                f"torch.where({y} > 0, {name}, {small})",
                f"{name}.clamp({min(small, wide)}, {max(small, wide)})",
                f"{name}.clamp(max={wide})",
                f"{name}.masked_fill({y} > 0, {wide})",
                f"{name}.div({self.pick([2, -4])}, rounding_mode='{self.pick(['floor', 'trunc'])}')",
                f"{name}.abs().to(torch.{self.pick(DTYPES)})",
                f"{name}.{self.pick(['neg', 'relu', 'floor', 'sign', 'clone', 'contiguous'])}()",
            ],
            "index": [
                f"{name}[{before}{signed}]",
                f"{name}[{signed}, ..., {self.literal([2], 'int64', -1, 0)}]",
                f"{name}[{y}.expand_as({name}) > 0]",
                f"{name}.index_select({axis}, {index})",
                f"{name}.gather({axis}, {elements})",
                f"{name}.nonzero()",
                f"torch.cat([{name}, {name}.flip({axis})], {other_axis})",
                f"{name}.sort(dim={axis}, stable=True)[{self.random.randint(0, 1)}]",
            ],
            "reduction": [
                f"{name}.{self.pick(REDUCTIONS)}({axis}, {self.pick([True, False])})",
                f"{name}.cumsum({axis})",
                f"{name} @ {name}.transpose(-1, -2)",
            ],
            "write": [
                f"{name}.{self.pick(['add_', 'sub_', 'mul_', 'copy_'])}({source}.abs())",
                f"{name}.{self.pick(WRITES_OF_A_NUMBER)}({self.pick([small, wide])})",
                f"{name}.masked_fill_({source} > 0, {small})",
                f"{name}.index_fill_({axis}, {index}, {small})",
                f"{name}.index_copy_({axis}, {distinct}, {same}.narrow({axis}, 0, {(size + 1) // 2}))",
                f"{name}.scatter_add_({axis}, {elements}, {same})",
                f"{name}.index_put_(({signed},), {same}[0], accumulate=True)",
            ],
            "gradient": [
                f"torch.autograd.grad(({name} * {source}).sum(), {leaf}, retain_graph=True)[0]"
                for leaf in self.leaves()
            ],
        }
        kind = self.pick([kind for kind, forms in kinds.items() if forms])
        return self.pick(kinds[kind]), kind

    def leaves(self):
        return [name for name in self.names if self.cpu[name].is_leaf and self.cpu[name].requires_grad]

    def try_to_add(self, expression, kind):
        """Keeps the statement if the CPU takes it. Returns whether every value is still exact."""
        name = f"t{len(self.lines)}"
        try:
            result = eval(expression, self.cpu)
        except (RuntimeError, IndexError, TypeError):
            if kind == "write":  # It may have written before it failed.
                exec("\n".join(self.lines), self.cpu)
            return True
        self.cpu[name] = result
        self.lines.append(f"{name} = {expression}")
        if result.dim() <= 5 and result.numel() <= 400:
            self.names.append(name)
        # A gradient's layout follows from the many ops of its formulas, some of which depend on the device.
        if kind == "gradient":
            self.cpu[name] = result.contiguous()
            self.lines[-1] += ".contiguous()"
        return is_exact(result)


def is_exact(x):
    """Whether any sum or product of a few such values would be exact in float32."""
    return not x.is_floating_point() or bool(((x.double() * 16).frac() == 0).all() and (x.abs() <= 256).all())


def draw_program(seed):
    program = Program(seed)
    for _ in range(3):
        program.try_to_add(program.fresh(), "fresh")
    for _ in range(10 * STATEMENTS):
        is_fresh = program.random.random() < 0.05
        if len(program.lines) == STATEMENTS or not program.try_to_add(
            *((program.fresh(), "") if is_fresh else program.draw())
        ):
            break
    return program


def names_with_settled_strides(program, on_frit):
    """The stride of an axis of one element means nothing and may differ, yet the CPU sorts axes by it."""
    names = (re.findall(r"\bt\d+\b", line) for line in program.lines)
    return {
        name
        for name, *operands in names
        if all(on_frit[each].stride() == program.cpu[each].stride() for each in operands)
    }


def check(seed):
    """Returns how many statements it compared."""
    program = draw_program(seed)
    text = "\n".join(program.lines)
    on_frit = {"torch": torch, "device": "frit"}
    exec(text, on_frit)
    names = [f"t{number}" for number in range(len(program.lines))]
    # What is dropped before the first read need not be stored, which lets the rest fuse.
    settled = names_with_settled_strides(program, on_frit)
    kept = {name: on_frit[name] for name in names if program.random.random() < 0.4 or name == names[-1]}
    on_frit.clear()
    for name, got in kept.items():
        wanted = program.cpu[name]
        context = f"{name} of seed {seed}:\n{text}"
        assert (got.dtype, got.shape, got.requires_grad) == (
            wanted.dtype,
            wanted.shape,
            wanted.requires_grad,
        ), context
        assert name not in settled or strides_of(got) == strides_of(wanted), (
            f"{got.stride()} is not {wanted.stride()} in {context}"
        )
        tolerance = 2 * torch.finfo(got.dtype).eps if got.is_floating_point() else 0
        torch.testing.assert_close(
            got.detach().cpu(),
            wanted.detach(),
            rtol=tolerance,
            atol=0,
            equal_nan=True,
            msg=lambda text, context=context: f"{text}\n{context}",
        )
    return len(names)


if __name__ == "__main__":
    first, end = map(int, sys.argv[1:])
    print(sum(map(check, range(first, end))), "statements agree")
