"""Arithmetic within each row, on arrays that hold one number per entry."""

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
