"""The workloads for the peers. Each takes an array module, such as `torch`, and then its inputs.

workloads.cpp and related_workloads.cpp have the same ops in the same order, and the shapes.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

Array: TypeAlias = Any
Module: TypeAlias = Any
Outputs: TypeAlias = tuple[Array, ...]
Workload: TypeAlias = Callable[..., Outputs]


def amax(xp: Module, x: Array, axis: int) -> Array:
    return xp.amax(x, axis, keepdims=True)


def total(xp: Module, x: Array, axis: int | tuple[int, ...]) -> Array:
    return xp.sum(x, axis, keepdims=True)


def sigmoid(xp: Module, x: Array) -> Array:
    return 1.0 / (1.0 + xp.exp(-x))


def relu(xp: Module, x: Array) -> Array:
    return xp.where(x > 0, x, 0.0)


def softmax(xp: Module, x: Array) -> Array:
    e = xp.exp(x - amax(xp, x, -1))
    return e / total(xp, e, -1)


def tiny_chain(xp: Module, x: Array, y: Array) -> Outputs:
    for _ in range(50):
        x = xp.tanh(x * y + 0.5) - y
    return (x,)


def gelu(xp: Module, x: Array, bias: Array, skip: Array) -> Outputs:
    h = x + bias
    return (0.5 * h * (1.0 + xp.tanh(0.7978846 * (h + 0.044715 * h * h * h))) + skip,)


def adam(xp: Module, p: Array, g: Array, m: Array, v: Array) -> Outputs:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * xp.abs(v) + 0.001 * g * g
    return p - 0.001 * m / (xp.sqrt(v) + 1e-8), m, v


def masked_softmax(xp: Module, x: Array, mask: Array) -> Outputs:
    return (softmax(xp, x * 0.125 + mask),)


def layer_norm(xp: Module, x: Array, skip: Array, gain: Array, bias: Array) -> Outputs:
    h = x + skip
    d = h - total(xp, h, -1) / h.shape[-1]
    return (d / xp.sqrt(total(xp, d * d, -1) / h.shape[-1] + 1e-5) * gain + bias,)


def column_dot(xp: Module, x: Array, y: Array) -> Outputs:
    return xp.sum(x * y, 0), xp.sum(x, 0)


def stencil(xp: Module, u: Array) -> Outputs:
    c = u[1:-1, 1:-1]
    return (c + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4.0 * c),)


def n_body(xp: Module, x: Array, y: Array, z: Array) -> Outputs:
    dx, dy, dz = (a[None, :] - a[:, None] for a in (x, y, z))
    r2 = dx * dx + dy * dy + dz * dz + 0.01
    w = 1.0 / (r2 * xp.sqrt(r2))
    return xp.sum(dx * w, 1), xp.sum(dy * w, 1), xp.sum(dz * w, 1)


def linear_relu(xp: Module, x: Array, w: Array, bias: Array) -> Outputs:
    return (relu(xp, x @ w + bias),)


def attention(xp: Module, q: Array, k: Array, v: Array) -> Outputs:
    return (softmax(xp, q @ xp.swapaxes(k, -1, -2) / math.sqrt(q.shape[-1])) @ v,)


def lstm(xp: Module, xs: Array, h: Array, c: Array, w: Array) -> Outputs:
    n = h.shape[-1]
    for t in range(xs.shape[0]):
        z = xs[t] + (h @ w) * 0.1
        i, f, g, o = (z[:, j * n : (j + 1) * n] for j in range(4))
        c = sigmoid(xp, f) * c + sigmoid(xp, i) * xp.tanh(g)
        h = sigmoid(xp, o) * xp.tanh(c)
    return h, c


def mlp_step(xp: Module, x: Array, y: Array, w1: Array, w2: Array) -> Outputs:
    a = (x @ w1) * 0.05
    h = relu(xp, a)
    d = (softmax(xp, (h @ w2) * 0.05) - y) / x.shape[0]
    da = xp.where(a > 0, d @ w2.T, 0.0)
    return w1 - 0.01 * (x.T @ da), w2 - 0.01 * (h.T @ d)


def normalize(xp: Module, x: Array, axes: int | tuple[int, ...]) -> Outputs:
    sums = total(xp, x, axes)
    count = math.prod(x.shape) // math.prod(sums.shape)
    d = x - sums / count
    return (d / xp.sqrt(total(xp, d * d, axes) / count + 1e-5),)


def rms_norm(xp: Module, x: Array, gain: Array) -> Outputs:
    return (x / xp.sqrt(total(xp, x * x, -1) / x.shape[-1] + 1e-6) * gain,)


def rotary(xp: Module, x: Array, cosines: Array, sines: Array) -> Outputs:
    half = x.shape[-1] // 2
    return (x * cosines + xp.concatenate([-x[..., half:], x[..., :half]], -1) * sines,)


def cross_entropy(xp: Module, logits: Array, weights: Array) -> Outputs:
    shifted = logits - amax(xp, logits, -1)
    logs = shifted - xp.log(total(xp, xp.exp(shifted), -1))
    return (xp.sum(xp.abs(weights) * logs) / -logits.shape[0],)


def squared_error(xp: Module, x: Array, y: Array) -> Outputs:
    d = x - y
    return (xp.sum(d * d) / math.prod(x.shape),)


def many_small(xp: Module, *inputs: Array) -> Outputs:
    outputs = []
    for p, g, m in zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True):
        momentum = 0.9 * m + g
        outputs += [p - 0.01 * momentum, momentum]
    return tuple(outputs)


WORKLOADS: dict[str, Workload] = {
    "tiny_chain": tiny_chain,
    "gelu": gelu,
    "adam": adam,
    "softmax": masked_softmax,
    "layer_norm": layer_norm,
    "column_dot": column_dot,
    "stencil": stencil,
    "n_body": n_body,
    "linear_relu": linear_relu,
    "attention": attention,
    "lstm": lstm,
    "mlp_step": mlp_step,
}

RELATED: dict[str, Workload] = {
    "column_norm": lambda xp, x: normalize(xp, x, 0),
    "channel_norm": lambda xp, x: normalize(xp, x, 1),
    "batch_norm": lambda xp, x: normalize(xp, x, (0, 2, 3)),
    "rms_norm": rms_norm,
    "short_softmax": lambda xp, x: (softmax(xp, x),),
    "long_softmax": lambda xp, x: (softmax(xp, x),),
    "rotary": rotary,
    "cross_entropy": cross_entropy,
    "squared_error": squared_error,
    "add_transposed": lambda xp, x, y: (x + y.T,),
    "matvec": lambda xp, w, x: (w @ x,),
    "vecmat": lambda xp, x, w: (x @ w,),
    "few_rows": lambda xp, x, w: (x @ w.T,),
    "many_small": many_small,
}
