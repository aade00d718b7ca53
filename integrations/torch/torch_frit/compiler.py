"""The back end of `torch.compile`. Frit fuses anyway, so what it saves is Python and the dispatcher."""

import inspect
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass
from torch.utils.checkpoint import CheckpointPolicy

from . import callbacks, device_module, generators, inspection, memory
from .replay import Replayer, is_on_frit, tensors_of, value_of

Compiled = Callable[..., Sequence[Any]]


def uses_frit(graph: torch.fx.GraphModule) -> bool:
    return any(is_on_frit(tensor) for node in graph.graph.nodes for tensor in tensors_of(node))


def compile_graph(graph: torch.fx.GraphModule, examples: Sequence[Any], **_options: Any) -> Compiled:
    """A graph that needs no gradient is recorded as it is, so that its writes in place stay so."""
    outputs = graph.graph.find_nodes(op="output")[0].all_input_nodes
    needs_gradient = any(tensor.requires_grad for node in outputs for tensor in tensors_of(node))
    if not needs_gradient and not any(map(is_traceable_wrapper_subclass, examples)):
        return Replayer(graph).__call__

    from torch._dynamo.backends.common import aot_autograd

    split = aot_autograd(
        fw_compiler=_compile_forward,
        bw_compiler=_compile_part,
        partition_fn=_partition,
        keep_inference_input_mutations=True,
    )
    compiled: Compiled = split(graph, examples)
    return compiled


def _partition(joint: torch.fx.GraphModule, *arguments: Any, **options: Any) -> Any:
    """A draw inside a checkpoint is saved. To repeat it, the host would have to set the generator."""
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    for node in joint.graph.nodes:
        if "recompute" in node.meta and torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            for each in (node, *(user for user in node.users if user.target is operator.getitem)):
                each.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    return min_cut_rematerialization_partition(joint, *arguments, **options)


def _or_empty(result: torch.Tensor | None, device: torch.device) -> torch.Tensor:
    return torch.empty(0, device=device) if result is None else result


def _compile_forward(graph: torch.fx.GraphModule, examples: Sequence[Any]) -> Compiled:
    """An op leaves out the results that its gradient does not read, but autograd wants a tensor to save."""
    output = graph.graph.find_nodes(op="output")[0]
    for node in output.all_input_nodes:
        if node.target is operator.getitem and is_on_frit(value_of(node)):
            with graph.graph.inserting_before(output):
                output.replace_input_with(
                    node, graph.graph.call_function(_or_empty, (node, value_of(node).device))
                )
    return _compile_part(graph, examples)


def _compile_part(graph: torch.fx.GraphModule, _examples: Sequence[Any]) -> Compiled:
    """For a forward or a backward pass, in ATen's ops."""
    # Tracing guesses the strides of results, and where it is wrong, a view of one may not exist. These graphs
    # write through no view, so a copy does as well.
    for node in graph.graph.nodes:
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            node.target = torch.ops.aten.reshape.default
    replayer = Replayer(graph)

    def run(inputs: list[Any]) -> Sequence[Any]:
        results = replayer(*inputs)
        inputs.clear()
        return results

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def register(dynamo: ModuleType) -> None:
    class Interface(dynamo.device_interface.DeviceInterface):  # type: ignore[name-defined, misc]
        device = device_module.device
        Event = device_module.Event
        Stream = device_module.Stream
        current_device = staticmethod(device_module.current_device)
        set_device = staticmethod(device_module.set_device)
        device_count = staticmethod(device_module.device_count)
        is_available = staticmethod(device_module.is_available)
        synchronize = staticmethod(device_module.synchronize)
        is_bf16_supported = staticmethod(device_module.is_bf16_supported)

    dynamo.device_interface.register_interface_for_device("frit", Interface)
    dynamo.register_backend(compile_graph, name="frit")
    for function in callbacks.FUNCTIONS.values():
        dynamo.eval_frame.skip_code(function.__code__)
    # These act on the host at the moment of the call, so a graph must end there.
    for module in (generators, inspection, memory):
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                function._torchdynamo_disable = True  # type: ignore[attr-defined]
                dynamo.eval_frame.skip_code(function.__code__)
