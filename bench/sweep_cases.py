"""A use of every native op, for sweep.py. An input is made from a scale, and has about 2^18 elements at 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import rand, randint, randn
from torch.nn import functional as f

Maker = Callable[[int], torch.Tensor]
aten = torch.ops.aten


@dataclass
class Case:
    function: Callable[..., Any]
    inputs: tuple[Maker, ...]
    forward_only: bool = False
    is_random: bool = False  # Or torch leaves some of its result open.
    sorts: bool = False


CASES: dict[str, Case] = {}


def add(name: str, function: Callable[..., Any], *inputs: Maker, **options: bool) -> None:
    CASES[name] = Case(function, inputs, **options)


def add_all(module: Any, names: str, *inputs: Maker, keywords: Any = None, **options: bool) -> None:
    for name in names.split():
        add(name.rpartition(".")[2], partial(attrgetter(name)(module), **keywords or {}), *inputs, **options)


def grown(first: int, *others: int, draw: Callable[..., torch.Tensor] = randn) -> Maker:
    return lambda scale: draw((first * scale, *others))


def fixed(*shape: int, draw: Callable[..., torch.Tensor] = randn) -> Maker:
    return lambda _: draw(shape)


def as_complex(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_complex(x.unflatten(-1, (-1, 2)))


def below(limit: int) -> Callable[..., torch.Tensor]:
    return partial(randint, 0, limit)


def indices(limit: int, count: int, *others: int) -> Maker:
    """Into an axis that grows too."""
    return lambda scale: randint(0, limit * scale, (count * scale, *others))


N = 1 << 18
vector = grown(N)
matrix = grown(256, 1024)
fractions = grown(256, 1024, draw=lambda shape: rand(shape) * 0.9 + 0.05)
integers = grown(256, 1024, draw=lambda shape: randint(1, 30, shape))
mask = grown(256, 1024, draw=lambda shape: rand(shape) < 0.5)
row = fixed(1024)
images = grown(2, 32, 64, 64)
volumes = grown(2, 16, 16, 16, 32)
channels = fixed(32, draw=rand)
columns = grown(256, 1024, draw=below(1024))
table = grown(1024, 64)
rows = grown(4096, 64)
row_numbers = indices(1024, 4096)


def signal(scale: int) -> torch.Tensor:
    return randn(1, 4, N // 4 * scale)


def ascending(scale: int) -> torch.Tensor:
    return randn(1024 * scale).sort().values


def permutation(scale: int) -> torch.Tensor:
    return torch.randperm(4096 * scale)


# Elementwise.
add_all(torch, "abs angle asinh atan cos cosh erf erfc exp exp2 expm1 neg sigmoid sin sinc sinh tanh", matrix)
add_all(torch, "acos asin atanh erfinv lgamma log log10 log1p log2 logit reciprocal rsqrt", fractions)
add_all(torch, "sqrt tan special.entr", fractions)
add("digamma", torch.digamma, fractions, forward_only=True)
add("acosh", lambda x: (x + 1).acosh(), fractions)
add_all(torch, "ceil floor frac round sgn sign signbit trunc nan_to_num", matrix, forward_only=True)
add_all(torch, "isinf isnan isneginf isposinf logical_not", matrix)
add("complex", lambda x, y: torch.view_as_real(torch.complex(x, y)), matrix, matrix)
add("polar", lambda x, y: torch.view_as_real(torch.polar(x, y)), matrix, matrix)
add("conj_physical", lambda x: torch.view_as_real(as_complex(x).conj_physical()), matrix)
add("conj_physical_", lambda x: torch.view_as_real(as_complex(x * 2).conj_physical_()), matrix)
add("complex_mul", lambda x, y: torch.view_as_real(as_complex(x) * as_complex(y)), matrix, matrix)
add_all(torch, "add sub rsub mul atan2 copysign hypot logaddexp logaddexp2 fmax fmin", matrix, matrix)
add_all(torch, "maximum minimum clamp_min clamp_max eq ne lt le gt ge", matrix, matrix, forward_only=True)
add("equal", lambda x: x.equal(x + 0), matrix)
add_all(torch, "div fmod remainder pow xlogy special.xlog1py", fractions, fractions)
add_all(torch, "floor_divide heaviside", matrix, fractions, forward_only=True)
add_all(torch, "addcdiv addcmul lerp clamp", matrix, matrix, fractions)
add_all(
    torch, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", integers, integers
)
add_all(torch.Tensor, "__lshift__ __rshift__ __ilshift__ __irshift__", integers, integers)
add_all(torch, "logical_and logical_or logical_xor", mask, mask)
add_all(torch, "bitwise_not", integers)
add("integer_remainder", torch.remainder, integers, integers)
add("square", lambda x: x**2, matrix)
add("where", torch.where, mask, matrix, matrix)
add("masked_fill", lambda x, chosen: x.masked_fill(chosen, 0), matrix, mask)
add("to_half", lambda x: x.bfloat16(), matrix)
add_all(f, "elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu", matrix)
add_all(f, "silu softplus softshrink", matrix)
add("threshold", lambda x: f.threshold(x, 0.1, 0), matrix)
add("prelu", f.prelu, images, channels)

# Reductions and scans.
REDUCTIONS = "sum mean nansum amax amin argmax argmin max min aminmax var std var_mean std_mean logsumexp"
SCANS = "cumsum cummax cummin logcumsumexp"
for name in f"{REDUCTIONS} {SCANS} count_nonzero any all softmax log_softmax".split():
    for suffix, axis, maker in (("", 1, matrix), ("_columns", 0, matrix), ("_long", 0, vector)):
        add(name + suffix, partial(getattr(torch, name), dim=axis), maker, forward_only=name == "aminmax")
add("prod", lambda x: (1 + x / 100).prod(1), matrix)
add("cumprod", lambda x: (1 + x / 100).cumprod(1), matrix)
add("cumsum_short", lambda x: x.cumsum(1), grown(N // 8, 8))
add("vector_norm", partial(torch.linalg.vector_norm, dim=1), matrix)
add("norm", lambda x: aten.norm(x, 3, [1]), matrix)
add("safe_softmax", lambda x: aten._safe_softmax(x, 1), matrix)
add_all(torch, "trace tril triu", matrix)

# Norms and losses.
add("layer_norm", lambda x, w, b: f.layer_norm(x, [1024], w, b), matrix, row, row)
add("group_norm", lambda x, w, b: f.group_norm(x, 8, w, b), images, channels, channels)
add(
    "batch_norm", lambda x, w, b: f.batch_norm(x, None, None, w, b, training=True), images, channels, channels
)
add(
    "batch_norm_legit",
    lambda x, w, b: aten._native_batch_norm_legit(x, w, b, True, 0.1, 1e-5)[0],
    *(images, channels, channels),
)
add(
    "batch_norm_with_update",
    lambda x, w, b: aten._batch_norm_with_update(x, w, b, w.detach() + 0, b.detach() + 0, 0.1, 1e-5)[0],
    *(images, channels, channels),
)
add("weight_norm", torch._weight_norm, matrix, grown(256, 1))
add("renorm", lambda x: x.renorm(2, 0, 1), matrix)
add_all(f, "mse_loss huber_loss smooth_l1_loss binary_cross_entropy", fractions, fractions)
add("nll_loss", f.nll_loss, matrix, grown(256, draw=below(1024)))
add("nll_loss2d", f.nll_loss, images, grown(2, 64, 64, draw=below(32)))

# Products.
weights = fixed(1024, 128)
batches = (grown(16, 128, 128), grown(16, 128, 32))
add_all(torch, "dot vdot", vector, vector)
add("mv", torch.mv, matrix, row)
add("addmv", torch.addmv, grown(256), matrix, row)
add("addr", torch.addr, matrix, grown(256), row)
add("mm", torch.mm, matrix, weights)
add("addmm", torch.addmm, fixed(128), matrix, weights)
add("addmm_activation", torch._addmm_activation, fixed(128), matrix, weights, forward_only=True)
add("int_mm", lambda a, b: torch._int_mm(a.char(), b.char()), integers, fixed(1024, 16, draw=below(99)))
add("bmm", torch.bmm, *batches)
add_all(torch, "addbmm baddbmm", fixed(128, 32), *batches)
add("cross", torch.linalg.cross, grown(N // 3, 3), grown(N // 3, 3))
add("cdist", partial(torch.cdist, p=1), grown(256, 32), fixed(256, 32))
add("pdist", f.pdist, lambda scale: randn(round(256 * scale**0.5), 32), forward_only=True)
add("conv2d", partial(f.conv2d, padding=1), images, fixed(32, 32, 3, 3))
add(
    "legacy_convolution",
    lambda x, w: torch._convolution(x, w, None, [1], [0], [1], False, [0], 1, False, False, False, False),
    *(images, fixed(32, 32, 1, 1)),
)
heads = grown(4, 4, 256, 64)
add("attention", f.scaled_dot_product_attention, heads, heads, heads)


def layer(make: Callable[[], torch.nn.Module], call: Callable[..., Any]) -> Callable[..., Any]:
    """Calls a copy of one module on its input's device."""
    copies = {}

    def run(x: torch.Tensor) -> Any:
        if x.device not in copies:
            torch.manual_seed(0)
            copies[x.device] = make().eval().requires_grad_(False).to(x.device)
        return call(copies[x.device], x)

    return run


