"""SoLar: Wang et al., "SoLar: Sinkhorn Label Refinery for Imbalanced Partial-Label Learning", NeurIPS 2022.

The authors' program transports in float32, and runs the first stage on its own, on the start of the second's schedule.
Here the transport is in float64, and the first stage is part of `num_train_epochs`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hf_clsp.core.errors import InputError
from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import at_least_float32, cross_entropy, ramp, within_set
from hf_clsp.training.inputs.reader import VIEWS
from hf_clsp.training.settings import ABOVE_ZERO, choice, number, whole
from hf_clsp.training.trainer import PartialLabelTrainer

_ITERATIONS = 50


def transport(masked: Tensor, prior: Tensor, power: float = 3) -> Tensor:
    """Targets whose rows sum to one and whose columns' means near the prior, from predictions masked to their sets."""
    # The cube of a small probability underflows in float32. Apple's GPU has no float64, so there the CPU steps in.
    if masked.device.type != "cuda":
        masked, prior = masked.cpu(), prior.cpu()
    masked, prior = masked.double(), prior.double()
    targets = _sinkhorn(masked**power, prior)
    if targets.isnan().any():
        # Some class is a candidate in no row. It gets a little everywhere, which is then discarded.
        targets = _sinkhorn(masked.masked_fill(masked == 0, 1e-5) ** power, prior).masked_fill(masked == 0, 0)
    return targets.nan_to_num()


def _sinkhorn(kernel: Tensor, prior: Tensor) -> Tensor:
    by_row = kernel.new_ones(len(kernel))
    for _ in range(_ITERATIONS):
        by_class = len(kernel) * prior / (by_row @ kernel)
        by_row = 1 / (kernel @ by_class)
    return by_row[:, None] * kernel * by_class


def select_reliable(logits: Tensor, targets: Tensor, prior: Tensor, ratio: float, confidence: float = 0.99) -> Tensor:
    """A mask of each class's quota of the best-fitted examples, and of all those that the model is sure of."""
    logits = at_least_float32(logits.detach())
    labels, places = targets.argmax(dim=1), cross_entropy(targets, logits).argsort(stable=True).argsort()
    better = ((labels[:, None] == labels) & (places < places[:, None])).sum(dim=1)
    quotas = (len(labels) * prior * ratio).ceil().clamp(min=1)
    return (better < quotas[labels]) | ((targets * logits.softmax(dim=1)).sum(dim=1) > confidence)


def solar_loss(
    logits: Tensor,
    weights: Tensor,
    targets: Tensor,
    reliable: Tensor,
    mixed_logits: Tensor,
    mixed_targets: Tensor,
    eta: float,
) -> Tensor:
    """Reliable examples follow the transport's targets, and the others their label weights.

    `logits` are those of the weak and the strong view, 2 × batch × classes. The mixed ones are of reliable examples.
    """
    trusted = cross_entropy(targets, logits).sum(dim=0)[reliable] + cross_entropy(mixed_targets, mixed_logits)
    others = cross_entropy(weights, logits[0])[~reliable]
    return eta * trusted.mean() + (1 - eta) * others.sum() / max(len(others), 1)


