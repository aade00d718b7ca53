"""Frit as a device of PyTorch. Importing this registers `frit`, and the module `torch.frit`."""

import atexit

import torch

# First, since it checks that this is the torch which the rest was built for.
from .library import native

# isort: split
from . import device_module, dlpack, optimizers, shims
from .callbacks import BadIndexError
from .dlpack import from_dlpack, to_dlpack

__all__ = ["BadIndexError", "from_dlpack", "to_dlpack"]

torch.utils.rename_privateuse1_backend("frit")
torch._register_device_module("frit", device_module)
torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
dlpack.extend_tensor()
device_module.current_device()  # Makes torch call `_lazy_init`.
native.make_waits_suit_python()

# Threads that train one model share its gradients. Frit orders their streams itself, at no cost to warn of.
torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)

optimizers.register()
if torch.distributed.is_available():
    from . import distributed

    distributed.register()
shims.register()


@atexit.register
def _finish() -> None:
    if not device_module._is_in_bad_fork():
        native.wait_for_autograd()
