"""CR: Wu, Wang and Zhang, "Revisiting Consistency Regularization for Deep Partial Label Learning", ICML 2022."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import kl_divergence, non_candidate_loss, ramp, within_set
from hf_clsp.training.inputs.reader import VIEWS
from hf_clsp.training.settings import choice, number, whole
from hf_clsp.training.trainer import PartialLabelTrainer


def cr_loss(logits: Tensor, candidates: Tensor, weights: Tensor, consistency_weight: float = 1) -> Tensor:
    """Lower the first view's non-candidates, and draw every view to the weights. Logits are views × batch × classes."""
    consistency = kl_divergence(weights, logits).sum(dim=0)
    return (non_candidate_loss(logits[0], candidates) + consistency_weight * consistency).mean()


@dataclass
class CrConfig(PartialLabelConfig):
    """CR's settings.

    Args:
        consistency_weight: The final factor on the consistency term.
        ramp_epochs: The epochs over which it rises from 0: half of the run, and at most 100.
    """

    searched = ("consistency_weight",)
    loss_scale: ClassVar[float] = 3

    weak_view: str | None = choice("reflect-crop-flip", VIEWS)
    strong_view: str = choice("autoaugment", VIEWS)
    consistency_weight: float = number(1.0)
    ramp_epochs: int | None = whole(None)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The length of the ramp."""
        return {"ramp_epochs": run.share(0.5, at_most=100)}


class CrTrainer(PartialLabelTrainer):
    """Keeps a weak view and two strong ones consistent with their geometric mean at the row's previous visit."""

    config_class = CrConfig

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights."""
        return {"weights": self.initial_weights()}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`cr_loss` on three views, whose geometric mean within the set becomes the label weights."""
        rows, candidates = batch["rows"], batch["candidates"]
        logits = self._logits(model, self.weak_view(batch), self.strong_view(batch), self.strong_view(batch))
        strength = self.args.consistency_weight * ramp(self.current_epoch, self.args.ramp_epochs)
        loss = cr_loss(logits, candidates, self.method_state["weights"][rows], strength)
        self.write_rows(rows, weights=within_set(logits.mean(dim=0), candidates))
        return loss
