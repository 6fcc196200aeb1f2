"""What a partial-label method gives, and what it may use."""

import copy
from typing import Any, ClassVar

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from hf_clsp.core.errors import InputError
from hf_clsp.training.checkpoints import first_occurrences
from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.data import Batch, Examples
from hf_clsp.training.inputs.reader import Inputs
from hf_clsp.training.internals import TrainerInternals
from hf_clsp.training.models.common import logits_and_features
from hf_clsp.training.targets import Targets

MOST_TABLE_CELLS = 2**31


class MethodHooks(TrainerInternals):
    """The side of `PartialLabelTrainer` that a method sees."""

    config_class: ClassVar[type[PartialLabelConfig]] = PartialLabelConfig
    method_state: dict[str, Tensor]
    auxiliary: nn.ModuleDict
    run_size: Run
    _examples: Examples
    _targets: Targets
    _used_beliefs = False

    # What a method gives.

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The mean loss of a training batch. It may update the method's state; evaluation never calls it."""
        raise NotImplementedError

    def initial_state(self) -> dict[str, Tensor]:
        """The tensors that become `method_state`, of any shape. They are saved with each checkpoint."""
        return {}

    def auxiliary_modules(self) -> dict[str, nn.Module]:
        """The networks that become `auxiliary`. They are trained and checkpointed, but are no part of the model."""
        return {}

    def after_step(self, batch: Batch) -> None:
        """Called without gradients for each batch of an optimiser step, once the weights have moved."""

    def after_epoch(self, epoch: int) -> None:
        """Called after the last step of each epoch, counted from 0, before any checkpoint of that step."""

    def _logit_offset(self) -> Tensor | None:
        """What predictions, and saved models, subtract from the logits."""
        return None

    def _auxiliary_optimiser_settings(self) -> dict[str, float]:
        """Where the parameter group of `auxiliary` differs from the model's, such as in `lr`."""
        return {}

    def _restart_epoch(self) -> int:
        """The epoch at which the learning rate's schedule begins again."""
        return 0

    # What a method may use.

    @property
    def current_epoch(self) -> int:
        """Counted from 0."""
        return int(self.state.epoch or 0)

    def candidate_table(self) -> Tensor:
        """Every training row's mask, rows × classes."""
        self._require_room_for_table()
        return torch.from_numpy(self._targets.sets.to_mask())

    def initial_weights(self) -> Tensor:
        """Every training row's first label weights, rows × classes.

        They are even on the row's set. On resolved data they are the resolved beliefs within the set, unless the
        config has `start_from_beliefs=False`. Override this to start from weights of your own.
        """
        self._require_room_for_table()
        self._used_beliefs = self._targets.beliefs is not None
        return torch.from_numpy(self._targets.weights())

    def write_rows(self, rows: Tensor, **values: Tensor) -> None:
        """Set these rows of the named tables in `method_state`, together with those of every other process."""
        values = {name: new.detach() for name, new in values.items()}
        if self.args.world_size > 1:
            rows, values = self.accelerator.gather((rows, values))
            first = first_occurrences(rows)
            values = {name: new[first] for name, new in values.items()}
        for name, new in values.items():
            table = self.method_state[name]
            table[rows] = new.to(table.dtype)

    def weak_view(self, batch: Batch) -> Inputs:
        """A fresh draw of the config's `weak_view`, as the model's keyword arguments."""
        return self._examples.reader.view(batch["inputs"], self.args.weak_view)

    def strong_view(self, batch: Batch) -> Inputs:
        """A fresh draw of the config's `strong_view`."""
        return self._examples.reader.view(batch["inputs"], self.args.strong_view)

    def mix(self, own: Inputs, other: Inputs, share: float) -> Inputs:
        """Mixup of two batches' inputs, with this share of the first."""
        return self._examples.reader.mix(own, other, share)

    def logits_and_features(self, model: nn.Module, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """One pass of any classifier, with what entered its last linear layer."""
        with self.accelerator.autocast():
            return logits_and_features(model, inputs)

    # What several of our own methods share.

    def _require_room_for_table(self) -> None:
        if (cells := self.run_size.rows * self.run_size.classes) > MOST_TABLE_CELLS:
            raise InputError(
                f"This method keeps a table of rows × classes, here {cells:,} cells, and the limit is "
                f"{MOST_TABLE_CELLS:,}. Train with the method cc, which keeps none."
            )

    def _logits(self, model: nn.Module, *views: Inputs) -> Tensor:
        """Views × batch × classes, from a pass for each view."""
        return torch.stack([model(**view).logits for view in views])

    def _one_view_logits(self, model: nn.Module, batch: Batch) -> Tensor:
        """Those of the weak view and, with consistency regularisation, of the strong one."""
        weak = batch["weak"] = self.weak_view(batch)
        return (
            self._logits(model, weak, self.strong_view(batch)) if self.args.consistency else model(**weak).logits[None]
        )

    def _joint_pass(self, model: nn.Module, first: Inputs, second: Inputs) -> tuple[Tensor, Tensor]:
        """Logits and features, each 2 × batch × its width, from one pass over both views."""
        outputs = self.logits_and_features(model, {name: torch.cat([first[name], second[name]]) for name in first})
        return outputs[0].unflatten(0, (2, -1)), outputs[1].unflatten(0, (2, -1))

    def _draw_mix(self, count: int, concentration: float) -> tuple[float, Tensor]:
        """Mixup's share, and a partner for each example."""
        return float(np.random.beta(concentration, concentration)), torch.randperm(count, device=self.args.device)

    def _mix_within(self, inputs: Inputs, partners: Tensor, share: float) -> Inputs:
        return self.mix(inputs, {name: values[partners] for name, values in inputs.items()}, share)

    def _batch_of(self, rows: Tensor) -> Batch:
        return send_to_device(self._examples.__getitems__(rows.tolist()), self.args.device)

    def _copy_of_model(self) -> Any:
        return copy.deepcopy(self.model)
