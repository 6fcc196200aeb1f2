"""Settings that suit the model and the amount of data, for those that the user left open."""

import math
from dataclasses import dataclass
from typing import Any

from torch import nn
from transformers.training_args import OptimizerNames

from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.inputs.reader import PLAIN
from hf_clsp.training.models.image import ImageClassifier
from hf_clsp.training.models.names import kind_of
from hf_clsp.training.models.plain import PlainModel


@dataclass(frozen=True)
class Family:
    learning_rate: float
    weight_decay: float
    # Over all processes.
    batch_size: int
    eval_batch_size: int
    # Small data gets more epochs, up to the second number, so that it too gets enough steps.
    epochs: tuple[int, int]
    steps_wanted: int

    def epochs_for(self, steps_per_epoch: int) -> int:
        fewest, most = self.epochs
        return min(max(fewest, math.ceil(self.steps_wanted / steps_per_epoch)), most)


LINEAR = Family(0.1, 1e-2, 128, 1024, (20, 300), 1000)
MLP = Family(0.05, 5e-3, 128, 1024, (20, 300), 1000)
_FROM_SCRATCH = Family(0.1, 5e-4, 64, 128, (10, 30), 500)
_PRETRAINED = Family(1e-3, 1e-2, 32, 64, (4, 20), 200)
# A process with fewer rows than this would give batch norm and the contrastive terms too little to work with.
_SMALLEST_SHARE = 16
MOMENTUM = 0.9


def fill_in_defaults(args: PartialLabelConfig, model: nn.Module, num_rows: int, num_classes: int) -> Run:
    family = _family_of(model)
    batch_size = max(family.batch_size // args.world_size, _SMALLEST_SHARE)
    _fill(args, {"per_device_train_batch_size": batch_size, "per_device_eval_batch_size": family.eval_batch_size})
    _fill(args, {"optim": OptimizerNames.ADAMW_TORCH_FUSED if family is _PRETRAINED else OptimizerNames.SGD})
    if args.optim == "sgd":
        _fill(args, {"optim_args": f"momentum={MOMENTUM}"})
    _fill(args, _optimiser_settings(args, family))
    if family is _PRETRAINED:
        _fill(args, {"head_learning_rate": 20 * (args.learning_rate or 0)})

    steps_per_epoch = math.ceil(num_rows / (args.train_batch_size * args.world_size * args.gradient_accumulation_steps))
    _fill(args, {"num_train_epochs": family.epochs_for(steps_per_epoch)})
    epochs = args.max_steps / steps_per_epoch if args.max_steps > 0 else args.num_train_epochs or 0
    run = Run(max(math.ceil(epochs), 1), steps_per_epoch, num_rows, num_classes)
    _fill(args, {"weak_view": PLAIN, "strong_view": "randaugment-crop-flip"} | args.suited_to(run))
    return run


def _fill(args: PartialLabelConfig, values: dict[str, Any]) -> None:
    args.__dict__.update({name: value for name, value in values.items() if args.is_open(name)})


def _family_of(model: Any) -> Family:
    if isinstance(model, PlainModel):
        return MLP if model.kind == "embeddings" else _FROM_SCRATCH
    if kind_of(model) == "embeddings":
        return MLP if getattr(model.config, "hidden_sizes", None) else LINEAR
    return _FROM_SCRATCH if isinstance(model, ImageClassifier) else _PRETRAINED


def _optimiser_settings(args: PartialLabelConfig, family: Family) -> dict[str, float]:
    if args.optim != "sgd":
        # Adam and its relatives scale their own steps, and SGD's rates would be far too large.
        return {"learning_rate": 1e-4 if family is _PRETRAINED else 1e-3, "weight_decay": family.weight_decay}
    return {
        "learning_rate": float(f"{family.learning_rate / _loss_scale(args, family):.3g}"),
        "weight_decay": suited_decay(args, family, family.weight_decay),
    }


def _loss_scale(args: PartialLabelConfig, family: Family) -> float:
    """Only a linear model takes larger steps for a small loss.

    In a deeper one they move all rows' logits together, out to where LWS's sigmoid is flat and no class comes back.
    """
    return args.loss_scale if family is LINEAR else max(args.loss_scale, 1)


def suited_decay(args: PartialLabelConfig, family: Family, decay: float) -> float:
    """SGD adds the decay to the gradient. With its rate divided by the loss's scale, it is as if the loss were."""
    return float(f"{decay * _loss_scale(args, family):.3g}") if args.optim in (None, "sgd") else decay
