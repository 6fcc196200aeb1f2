"""RECORDS: Hong et al., "Long-Tailed Partial Label Learning via Dynamic Rebalancing", ICLR 2023.

The authors' program corrects the logits at each prediction, and here the correction is in the saved last layer.
The set is an explicit mask, where that program reads it from the non-zero weights, which can underflow.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from hf_clsp.core.errors import InputError
from hf_clsp.training.config import ColourViewsConfig
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import at_least_float32, kl_divergence, non_candidate_loss, within_set
from hf_clsp.training.models.common import last_layer
from hf_clsp.training.settings import number
from hf_clsp.training.trainer import PartialLabelTrainer


def records_loss(logits: Tensor, candidates: Tensor, weights: Tensor) -> Tensor:
    """Lower each view's non-candidates, and draw it to the weights. Logits are views × batch × classes."""
    return (non_candidate_loss(logits, candidates) + kl_divergence(weights, logits)).sum(dim=0).mean()


@dataclass
class RecordsConfig(ColourViewsConfig):
    """RECORDS' settings.

    Args:
        feature_momentum: How much of the running mean of the features stays at each step.
        mix_weight: The factor on the same loss for mixed inputs; 0 leaves mixup out.
    """

    loss_scale: ClassVar[float] = 3

    feature_momentum: float = number(0.9, 0, 1)
    mix_weight: float = number(0.0)


class RecordsTrainer(PartialLabelTrainer):
    """Takes the prediction for the mean feature as the model's bias to frequent classes, and subtracts it.

    Every saved model, and the model once training ends, has that correction in its last layer.
    """

    config_class = RecordsConfig

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights, and the running mean of the features. A last layer without a bias is refused."""
        if (head := last_layer(self.model)).bias is None:
            raise InputError(
                "RECORDS corrects the last layer's bias, and this model has none. Choose another model or method."
            )
        return {"weights": self.initial_weights(), "feature_mean": torch.zeros(head.in_features)}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`records_loss` on two views. From the second epoch, the label weights follow the corrected logits."""
        rows, candidates, state, args = batch["rows"], batch["candidates"], self.method_state, self.args
        views, weights = (self.weak_view(batch), self.strong_view(batch)), state["weights"][rows]
        logits, features = self._joint_pass(model, *views)
        loss = records_loss(logits, candidates, weights)
        # Every process has as many rows, so the mean of their means is the whole batch's.
        mean = self.accelerator.reduce(at_least_float32(features.detach()).mean(dim=(0, 1)), "mean")
        state["feature_mean"] = mean.lerp(state["feature_mean"], args.feature_momentum)
        if self.current_epoch == 0:
            return loss

        self.write_rows(rows, weights=within_set(logits.mean(dim=0) - self._logit_offset(), candidates))
        if args.mix_weight:
            share, partners = self._draw_mix(len(rows), 4)
            share = max(share, 1 - share)
            mixed, _ = self._joint_pass(model, *(self._mix_within(view, partners, share) for view in views))
            targets = weights[partners].lerp(weights, share)
            loss = loss + args.mix_weight * records_loss(mixed, candidates | candidates[partners], targets)
        return loss

    @torch.no_grad()
    def _logit_offset(self) -> Tensor:
        return (last_layer(self.model)(self.method_state["feature_mean"]).softmax(dim=0) + 1e-9).log()
