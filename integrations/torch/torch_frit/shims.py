"""All that torch_frit changes in libraries that have a closed list of devices, and no other way in.

Each shim is applied when its library is imported, and leaves other devices' calls as they were.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from . import compiler, device_module
from .imports import when_imported


def _replaces(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator. The function gets the original before the caller's arguments."""

    def replace(function: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*arguments: Any, **options: Any) -> Any:
            return function(original, *arguments, **options)

        setattr(owner, name, replacement)

    return replace


def _is_frit(device: object) -> bool:
    return str(device).partition(":")[0] == "frit"


def _give_inductor_graphs_to_frit(dynamo: ModuleType) -> None:
    """Inductor's own way in would take the graph apart into loops, and Frit wants the ops."""
    compiler.register(dynamo)

    @_replaces(torch._TorchCompileInductorWrapper, "__call__")
    def _(original: Any, wrapper: Any, graph: Any, examples: Any, **options: Any) -> Any:
        if compiler.uses_frit(graph):
            return compiler.compile_graph(graph, examples)
        return original(wrapper, graph, examples, **options)


class _Moving:
    """A file of safetensors, or a slice of one, that is read on the host and gives tensors on a device."""

    def __init__(self, source: Any, device: Any) -> None:
        self._source, self._device = source, device

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __enter__(self) -> "_Moving":
        self._source.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.__exit__(*exception)

    def __getitem__(self, index: Any) -> torch.Tensor:
        return self._source[index].to(self._device)

    def get_slice(self, name: str) -> "_Moving":
        return _Moving(self._source.get_slice(name), self._device)

    def get_tensor(self, name: str) -> torch.Tensor:
        return self._source.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, torch.Tensor]:
        return {name: self.get_tensor(name) for name in self._source.offset_keys()}


def _open_safetensors_on_frit(safetensors: ModuleType) -> None:
    original = safetensors.safe_open

    class Opener(type):
        def __call__(cls, filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
            if _is_frit(device):
                return _Moving(original(filename, framework, "cpu", **options), device)
            return original(filename, framework, device, **options)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original | _Moving)

    # It stays a class, since annotations use it as one. Modules that have imported it already get it too.
    replacement = Opener("safe_open", (), {"__doc__": original.__doc__})
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get("safe_open") is original:
            module.safe_open = replacement  # type: ignore[attr-defined]


def _allow_frit_in_kernels(kernelize: ModuleType) -> None:
    """transformers looks for kernels on the Hub. With none for frit, its layers keep their own code."""

    @_replaces(kernelize, "_validate_device_type")
    def _(original: Any, device_type: str) -> None:
        if device_type != "frit":
            original(device_type)


def _allow_bf16(training_args: ModuleType) -> None:
    @_replaces(training_args, "is_torch_bf16_gpu_available")
    def _(original: Any) -> bool:
        return device_module.is_available() or bool(original())


def _adapt_trainer(module: ModuleType) -> None:
    def device_for(model: Any, args: Any) -> torch.device:
        """A model stays where it would without the import, unless it is on frit or needs an accelerator."""
        for parameter in model.parameters() if model is not None else ():
            if _is_frit(parameter.device):
                return parameter.device
        if (args.bf16 or args.bf16_full_eval) and args.device.type == "cpu":
            return torch.device("frit", device_module.current_device())
        return args.device

    @_replaces(module.Trainer, "__init__")
    def _(
        original: Any, trainer: Any, model: Any = None, args: Any = None, *rest: Any, **options: Any
    ) -> None:
        args = args or module.TrainingArguments(output_dir="tmp_trainer")
        if not args.use_cpu and args.world_size == 1:
            # Accelerate has taken frit, as torch's accelerator, and the arguments have not.
            args._setup_devices = args.distributed_state.device = device_for(model, args)
            if _is_frit(args.device):
                args._n_gpu = 1
        original(trainer, model, args, *rest, **options)

    def state_file(trainer: Any, folder: str) -> Path:
        return Path(folder, f"frit_rng_state_{trainer.args.process_index}.pth")

    @_replaces(module.Trainer, "_save_rng_state")
    def _(original: Any, trainer: Any, output_dir: str) -> None:
        original(trainer, output_dir)
        if _is_frit(trainer.args.device):
            torch.save(device_module.get_rng_state(trainer.args.device), state_file(trainer, output_dir))

    @_replaces(module.Trainer, "_load_rng_state")
    def _(original: Any, trainer: Any, checkpoint: str | None) -> None:
        original(trainer, checkpoint)
        if checkpoint is None or not _is_frit(trainer.args.device):
            return
        if (file := state_file(trainer, checkpoint)).exists():
            device_module.set_rng_state(torch.load(file, weights_only=True), trainer.args.device)
        else:
            module.logger.warning(
                f"There is no {file}, so random numbers on frit will not continue as they were."
            )


def _adapt_lightning(package: ModuleType) -> None:
    """It has a registry of accelerators, but takes a new one for a CPU, or in autocast for CUDA."""
    from .lightning_accelerator import accelerator_from

    def part(name: str) -> Any:
        return importlib.import_module(f"{package.__name__}.{name}")

    accelerator = accelerator_from(part("accelerators").Accelerator)
    if package.__name__.endswith("fabric"):
        registry, connector = part("accelerators").ACCELERATOR_REGISTRY, part("connector")._Connector
    else:
        registry = part("accelerators").AcceleratorRegistry
        connector = part("trainer.connectors.accelerator_connector")._AcceleratorConnector

        @_replaces(part("utilities.memory"), "is_cuda_out_of_memory")
        def _(original: Any, exception: BaseException) -> bool:
            return isinstance(exception, torch.OutOfMemoryError) or bool(original(exception))

    registry.register("frit", accelerator, description="Frit")

    @_replaces(connector, "_choose_strategy")
    def _(original: Any, self: Any) -> Any:
        strategy = original(self)
        if isinstance(self.accelerator, accelerator) and isinstance(
            strategy, part("strategies").SingleDeviceStrategy
        ):
            return type(strategy)(device=self._parallel_devices[0])
        return strategy

    @_replaces(connector, "_check_and_init_precision")
    def _(original: Any, self: Any) -> Any:
        plugin = original(self)
        is_for_cuda = type(plugin) is part("plugins").MixedPrecision and plugin.device == "cuda"
        return (
            type(plugin)(plugin.precision, "frit")
            if is_for_cuda and isinstance(self.accelerator, accelerator)
            else plugin
        )


def register() -> None:
    when_imported(_give_inductor_graphs_to_frit, "torch._dynamo")
    when_imported(_open_safetensors_on_frit, "safetensors")
    when_imported(_allow_frit_in_kernels, "kernels._internals.layer.kernelize", "kernels.layer.kernelize")
    when_imported(_allow_bf16, "transformers.training_args")
    when_imported(_adapt_trainer, "transformers.trainer")
    when_imported(
        _adapt_lightning, "lightning.pytorch", "lightning.fabric", "pytorch_lightning", "lightning_fabric"
    )
