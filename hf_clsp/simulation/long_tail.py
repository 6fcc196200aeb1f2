"""Subsample a dataset so that its classes shrink geometrically, from class 0 to the last."""

import numpy as np

# The last class lands on a whole number, which rounding must not push just below.
_GUARD = 1e-9


def long_tail_counts(largest: int, num_classes: int, imbalance: float) -> np.ndarray:
    """Class j keeps ⌊N · (1/φ)^(j/(C−1))⌋ rows."""
    return np.floor(largest * _shares(num_classes, imbalance) + _GUARD).astype(np.int64)


def long_tail_rows(labels: np.ndarray, num_classes: int, imbalance: float, rng: np.random.Generator) -> np.ndarray:
    """The rows to keep, in their order. N is the class size, or in uneven data the largest that every class allows."""
    available = np.bincount(labels, minlength=num_classes)
    largest = int((available / _shares(num_classes, imbalance))[available > 0].min() + _GUARD)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rank = np.arange(len(labels)) - (available.cumsum() - available)[labels[by_class]]
    return np.sort(by_class[rank < long_tail_counts(largest, num_classes, imbalance)[labels[by_class]]])


def _shares(num_classes: int, imbalance: float) -> np.ndarray:
    return imbalance ** -np.linspace(0, 1, num_classes)
