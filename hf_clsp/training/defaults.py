"""Settings that suit the model and the amount of data, for those that the user left open."""

import math

from transformers import PreTrainedModel

from hf_clsp.training.config import PartialLabelConfig

# Small data gets more epochs, so that it too gets enough steps.
_FEWEST_EPOCHS, _MOST_EPOCHS, _STEPS_WANTED = 20, 300, 1000


def fill_in_defaults(args: PartialLabelConfig, model: PreTrainedModel, num_rows: int) -> None:
    steps_per_epoch = math.ceil(num_rows / (args.train_batch_size * args.world_size * args.gradient_accumulation_steps))
    epochs = min(max(_FEWEST_EPOCHS, math.ceil(_STEPS_WANTED / steps_per_epoch)), _MOST_EPOCHS)
    defaults = _sgd_settings(model) | {"num_train_epochs": epochs}
    if args.optim != "sgd":
        # Adam and its relatives scale their own steps, and SGD's rates would be far too large.
        defaults["learning_rate"] = 1e-3
    for name, value in defaults.items():
        if getattr(args, name) is None:
            setattr(args, name, value)


def _sgd_settings(model: PreTrainedModel) -> dict[str, float]:
    if getattr(model.config, "hidden_sizes", None):
        return {"learning_rate": 0.05, "weight_decay": 5e-3}
    return {"learning_rate": 0.1, "weight_decay": 1e-2}