sentences = grown(16, 128, 128)
add("lstm_cell", layer(lambda: torch.nn.LSTMCell(64, 64), lambda cell, x: cell(x)), rows)
add("gru_cell", layer(lambda: torch.nn.GRUCell(64, 64), lambda cell, x: cell(x)), rows)
add(
    "multi_head_attention",
    layer(lambda: torch.nn.MultiheadAttention(128, 4, batch_first=True), lambda m, x: m(x, x, x)),
    sentences,
    forward_only=True,
)
add(
    "encoder_layer",
    layer(lambda: torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True), lambda m, x: m(x)),
    sentences,
    forward_only=True,
)

# Images.
for rank, maker in ((1, signal), (2, images), (3, volumes)):
    linear = ("linear", "bilinear", "trilinear")[rank - 1]
    for mode in ("nearest", "nearest-exact", linear):
        add(f"{mode}{rank}d", partial(f.interpolate, scale_factor=1.5, mode=mode), maker)
    for mode in ("reflect", "replicate", "constant"):
        add(f"{mode}_pad{rank}d", partial(f.pad, pad=[2] * 2 * rank, mode=mode), maker)
    for name in ("avg_pool", "max_pool"):
        pool = getattr(f, f"{name}{rank}d")
        add(f"{name}{rank}d", partial(pool, kernel_size=2), maker)
        add(f"{name}{rank}d_overlapping", partial(pool, kernel_size=3, stride=2, padding=1), maker)
        add(f"{name}{rank}d_wide", partial(pool, kernel_size=(1000, 21, 8)[rank - 1]), maker)
        add(f"adaptive_{name}{rank}d", partial(getattr(f, f"adaptive_{name}{rank}d"), output_size=7), maker)
