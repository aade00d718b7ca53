"""`torch.frit`, which is to the device what `torch.cuda` is to a GPU.

Where a function takes a device, it may be an index, a name, a `torch.device`, or None for the current one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import torch

from .library import native

Device: TypeAlias = torch.device | str | int | None

Stream = torch.Stream
Event = torch.Event

_importing_process = os.getpid()
_initialized = True  # `torch.utils.checkpoint` keeps the generator's state only if it finds this.


def _index(device: Device) -> int:
    if device is None or isinstance(device, int):
        return current_device() if device is None or device < 0 else device
    parsed = torch.device(device)
    if parsed.type != "frit":
        raise ValueError(f"expected a frit device, but got {device}")
    return _index(parsed.index)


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
    torch.accelerator.set_device_index(_index(device))


@contextmanager
def device(device: Device) -> Iterator[None]:
    """Makes a device the current one inside a `with`."""
    with torch.accelerator.device_index(_index(device)):
        yield


def get_device_name(device: Device = None) -> str:
    """The hardware behind the device, such as `cuda:0` or `cpu:0`."""
    return str(native.hardware(_index(device)))


def current_stream(device: Device = None) -> torch.Stream:
    """Each thread has its own. Its `synchronize` leaves the other threads' work alone."""
    return torch.accelerator.current_stream(_index(device))


def synchronize(device: Device = None) -> None:
    """Runs what all threads have queued, and waits. Raises this thread's first unreported failure."""
    torch.accelerator.synchronize(_index(device))


def mark_iteration() -> None:
    """Ends a step of a loop: starts what is queued, and does not wait. An optimiser's step does this."""
    native.mark_iteration()


def stats(device: Device = None) -> dict[str, int]:
    """The runtime's counters, for work that has run, and the fallbacks to the CPU on any device."""
    return {**native.stats(_index(device)), "fallbacks": sum(fallback_counts().values())}


def fallback_counts() -> dict[str, int]:
    """How often each op fell back to the CPU."""
    return dict(native.fallback_counts())


def memory_stats(device: Device = None) -> dict[str, int]:
    """The allocator's figures, for work that has run."""
    return dict(native.memory_stats(_index(device)))


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["bytes_in_use"]


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["peak_bytes_in_use"]


def empty_cache(device: Device = None) -> None:
    """Returns free memory to the system."""
    native.trim_memory(_index(device))


def default_generator(device: Device = None) -> torch.Generator:
    return native.default_generator(_index(device))


def manual_seed(seed: int) -> None:
    default_generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for index in range(device_count() if is_available() else 0):
        default_generator(index).manual_seed(int(seed))


def initial_seed() -> int:
    return int(default_generator().initial_seed())


def get_rng_state(device: Device = None) -> torch.Tensor:
    return default_generator(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    default_generator(device).set_state(new_state)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.bfloat16, torch.float16]


def _lazy_init() -> None:
    """Until torch 2.10 has called this, it takes the device for unused, and `synchronize` does nothing."""


def _is_in_bad_fork() -> bool:
    """`torch.manual_seed` asks. Frit's threads do not survive a fork."""
    return os.getpid() != _importing_process
