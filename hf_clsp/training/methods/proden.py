"""PRODEN: Lv et al., "Progressive Identification of True Labels for Partial-Label Learning", ICML 2020."""

from dataclasses import dataclass

from torch import Tensor, nn

from hf_clsp.training.config import PartialLabelConfig
from hf_clsp.training.examples import Batch
from hf_clsp.training.functional import at_least_float32, restrict, uniform_weights
from hf_clsp.training.trainer import PartialLabelTrainer


def proden_loss(logits: Tensor, weights: Tensor) -> Tensor:
    """The batch mean of the cross-entropy against label weights. Both are batch × classes."""
    return -(weights * at_least_float32(logits).log_softmax(dim=-1)).sum(dim=-1).mean()


def proden_weights(logits: Tensor, candidates: Tensor) -> Tensor:
    """The next label weights: the prediction, renormalised over the candidates, without gradient.

    The authors' program takes the set from the non-zero weights, so an underflow loses a candidate for good.
    """
    return restrict(logits.detach(), candidates).softmax(dim=-1)


@dataclass
class ProdenConfig(PartialLabelConfig):
    """PRODEN has no settings of its own."""


class ProdenTrainer(PartialLabelTrainer):
    """Trains each row against the model's own prediction, within the set, at the row's previous visit."""

    config_class = ProdenConfig

    def initial_state(self) -> dict[str, Tensor]:
        return {"weights": uniform_weights(self.candidate_table())}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = model(**batch["inputs"]).logits
        loss = proden_loss(logits, self.method_state["weights"][batch["rows"]])
        self.write_rows(batch["rows"], weights=proden_weights(logits, batch["candidates"]))
        return loss
