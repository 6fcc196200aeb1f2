"""Beliefs that spread along the neighbour graph."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.entries import as_matrix, class_totals, row_shares
from hf_clsp.core.vectors import chunks
from hf_clsp.runtime.sharing import on_threads

ROUNDS = 5
_SMOOTHING = 0.01
# Averaging favours large classes, round after round. Dividing by this power of a class's size undoes most of that.
_BALANCE = 0.25
_CELLS_PER_CHUNK = 1 << 21


class Graph:
    """Weights that sum to 1 in each row. The r-th neighbour counts 1 / (r + 1), and every link counts both ways.

    Rows are made when they are asked for, since the whole matrix would take four times the neighbours' memory.
    """

    def __init__(self, neighbours: np.ndarray) -> None:
        self.k = neighbours.shape[1]
        self._neighbours, self._weights = neighbours, 1 / np.arange(2, self.k + 2, dtype=np.float32)
        self._ranks_in_others = self._links(neighbours, np.arange(self.k, dtype=np.min_scalar_type(self.k))).T.tocsr()

    def __getitem__(self, rows: slice | np.ndarray) -> csr_array:
        back = self._ranks_in_others[rows]
        back.data = self._weights[back.data]
        # With unsorted rows, the sum would need room for a whole row of the matrix each time.
        links = self._links(self._neighbours[rows], self._weights).sorted_indices() + back
        links.data /= np.repeat(links.sum(axis=1), np.diff(links.indptr))
        return links

    def _links(self, neighbours: np.ndarray, by_rank: np.ndarray) -> csr_array:
        starts = np.arange(len(neighbours) + 1, dtype=np.int32 if neighbours.size < 2**31 else np.int64) * self.k
        parts = np.tile(by_rank, len(neighbours)), neighbours.ravel(), starts
        return csr_array(parts, shape=(len(neighbours), len(self._neighbours)))


def graph_beliefs(
    sets: CandidateSets, graph: Graph, *, voting: np.ndarray | None = None, tick: Callable[[], object] = int
) -> np.ndarray:
    """Start even on each set, then repeatedly take the neighbours' mean belief within it.

    Rows outside `voting` tell the others nothing, and their beliefs are 0.
    """
    voice = np.ones(len(sets), dtype=bool) if voting is None else voting
    beliefs = np.repeat((voice / sets.sizes).astype(np.float32), sets.sizes)
    for _ in range(ROUNDS):
        balance = (class_totals(sets, beliefs) + 1) ** -_BALANCE
        beliefs = neighbour_means(sets, graph, beliefs, plus=_SMOOTHING / sets.num_classes)
        for rows, entries, part in sets.parts():
            beliefs[entries] = voice[rows][part.rows] * row_shares(part, beliefs[entries] * balance[part.values])
        tick()
    return beliefs


def neighbour_means(sets: CandidateSets, graph: Graph, numbers: np.ndarray, *, plus: float = 1e-30) -> np.ndarray:
    """For each entry, the neighbours' mean number for that class. `plus` is added, and must be above 0."""
    means, matrix = np.empty(len(numbers), dtype=np.float32), as_matrix(sets, numbers)

    def means_of(rows: slice) -> np.ndarray:
        part = sets.part(rows)
        own = as_matrix(part, np.ones(len(part.values)))
        # The sum has exactly the sets' entries, even where no neighbour holds the class.
        picked = (graph[rows] @ matrix).multiply(own) + own * plus
        picked.sort_indices()
        return picked.data

    slices = _chunks(sets, graph, len(sets))
    for rows, found in zip(slices, on_threads(means_of, slices), strict=True):
        means[sets.offsets[rows.start] : sets.offsets[rows.stop]] = found
    return means


def likeliest_classes(sets: CandidateSets, graph: Graph, numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of these rows, the class for which its neighbours have the largest mean number."""
    matrix, slices = as_matrix(sets, numbers), _chunks(sets, graph, len(rows))
    return np.concatenate(list(on_threads(lambda chunk: (graph[rows[chunk]] @ matrix).argmax(axis=1), slices)))


def _chunks(sets: CandidateSets, graph: Graph, num_rows: int) -> list[slice]:
    cells_per_row = 2 * graph.k + min(sets.num_classes, 2 * graph.k * sets.sizes.mean())
    return chunks(num_rows, int(_CELLS_PER_CHUNK / cells_per_row))
