"""CAVL: Zhang et al., "Exploiting Class Activation Value for Partial-Label Learning", ICLR 2022."""

from dataclasses import dataclass

from torch import Tensor, nn

from hf_clsp.training.config import OneViewConfig
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import at_least_float32, best_candidate, cross_entropy, one_hot
from hf_clsp.training.trainer import PartialLabelTrainer


def cavl_loss(logits: Tensor, weights: Tensor) -> Tensor:
    """The batch mean of the cross-entropy against label weights, which are one-hot after a row's first visit."""
    return cross_entropy(weights, logits).mean()


def cavl_weights(logits: Tensor, candidates: Tensor) -> Tensor:
    """One-hot on the candidate with the largest z |1 − z|.

    The released programs mask by multiplying, and so pick a non-candidate when every candidate's logit is negative.
    """
    logits = at_least_float32(logits)
    return one_hot(best_candidate(logits * (1 - logits).abs(), candidates), like=logits)


@dataclass
class CavlConfig(OneViewConfig):
    """CAVL has no settings of its own. `consistency=True` averages its loss over a weak and a strong view."""


class CavlTrainer(PartialLabelTrainer):
    """Trains each row on the one candidate that a second pass, made after the optimiser step, activated most."""

    config_class = CavlConfig

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights."""
        return {"weights": self.initial_weights()}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`cavl_loss` against the weights from each row's previous visit."""
        return cavl_loss(self._one_view_logits(model, batch), self.method_state["weights"][batch["rows"]])

    def after_step(self, batch: Batch) -> None:
        """Choose each row's candidate anew, by a second pass over the same weak view."""
        self.write_rows(batch["rows"], weights=cavl_weights(self.model(**batch["weak"]).logits, batch["candidates"]))
