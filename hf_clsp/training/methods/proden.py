"""PRODEN: Lv et al., "Progressive Identification of True Labels for Partial-Label Learning", ICML 2020."""

from dataclasses import dataclass

from torch import Tensor, nn

from hf_clsp.training.config import OneViewConfig
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import cross_entropy, within_set
from hf_clsp.training.trainer import PartialLabelTrainer


def proden_loss(logits: Tensor, weights: Tensor) -> Tensor:
    """The batch mean of the cross-entropy against label weights. Both are batch × classes."""
    return cross_entropy(weights, logits).mean()


def proden_weights(logits: Tensor, candidates: Tensor) -> Tensor:
    """The next label weights: the prediction, renormalised over the candidates, without gradient.

    The authors' program takes the set from the non-zero weights, so an underflow loses a candidate for good.
    """
    return within_set(logits, candidates)


@dataclass
class ProdenConfig(OneViewConfig):
    """PRODEN has no settings of its own. `consistency=True` averages its loss over a weak and a strong view."""


class ProdenTrainer(PartialLabelTrainer):
    """Trains each row against the model's own prediction, within the set, at the row's previous visit."""

    config_class = ProdenConfig

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights."""
        return {"weights": self.initial_weights()}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`proden_loss` against the stored weights, which `proden_weights` then replaces."""
        logits = self._one_view_logits(model, batch)
        loss = proden_loss(logits, self.method_state["weights"][batch["rows"]])
        self.write_rows(batch["rows"], weights=proden_weights(logits[0], batch["candidates"]))
        return loss
