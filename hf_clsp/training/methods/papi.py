"""PaPi: Xia et al., "Towards Effective Visual Representations for Partial-Label Learning", CVPR 2023."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.contrastive import PROJECTION_SIZE, absorb, falling, project, projection_head, suited_phi
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import best_candidate, cross_entropy, kl_divergence, ramp, within_set
from hf_clsp.training.inputs.reader import VIEWS, Inputs
from hf_clsp.training.settings import ABOVE_ZERO, choice, number, whole
from hf_clsp.training.trainer import PartialLabelTrainer


def papi_loss(
    logits: Tensor, weights: Tensor, nearness: Tensor, partners: Tensor, share: float, alignment_weight: float = 1
) -> Tensor:
    """Cross-entropy of the weak view, plus the alignment of mixed views with both parents' label weights.

    `nearness` is the mixed views' similarity to each prototype over the temperature: views × batch × classes.
    """
    alignment = share * kl_divergence(weights, nearness) + (1 - share) * kl_divergence(weights[partners], nearness)
    return (cross_entropy(weights, logits) + alignment_weight * alignment.sum(dim=0)).mean()


@dataclass
class PapiConfig(PartialLabelConfig):
    """PaPi's settings.

    Args:
        alignment_weight: The final factor on the prototypes' alignment.
        ramp_epochs: The epochs over which it rises from 0: a quarter of the run, and at most 10.
        temperature: That of the similarity to prototypes.
        mix_concentration: Both parameters of the Beta distribution of mixup's share.
        phi_start: The momentum of the label weights in the second epoch: 0.95, or less in a run of under 100 epochs.
        phi_end: The same at the end: 0.8, or less in such a run.
    """

    searched = ("alignment_weight",)

    weak_view: str | None = choice("reflect-crop-flip", VIEWS)
    strong_view: str = choice("autoaugment-cutout", VIEWS)
    alignment_weight: float = number(1.0)
    ramp_epochs: int | None = whole(None)
    temperature: float = number(0.3, ABOVE_ZERO)
    mix_concentration: float = number(8.0, ABOVE_ZERO)
    phi_start: float | None = number(None, 0, 1)
    phi_end: float | None = number(None, 0, 1)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The momentum of the label weights, and the length of the ramp."""
        return suited_phi(run, 100) | {"ramp_epochs": run.share(0.25, at_most=10)}


class PapiTrainer(PartialLabelTrainer):
    """The classifier teaches class prototypes, and aligning with those shapes the features."""

    config_class = PapiConfig

    def auxiliary_modules(self) -> dict[str, nn.Module]:
        """The head that projects features into the prototypes' space."""
        return {"projection": projection_head(self.model)}

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights, and a prototype of zeros for each class."""
        prototypes = torch.zeros(self.run_size.classes, PROJECTION_SIZE)
        return {"weights": self.initial_weights(), "prototypes": prototypes}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Move the label weights, take `papi_loss` against them, and let the prototypes take in both views."""
        rows, candidates, state, args = batch["rows"], batch["candidates"], self.method_state, self.args
        weak, strong, epoch = self.weak_view(batch), self.strong_view(batch), self.current_epoch
        share, partners = self._draw_mix(len(rows), args.mix_concentration)
        logits, projections = self._pass(model, weak)
        with torch.no_grad():
            strong_logits, strong_projections = self._pass(model, strong)
        mixed = torch.stack([self._pass(model, self._mix_within(view, partners, share))[1] for view in (weak, strong)])

        phi = falling(epoch, self.run_size.epochs, args.phi_start, args.phi_end)
        weights = phi * state["weights"][rows] + (1 - phi) * within_set(logits, candidates)
        self.write_rows(rows, weights=weights)
        nearness = mixed @ state["prototypes"].T / args.temperature
        loss = papi_loss(
            logits, weights, nearness, partners, share, args.alignment_weight * ramp(epoch, args.ramp_epochs)
        )

        labels = self.accelerator.gather([best_candidate(each, candidates) for each in (logits, strong_logits)])
        members = self.accelerator.gather([projections.detach(), strong_projections])
        momentum = falling(epoch, self.run_size.epochs, 0.9, 0.5)
        state["prototypes"] = absorb(state["prototypes"], torch.cat(members), torch.cat(labels), momentum)
        return loss

    def _pass(self, model: nn.Module, inputs: Inputs) -> tuple[Tensor, Tensor]:
        logits, features = self.logits_and_features(model, inputs)
        return logits, project(self.auxiliary["projection"], features)
