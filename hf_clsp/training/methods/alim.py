"""ALIM: Xu et al., "ALIM: Adjusting Label Importance Mechanism for Noisy Partial Label Learning", NeurIPS 2023.

It departs from the authors' program as our PiCO does.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hf_clsp.runtime.devices import send
from hf_clsp.training.config import Run
from hf_clsp.training.contrastive import falling, project
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import at_least_float32, cross_entropy, one_hot
from hf_clsp.training.methods.pico import PicoConfig, PicoTrainer
from hf_clsp.training.settings import choice, number, whole


def alim_loss(mixed_logits: Tensor, weights: Tensor, other_weights: Tensor, share: float) -> Tensor:
    """What ALIM adds to `pico_loss`: the cross-entropy of mixed inputs against their equally mixed label weights."""
    return cross_entropy(share * weights + (1 - share) * other_weights, mixed_logits).mean()


def soften(logits: Tensor, candidates: Tensor, trust: Tensor) -> Tensor:
    """Logits in which a non-candidate's probability counts `trust` times."""
    return at_least_float32(logits.detach()) + torch.where(candidates, 0, trust.log())


def confidence_ratios(scores: Tensor, candidates: Tensor) -> Tensor:
    """The best candidate's score over the best other label's. It is small where the set seems to lack the truth."""
    return (scores * candidates).amax(dim=1) / ((scores * ~candidates).amax(dim=1) + 1e-9)


def next_trust(ratios: Tensor, noise_rate: float) -> Tensor:
    """The trust at which about `noise_rate` of the rows would leave their sets."""
    position = min(int(noise_rate * len(ratios)), len(ratios) - 1)
    return ratios.sort().values[position].clamp(max=1 if noise_rate else 0)


@dataclass
class AlimConfig(PicoConfig):
    """ALIM's settings, besides PiCO's.

    Args:
        noise_rate: The assumed share of sets that lack their true label. After pruning, that is about α.
        trust_epochs: For how many epochs non-candidates count for nothing: a quarter of the run, and at most 80.
        normalisation: `"onehot"` moves label weights towards the best label, and `"scale"` towards all scores.
        mix_weight: The factor on the mixup loss.
    """

    loss_scale: ClassVar[float] = 2

    warmup_epochs: int = whole(0)
    noise_rate: float = number(0.05, 0, 1)
    trust_epochs: int | None = whole(None)
    normalisation: str = choice("onehot", ("onehot", "scale"))
    mix_weight: float = number(1.0)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """PiCO's values, and `trust_epochs`."""
        return super().suited_to(run) | {"trust_epochs": run.share(0.25, at_most=80)}


class AlimTrainer(PicoTrainer):
    """PiCO for sets that may lack the truth, as pruned ones do: label weights can move outside the set."""

    config_class = AlimConfig

    def initial_state(self) -> dict[str, Tensor]:
        """PiCO's, the `trust` in non-candidates, and each row's confidence ratio, from which that is set."""
        return super().initial_state() | {"trust": torch.tensor(0.0), "ratios": torch.ones(self.run_size.rows)}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """PiCO's loss on softened sets, plus `alim_loss` on a mix with rows from the whole dataset."""
        rows, candidates, state, args = batch["rows"], batch["candidates"], self.method_state, self.args
        logits, features = self.logits_and_features(model, weak := self.weak_view(batch))
        queries = project(self.auxiliary["projection"], features)
        # A row that a person has checked never leaves its answer.
        trust = state["trust"] * self._is_unchecked[rows, None]
        labels = soften(logits, candidates, trust).argmax(dim=1)

        nearness = queries.detach() @ state["prototypes"].T / args.temperature
        target = soften(nearness, candidates, trust).softmax(dim=1)
        target = one_hot(target.argmax(dim=1), like=target) if args.normalisation == "onehot" else target
        is_warm = self.current_epoch >= args.warmup_epochs
        phi = falling(self.current_epoch, self.run_size.epochs, args.phi_start, args.phi_end, delay=0) if is_warm else 1
        weights = phi * state["weights"][rows] + (1 - phi) * target
        self.write_rows(rows, weights=weights, ratios=confidence_ratios(nearness.softmax(dim=1), candidates))
        loss = self._contrastive_step(batch, logits, queries, labels, is_warm)

        share, partners = self._draw_partners(len(rows))
        others = self._batch_of(partners)
        mixed = model(**self.mix(weak, self.weak_view(others), share)).logits
        return loss + args.mix_weight * alim_loss(mixed, weights, state["weights"][others["rows"]], share)

    def after_epoch(self, epoch: int) -> None:
        """Once `trust_epochs` have passed, trust non-candidates so far that `noise_rate` of the rows would take one."""
        if epoch + 1 >= self.args.trust_epochs:
            self.method_state["trust"] = next_trust(self.method_state["ratios"], self.args.noise_rate)

    @cached_property
    def _is_unchecked(self) -> Tensor:
        return send(torch.from_numpy(~self._targets.is_checked), self.args.device)

    def _draw_partners(self, count: int) -> tuple[float, Tensor]:
        """Every process has the same random stream, so each takes its own part of one draw."""
        share, _ = self._draw_mix(count, 4)
        rows = torch.randint(self.run_size.rows, (self.args.world_size, count))
        return max(share, 1 - share), rows[self.args.process_index]
