"""What compare.py can time, and how it starts the systems that run each."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn, Protocol

from turns import Result

HERE = Path(__file__).resolve().parent
# glibc then keeps large blocks for reuse, which spares a peer the page faults of every fresh temporary.
PEER_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}

Command = list[str | Path]
Row = dict[str, Result]  # By system: "frit", and then each peer.


def fail(command: Command) -> NoReturn:
    sys.exit(f"failed: {' '.join(map(str, command))}")


def output_of(command: Command) -> Any:
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return json.loads(finished.stdout) if finished.returncode == 0 else fail(command)


class System(Protocol):
    first: Result

    def take_turn(self) -> Result: ...


class Process:
    """One that speaks as turns.py says. It has made its first call, and sleeps between its turns."""

    def __init__(self, command: Command, environment: dict[str, str], stack: ExitStack) -> None:
        self.command = command
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, env=os.environ | environment, stdin=pipe, stdout=pipe, text=True)
        )
        self.first = self.read()

    def read(self) -> Result:
        assert self.process.stdout
        result: Result = json.loads(self.process.stdout.readline() or fail(self.command))
        time.sleep(0.1)  # Its idle threads spin for a while.
        return result

    def take_turn(self) -> Result:
        print(file=self.process.stdin, flush=True)
        return self.read()


class FritBench:
    def __init__(self, name: str, arguments: Command, saved: Path, options: argparse.Namespace) -> None:
        self.name = name
        self.command = [
            options.frit_bench,
            "workloads",
            name,
            "--json",
            *arguments,
            *["--small"] * options.small,
        ]
        self.first: Result = output_of([*self.command, "--save", saved])[name]

    def take_turn(self) -> Result:
        result: Result = output_of(self.command)[self.name]
        return result


class Suite:
    names: Iterable[str]
    related: Iterable[str]
    peers: dict[str, str]  # With the package that each needs.
    warmup = 5
    iterations = 5

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def arguments(self) -> Command:
        names = ("device", "warmup", "iterations", "seconds")
        return [f"--{name}={getattr(self.options, name)}" for name in names]

    def systems(self) -> list[str]:
        options = self.options
        variants = ["frit-channels-last"] * options.channels_last + ["frit-uncompiled"] * options.compiled
        return ["frit", *variants, *options.peers]

    def environment_of(self, system: str, saved: Path) -> dict[str, str]:
        if system.startswith("frit"):
            return {"FRIT_BACKEND": self.options.device, "FRIT_KERNEL_CACHE": "off"}
        # Then the first calls of both compilers are cold.
        cold = {"TORCHINDUCTOR_CACHE_DIR": str(saved / "inductor")} if self.options.compiled else {}
        return PEER_ENVIRONMENT | cold

    def start(self, name: str, saved: Path, stack: ExitStack) -> dict[str, System]:
        raise NotImplementedError

    def tolerance(self, row: Row) -> float:
        raise NotImplementedError


class Workloads(Suite):
    """Frit runs them through its C++ API, and saves its inputs and results for the peers."""

    def __init__(self, options: argparse.Namespace) -> None:
        from peers import PEERS
        from workloads import RELATED, WORKLOADS

        super().__init__(options)
        self.names, self.related = WORKLOADS, RELATED
        self.peers = {
            name: peer.package
            for name, peer in PEERS.items()
            if options.device != "cpu" or not peer.needs_gpu
        }

    def start(self, name: str, saved: Path, stack: ExitStack) -> dict[str, System]:
        if not self.options.frit_bench.exists():
            sys.exit(f"{self.options.frit_bench} does not exist; run tools/dev build")
        systems: dict[str, System] = {"frit": FritBench(name, self.arguments(), saved, self.options)}
        for system in self.systems()[0 if self.options.compiled else 1 :]:
            command: Command = [sys.executable, HERE / "peers.py", system, name, "--saved", saved]
            systems[system] = Process(command + self.arguments(), self.environment_of(system, saved), stack)
        return systems

    def tolerance(self, row: Row) -> float:
        return 1e-5


class TorchSuite(Suite):
    """Every system runs the same PyTorch code, or what is exported from it."""

    def start(self, name: str, saved: Path, stack: ExitStack) -> dict[str, System]:
        def command(system: str) -> Command:
            return [
                sys.executable,
                HERE / "torch_systems.py",
                system,
                name,
                "--saved",
                saved,
                *self.arguments(),
                *["--compiled"] * self.options.compiled,
            ]

        engines = {"onnxruntime", "openvino"} & set(self.options.peers)
        kind = output_of([*command("reference"), *["--exports"] * bool(engines)])
        exported_instead = (
            {"torch.compile"} if self.options.device == "cpu" and not self.options.compiled else set()
        )
        unfit = {"infer": exported_instead, "train": engines}.get(kind, {"torch.compile", *engines})
        return {
            system: Process(command(system), self.environment_of(system, saved), stack)
            for system in self.systems()
            if system not in unfit
        }

    def tolerance(self, row: Row) -> float:
        """The expected values are f32's. In a half dtype, eager's own distance from them is the measure."""
        return max(1e-4, 2 * row.get("torch-eager", {}).get("difference", 0))


class Models(TorchSuite):
    warmup = 1
    iterations = 3

    def __init__(self, options: argparse.Namespace) -> None:
        from models import MODELS, RELATED_MODELS

        super().__init__(options)
        self.names, self.related = MODELS, RELATED_MODELS
        self.peers = {"torch-eager": "torch", "torch.compile": "torch"}
        if options.device == "cpu":
            self.peers |= {"onnxruntime": "onnxruntime", "openvino": "openvino"}


class Ops(TorchSuite):
    def __init__(self, options: argparse.Namespace) -> None:
        from single_ops import OPS, RELATED_OPS

        super().__init__(options)
        self.names, self.related = OPS, RELATED_OPS
        self.peers = {"torch-eager": "torch"}
