"""LWS: Wen et al., "Leveraged Weighted Loss for Partial Label Learning", ICML 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hf_clsp.training.config import OneViewConfig
from hf_clsp.training.data import Batch
from hf_clsp.training.functional import at_least_float32, log_complement, uniform_weights
from hf_clsp.training.settings import choice, number
from hf_clsp.training.trainer import PartialLabelTrainer

FORMS = ("sigmoid", "cross_entropy")
# Keeps a full set finite, and lets the non-candidates' weights fade once they hold almost nothing.
_FLOOR = 1e-8


def lws_loss(logits: Tensor, candidates: Tensor, weights: Tensor, beta: float = 1, form: str = "sigmoid") -> Tensor:
    """The batch mean of weighted losses that raise each candidate and, `beta` times as much, lower each other label."""
    logits = at_least_float32(logits)
    if form == "sigmoid":
        raising, lowering = (-logits).sigmoid(), logits.sigmoid()
    else:
        raising, lowering = -logits.log_softmax(dim=-1), -log_complement(logits)
    return (weights * torch.where(candidates.bool(), raising, beta * lowering)).sum(dim=-1).mean()


def lws_weights(logits: Tensor, candidates: Tensor) -> Tensor:
    """The prediction, normalised over the candidates and over the other labels separately."""
    p = at_least_float32(logits).softmax(dim=-1)
    inside, outside = ((p * side).sum(dim=-1, keepdim=True) for side in (candidates, ~candidates))
    return p / (torch.where(candidates, inside, outside) + p.shape[-1] * _FLOOR)


@dataclass
class LwsConfig(OneViewConfig):
    """LWS's settings. `consistency=True` averages its loss over a weak and a strong view.

    Args:
        form: `"sigmoid"`, or `"cross_entropy"`, which is also called LWC and does better with many classes.
        beta: The leverage on the non-candidates' term.
    """

    form: str = choice("sigmoid", FORMS)
    beta: float = number(1.0)

    @property
    def loss_scale(self) -> float:  # type: ignore[override]
        """About how many cross-entropies the loss adds up to. SGD's default rate is divided by it."""
        return 0.25 if self.form == "sigmoid" else 1


class LwsTrainer(PartialLabelTrainer):
    """Weighs candidates and non-candidates by a second pass, made after each optimiser step."""

    config_class = LwsConfig

    def initial_state(self) -> dict[str, Tensor]:
        """Weights that start even over all classes. Beliefs, if there are any, divide the candidates' part."""
        table = self.candidate_table()
        even = uniform_weights(torch.ones_like(table))
        return {"weights": torch.where(table, even * (self.initial_weights() / uniform_weights(table)), even)}

    def batch_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """`lws_loss` with the weights from each row's previous visit."""
        logits, weights = self._one_view_logits(model, batch), self.method_state["weights"][batch["rows"]]
        return lws_loss(logits, batch["candidates"], weights, self.args.beta, self.args.form)

    def after_step(self, batch: Batch) -> None:
        """Weigh each row's labels anew, by a second pass over the same weak view."""
        self.write_rows(batch["rows"], weights=lws_weights(self.model(**batch["weak"]).logits, batch["candidates"]))
