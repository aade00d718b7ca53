"""The accelerator `frit` of Lightning."""

from typing import Any

import torch

from . import device_module


class _Accelerator:
    @staticmethod
    def name() -> str:
        return "frit"

    @staticmethod
    def is_available() -> bool:
        return device_module.is_available()

    @staticmethod
    def auto_device_count() -> int:
        return 1

    @staticmethod
    def parse_devices(devices: int | str | list[int]) -> list[int]:
        """As Lightning takes GPUs: a count, -1 for all, or their indices in a list or between commas."""
        present = range(device_module.device_count())
        if isinstance(devices, str):
            devices = (
                [int(each) for each in devices.split(",") if each.strip()] if "," in devices else int(devices)
            )
        indices = list(present if devices == -1 else range(devices) if isinstance(devices, int) else devices)
        if not indices or any(index not in present for index in indices):
            raise ValueError(
                f"devices={devices} asks for the frit devices {indices}, but there are {list(present)}"
            )
        return indices

    @staticmethod
    def get_parallel_devices(devices: list[int]) -> list[torch.device]:
        return [torch.device("frit", index) for index in devices]

    def setup_device(self, device: torch.device) -> None:
        device_module.set_device(device)

    def get_device_stats(self, device: torch.device) -> dict[str, int]:
        return device_module.memory_stats(device)

    def teardown(self) -> None:
        device_module.empty_cache()


def accelerator_from(base: Any) -> type:
    """Each of Lightning's four packages has a base class of its own. Pickle finds the result here."""
    name = f"FritAccelerator_{base.__module__.replace('.', '_')}"
    accelerator: type = type(base)(name, (_Accelerator, base), {"__module__": __name__})
    globals()[name] = accelerator
    return accelerator
