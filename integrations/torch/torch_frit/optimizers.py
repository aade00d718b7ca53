"""What happens around the step of every Python optimiser."""

from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .library import native

# A loop that reads nothing is cut into windows by its length alone. Ending one after each step gives every
# step the same plans. Ending one before it frees the activations before the optimiser needs its memory.


def _end_backward_pass() -> None:
    native.mark_iteration()
    native.require_room_for_gradients()


def _before_step(_optimizer: object, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if torch.compiler.is_compiling():
        return None
    closure = options.get("closure")
    if closure is None:
        _end_backward_pass()
        return None

    def closure_and_end() -> Any:
        loss = closure()
        _end_backward_pass()
        return loss

    return arguments, options | {"closure": closure_and_end}


def _after_step(*_: object) -> None:
    if not torch.compiler.is_compiling():
        native.mark_iteration()


def register() -> None:
    register_optimizer_step_pre_hook(_before_step)
    register_optimizer_step_post_hook(_after_step)
