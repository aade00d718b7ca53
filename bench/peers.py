"""Times one workload on one peer, in this process, for compare.py.

To add a peer, write a class like `Xla` and name it in `PEERS`.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import turns
from numpy.typing import NDArray
from workloads import RELATED, WORKLOADS, Array, Outputs, Workload

HostArray = NDArray[np.float32]


class Peer(Protocol):
    def upload(self, array: HostArray) -> Array: ...
    def download(self, array: Array) -> HostArray: ...

    def prepare(self, workload: Workload) -> Callable[..., Outputs]:
        """A function of the inputs that runs the workload and waits for the device."""
        ...


class Torch:
    """Eager, or under `torch.compile` in the given mode."""

    def __init__(self, device: str, mode: str | None = None) -> None:
        import torch

        torch.set_grad_enabled(False)
        torch.set_float32_matmul_precision("highest")
        self.torch = torch
        self.device = torch.device(device)
        self.mode = mode

    def upload(self, array: HostArray) -> Array:
        # The copy puts it in PyTorch's own memory, which is aligned for its kernels.
        tensor = self.torch.from_numpy(array).to(self.device, copy=True)
        if self.mode == "reduce-overhead":
            self.torch._dynamo.mark_static_address(tensor)  # Or each replay would copy it first.
        return tensor

    def download(self, array: Array) -> HostArray:
        return np.asarray(array.cpu())

    def prepare(self, workload: Workload) -> Callable[..., Outputs]:
        def eager(*inputs: Array) -> Outputs:
            return workload(self.torch, *inputs)

        program: Callable[..., Outputs] = eager
        if self.mode:
            program = self.torch.compile(eager, mode=self.mode, fullgraph=True, dynamic=False)
        if self.device.type == "cpu":
            return program
        synchronize = self.torch.accelerator.current_stream(self.device).synchronize

        def run(*inputs: Array) -> Outputs:
            outputs = program(*inputs)
            synchronize()
            return outputs

        return run


class Xla:
    def __init__(self, device: str) -> None:
        import jax

        platform, _, index = device.partition(":")
        jax.config.update("jax_platforms", platform)
        jax.config.update("jax_default_matmul_precision", "highest")
        # Each call is awaited at once, so handing it to another thread would only cost time.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self.jax = jax
        self.device = jax.devices()[int(index or 0)]

    def upload(self, array: HostArray) -> Array:
        return self.jax.device_put(array, self.device, may_alias=False).block_until_ready()

    def download(self, array: Array) -> HostArray:
        return np.asarray(array)

    def prepare(self, workload: Workload) -> Callable[..., Outputs]:
        program = self.jax.jit(lambda *inputs: workload(self.jax.numpy, *inputs))

        def run(*inputs: Array) -> Outputs:
            outputs: Outputs = program(*inputs)
            outputs[0].block_until_ready()  # One executable gives them all at once.
            return outputs

        return run


@dataclass(frozen=True)
class Entry:
    package: str
    start: Callable[[str], Peer]
    needs_gpu: bool = False


PEERS = {
    "torch-eager": Entry("torch", Torch),
    "torch.compile": Entry("torch", lambda device: Torch(device, "default")),
    "reduce-overhead": Entry("torch", lambda device: Torch(device, "reduce-overhead"), needs_gpu=True),
    "jax.jit": Entry("jax", Xla),
}


def on_frit(mode: str | None) -> Peer:
    import torch_frit  # noqa: F401

    return Torch("frit", mode)


# Frit itself, when it is timed from Python. `FRIT_BACKEND` chooses the device.
OWN = {
    "frit": Entry("torch_frit", lambda _: on_frit("default")),
    "frit-uncompiled": Entry("torch_frit", lambda _: on_frit(None)),
}


def load(folder: Path, role: str) -> list[HostArray]:
    count = len(list(folder.glob(f"{role}*.npy")))
    return [np.load(folder / f"{role}{index}.npy") for index in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS | OWN)
    parser.add_argument("workload", choices=WORKLOADS | RELATED)
    turns.add_options(parser)
    options = parser.parse_args()

    peer = (PEERS | OWN)[options.peer].start(options.device)
    folder = options.saved / options.workload
    inputs = [peer.upload(array) for array in load(folder, "input")]
    run = peer.prepare((WORKLOADS | RELATED)[options.workload])

    first_ms = turns.milliseconds(lambda: run(*inputs))
    pairs = zip(load(folder, "output"), run(*inputs), strict=True)
    worst = max(turns.difference(frit, peer.download(own)) for frit, own in pairs)
    turns.take_turns(lambda: run(*inputs), {"first_ms": first_ms, "difference": worst}, options)


if __name__ == "__main__":
    main()
