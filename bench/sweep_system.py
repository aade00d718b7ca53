"""One system's side of sweep.py, in a process of its own. It holds one case at a time."""

import ctypes
import importlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import turns
from sweep_cases import CASES, MOVES_NO_DATA, Case
from torch_systems import Values, megabytes, on_host

Run = Callable[[], list[torch.Tensor]]
runs: list[Run] = []  # For each scale.


def tensors_in(results: Any) -> list[torch.Tensor]:
    listed = results if isinstance(results, tuple | list) else [results]
    return [x if torch.is_tensor(x) else torch.tensor(x) for x in listed if x is not None]


def prepare(case: Case, scale: int, device: str, backward: bool) -> Run:
    """If the backward pass is asked for and there is none, the run gives no results."""
    torch.manual_seed(0)
    inputs = [make(scale).to(device) for make in case.inputs]
    leaves = [x.requires_grad_() for x in inputs if backward and x.is_floating_point()]
    first = tensors_in(case.function(*inputs))[0] if backward and not case.forward_only else None
    if backward and (first is None or not first.requires_grad):
        return list
    torch.manual_seed(1)
    gradient = None if first is None else torch.randn(first.shape).to(first)

    def run() -> list[torch.Tensor]:
        results = tensors_in(case.function(*inputs))
        if backward:
            results = tensors_in(torch.autograd.grad(results[0], leaves, gradient, allow_unused=True))
        return results

    return run


def start(name: str, device: str, backward: bool, scales: tuple[int, int]) -> Values:
    """Returns the results at the first scale."""
    if device == "frit":
        importlib.import_module("torch_frit")
    synchronize = torch.get_device_module(device).synchronize

    def finish(run: Run) -> list[torch.Tensor]:
        results = run()
        synchronize()
        return results

    runs[:] = [partial(finish, prepare(CASES[name], scale, device, backward)) for scale in scales]
    runs[-1]()
    return on_host(runs[0]())


def peak_megabytes(name: str, device: str, last_scale: int) -> float:
    """The inputs at the last scale, and how far the resident set grows beyond them."""
    inputs: int = sum(make(last_scale).nbytes for make in CASES[name].inputs)
    if device == "frit":
        torch.frit.empty_cache()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again.
    before = megabytes("VmRSS")
    runs[-1]()
    return inputs / 2**20 + megabytes("VmHWM") - before


def take_turn(seconds: float) -> list[float]:
    """The least time at each scale."""

    def least(run: Run) -> float:
        times = [turns.milliseconds(run), turns.milliseconds(run)]
        while sum(times) < seconds * 1e3:
            times.append(turns.milliseconds(run))
        return min(times)

    return [least(run) for run in runs]


def fallback_counts() -> dict[str, int]:
    counts: dict[str, int] = torch.frit.fallback_counts()
    return counts


def uncovered() -> set[str]:
    """The native ops that no case reaches. It runs only the kernels whose results a case reads."""

    def base_names(names: Iterable[str]) -> set[str]:
        return {name[6:].partition(".")[0].rstrip("_") for name in names if name.startswith("aten::")}

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for case in CASES.values():
            for backward in (False, True):
                prepare(case, 1, "frit", backward)()
    native = torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1")
    return base_names(native) - base_names(event.name for event in profile.events()) - MOVES_NO_DATA
