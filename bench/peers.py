"""Times one workload on one peer, in this process, and prints the result as JSON. compare.py runs it.

To add a peer, write a class like `TorchEager` and name it in `PEERS`.
"""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from workloads import WORKLOADS, Array, Outputs, Workload

HostArray = NDArray[np.float32]


class Peer(Protocol):
    def upload(self, array: HostArray) -> Array: ...
    def download(self, array: Array) -> HostArray: ...

    def prepare(self, workload: Workload) -> Callable[..., Outputs]:
        """A function of the inputs that runs the workload and waits for the device."""
        ...


class TorchEager:
    def __init__(self, device: str) -> None:
        import torch

        torch.set_grad_enabled(False)
        torch.set_float32_matmul_precision("highest")
        self.torch = torch
        self.device = torch.device(device)

    def upload(self, array: HostArray) -> Array:
        # The copy puts it in PyTorch's own memory, which is aligned for its kernels.
        return self.torch.from_numpy(array).to(self.device, copy=True)

    def download(self, array: Array) -> HostArray:
        return np.asarray(array.cpu())

    def prepare(self, workload: Workload) -> Callable[..., Outputs]:
        def run(*inputs: Array) -> Outputs:
            outputs = workload(self.torch, *inputs)
            if self.device.type == "cuda":
                self.torch.cuda.synchronize(self.device)
            return outputs

        return run


PEERS: dict[str, Callable[[str], Peer]] = {"torch-eager": TorchEager}


def load(folder: Path, role: str) -> list[HostArray]:
    count = len(list(folder.glob(f"{role}*.npy")))
    return [np.load(folder / f"{role}{index}.npy") for index in range(count)]


def difference(frit: HostArray, peer: HostArray) -> float:
    """The norm of the difference over the norm of the peer's values; infinite if they cannot be compared."""
    if frit.shape != peer.shape:
        return math.inf
    wide = peer.astype(np.float64)
    ratio = float(np.linalg.norm(frit - wide) / np.linalg.norm(wide))
    return ratio if math.isfinite(ratio) else math.inf


def milliseconds(run: Callable[..., Outputs], inputs: list[Array]) -> float:
    start = time.perf_counter()
    run(*inputs)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--saved", type=Path, required=True, help="what `frit-bench workloads --save` wrote")
    parser.add_argument("--device", required=True)
    parser.add_argument("--warmup", type=int, required=True)
    parser.add_argument("--iterations", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()

    peer = PEERS[options.peer](options.device)
    folder = options.saved / options.workload
    inputs = [peer.upload(array) for array in load(folder, "input")]
    run = peer.prepare(WORKLOADS[options.workload])

    first_ms = milliseconds(run, inputs)
    for _ in range(options.warmup):
        run(*inputs)
    samples: list[float] = []
    deadline = time.perf_counter() + options.seconds
    while len(samples) < options.iterations or time.perf_counter() < deadline:
        samples.append(milliseconds(run, inputs))

    pairs = zip(load(folder, "output"), run(*inputs), strict=True)
    worst = max(difference(frit, peer.download(own)) for frit, own in pairs)
    print(json.dumps({"first_ms": first_ms, "median_ms": statistics.median(samples), "difference": worst}))


if __name__ == "__main__":
    main()
