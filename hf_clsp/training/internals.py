"""Every private name of `Trainer`, `TrainingArguments` and torch that hf_clsp uses. Check these at each upgrade."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments

from hf_clsp.training.checkpoints import Tensors
from hf_clsp.training.data import Examples, already_collated

# Under a launch on CPUs, transformers 5.17 loads a checkpoint to the device "cpu:0", which torch does not know.
torch.serialization.register_package(99, lambda _: None, lambda data, place: data if place == "cpu:0" else None)


def use_one_gpu_per_process(args: TrainingArguments) -> None:
    args._n_gpu = min(args.n_gpu, 1)


def compiling_with_hooks(args: TrainingArguments) -> AbstractContextManager[Any]:
    """A graph that was compiled without the hook on the last layer would be reused with it, and never call it."""
    return torch._dynamo.config.patch(skip_nnmodule_hook_guards=False) if args.torch_compile else nullcontext()


class TrainerInternals(Trainer):
    """Turns calls of `Trainer`'s private methods into calls of ours."""

    def _examples_of(self, dataset: Any, is_training: bool) -> Examples:
        raise NotImplementedError

    def _is_logged_step(self) -> bool:
        raise NotImplementedError

    def _write_model(self, folder: Path, write: Callable[[Tensors | None], None], weights: Tensors | None) -> None:
        """`write` is Trainer's own way. Given None, it writes the model's weights."""
        raise NotImplementedError

    def _write_method_state(self, checkpoint: Path) -> None:
        raise NotImplementedError

    def _resume(self, checkpoint: Path, load_weights: Callable[[], None]) -> None:
        """`load_weights` is Trainer's own way."""
        raise NotImplementedError

    def _end_with(self, checkpoint: Path, load_weights: Callable[[], None]) -> None:
        raise NotImplementedError

    # Trainer's names.

    def _get_dataloader(self, dataset: Any, *args: Any, is_training: bool = False, **kwargs: Any) -> DataLoader:
        examples = self._examples_of(dataset, is_training)
        return super()._get_dataloader(examples, *args, is_training=is_training, **kwargs)

    def _get_collator_with_removed_columns(self, *args: Any, **kwargs: Any) -> Any:
        return already_collated

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> Any:
        """Trainer would take it at every step, though only the log reads it."""
        return super()._get_grad_norm(model, grad_norm) if self._is_logged_step() else grad_norm

    def _save(self, output_dir: str | None = None, state_dict: Tensors | None = None) -> None:
        self._write_model(Path(output_dir or self.args.output_dir), partial(super()._save, output_dir), state_dict)

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        self._write_method_state(Path(output_dir))

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        load_weights = partial(super()._load_from_checkpoint, resume_from_checkpoint, model)
        self._resume(Path(resume_from_checkpoint), load_weights)

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        """Among equals the latest, since a covering rate often stands still. It must be saved to be loaded."""
        is_best = super()._determine_best_metric(metrics, trial)
        if (
            self.args.metric_for_best_model
            and metrics[f"eval_{self.args.metric_for_best_model}"] == self.state.best_metric
        ):
            is_best, self.state.best_global_step = True, self.state.global_step
        self.control.should_save |= is_best and self.args.load_best_model_at_end
        return is_best

    def _load_best_model(self) -> None:
        self._end_with(Path(self.state.best_model_checkpoint), super()._load_best_model)
