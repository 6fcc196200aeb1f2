"""Unit vectors, and one order for any hits, whichever search found them.

Searches round differently and break ties differently. With duplicate rows, that alone would change the pruned sets.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress

import numpy as np

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks, normalise
from hf_clsp.runtime.cache import cache_folder, is_worth_mapping, matrix_in
from hf_clsp.runtime.processes import is_first_process
from hf_clsp.runtime.sharing import on_threads, team
from hf_clsp.runtime.staging import scratch_folder

# Told how much of a search, from 0 to 1, has just been done.
Tick = Callable[[float], object]

# The key of a place that nothing has filled.
NO_HIT = np.iinfo(np.int64).min
_LAST_ROW = 2**31 - 1
_ROWS_PER_BLOCK = 8192
_QUERIES_AT_ONCE = 1024
_SAMPLED_ROWS = 500
# An exact search finds this many more than it needs, to see what is tied with its last hit.
SPARE_HITS = 4
# Similarities in float32 that are closer than this may be in the wrong order.
_ROUNDING = 4e-6
_PAIRS_PER_BATCH = 2048


def unit_rows(vectors: Matrix) -> Callable[[np.ndarray], np.ndarray]:
    return lambda rows: normalise(vectors[rows])


def keys_of(similarities: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Larger for a higher similarity, and among equals for an earlier row."""
    return _in_order((similarities + np.float32(0)).view(np.int32)).astype(np.int64) << 32 | (_LAST_ROW - rows)


def similarities_of(keys: np.ndarray) -> np.ndarray:
    return np.where(keys == NO_HIT, np.float32(-np.inf), _in_order((keys >> 32).astype(np.int32)).view(np.float32))


def _in_order(bits: np.ndarray) -> np.ndarray:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def best_keys(keys: np.ndarray, k: int) -> np.ndarray:
    """Each row's k largest, the least of them first."""
    return np.partition(keys, -k, axis=1)[:, -k:]


def rows_of(keys: np.ndarray) -> np.ndarray:
    """The rows that the keys name, nearest first."""
    return (_LAST_ROW - (np.sort(keys, axis=1)[:, ::-1] & _LAST_ROW)).astype(np.int32)


def settled_rows_of(
    keys: np.ndarray, rows: np.ndarray, unit_of: Callable[[np.ndarray], np.ndarray], k: int
) -> np.ndarray:
    """The k nearest of the rows that the keys of an exact search name."""
    return settle(rows, rows_of(keys), similarities_of(np.sort(keys, axis=1)[:, ::-1]), unit_of, k)[0]


def merged(best: np.ndarray, similarities: np.ndarray, first_row: int) -> np.ndarray:
    """`best`, each row's best keys, once it has seen its similarities to the rows from `first_row` on."""
    k, floor = best.shape[1], similarities_of(best[:, 0])
    if np.isneginf(floor).any() and similarities.shape[1] > k:
        floor = np.maximum(floor, np.partition(similarities, -k, axis=1)[:, -k])
    # Few pass the floor, and only they are ranked. A transposed matrix is read in the order in which it lies.
    if (is_hit := similarities >= floor[:, None]).flags.c_contiguous:
        own, other = np.divmod(np.flatnonzero(is_hit), is_hit.shape[1])
    else:
        other, own = np.divmod(np.flatnonzero(is_hit.T), len(is_hit))
        order = np.argsort(own.astype(np.uint16), kind="stable")
        own, other = own[order], other[order]
    counts = np.bincount(own, minlength=len(best))
    keys = np.full((len(best), k + counts.max()), NO_HIT)
    keys[:, :k] = best
    places = k + np.arange(len(own)) - (np.cumsum(counts) - counts)[own]
    keys[own, places] = keys_of(similarities[own, other], other + first_row)
    return best_keys(keys, k)


def exact_neighbours_of(rows: np.ndarray, vectors: Matrix, k: int) -> np.ndarray:
    """The neighbours of some of the rows."""
    return np.concatenate([_exact_neighbours_of(rows[few], vectors, k) for few in chunks(len(rows), _QUERIES_AT_ONCE)])


