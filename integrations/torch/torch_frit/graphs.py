"""The device graphs of `torch.frit`: explicit capture, and the policy for what Frit captures by itself."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from . import streams
from .library import native

_MODES = ("none", "local", "full_iteration")


def Graph(*arguments: Any, **options: Any) -> Any:  # noqa: N802
    """A new `torch.accelerator.Graph`."""
    if not hasattr(torch.accelerator, "Graph"):
        raise RuntimeError(
            f"explicit capture needs torch.accelerator.Graph, which torch {torch.__version__} lacks"
        )
    return torch.accelerator.Graph(*arguments, **options)


def graph_pool_handle() -> tuple[int, int]:
    """Graphs that are captured with one handle share their scratch memory."""
    return 0, native.new_pool_number()


@contextmanager
def graph(
    graph: Any,
    pool: tuple[int, int] | None = None,
    stream: torch.Stream | None = None,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    """Records the ops of a `with` into a graph, on the current stream unless one is given.

    After an exception, the graph is empty again. No mode affects other streams.
    """
    if pool is not None:
        graph.graph_pool = pool
    graph.capture_error_mode = capture_error_mode
    with streams.stream(stream):
        graph.capture_begin()
        try:
            yield
            graph.capture_end()
        except BaseException:
            graph.reset()
            raise


def is_current_stream_capturing() -> bool:
    return bool(native.is_capturing())


@contextmanager
def module_scope(name: str) -> Iterator[None]:
    """Names the ops of a `with`, for the policy's `modules`, for `explain`, and in errors.

    `torch.compile` leaves out a scope that it traces.
    """
    if torch.compiler.is_compiling():
        yield
        return
    native.open_module_scope(name)
    try:
        yield
    finally:
        native.close_module_scope()


def graph_config() -> dict[str, Any]:
    """The process's policy, as the arguments of `set_graph_config`."""
    mode, *others = native.graph_config()
    names = ("mode", "modules", "strict", "max_graphs", "max_bytes")
    return dict(zip(names, (_MODES[mode], *others), strict=True))


def set_graph_config(
    mode: str | None = None,
    modules: Iterable[str] | None = None,
    strict: bool | None = None,
    max_graphs: int | None = None,
    max_bytes: int | None = None,
) -> None:
    """Changes the parts of the policy that are given. No result depends on it."""
    if mode is not None and mode not in _MODES:
        raise ValueError(f"there is no graph mode {mode!r}: use one of {', '.join(_MODES)}")
    if isinstance(modules, str):
        modules = [name.strip() for name in modules.split(",") if name.strip()]
    given = (
        mode and _MODES.index(mode),
        None if modules is None else list(modules),
        strict,
        max_graphs,
        max_bytes,
    )
    native.set_graph_config(
        *(old if new is None else new for old, new in zip(native.graph_config(), given, strict=True))
    )
