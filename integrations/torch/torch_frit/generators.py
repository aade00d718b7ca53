"""The default generators of `torch.frit`."""

from collections.abc import Iterable

import torch

from .devices import Device, device_count, index_of, is_available
from .library import native


def default_generator(device: Device = None) -> torch.Generator:
    return native.default_generator(index_of(device))


def manual_seed(seed: int) -> None:
    default_generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for index in range(device_count() if is_available() else 0):
        default_generator(index).manual_seed(int(seed))


def seed() -> None:
    default_generator().seed()


def seed_all() -> None:
    manual_seed_all(default_generator().seed())


def initial_seed() -> int:
    return int(default_generator().initial_seed())


def get_rng_state(device: Device = None) -> torch.Tensor:
    return default_generator(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    default_generator(device).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