add("avg_pool1d_moving", partial(f.avg_pool1d, kernel_size=100, stride=1), signal)
add("bicubic", partial(f.interpolate, scale_factor=1.5, mode="bicubic"), images)
for mode in ("bilinear", "bicubic"):
    add(f"{mode}_antialiased", partial(f.interpolate, scale_factor=0.4, mode=mode, antialias=True), images)
add("max_unpool2d", lambda x: f.max_unpool2d(*f.max_pool2d(x, 2, return_indices=True), 2), images)
add("max_unpool3d", lambda x: f.max_unpool3d(*f.max_pool3d(x, 2, return_indices=True), 2), volumes)
add("grid_sample2d", partial(f.grid_sample, align_corners=False), images, grown(2, 64, 64, 2, draw=rand))
add("grid_sample3d", partial(f.grid_sample, align_corners=False), volumes, grown(2, 16, 16, 32, 3, draw=rand))
add("im2col", partial(f.unfold, kernel_size=3, padding=1), images)
add("col2im", partial(f.fold, output_size=32, kernel_size=3, padding=1), grown(2, 16 * 9, 32 * 32))
add("unfold", lambda x: x.unfold(2, 400, 160) * 2, signal)
for name in ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "native_channel_shuffle"):
    add(name, lambda x, name=name: getattr(torch, name)(x, 2), images, forward_only="native" in name)

