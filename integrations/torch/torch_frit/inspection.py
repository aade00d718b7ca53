"""What `torch.frit` tells of the work: counters, plans and times."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .devices import Device, index_of
from .library import native
from .streams import synchronize


def stats(device: Device = None) -> dict[str, int]:
    """The runtime's counters, for work that has run, and the fallbacks to the CPU on any device."""
    return {**native.stats(index_of(device)), "fallbacks": sum(fallback_counts().values())}


def fallback_counts() -> dict[str, int]:
    """How often each op fell back to the CPU."""
    return dict(native.fallback_counts())


@dataclass(frozen=True, repr=False)
class Explanation:
    text: str
    dot: str
    """The same as a Graphviz graph."""
    result: Any

    def __repr__(self) -> str:
        return self.text


def explain(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Explanation:
    """Calls a function, and gives the plans that ran: each kernel's ops and time, and why fusion stopped."""
    synchronize()
    watch = torch.classes.frit.Explanation()
    try:
        result = function(*arguments, **options)
        synchronize()
    finally:
        text, dot = watch.finish()
    return Explanation(text, dot, result)


def timeit(
    function: Callable[[], object], *, warmup: int = 4, number: int = 5, seconds: float = 0.2
) -> float:
    """The median seconds of a call, with the work on the current device that it queues.

    A result that is dropped is never computed, so the function must return what it is to be timed for. After
    `warmup` calls, it makes at least `number` more, for at least `seconds`.
    """
    if number < 1:
        raise ValueError(f"timeit needs at least one timed call, not {number}")

    def time_one() -> float:
        start = time.perf_counter()
        result = function()
        synchronize()
        end = time.perf_counter()
        del result
        return end - start

    synchronize()
    for _ in range(warmup):
        time_one()
    deadline = time.perf_counter() + seconds
    times = [time_one() for _ in range(number)]
    while time.perf_counter() < deadline:
        times.append(time_one())
    return statistics.median(times)
