"""The ops through which the C++ library calls Python. Torch carries what they raise back to the caller."""

import torch


class BadIndexError(IndexError, RuntimeError):
    """An index from the host is out of range. The CPU device raises one base or the other, by the op."""


def _raise_bad_index(message: str) -> None:
    raise BadIndexError(message)


def _run_signal_handlers() -> None:
    """The interpreter runs the handlers of pending signals when it enters any function."""


_library = torch.library.Library("frit_python", "DEF")
for _schema, _function in (
    ("raise_bad_index(str message) -> ()", _raise_bad_index),
    ("run_signal_handlers() -> ()", _run_signal_handlers),
):
    _library.impl(_library.define(_schema), _function, "CompositeExplicitAutograd")
