"""Runs PyTorch's own OpInfo samples on frit and on the CPU, and compares them.

Each entry gets the worst verdict of its samples. The command fails if any is `wrong` or `error`.
"""

import argparse
import collections
import contextlib
import itertools
import sys
import types
import warnings

import torch
import torch_frit  # noqa: F401
from helpers import strides_of
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

VERDICTS = {
    "native": "pass with no fallback",
    "unspecified": "give random or uninitialised values, of the right shape and dtype, with no fallback",
    "rounding": "differ from the CPU, but have at most twice its error against float64",
    "fallback": "pass through the fallback",
    "unsupported": "need sparse tensors, and say so",
    "error": "raise an error that the CPU does not",
    "wrong": "give another result",
}
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-7, torch.float16: 1e-2, torch.bfloat16: 5e-2}
# These draw, or allocate without writing. The two devices have different generators.
UNSPECIFIED = {
    *("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"),
    *("bernoulli", "cauchy", "exponential", "geometric", "log_normal", "multinomial", "normal", "uniform"),
    *("rand_like", "randint", "randint_like", "randn", "randn_like", "resize_", "resize_as_"),
    *("nn.functional.alpha_dropout", "nn.functional.feature_alpha_dropout", "nn.functional.rrelu"),
    *("nn.functional.dropout", "nn.functional.dropout2d", "nn.functional.dropout3d"),
    *("nn.functional.fractional_max_pool2d", "nn.functional.fractional_max_pool3d"),
    *("pca_lowrank", "svd_lowrank"),
}
# Which of several equal elements these point to is not defined, so their values alone are compared.
TIES = {"topk", "kthvalue", "mode"}
# The CPU gives these a part of a larger tensor.
OWN_STRIDES = {"linalg.lstsq"}
# Chains of ops that torch picks by device. In 16 bits, each rounds at other points, so they are
# compared by norm.
CHAINS = {"nn.functional.linear_cross_entropy", "nn.functional.multi_head_attention_forward"}


def name_of(entry):
    return f"{entry.name}.{entry.variant_test_name}".rstrip(".")


def copied(values, device, tracks=False):
    """Copies whole storages, so that strides, offsets and aliasing stay as they are."""
    storages = {}

    def copy(value):
        if isinstance(value, torch.device | str) and str(value) == "cpu":
            return device
        if not isinstance(value, torch.Tensor):
            return value
        if value.layout != torch.strided or value.is_conj():
            return value.detach().to(device, copy=True)
        storage = value.untyped_storage()
        if storage._cdata not in storages:
            whole = torch.empty(0, dtype=torch.uint8).set_(storage)
            storages[storage._cdata] = whole.to(device, copy=True).untyped_storage()
        result = torch.empty(0, dtype=value.dtype, device=device)
        result.set_(storages[storage._cdata], value.storage_offset(), value.shape, value.stride())
        return result.requires_grad_(tracks and value.requires_grad)

    return tree_map(copy, values)


