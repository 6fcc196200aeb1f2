"""IDGP: Qiao, Xu and Geng, "Decompositional Generation Process for Instance-Dependent Partial Label Learning",
ICLR 2023. This follows the authors' program, which has no explicit prior.

That program stops early on a cleanly labelled tenth, and this does not. Both networks warm up at once, which is
equivalent. Its product of odds underflows in large sets, so this uses the softmax that equals it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional

from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import (
    at_least_float32,
    best_candidate,
    cross_entropy,
    kl_divergence,
    one_hot,
    ramp,
    within_set,
)
from hf_clsp.training.inputs.reader import VIEWS
from hf_clsp.training.models.common import last_layer
from hf_clsp.training.settings import ABOVE_ZERO, choice, number, whole
from hf_clsp.training.trainer import PartialLabelTrainer


@dataclass
class IdgpConfig(PartialLabelConfig):
    """IDGP's settings. The Greek letters are the factors of its program; tune `alpha` with the learning rate.

    Args:
        temperature: That of the classifier's softmax.
        auxiliary_temperature: That of the auxiliary network's sigmoid.
        alpha: On the classifier's cross-entropy against its label weights.
        beta: On its cross-entropy against what the auxiliary network infers.
        delta: On its consistency term.
        theta: On the auxiliary network's loss against its own table.
        gamma: On its loss against the sets, given the classifier's prediction.
        eta: On its consistency term.
        divide_by_classes: Divide the auxiliary network's binary losses by the number of classes; by default, above 20.
        warmup_epochs: The first epochs, in which the networks train apart: a fifth of the run, and at most 10.
        ramp_epochs: The epochs after those, over which the consistency terms rise: a fifth, and at most 100.
        auxiliary_learning_rate: By default the classifier's.
        auxiliary_weight_decay: By default the classifier's.
    """

    searched = ("temperature",)
    loss_scale: ClassVar[float] = 5

    strong_view: str = choice("autoaugment", VIEWS)
    temperature: float = number(1.0, ABOVE_ZERO)
    auxiliary_temperature: float = number(1.0, ABOVE_ZERO)
    alpha: float = number(1.0)
    beta: float = number(1.0)
    delta: float = number(1.0)
    theta: float = number(1.0)
    gamma: float = number(1.0)
    eta: float = number(1.0)
    divide_by_classes: bool | None = None
    warmup_epochs: int | None = whole(None)
    ramp_epochs: int | None = whole(None)
    auxiliary_learning_rate: float | None = number(None)
    auxiliary_weight_decay: float | None = number(None)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The warm-up, the ramp, `divide_by_classes`, and the auxiliary network's rate and decay."""
        return {
            "divide_by_classes": run.classes > 20,
            "warmup_epochs": run.share(0.2, at_most=10),
            "ramp_epochs": run.share(0.2, at_most=100),
            "auxiliary_learning_rate": self.learning_rate,
            "auxiliary_weight_decay": self.weight_decay,
        }


def idgp_loss(
    logits: Tensor,
    flip_logits: Tensor,
    candidates: Tensor,
    weights: Tensor,
    flips: Tensor,
    config: IdgpConfig,
    strength: float | None,
) -> tuple[Tensor, Tensor]:
    """The classifier's loss and the auxiliary network's, from logits that are views × batch × classes.

    `flips` is the table of each label's chance to be a candidate. `strength` is the ramp, and None in the warm-up.
    """
    logits, flip_logits = at_least_float32(logits), at_least_float32(flip_logits)
    z, a = logits / config.temperature, flip_logits / config.auxiliary_temperature
    divisor = z.shape[-1] if config.divide_by_classes else 1
    classifier, auxiliary = cross_entropy(weights, z), _binary_loss(flips, a) / divisor
    if strength is not None:
        signs = 2 * one_hot(best_candidate(weights, candidates), like=weights) - 1
        classifier = (
            config.alpha * classifier
            + config.beta * cross_entropy(within_set(signs * a, candidates), z)
            + strength * config.delta * kl_divergence(weights, logits)
        )
        likelihood = _binary_loss(candidates.to(a), a) - (within_set(z, candidates) * functional.logsigmoid(-a)).sum(-1)
        consistency = (flips.xlogy(flips) - flips * functional.logsigmoid(flip_logits)).sum(dim=-1)
        auxiliary = config.theta * auxiliary + config.gamma * likelihood / divisor + strength * config.eta * consistency
    return classifier.sum(dim=0).mean(), auxiliary.sum(dim=0).mean()


def _binary_loss(targets: Tensor, logits: Tensor) -> Tensor:
    return (functional.softplus(logits) - targets * logits).sum(dim=-1)


class IdgpTrainer(PartialLabelTrainer):
    """Trains a second network on how labels come to be candidates, and lets each network teach the other."""

    config_class = IdgpConfig

    def auxiliary_modules(self) -> dict[str, nn.Module]:
        """A pretrained model's twin keeps what it has learned, and differs in its last layer alone."""
        network = self._copy_of_model().cpu()
        for layer in network.modules() if getattr(network, "returns_features", False) else [last_layer(network)]:
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        return {"flip_model": network}

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights, and `flips`: each label's chance to be a candidate, which starts as the set."""
        return {"weights": self.initial_weights(), "flips": self.candidate_table().float()}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Both parts of `idgp_loss`, on three views. Both tables then follow the weak one."""
        rows, candidates, state, args = batch["rows"], batch["candidates"], self.method_state, self.args
        views = self.weak_view(batch), self.strong_view(batch), self.strong_view(batch)
        logits = self._logits(model, *views)
        with self.accelerator.autocast():
            flip_logits = at_least_float32(self._logits(self.auxiliary["flip_model"], *views))
        since = self.current_epoch - args.warmup_epochs
        strength = ramp(since, args.ramp_epochs) if since >= 0 else None
        losses = idgp_loss(
            logits, flip_logits, candidates, state["weights"][rows], state["flips"][rows], args, strength
        )
        flips = candidates * (flip_logits[0] / args.auxiliary_temperature).sigmoid()
        self.write_rows(rows, weights=within_set(logits[0] / args.temperature, candidates), flips=flips)
        # No gradient crosses between the networks, so one optimiser on the sum is exact.
        return losses[0] + losses[1]

    def _auxiliary_optimiser_settings(self) -> dict[str, float]:
        return {"lr": self.args.auxiliary_learning_rate, "weight_decay": self.args.auxiliary_weight_decay}
