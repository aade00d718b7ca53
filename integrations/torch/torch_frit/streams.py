"""The streams and events of `torch.frit`."""

from contextlib import AbstractContextManager, nullcontext

import torch

from .devices import Device, index_of
from .library import native

Stream = torch.Stream
Event = torch.Event


def current_stream(device: Device = None) -> torch.Stream:
    """Each thread has its own. Its `synchronize` leaves the other threads' work alone."""
    return torch.accelerator.current_stream(index_of(device))


def synchronize(device: Device = None) -> None:
    """Runs what all threads have queued, and waits. Raises an unreported failure, but no other thread's."""
    torch.accelerator.synchronize(None if device is None else index_of(device))


def mark_iteration() -> None:
    """Ends a step of a loop: starts what is queued, and does not wait. An optimiser's step does this."""
    native.mark_iteration()


def default_stream(device: Device = None) -> torch.Stream:
    """This thread's own."""
    current = current_stream(device)
    return torch.Stream(native.own_stream(), current.device_index, current.device_type)


def set_stream(stream: torch.Stream | None) -> None:
    if stream is not None:
        torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> AbstractContextManager[object]:
    """Makes a stream the current one inside a `with`."""
    return nullcontext() if stream is None else stream