def tensors_in(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def plain(entry, arguments, options):
    return entry.op(*arguments, **options), arguments


def in_place(entry, arguments, options):
    result = entry.inplace_variant(*arguments, **options)
    assert result is arguments[0], "it did not return its input"
    return result, arguments


def with_out(entry, arguments, options):
    model = entry.op(*arguments, **options)
    out = tree_map(lambda tensor: tensor.new_empty(0), tuple(model) if isinstance(model, tuple) else model)
    entry.op(*arguments, **options, out=out)
    return out, arguments


def gradients(entry, arguments, options):
    inputs = [tensor for tensor in tensors_in((arguments, options)) if tensor.requires_grad]
    outputs = [tensor for tensor in tensors_in(entry.op(*arguments, **options)) if tensor.requires_grad]
    draws = torch.Generator().manual_seed(0)
    weights = [torch.randn(output.shape, generator=draws) for output in outputs]
    weights = [weight.to(output) for weight, output in zip(weights, outputs, strict=True)]
    return torch.autograd.grad(outputs, inputs, weights, materialize_grads=True), ()


def compiled(entry, arguments, options):
    """The gradients, with the op under `torch.compile` on frit."""
    if any(tensor.is_frit for tensor in tensors_in((arguments, options))):
        torch._dynamo.reset()
        entry = types.SimpleNamespace(
            op=torch.compile(lambda *given, op=entry.op, **named: op(*given, **named), backend="frit")
        )
    return gradients(entry, arguments, options)


# How to call an entry, and which entries can be called so.
MODES = {
    "plain": (plain, lambda _: True),
    "in-place": (in_place, lambda entry: entry.inplace_variant is not None),
    "out": (with_out, lambda entry: entry.supports_out),
    "gradients": (gradients, lambda entry: entry.supports_autograd),
    "compiled": (compiled, lambda entry: entry.supports_autograd),
}


DIFFERENTIATING = (gradients, compiled)


def is_unspecified(entry, arguments, options):
    if entry.name == "nn.functional.multi_head_attention_forward":
        return arguments[10] > 0
    return entry.name in UNSPECIFIED or options.get("dropout_p", 0) > 0


def is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def in_float64(value):
    if not (isinstance(value, torch.Tensor) and is_inexact(value)):
        return value
    return (
        value.detach().to(torch.promote_types(value.dtype, torch.float64)).requires_grad_(value.requires_grad)
    )


def distance(result, truth):
    differs = (result != truth) & ~(result.isnan() & truth.isnan())
    return (in_float64(result) - truth)[differs].abs().max() if differs.any() else 0


def compare(actual, expected, dtype, compares_values, find_exact):
    """Returns whether all is within the tolerance. What is not must be nearly as accurate as the CPU's
    result, which is no standard for an ill-conditioned sample."""
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    assert len(actual) == len(expected), "the numbers of results differ"
    is_close = True
    for position, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if not isinstance(wanted, torch.Tensor):
            assert got == wanted or (got != got and wanted != wanted) or str(wanted) == "cpu", (
                f"{got} is not {wanted}"
            )
            continue
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (
            f"{got.dtype}{list(got.shape)} is not {wanted.dtype}{list(wanted.shape)}"
        )
        if not compares_values:
            continue
        tolerance = max(TOLERANCES.get(kind, 1e-4) for kind in (dtype, wanted.dtype))
        tolerance *= is_inexact(wanted)
        try:
            torch.testing.assert_close(got.cpu(), wanted, rtol=tolerance, atol=tolerance, equal_nan=True)
        except AssertionError:
            truth = tree_leaves(find_exact())[position] if is_inexact(wanted) else None
            if truth is None or not distance(got.cpu(), truth) <= 2 * distance(wanted, truth) < torch.inf:
                raise
            is_close = False
    return is_close


def compare_norms(actual, expected, exact, dtype):
    """Each result is within the tolerance of float64, or has at most four times the CPU's error."""
    for got, wanted, truth in zip(*map(tensors_in, (actual, expected, exact)), strict=True):
        error, of_cpu = ((x.cpu().double() - truth).nan_to_num().norm() for x in (got, wanted))
        assert torch.equal(got.cpu().isnan(), wanted.isnan()), "the NaNs differ"
        assert error <= max(4 * of_cpu, TOLERANCES[dtype] * truth.nan_to_num().norm()), (
            f"it is off by {error}"
        )


def compare_strides(actual, expected):
    for got, wanted in zip(tensors_in(actual), tensors_in(expected), strict=True):
        if wanted.layout == torch.strided:
            assert strides_of(got) == strides_of(wanted), (
                f"the strides {got.stride()} are not {wanted.stride()}"
            )


def judge_sample(entry, sample, call, dtype):
    """Returns a verdict and its reason, or None if the CPU itself rejects the sample."""
    values = ([sample.input, *sample.args], sample.kwargs)

    def on_cpu(values):
        arguments, options = copied(values, "cpu", call in DIFFERENTIATING)
        if entry.name in ("sort", "argsort") and not sample.args:
            options["stable"] = True  # As Frit's always is.
        return call(entry, arguments, options)

    try:
        expected = on_cpu(values)
    except Exception:
        return None
    fallbacks = collections.Counter(torch.frit.fallback_counts())
    unspecified = is_unspecified(entry, *values)
    try:
        arguments, options = copied(values, "frit", call in DIFFERENTIATING)
        if entry.name == "tensor_split":
            arguments[1] = values[0][1]  # Torch wants these on the host.
        actual = call(entry, arguments, options)
        if entry.name in TIES and call not in DIFFERENTIATING:
            actual, expected = actual[0][0], expected[0][0]
        by_norm = entry.name in CHAINS and dtype.itemsize == 2
        if by_norm and not unspecified:
            compare_norms(actual, expected, on_cpu(tree_map(in_float64, values)), dtype)
        is_close = compare(
            actual,
            expected,
            dtype,
            not (unspecified or by_norm),
            lambda: on_cpu(tree_map(in_float64, values)),
        )
        if call is plain and entry.name not in OWN_STRIDES:
            compare_strides(actual, expected)
        torch.frit.synchronize()
    except AssertionError as error:
        return "wrong", f"{error}\n{sample.summary()}"
    except Exception as error:
        with contextlib.suppress(RuntimeError):
            torch.frit.synchronize()
        if "Sparse" in str(error) or any(x.layout != torch.strided for x in tensors_in((values, expected))):
            return "unsupported", ""
        return "error", f"{str(error)[:400]}\n{sample.summary()}"
    if fallen := collections.Counter(torch.frit.fallback_counts()) - fallbacks:
        return "fallback", " ".join(fallen)
    if not is_close:
        return "rounding", ""
    return "unspecified" if unspecified else "native", ""


def judge(entry, call, dtype, most_samples):
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", dtype, requires_grad=call in DIFFERENTIATING))
    step = -(-len(samples) // most_samples) if most_samples and samples else 1
    verdicts = filter(None, (judge_sample(entry, sample, call, dtype) for sample in samples[::step]))
    return max(verdicts, key=lambda verdict: list(VERDICTS).index(verdict[0]), default=None)


def run(mode="plain", dtype=torch.float32, most_samples=None, names=(), report=lambda *_: None):
    """Returns the names of the entries under each verdict."""
    call, applies = MODES[mode]
    results = {verdict: [] for verdict in VERDICTS}
    with warnings.catch_warnings(action="ignore"):
        for entry in op_db:
            if (names and entry.name not in names) or not entry.supports_dtype(dtype, "cpu"):
                continue
            if applies(entry) and (result := judge(entry, call, dtype, most_samples)):
                results[result[0]].append(name_of(entry))
                report(name_of(entry), *result)
    return results


def print_unless_native(name, verdict, reason):
    if verdict != "native":
        print(f"{name}: {verdict} {reason}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the entries to run; all by default")
    parser.add_argument("--mode", choices=MODES, default="plain")
    parser.add_argument("--dtype", type=lambda name: getattr(torch, name), default=torch.float32)
    parser.add_argument("--samples", type=int, help="at most this many of each entry; all by default")
    options = parser.parse_args()
    results = run(options.mode, options.dtype, options.samples, options.names, print_unless_native)
    print(f"\nOf {len(list(itertools.chain(*results.values())))} entries:")
    for verdict, names in results.items():
        print(f"{len(names):5} {VERDICTS[verdict]}")
    return 1 if results["wrong"] or results["error"] else 0


if __name__ == "__main__":
    sys.exit(main())
