"""The back end `frit` of `torch.distributed`, which is the default after the import."""

from datetime import timedelta

import torch
import torch.distributed as dist

from .library import native


def _over_gloo(store: dist.Store, rank: int, size: int, timeout: timedelta) -> dist.ProcessGroup:
    group = dist.ProcessGroup(store, rank, size)
    gloo = dist.ProcessGroupGloo(store, rank, size, timeout=timeout)
    group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, gloo)
    return group


def _create_group(store: dist.Store, rank: int, size: int, timeout: timedelta) -> dist.ProcessGroup:
    """Host tensors go to Gloo, as they did by default before the import.

    Frit's threads call it in an order of their own, so they get other connections.
    """
    group = _over_gloo(dist.PrefixStore("host/", store), rank, size, timeout)
    carrier = _over_gloo(dist.PrefixStore("transport/", store), rank, size, timeout)
    native.add_backend(group.boxed(), carrier.boxed(), timeout.total_seconds())
    group._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
    return group


def register() -> None:
    dist.Backend.register_backend("frit", _create_group, devices=["frit"])
