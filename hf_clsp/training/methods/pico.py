"""PiCO: Wang et al., "PiCO: Contrastive Label Disambiguation for Partial Label Learning", ICLR 2022.

Unlike in the authors' program, the queue starts as rows of length 1 (theirs is normalised along the wrong axis) and
wraps around, so no batch is dropped. Strong views are not shuffled between processes.
"""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_clsp.training.config import ColourViewsConfig, Run
from hf_clsp.training.contrastive import (
    PROJECTION_SIZE,
    absorb,
    contrast,
    falling,
    project,
    projection_head,
    suited_phi,
)
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import best_candidate, cross_entropy, one_hot, uniform_weights
from hf_clsp.training.settings import ABOVE_ZERO, number, whole
from hf_clsp.training.trainer import PartialLabelTrainer


def pico_loss(
    logits: Tensor,
    weights: Tensor,
    queries: Tensor,
    keys: Tensor,
    queue: Tensor,
    labels: Tensor | None,
    queue_labels: Tensor,
    contrastive_weight: float = 0.5,
    temperature: float = 0.07,
) -> Tensor:
    """Cross-entropy against label weights, plus a contrast of unit-length queries with keys and the queue.

    With the batch's predicted `labels`, all that shares a query's label is a positive. Without, only its own key is.
    """
    if labels is None:
        similarities = torch.cat([(queries * keys).sum(dim=1, keepdim=True), queries @ queue.clone().T], dim=1)
        contrastive = -(similarities / temperature).log_softmax(dim=1)[:, 0]
    else:
        positives = (labels[:, None] == torch.cat([labels, labels, queue_labels])).fill_diagonal_(False)
        contrastive = contrast(queries, torch.cat([keys, queue]), uniform_weights(positives), temperature)
    return cross_entropy(weights, logits).mean() + contrastive_weight * contrastive.mean()


@dataclass
class PicoConfig(ColourViewsConfig):
    """PiCO's settings.

    Args:
        contrastive_weight: The factor on the contrastive loss: 0.5, or down to 0.1 in a run of under 100 epochs.
        temperature: That of the contrast.
        warmup_epochs: The first epoch in which labels define positives, and label weights move.
        phi_start: The momentum of the label weights in the second epoch: 0.95, or less in a run of under 20 epochs.
        phi_end: The same at the end: 0.8, or less in such a run.
        prototype_momentum: How much of a prototype stays as it takes in one example.
        key_momentum: How much of the key network stays at each step: 0.999, or less in a run of under 20,000 steps.
        queue_size: How many keys are kept: 8,192, or a quarter of the rows if that is less.
    """

    searched = ("contrastive_weight",)

    contrastive_weight: float | None = number(None)
    temperature: float = number(0.07, ABOVE_ZERO)
    warmup_epochs: int = whole(1)
    phi_start: float | None = number(None, 0, 1)
    phi_end: float | None = number(None, 0, 1)
    prototype_momentum: float = number(0.99, 0, 1)
    key_momentum: float | None = number(None, 0, 1)
    queue_size: int | None = whole(None, 1, 2**20)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The views, the momenta of the label weights and the keys, the contrast's weight and the queue's size."""
        key_momentum = min(max(1 - 20 / (run.epochs * run.steps_per_epoch), 0.9), 0.999)
        own = {
            "contrastive_weight": min(max(run.epochs / 200, 0.1), 0.5),
            "key_momentum": round(key_momentum, 4),
            "queue_size": min(run.rows // 4 + 1, 8192),
        }
        # Young prototypes are often wrong, and their targets are one-hot, so the weights must not hurry.
        return super().suited_to(run) | suited_phi(run, 20) | own


class PicoTrainer(PartialLabelTrainer):
    """Learns a projection by contrast, and moves each row's label weights towards its nearest class prototype."""

    config_class: ClassVar[type[PicoConfig]] = PicoConfig

    def auxiliary_modules(self) -> dict[str, nn.Module]:
        """The projection head, and the frozen copies of it and of the model that give the keys."""
        projection = projection_head(self.model)
        return {
            "projection": projection,
            "key_model": self._copy_of_model().requires_grad_(False),
            "key_projection": copy.deepcopy(projection).requires_grad_(False),
        }

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights, a prototype of zeros for each class, and a queue of random keys."""
        size = self.args.queue_size
        return {
            "weights": self.initial_weights(),
            "prototypes": torch.zeros(self.run_size.classes, PROJECTION_SIZE),
            "queue": functional.normalize(torch.randn(size, PROJECTION_SIZE), dim=1),
            # No class, so that unwritten slots are negatives only.
            "queue_labels": torch.full((size,), -1),
            "queue_pointer": torch.tensor(0),
        }

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """After the warm-up, move the label weights towards the nearest prototypes. Then take `pico_loss`."""
        rows, candidates, args = batch["rows"], batch["candidates"], self.args
        logits, features = self.logits_and_features(model, self.weak_view(batch))
        queries, labels = project(self.auxiliary["projection"], features), best_candidate(logits, candidates)
        is_warm = self.current_epoch >= args.warmup_epochs
        if is_warm:
            nearest = best_candidate(queries @ self.method_state["prototypes"].T, candidates)
            phi = falling(self.current_epoch, self.run_size.epochs, args.phi_start, args.phi_end)
            weights = self.method_state["weights"][rows]
            self.write_rows(rows, weights=phi * weights + (1 - phi) * one_hot(nearest, like=weights))
        return self._contrastive_step(batch, logits, queries, labels, is_warm)

    def _contrastive_step(self, batch: Batch, logits: Tensor, queries: Tensor, labels: Tensor, is_warm: bool) -> Tensor:
        """The loss against the queue as it was; then prototypes and queue take in every process's batch."""
        state, args, keys = self.method_state, self.args, self._keys(batch)
        pool = (keys, state["queue"], labels if is_warm else None, state["queue_labels"])
        weights = state["weights"][batch["rows"]]
        loss = pico_loss(logits, weights, queries, *pool, args.contrastive_weight, args.temperature)

        queries, keys, labels = self.accelerator.gather((queries.detach(), keys, labels))
        state["prototypes"] = absorb(state["prototypes"], queries, labels, args.prototype_momentum)
        size = len(state["queue"])
        slots = (state["queue_pointer"] + torch.arange(len(keys), device=keys.device))[-size:] % size
        state["queue"][slots], state["queue_labels"][slots] = keys[-size:], labels[-size:]
        state["queue_pointer"] = (slots[-1] + 1) % size
        return loss

    @torch.no_grad()
    def _keys(self, batch: Batch) -> Tensor:
        modules = self.auxiliary
        for follower, leader in (
            (modules["key_model"], self.model),
            (modules["key_projection"], modules["projection"]),
        ):
            for key, trained in zip(follower.parameters(), leader.parameters(), strict=True):
                key.lerp_(trained, 1 - self.args.key_momentum)
        _, features = self.logits_and_features(modules["key_model"], self.strong_view(batch))
        return project(modules["key_projection"], features)
