"""Runs a graph that `torch.compile` traces: once in Python to record its ops, and then from that."""

import copy
import operator
import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from . import callbacks
from .library import native

MOST_RECORDINGS = 64
"""For each graph. It has one for each set of sizes and numbers."""

_BLOCKS_LAUNCHES = native.blocks_launches()
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: torch.fx.Node) -> Any:
    """What tracing took for the node's result. Dynamo and AOTAutograd have a name each for it."""
    return node.meta.get("example_value", node.meta.get("val"))


def tensors_of(node: torch.fx.Node) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value_of(node)) if isinstance(each, torch.Tensor)]


def nodes_of(graph: torch.fx.GraphModule) -> Iterator[torch.fx.Node]:
    """With those of the graphs that it calls."""
    for part in graph.modules():
        if isinstance(part, torch.fx.GraphModule):
            yield from part.graph.nodes


def is_on_frit(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == "frit"


def _is_number_in_tensor(node: torch.fx.Node) -> bool:
    """Dynamo passes a float that changes so. It must only be read."""
    value = value_of(node)
    is_single = isinstance(value, torch.Tensor) and value.is_cpu and value.dim() == 0
    return is_single and all(
        isinstance(value_of(user), _NUMBERS) or is_on_frit(value_of(user)) for user in node.users
    )


def _make_inputs_of_held_tensors(graph: torch.fx.GraphModule) -> tuple[torch.Tensor, ...]:
    """An optimiser's state is such. Returns them, in the order in which they now follow the other inputs."""
    first_op = next(node for node in graph.graph.nodes if node.op != "placeholder")
    held: dict[torch.fx.Node, torch.Tensor] = {}
    for node in graph.graph.find_nodes(op="get_attr"):
        value = operator.attrgetter(node.target)(graph)
        is_constant = all(user.target is torch.ops.aten.lift_fresh_copy.default for user in node.users)
        if isinstance(value, torch.Tensor) and not is_constant:
            with graph.graph.inserting_before(first_op):
                given = graph.graph.placeholder(f"held_{len(held)}")
            given.meta["val"] = held[node] = value
            node.replace_all_uses_with(given)
    for node in held:
        graph.graph.erase_node(node)
    graph.recompile()
    return tuple(held.values())


def _obstacles(graph: torch.fx.GraphModule) -> Iterator[str]:
    """What can be seen beforehand of a graph that has to run in Python each time."""
    inputs = graph.graph.find_nodes(op="placeholder")
    for node in inputs:
        if not (
            is_on_frit(value_of(node)) or isinstance(value_of(node), _NUMBERS) or _is_number_in_tensor(node)
        ):
            yield f"its input {node.name} is neither on the device nor a number"
    if len({value_of(node).device for node in inputs if is_on_frit(value_of(node))}) > 1:
        yield "its inputs are on several devices"
    for node in nodes_of(graph):
        is_op = isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
        if is_op and not str(node.target).startswith(("aten.", "prims.", "profiler.")):
            yield f"it calls {node.target}"
        elif getattr(node.target, "__name__", "") in ("with_effects", "print"):
            yield "it has side effects"


def _unreplayed_state(stand_ins: Sequence[torch.Tensor]) -> list[object]:
    """What a graph could change, and a replay would not."""
    return [
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("frit"),
        torch.accelerator.current_stream(),
        [
            (x.shape, x.stride(), x.data_ptr(), x.requires_grad, x.is_leaf and x.grad is None)
            for x in stand_ins
        ],
    ]


@dataclass(frozen=True)
class _Recording:
    call: Any
    others: list[tuple[int, object]]
    """The results that are not tensors, by their positions."""

    def results(self, tensors: list[Any]) -> list[Any]:
        for position, value in self.others:
            tensors.insert(position, value)
        return tensors


class Replayer:
    """Stands for a graph whose inputs are flat, and that returns a flat sequence."""

    def __init__(self, graph: torch.fx.GraphModule) -> None:
        # Dynamo goes on using its own.
        self.graph = graph = torch.fx.GraphModule(graph, copy.deepcopy(graph.graph))
        self.held = _make_inputs_of_held_tensors(graph)
        self.run_in_python = graph.forward
        self.recordings: dict[Hashable, _Recording] = {}
        self.is_recordable = True
        values = [value_of(node) for node in graph.graph.find_nodes(op="placeholder")]
        self.tensors = [i for i, value in enumerate(values) if is_on_frit(value)]
        self.numbers = [i for i, value in enumerate(values) if not is_on_frit(value)]
        self.varying = [i for i in self.tensors if not all(isinstance(n, int) for n in values[i].shape)]
        devices = (x.device for node in graph.graph.nodes for x in tensors_of(node) if is_on_frit(x))
        self.device = next(devices, None)
        self.may_draw_on_host = any(
            tensor.is_cpu
            for node in nodes_of(graph)
            if node.op != "placeholder"
            for tensor in tensors_of(node)
        )
        if self.device is None or _BLOCKS_LAUNCHES:
            self.is_recordable = False
        elif obstacle := next(_obstacles(graph), None):
            self._give_up(obstacle)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        inputs += self.held
        if not self.is_recordable:
            results: Sequence[Any] = self.run_in_python(*inputs)
            return results
        tensors = [inputs[i] for i in self.tensors] if self.numbers else inputs
        key = self._key(inputs) if self.numbers or self.varying else None
        if callbacks.is_watched:
            key = key, "labelled"
        recording = self.recordings.get(key)
        if recording is not None and (outputs := recording.call(tensors)) is not None:
            return recording.results(outputs)
        return self._record_and_run(key, inputs, list(tensors))

    def _key(self, inputs: Sequence[Any]) -> Hashable:
        numbers = (
            inputs[i].item() if isinstance(inputs[i], torch.Tensor) else inputs[i] for i in self.numbers
        )
        # As text, -0.0 differs from 0.0, and NaN equals itself.
        return *map(repr, numbers), *(inputs[i].shape for i in self.varying)

    def _record_and_run(
        self, key: Hashable, inputs: Sequence[Any], tensors: list[torch.Tensor]
    ) -> Sequence[Any]:
        # A capture cannot hold the start of another. What is run op by op is captured just the same.
        if native.is_capturing():
            return self.run_in_python(*inputs)  # type: ignore[no-any-return]
        host_generator = torch.get_rng_state() if self.may_draw_on_host else None
        try:
            recording = self._record(inputs, tensors)
            if host_generator is not None and not torch.equal(host_generator, torch.get_rng_state()):
                raise RuntimeError("it draws random numbers on the host")
        except (RuntimeError, IndexError) as error:
            # Nothing has run on the device. If the fault is the caller's, this raises it again.
            if host_generator is not None:
                torch.set_rng_state(host_generator)
            results: Sequence[Any] = self.run_in_python(*inputs)
            self._give_up(
                "it reads a value, moves one, or falls back" if "being captured" in str(error) else str(error)
            )
            return results
        if len(self.recordings) >= MOST_RECORDINGS:
            self.recordings.pop(next(iter(self.recordings)), None)
        self.recordings[key] = recording
        return recording.results(recording.call(tensors))

    def _record(self, inputs: Sequence[Any], tensors: list[torch.Tensor]) -> _Recording:
        others: list[tuple[int, object]] = []

        def body(stand_ins: list[torch.Tensor]) -> list[torch.Tensor]:
            arguments = list(inputs)
            for position, stand_in in zip(self.tensors, stand_ins, strict=True):
                arguments[position] = stand_in.requires_grad_(inputs[position].requires_grad)
            before = _unreplayed_state(stand_ins)
            try:
                # An interpreter is slower, but shows which module each node was traced in.
                run = torch.fx.Interpreter(self.graph).run if callbacks.is_watched else self.run_in_python
                results = run(*arguments)
            finally:
                torch.clear_autocast_cache()
            if _unreplayed_state(stand_ins) != before:
                raise RuntimeError("it changes more than the values of tensors on the device")
            others.extend((i, each) for i, each in enumerate(results) if not isinstance(each, torch.Tensor))
            if any(not isinstance(each, int | float | None) for _, each in others):
                raise RuntimeError("it returns what is neither a tensor nor a number")
            return [each for each in results if isinstance(each, torch.Tensor)]

        return _Recording(callbacks.record(body, tensors, self.device).call, others)

    def _give_up(self, reason: str) -> None:
        self.is_recordable = False
        warnings.warn(f"frit: a compiled graph runs op by op: {reason.splitlines()[0]}", stacklevel=2)