# Joining and indexing.
add("cat", lambda a, b: torch.cat([a, b], 1), matrix, matrix)
add("stack", lambda a, b: torch.stack([a, b], -1), matrix, matrix)
add("flip", lambda x: x.flip(1), matrix)
add("roll", lambda x: x.roll(5, 1), matrix)
add("repeat", lambda x: x.repeat(2, 2), matrix)
add("transposed_copy", lambda x: x.t().contiguous(), matrix)
add("narrow_copy", lambda x: x.narrow_copy(1, 5, 900), matrix, forward_only=True)
add("gather", lambda x, index: x.gather(1, index), matrix, columns)
add("index_select", lambda x, index: x.index_select(0, index), table, row_numbers)
add("index_select_columns", lambda x, index: x.index_select(1, index), matrix, fixed(900, draw=below(1024)))
add("take", torch.take, vector, indices(N, N))
add("masked_select", torch.masked_select, matrix, mask)
add("masked_scatter", torch.masked_scatter, matrix, mask, matrix)
add("nonzero", torch.nonzero, mask)
add("repeat_interleave", torch.repeat_interleave, grown(N // 4, draw=below(9)))
add("index_rows", lambda x, chosen: x[chosen], rows, grown(4096, draw=lambda shape: rand(shape) < 0.5))
cache = (grown(8, 16, 256, 64), lambda scale: torch.arange(8 * scale), grown(8, draw=below(256)))
add("index_apart", lambda x, batch, places: x[batch, :, places], *cache)
add(
    "index_put_apart",
    lambda x, batch, places: x.__setitem__((batch, slice(None), places), 1),
    *cache,
    forward_only=True,
)
add("index_put", lambda x, index, y: x.index_put((index,), y, accumulate=True), table, row_numbers, rows)
add("put", lambda x, index, y: x.put(index, y, accumulate=True), vector, indices(N, N), vector)
add("scatter", lambda x, index: x.scatter(1, index, 1), matrix, columns)
add("scatter_add", lambda x, index, y: x.scatter_add(1, index, y), matrix, columns, matrix)
add("scatter_add_booleans", lambda x, index, y: x.scatter_add(1, index, y), mask, columns, mask)
for how in ("amax", "mean", "prod"):
    add(f"scatter_{how}", lambda x, i, y, how=how: x.scatter_reduce(1, i, y, how), matrix, columns, matrix)
    add(f"index_{how}", lambda x, i, y, how=how: x.index_reduce(0, i, y, how), table, row_numbers, rows)
add("index_add", lambda x, index, y: x.index_add(0, index, y), table, row_numbers, rows)
add("index_copy", lambda x, index, y: x.index_copy(0, index, y), rows, permutation, rows)
add("index_fill", lambda x, index: x.index_fill(0, index, 1), rows, indices(4096, 1024))
add("embedding", f.embedding, row_numbers, table)
add("embedding_renorm", partial(f.embedding, max_norm=1), row_numbers, table, forward_only=True)
bags = indices(1024, 128, 32)
for mode in ("sum", "mean", "max"):
    add(f"embedding_bag_{mode}", partial(f.embedding_bag, mode=mode), bags, table)
add(
    "embedding_bag_weighted",
    lambda index, x, w: f.embedding_bag(index, x, mode="sum", per_sample_weights=w),
    *(bags, table, grown(128, 32)),
)

# Sorting and searching.
SHAPES = {"": matrix, "_long": vector, "_short": grown(N // 8, 8), "_double": lambda s: matrix(s).double()}
for suffix, maker in SHAPES.items():
    add("sort" + suffix, lambda x: x.sort(stable=True), maker, sorts=True)
    add("topk" + suffix, lambda x: x.topk(4), maker)
    add("kthvalue" + suffix, lambda x: x.kthvalue(5)[0], maker)
    add("median" + suffix, lambda x: x.median(-1)[0], maker)
add("sort_columns", lambda x: x.sort(dim=0, stable=True), matrix, sorts=True)
add("sort_integers", partial(torch.sort, stable=True), indices(N, N), sorts=True)
add("topk_half", lambda x: x.topk(512)[0], matrix, forward_only=True, sorts=True)
add("nanmedian", torch.nanmedian, matrix)
add("quantile", lambda x: x.quantile(0.9, 1), matrix, sorts=True)
add("mode", lambda x: x.mode()[0], integers, sorts=True)
add("unique", torch.unique, grown(N, draw=below(1000)), sorts=True)
add(
    "unique_inverse",
    partial(torch.unique, return_inverse=True, return_counts=True),
    indices(N, N),
    sorts=True,
)
add("unique_consecutive", torch.unique_consecutive, grown(N, draw=below(2)))
add("isin", torch.isin, indices(N, N), indices(N, 1024), sorts=True)
add("searchsorted", torch.searchsorted, ascending, vector, sorts=True)
add("bucketize", torch.bucketize, vector, lambda _: ascending(1))
add("bincount", torch.bincount, grown(N, draw=below(1000)))
add("histc", torch.histc, vector, forward_only=True)

# Creation, and random numbers.
add("fill", lambda x: x.fill_(1), matrix, forward_only=True)
add("zero", torch.Tensor.zero_, matrix, forward_only=True)
add("arange", lambda x: torch.arange(len(x), device=x.device), vector)
add("eye", lambda x: torch.eye(*x.shape, device=x.device), matrix)
for name in ("linspace", "logspace"):
    add(name, lambda x, name=name: getattr(torch, name)(0, 1, len(x), device=x.device), vector)
for name in ("tril_indices", "triu_indices"):
    add(name, lambda x, name=name: getattr(torch, name)(*[round(len(x) ** 0.5)] * 2, device=x.device), vector)
FILLS = "uniform_ normal_ log_normal_ exponential_ cauchy_ random_ bernoulli_ bernoulli"
add_all(torch.Tensor, FILLS, fractions, forward_only=True, is_random=True)
add("geometric_", lambda x: x.geometric_(0.3), matrix, forward_only=True, is_random=True)
add("normal", torch.normal, matrix, fractions, forward_only=True, is_random=True)
add("randperm", lambda x: torch.randperm(len(x), device=x.device), vector, is_random=True, sorts=True)
add("multinomial", lambda x: x.multinomial(8), fractions, is_random=True)
add("multinomial_replacing", lambda x: x.multinomial(64, replacement=True), fractions, is_random=True)
add("dropout", lambda x: torch.native_dropout(x, 0.1, True), matrix, is_random=True)
add("rrelu", partial(f.rrelu, training=True), matrix, is_random=True)


# Optimisers.
def adam_step(step: Callable[..., None], *state: torch.Tensor) -> torch.Tensor:
    options = {"lr": 0.01, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.01, "eps": 1e-8}
    steps = torch.ones((), device=state[0].device)
    step(*([x] for x in state), [], [steps], **options, amsgrad=False, maximize=False)
    return state[0]


def sgd_step(*state: torch.Tensor) -> torch.Tensor:
    options = {"weight_decay": 0.01, "momentum": 0.9, "lr": 0.01, "dampening": 0}
    torch._fused_sgd_(*([x] for x in state), **options, nesterov=False, maximize=False, is_first_step=False)
    return state[0]


def unscale(x: torch.Tensor) -> torch.Tensor:
    torch._amp_foreach_non_finite_check_and_unscale_([x], found := x.new_zeros(1), x.new_ones(1))
    return torch._amp_update_scale_(x.new_ones(1), x.new_zeros(1, dtype=torch.int32), found, 2, 0.5, 100)


for name, step in (("adam", torch._fused_adam_), ("adamw", torch._fused_adamw_)):
    add(name, partial(adam_step, step), matrix, matrix, matrix, fractions, forward_only=True)
add("sgd", sgd_step, matrix, matrix, matrix, forward_only=True)
add("unscale", unscale, matrix, forward_only=True)

# Views, and ops on a number or on what a tensor is.
MOVES_NO_DATA = {
    *("_reshape_alias", "resize", "set", "view_as_complex", "view_as_real", "is_set_to", "record_stream"),
    *("_assert_async", "_efficientzerotensor", "_has_compatible_shallow_copy_type"),
    "_nested_tensor_from_mask_left_aligned",
}
