"""Run a model over many rows, and judge it by true labels or by candidate sets alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError
from hf_clsp.training.data import Examples
from hf_clsp.training.functional import within_set

# From a batch's logits, and the batch, to something for each of its rows.
Summary = Callable[[Tensor, dict[str, Any]], Tensor]
_FEWEST_ROWS = 10
# Keeps the draw apart from that of simulated sets with the same seed.
_STREAM = 10


@torch.no_grad()
def score_rows(
    model: nn.Module, examples: Examples, rows: np.ndarray, batch_size: int, summary: Summary
) -> list[np.ndarray]:
    """The summaries in parts, in evaluation mode. Unlike a `DataLoader`, it draws no random number."""
    was_training, device, parts = model.training, next(model.parameters()).device, []
    model.eval()
    for start in range(0, len(rows), batch_size):
        batch = send_to_device(examples.__getitems__(rows[start : start + batch_size]), device)
        parts.append(summary(model(**batch["inputs"]).logits, batch))
    model.train(was_training)
    # Each reading makes the host wait for a GPU, so there is only one.
    return [torch.cat(parts).cpu().numpy()] if parts else []


def share_correct(guesses: np.ndarray, labels: np.ndarray) -> float | None:
    known = labels != UNKNOWN_LABEL
    return float(np.mean(guesses[known] == labels[known])) if known.any() else None


def held_out_scores(logits: Tensor, candidates: Tensor) -> Tensor:
    """For each row: whether the prediction is a candidate, and its probability within the set.

    Their means are the covering rate and the approximated accuracy (Wang et al., "Realistic Evaluation of Deep
    Partial-Label Learning Algorithms", ICLR 2025).
    """
    predicted = logits.argmax(dim=-1, keepdim=True)
    within = within_set(logits, candidates).gather(1, predicted)
    return torch.cat([candidates.gather(1, predicted).to(within.dtype), within], dim=1)


def hold_out(num_rows: int, share: float | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and the others: by default a tenth."""
    if num_rows < _FEWEST_ROWS:
        raise InputError(
            f"Holding out rows needs at least {_FEWEST_ROWS} training rows, and there are {num_rows}. Give more rows, "
            "or choose neither an epoch nor settings."
        )
    shuffled = np.random.default_rng([seed, _STREAM]).permutation(num_rows)
    count = num_rows // 10 if share is None else max(int(share * num_rows), 1)
    return np.sort(shuffled[count:]), np.sort(shuffled[:count])
