"""What a report looks for in the sets and the embeddings. None of it needs a true label."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array, triu

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks, row_products

_MOST_PAIRS_COUNTED = 20_000_000
_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS, _LEAST_ROWS = 0.1, 5, 5
_SAME_DIRECTION = 1 - 1e-6
_CELLS_PER_CHUNK = 1 << 21


def frequent_pairs(before: CandidateSets, after: CandidateSets, most: int) -> list[dict[str, Any]]:
    """The pairs of classes that share a set far more often than chance has it, the most correlated first.

    Where the sets are many or large, the pairs are found in a sample. Their figures are from all rows.
    """
    size = min(len(before), math.ceil(_MOST_PAIRS_COUNTED / np.mean(before.sizes**2)))
    sample = _as_matrix(before.take(random_stream(0, "pairs").choice(len(before), size, replace=False)))
    shares, together = sample.sum(axis=0) / size, triu(sample.T @ sample, k=1, format="coo")
    first, second = shares[together.row], shares[together.col]
    spread = np.sqrt(first * (1 - first) * second * (1 - second))
    correlations = (together.data / size - first * second) / np.maximum(spread, 1e-9)
    least = max(_LEAST_CORRELATION, min(_LEAST_STANDARD_ERRORS / math.sqrt(size), 0.8))
    found = np.flatnonzero((correlations >= least) & (together.data >= _LEAST_ROWS))

    def count(sets: CandidateSets, pair: list[int]) -> int:
        return int(np.sum(np.bincount(sets.rows[np.isin(sets.values, pair)]) == 2))

    totals, pairs = np.bincount(before.values), []
    for place in found[np.argsort(-correlations[found], kind="stable")[:most]]:
        pair = sorted((int(together.row[place]), int(together.col[place])), key=totals.__getitem__)
        rows = count(before, pair)
        rates = {"share": rows / totals[pair[0]], "chance": totals[pair[1]] / len(before)}
        pairs.append({"classes": pair, "before": rows, "after": count(after, pair)} | rates)
    return pairs


def duplicates(sets: CandidateSets, vectors: Matrix, nearest: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows whose embedding points as their nearest neighbour's does, and how many share no label with it."""
    found = []
    for chunk in chunks(len(vectors), _CELLS_PER_CHUNK // vectors.shape[1]):
        own, other = vectors[chunk], vectors[nearest[chunk]]
        lengths = np.sqrt(row_products(own, own) * row_products(other, other))
        found.append(chunk.start + np.flatnonzero(row_products(own, other) > _SAME_DIRECTION * lengths))
    rows = np.concatenate(found)
    shared = _as_matrix(sets.take(rows)).multiply(_as_matrix(sets.take(nearest[rows]))).sum(axis=1)
    return rows, int(np.sum(shared == 0))


def _as_matrix(sets: CandidateSets) -> csr_array:
    ones = np.ones(len(sets.values), dtype=np.int32)
    return csr_array((ones, sets.values, sets.offsets), shape=(len(sets), sets.num_classes))
