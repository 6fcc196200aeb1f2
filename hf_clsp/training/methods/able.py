"""ABLE: Xia et al., "Ambiguity-Induced Contrastive Learning for Instance-Dependent Partial Label Learning",
IJCAI 2022.

The authors' program reads the pair weights at the position in the batch. This reads them at the dataset row.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from hf_clsp.training.config import ColourViewsConfig
from hf_clsp.training.contrastive import contrast, project, projection_head
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import best_candidate, cross_entropy, within_set
from hf_clsp.training.settings import ABOVE_ZERO, number
from hf_clsp.training.trainer import PartialLabelTrainer

_BASE_TEMPERATURE = 0.07


def able_loss(
    logits: Tensor,
    candidates: Tensor,
    weights: Tensor,
    projections: Tensor,
    contrastive_weight: float = 1,
    temperature: float = 0.1,
) -> Tensor:
    """Cross-entropy of the weak view, plus a contrast of both views' unit-length projections, 2 × batch × width.

    An example is drawn to each other one by its own weight for the label that the other is predicted to have.
    """
    labels = best_candidate(logits, candidates)
    pair_weights = (candidates * weights)[:, labels] / (labels[:, None] == labels).sum(dim=1)
    anchors = projections.flatten(0, 1)
    contrastive = contrast(anchors, anchors[:0], pair_weights.repeat(2, 2), temperature).mean()
    return cross_entropy(weights, logits).mean() + contrastive_weight * temperature / _BASE_TEMPERATURE * contrastive


@dataclass
class AbleConfig(ColourViewsConfig):
    """ABLE's settings.

    Args:
        contrastive_weight: The factor on the contrastive loss.
        temperature: That of the contrast.
    """

    searched = ("contrastive_weight",)

    contrastive_weight: float = number(1.0)
    temperature: float = number(0.1, ABOVE_ZERO)


class AbleTrainer(PartialLabelTrainer):
    """PRODEN, with a contrastive term that treats every candidate as a source of positives."""

    config_class = AbleConfig

    def auxiliary_modules(self) -> dict[str, nn.Module]:
        """The head that projects features for the contrast."""
        return {"projection": projection_head(self.model)}

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights."""
        return {"weights": self.initial_weights()}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`able_loss` on one pass over both views. The label weights then follow the weak one."""
        rows, candidates, args = batch["rows"], batch["candidates"], self.args
        logits, features = self._joint_pass(model, self.weak_view(batch), self.strong_view(batch))
        projections, weights = project(self.auxiliary["projection"], features), self.method_state["weights"][rows]
        loss = able_loss(logits[0], candidates, weights, projections, args.contrastive_weight, args.temperature)
        self.write_rows(rows, weights=within_set(logits[0], candidates))
        return loss
