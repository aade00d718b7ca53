"""The ops through which the C++ library calls Python. Torch carries what they raise back to the caller."""

import re
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

Body = Callable[[list[torch.Tensor]], list[torch.Tensor]]


class BadIndexError(IndexError, RuntimeError):
    """An index from the host is out of range. The CPU device raises one base or the other, by the op."""


def _raise_bad_index(message: str) -> None:
    raise BadIndexError(message)


def _run_signal_handlers() -> None:
    """The interpreter runs the handlers of pending signals when it enters any function."""


_recording = threading.local()


def record(body: Body, examples: list[torch.Tensor], device: torch.device) -> Any:
    """Calls `body` on stand-ins. The result's `call` does the same to other tensors, if they are alike."""
    _recording.body = body
    try:
        return torch.classes.frit.Recording(examples, device)
    finally:
        _recording.body = None


def _run_body(stand_ins: list[torch.Tensor]) -> list[torch.Tensor]:
    body: Body = _recording.body
    return body(stand_ins)


is_watched = False
"""Whether a profiler or `explain` wants each op labelled. To ask the library would slow a replay."""


def _set_watched(value: bool) -> None:
    global is_watched
    is_watched = value


_MODULE_CALL = torch.nn.Module._call_impl.__code__
_NODE_CALL = torch.fx.Interpreter.run_node.__code__
_paths: weakref.WeakKeyDictionary[torch.nn.Module, dict[int, str]] = weakref.WeakKeyDictionary()


def _current_module() -> str:
    """The innermost module that this thread is in, as `ResNet.layer1.0.conv1`.

    Hooks would tell the same, but would change what `torch.compile` traces.
    """
    modules = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _MODULE_CALL:
            modules.append(frame.f_locals["self"])
        elif frame.f_code is _NODE_CALL and (traced := frame.f_locals["n"].meta.get("nn_module_stack")):
            path, _ = list(traced.values())[-1]
            return re.sub(r"^[LG]\['(\w+)'\]", r"\1", path)
        frame = frame.f_back
    if not modules:
        return ""
    innermost, outermost = modules[0], modules[-1]
    if id(innermost) not in _paths.get(outermost, {}):
        named = outermost.named_modules(prefix=type(outermost).__name__)
        _paths[outermost] = {id(innermost): type(innermost).__name__} | {
            id(each): path for path, each in named
        }
    return _paths[outermost][id(innermost)]


FUNCTIONS: dict[str, Callable[..., object]] = {
    "raise_bad_index(str message) -> ()": _raise_bad_index,
    "run_signal_handlers() -> ()": _run_signal_handlers,
    "run_body(Tensor[] stand_ins) -> Tensor[]": _run_body,
    "set_watched(bool value) -> ()": _set_watched,
    "current_module() -> str": _current_module,
}

_library = torch.library.Library("frit_python", "DEF")
for _schema, _function in FUNCTIONS.items():
    _library.impl(_library.define(_schema), _function, "CompositeImplicitAutograd")