@dataclass
class SolarConfig(PartialLabelConfig):
    """SoLar's settings.

    Args:
        prior_epochs: The first epochs, which only estimate the class prior; then all else starts afresh. They are
            part of `num_train_epochs`: a fifth of it, and at most 100.
        first_prior_rate: How far the prior moves after each of those epochs: 0.1, or more where they are few.
        prior_rate: The same afterwards: 0.01, or more in a run of under 100 epochs.
        ramp_epochs: The epochs over which `eta` and the selected share rise: half of the run, and at most 50.
        eta: The final factor on the reliable examples' losses.
        rho_start: The share of each class that is first selected as reliable.
        rho_end: The same after the ramp.
        confidence: Examples that agree with their targets by more than this are always selected.
        sinkhorn_power: The power to which predictions are raised before the transport.
        queue_batches: How many earlier batches join the transport: 64, or an epoch's if that is fewer.
    """

    loss_scale: ClassVar[float] = 2

    weak_view: str | None = choice("crop-flip", VIEWS)
    prior_epochs: int | None = whole(None)
    first_prior_rate: float | None = number(None, 0, 1)
    prior_rate: float | None = number(None, 0, 1)
    ramp_epochs: int | None = whole(None)
    eta: float = number(0.9, 0, 1)
    rho_start: float = number(0.2, 0, 1)
    rho_end: float = number(0.6, 0, 1)
    confidence: float = number(0.99, 0, 1)
    sinkhorn_power: float = number(3.0, ABOVE_ZERO)
    queue_batches: int | None = whole(None, 1, 1024)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The lengths of the first stage, the ramp and the queue, and how fast the prior moves."""
        prior_epochs = min(run.epochs // 5, 100) if self.prior_epochs is None else self.prior_epochs
        if prior_epochs >= run.epochs:
            raise InputError(f"prior_epochs is {prior_epochs}, and must be below the run's {run.epochs} epochs.")
        return {
            "prior_epochs": prior_epochs,
            "first_prior_rate": round(min(max(2 / max(prior_epochs, 1), 0.1), 0.5), 3),
            "prior_rate": round(min(max(1 / run.epochs, 0.01), 0.1), 3),
            "ramp_epochs": run.share(0.5, at_most=50),
            "queue_batches": min(run.steps_per_epoch, 64),
        }


class SolarTrainer(PartialLabelTrainer):
    """Refines labels by optimal transport to an estimated class prior, so that rare classes keep their share."""

    config_class = SolarConfig

    def auxiliary_modules(self) -> dict[str, nn.Module]:
        """The model as it starts, to which the second stage returns."""
        return {"first_model": self._copy_of_model().requires_grad_(False)} if self.args.prior_epochs else {}

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights, an even class prior, and an empty queue of predictions."""
        classes, size = (
            self.run_size.classes,
            self.args.queue_batches * self.args.train_batch_size * self.args.world_size,
        )
        return {
            "weights": self.initial_weights(),
            "prior": torch.full((classes,), 1 / classes),
            # Newest first.
            "queue": torch.zeros(size, classes),
            "queued": torch.tensor(0),
        }

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """PRODEN's loss in the first epoch of each stage, and after it `solar_loss` on the transport's targets."""
        rows, candidates, args = batch["rows"], batch["candidates"], self.args
        epoch = self.current_epoch - (args.prior_epochs if self.current_epoch >= args.prior_epochs else 0)
        logits, weights = model(**(weak := self.weak_view(batch))).logits, self.method_state["weights"][rows]
        self.write_rows(rows, weights=within_set(logits, candidates))
        masked = self._with_queue(candidates * at_least_float32(logits.detach()).softmax(dim=1))
        if epoch == 0:
            return cross_entropy(weights, logits).mean()

        prior, progress = self.method_state["prior"], ramp(epoch, args.ramp_epochs)
        targets = transport(masked, prior, args.sinkhorn_power)[: len(rows) * args.world_size].to(weights.dtype)
        targets = targets.chunk(args.world_size)[args.process_index].to(weights.device)
        ratio = args.rho_start + (args.rho_end - args.rho_start) * progress
        reliable = select_reliable(logits, targets, prior, ratio, args.confidence)
        both = torch.stack([logits, model(**self.strong_view(batch)).logits])

        share, partners = self._draw_mix(int(reliable.sum()), 4)
        share, chosen = max(share, 1 - share), targets[reliable]
        mixed = model(**self._mix_within({name: weak[name][reliable] for name in weak}, partners, share)).logits
        return solar_loss(
            both, weights, targets, reliable, mixed, chosen[partners].lerp(chosen, share), args.eta * progress
        )

    def _with_queue(self, masked: Tensor) -> Tensor:
        """Every process's batch, above the queue if that is full. The batch then joins the queue."""
        state, masked = self.method_state, self.accelerator.gather(masked)
        stacked, size = torch.cat([masked, state["queue"]]), len(state["queue"])
        is_full = state["queued"] >= size
        state["queue"], state["queued"] = stacked[:size], state["queued"] + len(masked)
        return stacked if is_full else masked

    def after_epoch(self, epoch: int) -> None:
        """Move the prior towards the predicted classes' shares. After the first stage, start all else afresh."""
        state, args = self.method_state, self.args
        shares = torch.tensor(self._best_candidates()).bincount(minlength=self.run_size.classes) / self.run_size.rows
        rate = args.first_prior_rate if epoch < args.prior_epochs else args.prior_rate
        state["prior"] = state["prior"].lerp(shares.to(state["prior"]), rate)
        if epoch + 1 == args.prior_epochs:
            self.model.load_state_dict(self.auxiliary["first_model"].state_dict())
            self.optimizer.state.clear()
            state |= {name: fresh.to(args.device) for name, fresh in self.initial_state().items() if name != "prior"}

    def _restart_epoch(self) -> int:
        return self.args.prior_epochs
