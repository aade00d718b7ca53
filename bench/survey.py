"""Plans whole models at a GPU's sizes on the simulated CUDA driver, and checks what needs no card.

In a step that has warmed up, the host may wait only when the program reads, and each window must be one
launch. No kernel with much work may leave half of the multiprocessors idle, and none may spill registers.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from models import MODELS, RELATED_MODELS, case_of
from torch.utils._python_dispatch import TorchDispatchMode

# Instructions of one block's warps. A multiprocessor takes at least 4 microseconds for them.
MUCH_WORK = 30_000
ARCHITECTURES = ["sm_80", "sm_90", "sm_120"]


def simulate(simulator: Path, folder: Path) -> None:
    """Starts this program again on the simulator. Torch has loaded version 13 of the real cuBLASLt."""
    for name in ("libcuda.so.1", "libcublasLt.so.12"):
        (folder / name).symlink_to(simulator.resolve() / name)
    settings = {
        "LD_LIBRARY_PATH": str(folder),
        "FRIT_BACKEND": "cuda",
        "FRIT_PTX_CACHE": str(folder),
        "FRIT_SIMULATOR_SURVEY": str(folder / "survey"),
        "FRIT_SIMULATOR_MEBIBYTES": str(80 << 10),
        "FRIT_SIMULATOR_DRIVER_VERSION": "12080",
        "FRIT_SIMULATOR_CAPABILITY": "80",  # Later cards take that PTX too.
    }
    sys.exit(subprocess.run([sys.executable, *sys.argv], env=os.environ | settings).returncode)


class Reads(TorchDispatchMode):  # type: ignore[misc]
    """Counts the values that the program asks the device for."""

    count = 0

    def __torch_dispatch__(self, op: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        result = op(*arguments, **(options or {}))
        is_on_host = result.is_cpu if isinstance(result, torch.Tensor) else isinstance(result, int | float)
        self.count += is_on_host and any(isinstance(x, torch.Tensor) and not x.is_cpu for x in arguments)
        return result


def step_of(name: str, autocasts: bool) -> Callable[[], None]:
    """Of decoding, one token. `generate` would ask after each whether the reply has ended."""
    torch.manual_seed(0)
    kind, model, x = case_of(name, for_gpu=True)
    model.to("frit").train(kind == "train")
    x = x.pin_memory()
    optimizer = torch.optim.AdamW(model.parameters())
    caches: list[Any] = []

    def step() -> None:
        given = x.to("frit", non_blocking=True)
        with torch.set_grad_enabled(kind == "train"), torch.autocast("frit", torch.bfloat16, autocasts):
            if kind != "decode":
                result = model(given)
            else:
                output = model(given[:, :1], past_key_values=caches.pop()) if caches else model(given)
                caches.append(output.past_key_values)
                result = output.logits[:, -1].argmax(-1)
        if kind == "train":
            result = result.square().mean()
            result.backward()
            optimizer.step()
            optimizer.zero_grad()
        # It stands for the read's wait, which would leave the update to the next step.
        torch.frit.synchronize()
        result.detach().cpu()

    return step


def survey(name: str, autocasts: bool, file: Path, modules: set[str]) -> list[str]:
    """Prints a line about one step, and returns what is wrong with it."""
    step = step_of(name, autocasts)
    step()
    with Reads() as reads:
        step()
    for _ in range(4):
        step()
    start, before = file.stat().st_size, Counter(torch.frit.stats())
    step()
    done = Counter(torch.frit.stats()) - before
    windows = done["plan_hits"] + done["plan_misses"]
    lines = [line.split() for line in file.read_text()[start:].splitlines()]
    events = Counter(line[0] for line in lines)
    kernels = [line[1:] for line in lines if line[0] == "kernel"]
    modules.update(module for module, *_ in kernels)
    label = f"{name} {'bf16 autocast' if autocasts else ''}"
    figures = [reads.count, events["wait"], windows, events["launch"], len(kernels), events["library"]]
    print_line(label, [*figures, max(int(steps) for *_, steps in kernels)])

    problems = [
        f"{entry} of {module} has {blocks} blocks of {steps} instructions"
        for module, entry, blocks, steps in dict.fromkeys(map(tuple, kernels))
        if int(steps) > MUCH_WORK
    ]
    if events["wait"] > reads.count:
        problems.append("the host waits more often than the program reads")
    if events["launch"] > windows:
        problems.append("a window takes several launches")
    return [f"{label.strip()}: {problem}" for problem in problems]


def spills_of(module: Path, architecture: str) -> list[str]:
    command = ["ptxas", f"-arch={architecture}", "-v", "-o", os.devnull, str(module)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    spills = re.findall(r"properties for (\w+)\n.* ([1-9]\d*) bytes spill stores", report)
    return [f"{entry} of {module.stem} spills {count} bytes on {architecture}" for entry, count in spills]


def print_line(label: str, cells: list[Any]) -> None:
    print(f"{label:<30}", *(f"{each:>9}" for each in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="models; by default the twelve")
    parser.add_argument("--simulator", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--spills", action="store_true", help="also run ptxas on every kernel, which takes minutes"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new one, for the kernels' PTX")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known := MODELS | RELATED_MODELS):
        parser.error(f"there is no model {', '.join(unknown)}; use some of {', '.join(known)}")
    if "FRIT_SIMULATOR_SURVEY" not in os.environ:
        with tempfile.TemporaryDirectory() as temporary:
            if options.keep:
                options.keep.mkdir()
            simulate(options.simulator, (options.keep or Path(temporary)).resolve())

    import torch_frit  # noqa: F401

    file = Path(os.environ["FRIT_SIMULATOR_SURVEY"])
    print_line("", ["reads", "waits", "windows", "launches", "kernels", "cuBLASLt", "narrow"])
    modules: set[str] = set()
    problems = [
        problem
        for name in options.names or MODELS
        for autocasts in (False, True)
        for problem in survey(name, autocasts, file, modules)
    ]
    if options.spills:
        jobs = [
            (file.with_name(f"{module}.ptx"), each) for module in sorted(modules) for each in ARCHITECTURES
        ]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for spills in pool.map(lambda job: spills_of(*job), jobs):
                problems += spills
        print(f"{len(modules)} kernels were assembled for {', '.join(ARCHITECTURES)}.")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
