"""Training on what `resolve` decided."""

from dataclasses import dataclass

from datasets import Dataset
from torch import Tensor, nn

from hf_clsp.core.errors import InputError
from hf_clsp.training.config import OneViewConfig, PartialLabelConfig
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import cross_entropy
from hf_clsp.training.targets import Targets, resolved_targets
from hf_clsp.training.trainer import PartialLabelTrainer


@dataclass
class ResolvedConfig(OneViewConfig):
    """There are no further settings. `consistency=True` averages the loss over a weak and a strong view."""


class ResolvedTrainer(PartialLabelTrainer):
    """Cross-entropy against each row's `resolved_beliefs`, or its `resolved_label` if the data has only that."""

    config_class = ResolvedConfig

    def initial_state(self) -> dict[str, Tensor]:
        """The beliefs as label weights, which never change."""
        return {"weights": self.initial_weights()}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The mean cross-entropy against the beliefs."""
        return cross_entropy(self.method_state["weights"][batch["rows"]], self._one_view_logits(model, batch)).mean()

    def _read_targets(self, rows: Dataset, args: PartialLabelConfig) -> Targets:
        if args.start_from_beliefs is False:
            raise InputError("To train without the resolved beliefs, choose a method for sets, such as proden.")
        return resolved_targets(rows, args.candidates_column, self._classes)
