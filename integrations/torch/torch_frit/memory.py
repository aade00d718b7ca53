"""The memory of `torch.frit`. Its figures are for work that has run."""

import torch

from .devices import Device, index_of
from .library import native


def memory_stats(device: Device = None) -> dict[str, int]:
    return dict(native.memory_stats(index_of(device)))


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["bytes_in_use"]


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["peak_bytes_in_use"]


def memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["bytes_reserved"]


def max_memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["peak_bytes_reserved"]


def reset_peak_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def reset_accumulated_memory_stats(device: Device = None) -> None:
    """Those of `torch.accelerator.memory_stats`."""
    torch.accelerator.reset_accumulated_memory_stats(index_of(device))


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The bytes that Frit may still take, and its limit. Other processes are not counted."""
    stats = memory_stats(device)
    return stats["bytes_limit"] - stats["bytes_in_use"], stats["bytes_limit"]


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    if not 0 <= fraction <= 1:
        raise ValueError(f"a fraction of the memory must be from 0 to 1, not {fraction}")
    native.set_bytes_limit(index_of(device), round(fraction * memory_stats(device)["bytes_reservable_limit"]))


def get_per_process_memory_fraction(device: Device = None) -> float:
    stats = memory_stats(device)
    return stats["bytes_limit"] / stats["bytes_reservable_limit"]


def memory_summary(device: Device = None) -> str:
    return "".join(f"{name:<26}{value:>20,}\n" for name, value in memory_stats(device).items())


def empty_cache(device: Device = None) -> None:
    """Returns free memory to the system."""
    native.trim_memory(index_of(device))
