"""What happens around the step of every Python optimiser."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .library import native

# A loop that reads nothing is cut into windows by its length alone. Ending one after each step gives every
# step the same plans. Ending one before it frees the activations before the optimiser needs its memory.


def _end_backward_pass(optimizer: torch.optim.Optimizer, closure: Callable[[], Any] = lambda: None) -> Any:
    try:
        loss = closure()
        native.mark_iteration()
        native.require_room_for_gradients()
    except torch.OutOfMemoryError:
        optimizer.zero_grad()  # They would raise it again at any later use.
        raise
    return loss


def _before_step(
    optimizer: torch.optim.Optimizer, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if torch.compiler.is_compiling():
        return None
    if (closure := options.get("closure")) is None:
        return _end_backward_pass(optimizer)
    return arguments, options | {"closure": lambda: _end_backward_pass(optimizer, closure)}


def _after_step(*_: object) -> None:
    if not torch.compiler.is_compiling():
        native.mark_iteration()


def register() -> None:
    register_optimizer_step_pre_hook(_before_step)
    register_optimizer_step_post_hook(_after_step)
