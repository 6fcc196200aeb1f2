"""Each row's nearest neighbours by cosine, through a faiss index on a `Dataset`."""

import faiss
import numpy as np

from hf_clsp.core.columns import EMBEDDING
from hf_clsp.core.errors import InputError
from hf_clsp.core.vectors import vectors_to_arrow
from hf_clsp.plumbing.progress import progress
from hf_clsp.plumbing.tables import one_column, vectors_feature

MOST_NEIGHBOURS = 2**31
_QUERIES_PER_BATCH = 4096


def check_k(k: int, num_rows: int) -> None:
    if k >= num_rows:
        way_out = f"Choose a k of at most {num_rows - 1}." if num_rows > 1 else "Pruning needs at least two rows."
        raise InputError(f"k is {k}, but it must be below the number of training rows, {num_rows}. {way_out}")
    if k * num_rows > MOST_NEIGHBOURS:
        raise InputError(
            f"k × rows is {k * num_rows:,}, and the limit is {MOST_NEIGHBOURS:,}. "
            f"Choose a k of at most {MOST_NEIGHBOURS // num_rows}."
        )


def normalise(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, in a copy. A row of zeros stays zero."""
    # In float64, because the squares of very large or very small float32 numbers do not fit float32.
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
    return np.divide(vectors, np.where(lengths > 0, lengths, 1), out=np.empty(vectors.shape, dtype=np.float32))


def nearest_neighbours(vectors: np.ndarray, k: int) -> np.ndarray:
    """A rows × k matrix of row numbers, nearest first, that never holds a row's own number."""
    check_k(k, len(vectors))
    unit = normalise(vectors)
    neighbours = np.empty((len(unit), k), dtype=np.int32)
    with progress("Finding neighbours", len(unit)) as bar:
        # A dataset with an index can no longer be saved or filtered, so the index gets one of its own.
        searchable = one_column(EMBEDDING, vectors_to_arrow(unit), vectors_feature(unit.shape[1]))
        # On unit vectors this ranks as Euclidean distance does, and it does not put a zero vector near everything.
        searchable.add_faiss_index(EMBEDDING, metric_type=faiss.METRIC_INNER_PRODUCT, batch_size=len(unit))
        for start in range(0, len(unit), _QUERIES_PER_BATCH):
            rows = np.arange(start, min(start + _QUERIES_PER_BATCH, len(unit)))
            hits = searchable.search_batch(EMBEDDING, unit[rows], k + 1).total_indices
            neighbours[rows] = _without_own_row(hits, rows)
            bar.update(len(rows))
    return neighbours


def _without_own_row(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Among duplicates a row need not be its own first hit, or a hit at all; then the last hit goes."""
    dropped = hits == rows[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return hits[~dropped].reshape(len(rows), -1)
