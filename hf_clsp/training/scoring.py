"""Run a model over many rows, keeping only a little of each batch's logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.training.data import Examples

# From a batch's logits, and the batch, to something for each of its rows.
Summary = Callable[[Tensor, dict[str, Any]], Tensor]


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
