"""Runs a function when a module has been imported, so that torch_frit need import no library itself."""

import importlib.abc
import importlib.machinery
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType

Action = Callable[[ModuleType], None]

_actions: dict[str, Action] = {}


def when_imported(action: Action, *names: str) -> None:
    """If a module is there already, the function is called at once."""
    for name in names:
        if name in sys.modules:
            _apply(action, sys.modules[name])
        else:
            _actions[name] = action


def _apply(action: Action, module: ModuleType) -> None:
    try:
        action(module)
    except (AttributeError, ImportError) as error:
        warnings.warn(f"torch_frit cannot adapt this version of {module.__name__}: {error}", stacklevel=2)


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _actions:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_apply(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # A loader may serve a whole archive.
                    _apply(_actions[name], module)

            spec.loader.exec_module = execute_and_apply  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _Finder())
