"""POP: Xu et al., "Progressive Purification for Instance-Dependent Partial Label Learning", ICML 2023.

The set is an explicit mask. The authors' program reads it from the non-zero weights, which can underflow.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_clsp.training.config import PartialLabelConfig, Run
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import cross_entropy, uniform_weights, within_set
from hf_clsp.training.inputs.reader import VIEWS
from hf_clsp.training.settings import choice, number, whole
from hf_clsp.training.trainer import PartialLabelTrainer

# The threshold grows after a round that removed less than this share of all cells, until it reaches the second number.
_FEW_REMOVALS, _HIGHEST_THRESHOLD = 1e-4, 0.4


def pop_loss(logits: Tensor, weights: Tensor) -> Tensor:
    """The mean cross-entropy against label weights, for logits that are views × batch × classes."""
    return cross_entropy(weights, logits).mean()


def purify(recent: Tensor, working_sets: Tensor, threshold: Tensor) -> Tensor:
    """The sets, less each label whose recent weight is below `threshold` times its row's largest."""
    return working_sets & (recent >= threshold * (recent * working_sets).amax(dim=1, keepdim=True))


@dataclass
class PopConfig(PartialLabelConfig):
    """POP's settings.

    Args:
        threshold: A label leaves its set when its recent weight is below this share of the best one's. The published
            0.001 in a run of 500 epochs, and more in a shorter one, whose weights are less sharp; at most 0.05.
        threshold_growth: The share by which the threshold grows after a round that removed next to nothing.
        warmup_epochs: The first epoch after which sets may be purified: two fifths of the run, and at most 20.
        window_epochs: The epochs between purifications, which use their mean weights: a tenth, and at most 5.
    """

    searched = ("threshold",)

    strong_view: str = choice("autoaugment", VIEWS)
    threshold: float | None = number(None, 0, 1)
    threshold_growth: float = number(0.001, 0, 1)
    warmup_epochs: int | None = whole(None)
    window_epochs: int | None = whole(None, 1)

    def suited_to(self, run: Run) -> dict[str, Any]:
        """The threshold, the warm-up and the window."""
        return {
            "threshold": round(min(max(0.5 / run.epochs, 0.001), 0.05), 4),
            "warmup_epochs": run.share(0.4, at_most=20),
            "window_epochs": run.share(0.1, at_most=5),
        }


class PopTrainer(PartialLabelTrainer):
    """PRODEN on three views, with working sets from which dismissed labels are removed for good."""

    config_class = PopConfig

    def initial_state(self) -> dict[str, Tensor]:
        """The first label weights, their sum over the window, the working sets and the threshold."""
        table = self.candidate_table()
        return {
            "weights": self.initial_weights(),
            "working_sets": table,
            # The sum of the window's tables, in place of a copy of each.
            "recent": torch.zeros(table.shape),
            "threshold": torch.tensor(float(self.args.threshold)),
        }

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`pop_loss` on three views. The label weights then follow the weak one, within the working set."""
        rows, state = batch["rows"], self.method_state
        logits = self._logits(model, self.weak_view(batch), self.strong_view(batch), self.strong_view(batch))
        loss = pop_loss(logits, state["weights"][rows])
        self.write_rows(rows, weights=within_set(logits[0], state["working_sets"][rows]))
        return loss

    def after_epoch(self, epoch: int) -> None:
        """Add the weights to the window. When that ends, and the warm-up is over, purify the working sets."""
        state = self.method_state
        state["recent"] += state["weights"]
        if epoch % self.args.window_epochs:
            return
        if epoch >= self.args.warmup_epochs:
            kept = purify(state["recent"], state["working_sets"], state["threshold"])
            removed = state["working_sets"].sum() - kept.sum()
            state["working_sets"], state["weights"] = kept, uniform_weights(kept * state["recent"])
            if state["threshold"] < _HIGHEST_THRESHOLD and removed < _FEW_REMOVALS * kept.numel():
                state["threshold"] *= 1 + self.args.threshold_growth
        state["recent"].zero_()
