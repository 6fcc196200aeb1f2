"""Connect a method, and a progress bar, to the events of the training loop."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm
from transformers import EarlyStoppingCallback, TrainerCallback, TrainerState
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import rotate_checkpoints


class MethodEvents(TrainerCallback):
    """Tells the method when the optimiser has stepped, and when an epoch is complete."""

    def __init__(self, on_step: Callable[[], None], on_epoch: Callable[[int], None]) -> None:
        self._on_step, self._on_epoch = on_step, on_epoch

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._on_step()
        # `on_epoch_end` comes after the last step's checkpoint, which would then lack the epoch's update.
        if float(state.epoch).is_integer():
            self._on_epoch(int(state.epoch) - 1)


def restore_patience(callbacks: list[Any], checkpoint: Path) -> None:
    """Let early stopping count on from the checkpoint. Trainer's own switch would also undo a changed patience."""
    for callback in filter(lambda each: isinstance(each, EarlyStoppingCallback), callbacks):
        states = TrainerState.load_from_json(str(checkpoint / TRAINER_STATE_NAME)).stateful_callbacks
        if isinstance(stored := states.get(type(callback).__name__), dict):
            vars(callback).update(stored["attributes"])


class KeepLastCheckpoints(TrainerCallback):
    """`save_total_limit` goes by the clock, and warns of the file system when epochs take under a second."""

    def on_save(self, args: Any, state: Any, *others: Any, **kwargs: Any) -> None:
        if args.should_save and args.save_total_limit is None:
            rotate_checkpoints(args.output_dir, 2, state.best_model_checkpoint, use_mtime=False)


class ShowProgress(TrainerCallback):
    """Moves a bar with each step, and shows the last epoch's measures beside it."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._bar.total = state.max_steps
        self._bar.initial = self._bar.n = self._bar.last_print_n = state.global_step

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        self._bar.update()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        measures: Any = next((entry["measures"] for entry in reversed(state.log_history) if "measures" in entry), {})
        shown = [f"{name.split('_')[0]} {value:.1%}" for name, value in measures.items() if value is not None]
        self._bar.set_postfix_str(", ".join([f"epoch {state.epoch:g}", *shown]), refresh=False)
