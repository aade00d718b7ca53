"""`torch.frit`, which is to the device what `torch.cuda` is to a GPU."""

import os

from .devices import (
    Device,
    current_device,
    device,
    device_count,
    get_amp_supported_dtype,
    get_device_name,
    get_device_properties,
    init,
    is_available,
    is_bf16_supported,
    is_initialized,
    is_tf32_supported,
    set_device,
)
from .generators import (
    default_generator,
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from .graphs import (
    Graph,
    graph,
    graph_config,
    graph_pool_handle,
    is_current_stream_capturing,
    module_scope,
    set_graph_config,
)
from .inspection import explain, fallback_counts, stats, timeit
from .memory import (
    empty_cache,
    get_per_process_memory_fraction,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    memory_summary,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
    set_per_process_memory_fraction,
)
from .streams import (
    Event,
    Stream,
    current_stream,
    default_stream,
    mark_iteration,
    set_stream,
    stream,
    synchronize,
)

__all__ = [
    "Device",
    "Event",
    "Graph",
    "Stream",
    "current_device",
    "current_stream",
    "default_generator",
    "default_stream",
    "device",
    "device_count",
    "empty_cache",
    "explain",
    "fallback_counts",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_device_properties",
    "get_per_process_memory_fraction",
    "get_rng_state",
    "get_rng_state_all",
    "graph",
    "graph_config",
    "graph_pool_handle",
    "init",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_current_stream_capturing",
    "is_initialized",
    "is_tf32_supported",
    "manual_seed",
    "manual_seed_all",
    "mark_iteration",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "module_scope",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
    "seed",
    "seed_all",
    "set_device",
    "set_graph_config",
    "set_per_process_memory_fraction",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stats",
    "stream",
    "synchronize",
    "timeit",
]

_importing_process = os.getpid()
_initialized = True  # `torch.utils.checkpoint` keeps the generator's state only if it finds this.


def _lazy_init() -> None:
    """Until torch 2.10 has called this, it takes the device for unused, and `synchronize` does nothing."""


def _is_in_bad_fork() -> bool:
    """`torch.manual_seed` asks. Frit's threads do not survive a fork."""
    return os.getpid() != _importing_process
