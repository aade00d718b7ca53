"""The devices of `torch.frit`.

Where a function takes one, it may be an index, a name, a `torch.device`, or None for the current one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import torch

from .library import native

Device: TypeAlias = torch.device | str | int | None


def index_of(device: Device) -> int:
    if device is None or isinstance(device, int):
        return current_device() if device is None or device < 0 else device
    parsed = torch.device(device)
    if parsed.type != "frit":
        raise ValueError(f"expected a frit device, but got {device}")
    return index_of(parsed.index)


def is_available() -> bool:
    """False only if `FRIT_BACKEND` names hardware that is not there; any use of the device then says why."""
    try:
        return device_count() > 0
    except RuntimeError:
        return False


def is_initialized() -> bool:
    return True


def device_count() -> int:
    return int(native.device_count())


def current_device() -> int:
    return int(torch.accelerator.current_device_index())


def set_device(device: Device) -> None:
    torch.accelerator.set_device_index(index_of(device))


@contextmanager
def device(device: Device) -> Iterator[None]:
    """Makes a device the current one inside a `with`."""
    with torch.accelerator.device_index(index_of(device)):
        yield


def get_device_name(device: Device = None) -> str:
    """The hardware behind the device, such as `cuda:0` or `cpu:0`."""
    return str(native.hardware(index_of(device)))


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    architecture: str
    """The compiler's target, such as `sm_90` or `znver3`."""
    total_memory: int
    multi_processor_count: int
    """On a CPU, its threads."""
    warp_size: int
    """On a CPU, the f32 lanes of a vector."""
    L2_cache_size: int


def get_device_properties(device: Device = None) -> DeviceProperties:
    name, architecture, figures = native.device_properties(index_of(device))
    return DeviceProperties(name, architecture, **figures)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Every device computes in it. Those with no such instructions widen it in registers."""
    return True


def is_tf32_supported() -> bool:
    architecture = get_device_properties().architecture
    return architecture.startswith("sm_") and int(architecture[3:].rstrip("af")) >= 80


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.bfloat16, torch.float16]


def init() -> None:
    """A device starts at its first use."""
