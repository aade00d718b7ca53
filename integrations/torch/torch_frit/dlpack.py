"""Shares memory with other libraries, without a copy.

Frit reads and writes lazily. So call `torch.frit.synchronize()` between one side's use of the memory and the
other's, if either writes. On a GPU, that waits for the other side's streams too.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .library import native


def to_dlpack(tensor: torch.Tensor) -> Any:
    """Computes a tensor on frit, and returns a DLPack capsule of its memory."""
    return torch.utils.dlpack.to_dlpack(native.lend(tensor.detach()))


def from_dlpack(source: Any) -> torch.Tensor:
    """A tensor on frit, from a capsule or an array that lies on the same hardware."""
    return native.adopt(torch.from_dlpack(source))


def _through_hardware(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(tensor: torch.Tensor, *arguments: Any, **options: Any) -> Any:
        if tensor.device.type == "frit":
            tensor = native.lend(tensor.detach()).requires_grad_(tensor.requires_grad)
        return method(tensor, *arguments, **options)

    return wrapper


def extend_tensor() -> None:
    """Makes `numpy.from_dlpack` and its like take a tensor on frit. Torch would hand them its token."""
    for name in ("__dlpack__", "__dlpack_device__"):
        setattr(torch.Tensor, name, _through_hardware(getattr(torch.Tensor, name)))
