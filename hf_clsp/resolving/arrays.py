"""Arithmetic on rows × classes matrices of float32."""

import numpy as np

from hf_clsp.core.vectors import chunks

TINY = 1e-30
_CELLS_PER_CHUNK = 1 << 18


def row_chunks(num_rows: int, width: float) -> list[slice]:
    """Few enough rows at a time for temporary copies to stay in the processor's cache."""
    return chunks(num_rows, int(_CELLS_PER_CHUNK / max(width, 1)))


def softmax_in_place(logits: np.ndarray) -> np.ndarray:
    logits -= logits.max(axis=1, keepdims=True)
    # Below this, float32 turns subnormal, which is very slow.
    np.maximum(logits, -60, out=logits)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def class_shares(probabilities: np.ndarray) -> np.ndarray:
    """The mean row, with one row more that is spread evenly, so that no class has a share of 0."""
    totals = probabilities.sum(axis=0, dtype=np.float64) + 1 / probabilities.shape[1]
    return (totals / totals.sum()).astype(np.float32)


def log_ratios_in_place(probabilities: np.ndarray) -> np.ndarray:
    """How much likelier each class is in a row than over all rows, as a logarithm."""
    probabilities /= class_shares(probabilities)
    probabilities += TINY
    return np.log(probabilities, out=probabilities)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's κ between two labellings, less two standard errors: 0 unless they agree beyond chance."""
    if not (rows := len(first)):
        return 0.0
    width = int(max(first.max(), second.max())) + 1
    chance = np.bincount(first, minlength=width) @ np.bincount(second, minlength=width) / rows**2
    observed = np.mean(first == second)
    surely = observed - 2 * np.sqrt(max(observed * (1 - observed), 1 / rows) / rows)
    return float((surely - chance) / (1 - chance)) if surely > chance else 0.0
