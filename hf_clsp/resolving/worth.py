"""Choose the rows where a person's answer is worth most."""

import heapq
from collections.abc import Callable

import numpy as np

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks

# A label that the votes do not back is taken to be this much less sure, in log odds.
_SUSPICION = 1.0
_LARGEST_SHARE = 0.75
# Rows are near-duplicates within this part of the distance that the closest twentieth of all pairs stay within.
_NEAR, _CLOSE_PAIRS, _ROWS_TO_SAMPLE = 0.3, 0.05, 500
_ROWS_AT_ONCE, _KEPT_AT_ONCE = 512, 8192


def by_worth(odds: np.ndarray, labels: np.ndarray, is_suspect: np.ndarray, rows: np.ndarray, seed: int) -> np.ndarray:
    """`rows`, the most doubtful first, where no class takes much more than its share of any start of the order.

    `odds` are the log odds of each row's label, and `is_suspect` says whether it goes against the votes.
    """
    rows = random_stream(seed, "review ties").permutation(rows)
    rows = rows[np.argsort((odds - _SUSPICION * is_suspect)[rows], kind="stable")]
    sizes = np.bincount(labels[rows])
    allowed = np.minimum(sizes / len(rows) + 1 / np.count_nonzero(sizes), _LARGEST_SHARE)
    nth_of_class = np.empty(len(rows))
    nth_of_class[np.argsort(labels[rows], kind="stable")] = np.arange(len(rows)) - np.repeat(
        sizes.cumsum() - sizes, sizes
    )
    return rows[_held_back(nth_of_class / allowed[labels[rows]])]


def _held_back(earliest: np.ndarray) -> list[int]:
    """The numbers from 0 upwards, but none before its `earliest` place, as long as another can stand there."""
    places, waiting = earliest.tolist(), np.argsort(earliest, kind="stable")[::-1].tolist()
    ready: list[int] = []
    order: list[int] = []
    while waiting or ready:
        while waiting and (places[waiting[-1]] <= len(order) or not ready):
            heapq.heappush(ready, waiting.pop())
        order.append(heapq.heappop(ready))
    return order


def first_distinct(
    order: np.ndarray,
    count: int,
    contents: np.ndarray,
    vectors: Matrix | None,
    seed: int,
    tick: Callable[[int], object] = int,
) -> np.ndarray:
    """The first `count` rows that repeat no earlier one. Repeats come last, and only if there are too few others.

    Rows with equal `contents` are repeats, and so are rows whose vectors are very near.
    """
    kept = order[np.sort(np.unique(contents[order], return_index=True)[1])]
    kept = kept[:count] if vectors is None else _far_apart(kept, count, vectors, seed, tick)
    return np.concatenate([kept, order[~np.isin(order, kept)][: count - len(kept)]])


def _far_apart(order: np.ndarray, count: int, vectors: Matrix, seed: int, tick: Callable[[int], object]) -> np.ndarray:
    sample = _unit(vectors[random_stream(seed, "near-duplicates").permutation(len(vectors))[:_ROWS_TO_SAMPLE]])
    pairs = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
    # Between unit vectors, 1 minus the cosine is half the squared distance.
    nearest = 1 - _NEAR**2 * (1 - np.quantile(pairs, 1 - _CLOSE_PAIRS)) if pairs.size else 1.0
    kept: list[int] = []
    units = np.empty((count, vectors.shape[1]), dtype=np.float32)
    for block in chunks(len(order), _ROWS_AT_ONCE):
        candidates, before = _unit(vectors[order[block]]), len(kept)
        is_repeat = np.zeros(len(candidates), dtype=bool)
        for earlier in chunks(before, _KEPT_AT_ONCE):
            is_repeat |= (candidates @ units[earlier].T > nearest).any(axis=1)
        are_near = candidates @ candidates.T > nearest
        for place, row in enumerate(order[block].tolist()):
            if not is_repeat[place] and len(kept) < count:
                units[len(kept)] = candidates[place]
                kept.append(row)
                is_repeat |= are_near[place]
        tick(len(kept) - before)
        if len(kept) == count:
            break
    return np.array(kept, dtype=np.int64)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)).astype(np.float32)
