"""Loads the C++ library, whose functions are `native`."""

from pathlib import Path

import torch

_FOLDER = Path(__file__).parent

_built_for = (_FOLDER / "built_for.txt").read_text().strip()
if _built_for.split(".") != torch.__version__.split(".")[:2]:
    raise ImportError(
        f"torch_frit was built for torch {_built_for}, but this is torch {torch.__version__}. "
        f"Either run `pip install 'torch=={_built_for}.*'`, or install a torch_frit for this torch, from its "
        "source or from a wheel, with pip's --force-reinstall --no-deps --no-cache-dir"
    )

torch.ops.load_library(_FOLDER / "libtorch_frit.so")
native = torch.ops.frit
unknown_ops: list[str] = native.initialize()
"""The overloads that have a lowering, but that this version of torch lacks."""
