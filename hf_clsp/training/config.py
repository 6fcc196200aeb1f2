"""The settings that every partial-label method shares."""

from dataclasses import dataclass, field

from transformers import TrainingArguments

from hf_clsp.core.columns import CANDIDATES
from hf_clsp.core.errors import InputError


@dataclass
class PartialLabelConfig(TrainingArguments):
    """`TrainingArguments` with defaults for partial-label learning.

    It differs in these: SGD with momentum 0.9 and a cosine schedule, no gradient clipping, batches of 128, and a
    checkpoint after each quarter of the run. `learning_rate`, `weight_decay` and `num_train_epochs` default to
    None, which the trainer fills in to suit the model and the number of rows.

    Args:
        candidates_column: The sets to train on. `"original_candidates"` gives those from before pruning.
    """

    candidates_column: str = field(default=CANDIDATES, metadata={"help": "The column of candidate sets to train on."})

    learning_rate: float | None = None
    weight_decay: float | None = None
    num_train_epochs: float | None = None
    optim: str = "sgd"
    optim_args: str | None = None
    lr_scheduler_type: str = "cosine"
    max_grad_norm: float = 0.0
    per_device_train_batch_size: int = 128
    per_device_eval_batch_size: int = 1024
    save_steps: float = 0.25
    dataloader_pin_memory: bool = False

    def __post_init__(self) -> None:
        if self.optim == "sgd" and self.optim_args is None:
            self.optim_args = "momentum=0.9"
        if self.load_best_model_at_end or self.save_strategy == "best" or self.metric_for_best_model:
            raise InputError(_NO_STEERING)
        super().__post_init__()
        # Schedules that react to a plateau name a metric too.
        if self.metric_for_best_model:
            raise InputError(_NO_STEERING)


_NO_STEERING = (
    "Checkpoints and learning rates cannot be chosen by evaluation, because the sets of a held-out split may be its "
    "true labels. Leave out load_best_model_at_end, metric_for_best_model and schedules that react to a metric."
)
