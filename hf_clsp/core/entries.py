"""One number for each entry, which is one candidate of one row: scores, and arithmetic within rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.candidates import CandidateSets


def row_best(sets: CandidateSets, numbers: np.ndarray) -> np.ndarray:
    """For each entry, the largest number of its row."""
    return np.maximum.reduceat(numbers, sets.offsets[:-1]).repeat(sets.sizes)


def row_shares(sets: CandidateSets, numbers: np.ndarray) -> np.ndarray:
    """Positive numbers, scaled to sum to 1 in each row."""
    return (numbers / np.add.reduceat(numbers, sets.offsets[:-1]).repeat(sets.sizes)).astype(np.float32, copy=False)


def row_softmax(sets: CandidateSets, logits: np.ndarray) -> np.ndarray:
    return row_shares(sets, np.exp(logits - row_best(sets, logits)))


def class_totals(sets: CandidateSets, numbers: np.ndarray) -> np.ndarray:
    totals = np.zeros(sets.num_classes)
    for _, entries, part in sets.parts():
        totals += np.bincount(part.values, numbers[entries], minlength=sets.num_classes)
    return totals


def as_matrix(sets: CandidateSets, numbers: np.ndarray) -> csr_array:
    """A sparse rows × classes matrix."""
    parts = numbers.astype(np.float32, copy=False), sets.values.astype(np.int32), sets.offsets.astype(np.int32)
    return csr_array(parts, shape=(len(sets), sets.num_classes))


@dataclass(frozen=True, eq=False)
class Scores:
    """What `Scorer.score` may return in place of a bare array, when it has more to say.

    Attributes:
        values: A finite number for each entry, or a rows × classes matrix. Higher means more likely to be true.
        parts: Further arrays of either shape, by name, which `explain` shows beside the score.
        coverage: How far to prune when the user does not say, from 0 to 1. None leaves it to our rule of thumb.
        measures: Numbers by name that say how that coverage was found. They join `PruningResult.choice`.
        warnings: Sentences for the summary, the report and the card.
    """

    values: np.ndarray
    parts: Mapping[str, np.ndarray] = field(default_factory=dict)
    coverage: float | None = None
    measures: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()
