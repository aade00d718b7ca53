"""Times one model of models.py, or one op of single_ops.py, on one system, in this process, for compare.py.

The system `reference` comes first. It saves what PyTorch's CPU device gives, and the ONNX file.
"""

import argparse
import contextlib
import copy
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import turns
from numpy.typing import NDArray
from single_ops import CHECKED_AS, OPS, RANDOM_OPS, RELATED_OPS

Values = list[NDArray[Any]]


def on_host(results: Any) -> Values:
    tensors = [results] if isinstance(results, torch.Tensor) else results
    return [tensor.detach().cpu().double().numpy() for tensor in tensors]


def widened(x: torch.Tensor) -> torch.Tensor:
    return x.float() if x.is_floating_point() else x


def step(kind: str, model: Any, x: torch.Tensor, device: str) -> Callable[[], torch.Tensor]:
    """One unit of work. It starts and ends with host tensors, so that all of it is timed."""
    model.to(device).train(kind == "train")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def infer() -> torch.Tensor:
        with torch.no_grad():
            return model(x.to(device)).cpu()

    def decode() -> torch.Tensor:
        return model.generate(
            x.to(device), min_new_tokens=16, max_new_tokens=16, do_sample=False, pad_token_id=0
        ).cpu()

    def train() -> torch.Tensor:
        loss = model(x.to(device)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.get_device_module(device).synchronize()  # A read of the loss need not wait for the update.
        return loss.detach().cpu()

    return {"infer": infer, "decode": decode, "train": train}[kind]


class Model:
    def __init__(
        self, make: Callable[[], tuple[str, torch.nn.Module, torch.Tensor]], channels_last: bool
    ) -> None:
        torch.manual_seed(0)
        self.kind, self.module, self.x = make()
        if channels_last and self.x.dim() == 4:
            self.module.to(memory_format=torch.channels_last)
            self.x = self.x.contiguous(memory_format=torch.channels_last)
        self.weight_bytes = sum(each.nbytes for each in self.module.parameters())

    def prepare(self, device: str, compiles: bool) -> Callable[[], object]:
        return step(self.kind, torch.compile(self.module) if compiles else self.module, self.x, device)

    def values(self, device: str, in_f32: bool = False) -> Values:
        """Without dropout, whose numbers are each device's own. Of decoding, the first token's logits."""
        module = copy.deepcopy(self.module).float() if in_f32 else self.module
        for layer in module.modules():
            if isinstance(layer, torch.nn.Dropout):
                layer.p = 0
        if self.kind != "decode":
            return on_host(step(self.kind, module, self.x, device)())
        with torch.no_grad():
            return on_host(module.to(device).eval()(self.x.to(device)).logits[:, -1])

    def export(self, file: Path) -> None:
        if self.kind == "infer":
            torch.onnx.export(self.module.eval(), (self.x,), file, verbose=False)


class Op:
    kind = "op"
    weight_bytes = 0

    def __init__(self, name: str, channels_last: bool) -> None:
        torch.manual_seed(0)
        self.function, make_inputs = (OPS | RELATED_OPS)[name]
        self.inputs = [
            x.contiguous(memory_format=torch.channels_last) if channels_last and x.dim() == 4 else x
            for x in make_inputs()
        ]
        self.checked = CHECKED_AS.get(name, self.function)
        self.is_random = name in RANDOM_OPS

    def prepare(self, device: str, compiles: bool) -> Callable[[], object]:
        inputs = [x.to(device) for x in self.inputs]
        synchronize = torch.get_device_module(device).synchronize

        def run() -> object:
            results = self.function(*inputs)
            synchronize()
            return results

        return run

    def values(self, device: str, in_f32: bool = False) -> Values:
        inputs = [(widened(x) if in_f32 else x).to(device, copy=True) for x in self.inputs]
        results = self.checked(*inputs)
        return [] if self.is_random else on_host(inputs[0] if results is None else results)


def onnx_runtime(file: Path, x: NDArray[Any]) -> Callable[[], Values]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x}
    return lambda: session.run(None, feed)


def open_vino(file: Path, x: NDArray[Any]) -> Callable[[], Values]:
    import openvino

    # Left alone, it computes in bf16 where the processor can.
    hints = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(file, "CPU", hints).create_infer_request()
    return lambda: list(request.infer([x], share_inputs=True, share_outputs=True).values())


ENGINES = {"onnxruntime": onnx_runtime, "openvino": open_vino}


def worst_difference(values: Values, saved: Path) -> turns.Result:
    with np.load(saved / "expected.npz") as expected:
        pairs = zip(values, expected.values(), strict=True)
        return {"difference": max(turns.difference(*pair) for pair in pairs)} if values else {}


def megabytes(field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def time_engine(case: Model | Op, options: argparse.Namespace) -> None:
    assert isinstance(case, Model)
    run = ENGINES[options.system](options.saved / "model.onnx", case.x.numpy())
    first = {"first_ms": turns.milliseconds(run)}
    turns.take_turns(run, first | worst_difference(run(), options.saved), options)


def time_torch(make_case: Callable[[], Model | Op], options: argparse.Namespace) -> None:
    device = options.device
    if options.system.startswith("frit"):
        import torch_frit  # noqa: F401

        device = "frit"
    compiles = options.system == "torch.compile" or (
        options.compiled and options.system in ("frit", "frit-channels-last")
    )
    before = megabytes("VmRSS")
    case = make_case()
    run = case.prepare(device, compiles)
    first = {"first_ms": turns.milliseconds(run), "weights_mb": case.weight_bytes / 2**20}
    for _ in range(3):
        run()
    first["peak_mb"] = megabytes("VmHWM") - before
    if not compiles:
        first |= worst_difference(make_case().values(device), options.saved)
    elif case.kind == "infer":  # Training without dropout would be another program.
        first |= worst_difference(on_host(run()), options.saved)
    if device == "frit" and (fallbacks := torch.frit.fallback_counts()):
        print(f"warning: {options.name} fell back to the CPU device: {fallbacks}", file=sys.stderr)
    turns.take_turns(run, first, options)


def maker_of(name: str, channels_last: bool, for_gpu: bool = False) -> Callable[[], Model | Op]:
    if name in OPS | RELATED_OPS:
        return lambda: Op(name, channels_last)
    from models import case_of  # It takes seconds, which single ops are spared.

    return lambda: Model(lambda: case_of(name, for_gpu), channels_last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("name")
    parser.add_argument("--exports", action="store_true", help="the reference also saves the ONNX file")
    parser.add_argument("--compiled", action="store_true", help="Frit runs under torch.compile")
    turns.add_options(parser)
    options = parser.parse_args()

    torch.backends.cudnn.allow_tf32 = False
    make_case = maker_of(options.name, options.system == "frit-channels-last", options.device != "cpu")
    if options.system == "reference":
        case = make_case()
        with contextlib.redirect_stdout(sys.stderr):
            if options.exports and isinstance(case, Model):
                case.export(options.saved / "model.onnx")
            np.savez(options.saved / "expected.npz", *case.values("cpu", in_f32=True))
        print(json.dumps(case.kind))
    elif options.system in ENGINES:
        time_engine(make_case(), options)
    else:
        time_torch(make_case, options)


if __name__ == "__main__":
    main()
