#!/usr/bin/env python3
"""Causal `scaled_dot_product_attention` on the device `frit`, against eager on the same hardware.

It gives the time of a call, and how far a call raises the resident memory of a process of its own.
"""

import argparse
import ctypes
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from suites import PEER_ENVIRONMENT

WIDTH = 64
TOLERANCE = 1e-4

Call = Callable[[], tuple[torch.Tensor, ...]]


@dataclass(frozen=True)
class Case:
    heads: int
    length: int
    with_backward: bool = False

    def __str__(self) -> str:
        return f"{self.heads} x {self.length}{' and backward' * self.with_backward}"

    def on(self, device: str) -> Call:
        """The call waits for its results."""
        torch.manual_seed(0)
        inputs = [torch.randn(1, self.heads, self.length, WIDTH).to(device) for _ in range(3)]
        for x in inputs:
            x.requires_grad_(self.with_backward)

        def call() -> tuple[torch.Tensor, ...]:
            output = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
            results = (
                torch.autograd.grad(output, inputs, output.detach()) if self.with_backward else (output,)
            )
            getattr(torch, device).synchronize()
            return results

        return call


TIMED = [Case(4, 4096), Case(4, 2048, with_backward=True)]
WEIGHED = [Case(8, 4096), Case(8, 8192), Case(8, 16384), Case(8, 4096, with_backward=True)]


def median_times(calls: list[Call], rounds: int) -> list[float]:
    for expected, actual in zip(*(call() for call in calls), strict=True):
        torch.testing.assert_close(actual.cpu(), expected.cpu(), rtol=TOLERANCE, atol=TOLERANCE)
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, samples in zip(calls, times, strict=True):
            time.sleep(0.1)  # The other side's idle threads spin for a while.
            call()
            start = time.perf_counter()
            call()
            samples.append(time.perf_counter() - start)
    return [statistics.median(samples) for samples in times]


def print_times(devices: list[str], rounds: int) -> None:
    import torch_frit  # noqa: F401

    print(f"{'':<24} {'eager ms':>10} {'frit ms':>10} {'speed-up':>10}")
    for case in TIMED:
        eager, frit = median_times([case.on(device) for device in devices], rounds)
        print(f"{case!s:<24} {eager * 1e3:10.1f} {frit * 1e3:10.1f} {eager / frit:10.2f}", flush=True)


def resident_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def memory_growth(case: Case, device: str) -> float:
    """In a first call, so it includes what compiling takes."""
    import torch_frit  # noqa: F401

    call = case.on(device)
    getattr(torch, device).synchronize()
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory would otherwise hide as much growth.
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")  # It resets the peak.
    before = resident_megabytes("VmRSS")
    call()
    return resident_megabytes("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "xpu"])
    parser.add_argument("--rounds", type=int, default=21, help="how many times each side is timed")
    options = parser.parse_args()
    os.environ.update(FRIT_BACKEND=options.device, FRIT_KERNEL_CACHE="0")
    devices = [options.device, "frit"]
    context = multiprocessing.get_context("spawn")

    print(f"{'':<24} {'eager MB':>10} {'frit MB':>10}")
    for case in WEIGHED if options.device == "cpu" else []:
        with context.Pool(1, maxtasksperchild=1) as pool:
            eager, frit = (pool.apply(memory_growth, (case, device)) for device in devices)
        print(f"{case!s:<24} {eager:10.0f} {frit:10.0f}", flush=True)

    os.environ.update(PEER_ENVIRONMENT)
    with context.Pool(1) as pool:
        pool.apply(print_times, (devices, options.rounds))


if __name__ == "__main__":
    main()
