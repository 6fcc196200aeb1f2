"""Connect a method to the events of the training loop."""

from collections.abc import Callable
from typing import Any

from transformers import TrainerCallback


class MethodEvents(TrainerCallback):
    """Tells the method when the optimiser has stepped, and when an epoch is complete."""

    def __init__(self, on_step: Callable[[], None], on_epoch: Callable[[int], None]) -> None:
        self._on_step, self._on_epoch = on_step, on_epoch

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._on_step()
        # `on_epoch_end` comes after the last step's checkpoint, which would then lack the epoch's update.
        if float(state.epoch).is_integer():
            self._on_epoch(int(state.epoch) - 1)