def _exact_neighbours_of(rows: np.ndarray, vectors: Matrix, k: int) -> np.ndarray:
    count = min(k + SPARE_HITS, len(vectors) - 1)
    queries, best = normalise(vectors[rows]), np.full((len(rows), count), NO_HIT)

    def search(block: slice) -> np.ndarray:
        similarities = queries @ normalise(vectors[block]).T
        inside = np.flatnonzero((rows >= block.start) & (rows < block.stop))
        similarities[inside, rows[inside] - block.start] = -np.inf
        return merged(np.full_like(best, NO_HIT), similarities, block.start)

    for found in on_threads(search, chunks(len(vectors), _ROWS_PER_BLOCK)):
        best = best_keys(np.hstack([best, found]), count)
    return settled_rows_of(best, rows, unit_rows(vectors), k)


def sample_rows(num_rows: int) -> np.ndarray:
    """Those on which an approximate search is tuned and measured."""
    return np.sort(random_stream(0, "recall").choice(num_rows, min(_SAMPLED_ROWS, num_rows), replace=False))


def recall(found: np.ndarray, true: np.ndarray, rows: np.ndarray, vectors: Matrix) -> float:
    """The share of the neighbours found for these rows that are as near as a true one. Duplicates count alike."""
    hits = 0
    for row, own, wanted in zip(rows, found, true, strict=True):
        others = own[~np.isin(own, wanted)]
        unit = normalise(vectors[np.r_[row, wanted[-1], others]])
        similarities = unit[1:] @ unit[0]
        hits += len(own) - int(np.sum(similarities[1:] < similarities[0] - 1e-6))
    return hits / true.size


def settle(
    rows: np.ndarray, hits: np.ndarray, similarities: np.ndarray, unit_of: Callable[[np.ndarray], np.ndarray], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first k of each row's `hits`, and whether the last of them is tied with hits beyond those given.

    Hits come nearest first. Tied ones are compared again in float64, and among equals the earlier row wins.
    """
    starts_group = np.ones((len(rows), hits.shape[1] + 1), dtype=bool)
    starts_group[:, 1:-1] = similarities[:, :-1] - similarities[:, 1:] >= _ROUNDING
    asker, place = np.nonzero(~(starts_group[:, :-1] & starts_group[:, 1:]))
    tied, precise = hits[asker, place], np.empty(len(asker))
    for pairs in chunks(len(asker), _PAIRS_PER_BATCH):
        askers, which = np.unique(rows[asker[pairs]], return_inverse=True)
        precise[pairs] = (unit_of(askers).astype(np.float64)[which] * unit_of(tied[pairs])).sum(axis=1)
    settled = hits.copy()
    settled[asker, place] = tied[np.lexsort((tied, -precise, np.cumsum(starts_group[asker, place])))]
    return settled[:, :k], starts_group[:, k:-1].sum(axis=1) == 0


def unit_copy(vectors: Matrix, places: np.ndarray | None = None) -> np.ndarray:
    """As `normalise`. In a launch, every process must call it. Without room on the disk, the copy is in memory."""
    if not is_worth_mapping(vectors.shape):
        return normalise(vectors, places)
    processes, path = team(), None
    with ExitStack() as stack:
        if is_first_process():
            with suppress(OSError):
                made = stack.enter_context(scratch_folder(cache_folder("search"))) / "unit"
                with made.open("w+b") as file:
                    normalise(vectors, places, matrix_in(file, vectors.shape))
                path = made
        # A launch numbers the processes of one machine consecutively.
        path = processes.gather(path)[processes.rank - int(os.environ["LOCAL_RANK"]) if processes.size > 1 else 0]
        mapped = np.memmap(path, np.float32, "r", shape=vectors.shape) if path and path.exists() else None
        # The file loses its name once all have opened it, and is gone when the last has let go of it.
        processes.gather(None)
    return normalise(vectors, places) if mapped is None else np.asarray(mapped)
