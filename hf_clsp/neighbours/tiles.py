"""Exact search on the CPU. Similarity is symmetric, so each pair of blocks is multiplied once and serves both."""

import time
from threading import Lock

import numpy as np

from hf_clsp.core.vectors import chunks
from hf_clsp.neighbours.ranking import NO_HIT, SPARE_HITS, Tick, best_keys, merged, settled_rows_of
from hf_clsp.runtime.sharing import on_threads, team

_ROWS_PER_BLOCK = 2048
# The whole search over its matrix products alone.
_WITH_RANKING = 1.6


def expected_seconds(unit: np.ndarray) -> float:
    """From the time that one tile takes here and now."""
    block, seconds = np.array(unit[:_ROWS_PER_BLOCK]), []
    for other in (block.copy() for _ in range(3)):
        start = time.perf_counter()
        block @ other.T
        seconds.append(time.perf_counter() - start)
    return _WITH_RANKING * sorted(seconds)[1] * (len(unit) / len(block)) ** 2 / 2 / team().size


def exact_search(unit: np.ndarray, k: int, tick: Tick) -> np.ndarray:
    blocks, processes = chunks(len(unit), _ROWS_PER_BLOCK), team()
    count = min(k + SPARE_HITS, len(unit) - 1)
    best, locks = np.full((len(unit), count), NO_HIT), [Lock() for _ in blocks]

    def offer(number: int, similarities: np.ndarray, first_row: int) -> None:
        with locks[number]:
            best[blocks[number]] = merged(best[blocks[number]], similarities, first_row)

    def search(pair: tuple[int, int]) -> None:
        first, second = (blocks[number] for number in pair)
        similarities = unit[first] @ unit[second].T
        if first == second:
            np.fill_diagonal(similarities, -np.inf)
        else:
            offer(pair[1], similarities.T, first.start)
        offer(pair[0], similarities, second.start)

    # Diagonal by diagonal, so that threads seldom want the same block.
    pairs = [(number, number + gap) for gap in range(len(blocks)) for number in range(len(blocks) - gap)]
    own = pairs[processes.rank :: processes.size]
    for _ in on_threads(search, own):
        tick(1 / len(own))
    neighbours = np.empty((len(unit), k), dtype=np.int32)
    for block in blocks:
        keys = best_keys(np.hstack(processes.gather(best[block])), count)
        neighbours[block] = settled_rows_of(keys, np.arange(block.start, block.stop), unit.__getitem__, k)
    return neighbours
