"""Approximate search on the CPU: rows are clustered into cells, and each is compared with its nearest cells alone.

That is faiss's IVF index, turned round. A cell meets all the rows that want it in one matrix product, where faiss
would stream it from memory once for each.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks, normalise
from hf_clsp.neighbours.ranking import Tick, keys_of, rows_of, unit_copy
from hf_clsp.runtime.sharing import shared, team

_CELLS_PER_ROOT = 1.2
_ROUNDS, _ROWS_PER_CENTRE = 5, 40
_ROWS_PER_ASSIGNMENT = 2048
_BELOW_ONE = 0.999
_SIMILARITIES_PER_BATCH = 1 << 24
# A row is compared with at least 4 × k others, and with at most 4 times as many as the average row.
_LEAST_PER_NEIGHBOUR, _MOST_OVER_MEAN = 4, 4
# α stays within a tenth of a point of an exact search's at the first recall. Past so many comparisons for each row,
# the second will do, so that the time grows little faster than the rows.
WANTED_RECALL, _LEAST_RECALL, _AMPLE_WIDTH = 0.985, 0.96, 12_000


@dataclass(frozen=True)
class Reach:
    """A row visits the cells whose `Cells._promise` is at least this. They hold `width` rows on average."""

    promise: float
    width: int


@dataclass(frozen=True, eq=False)
class Cells:
    centres: np.ndarray
    # The dataset's rows, cell after cell, and where each cell starts among them.
    rows: np.ndarray
    starts: np.ndarray

    @classmethod
    def cluster(cls, vectors: Matrix) -> Self:
        """Spherical k-means, fitted to a sample."""
        count = round(_CELLS_PER_ROOT * math.sqrt(len(vectors)))
        drawn = random_stream(0, "cells").permutation(len(vectors))[: count * _ROWS_PER_CENTRE]
        sample = normalise(vectors[drawn])
        centres = sample[:count].copy()
        for _ in range(_ROUNDS):
            nearest = _nearest_centres(sample, centres)
            used, starts = np.unique(np.sort(nearest), return_index=True)
            centres[used] = normalise(np.add.reduceat(sample[np.argsort(nearest, kind="stable")], starts))
        # Machines that round differently must still agree on the cells.
        centres = team().gather(centres)[0]
        nearest = _nearest_centres(vectors, centres)
        rows = np.argsort(nearest, kind="stable")
        # Duplicates, or one tight cluster, can fill a cell. It becomes several with the same centre.
        most = 4 * len(vectors) // count
        first_of_cell = np.searchsorted(nearest[rows], nearest[rows])
        starts = np.flatnonzero((np.arange(len(rows)) - first_of_cell) % most == 0)
        return cls(centres[nearest[rows[starts]]], rows, np.append(starts, len(rows)))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def reach_for(self, queries: np.ndarray, true: np.ndarray) -> Reach:
        """Judged by the true neighbours of some unit vectors."""
        order, _, promise = self._promise(queries, true.shape[1])
        cell_of_row = np.repeat(np.arange(len(self.centres)), self.sizes)[np.argsort(self.rows)]
        needed = np.take_along_axis(promise, np.take_along_axis(np.argsort(order), cell_of_row[true], axis=1), axis=1)
        wanted, least = np.quantile(needed, [1 - WANTED_RECALL, 1 - _LEAST_RECALL], method="lower")
        best_first = np.argsort(-promise, axis=None)
        widths = np.cumsum(self.sizes[order].ravel()[best_first]) / len(queries)
        ample = promise.ravel()[best_first[np.searchsorted(widths[:-1], _AMPLE_WIDTH)]]
        chosen = float(min(max(wanted, ample), least))
        return Reach(chosen, math.ceil(self.sizes[order][promise >= chosen].sum() / len(queries)))

    def search(self, vectors: Matrix, k: int, reach: Reach, tick: Tick) -> np.ndarray:
        unit = unit_copy(vectors, np.argsort(self.rows))
        batches = chunks(len(unit), _SIMILARITIES_PER_BATCH // max(reach.width, 8 * len(self.centres)))
        neighbours = np.empty((len(unit), k), dtype=np.int32)
        found = shared(lambda batch: self._search(unit, batch, k, reach), batches, threaded=True)
        for batch, hits in zip(batches, found, strict=True):
            neighbours[self.rows[batch]] = hits
            tick(len(hits) / len(unit))
        return neighbours

    def _promise(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each query the cells, nearest first; the rows in those before each; and how promising each is.

        The average cell has 0, and the last that a query must visit has 1. A query with few rivals to that visits few.
        """
        nearness = queries @ self.centres.T
        order = np.argsort(-nearness, axis=1)
        nearness = np.sort(nearness, axis=1)[:, ::-1] - nearness.mean(axis=1, keepdims=True)
        ahead = np.cumsum(sizes := self.sizes[order], axis=1) - sizes
        is_a_must = ahead <= _LEAST_PER_NEIGHBOUR * k
        last = np.take_along_axis(nearness, is_a_must.sum(axis=1, keepdims=True) - 1, axis=1)
        return order, ahead, np.where(is_a_must, 1, np.minimum(nearness / np.maximum(last, 1e-6), _BELOW_ONE))

    def _search(self, unit: np.ndarray, batch: slice, k: int, reach: Reach) -> np.ndarray:
        """The similarities of every visit of a query to a cell lie end to end in one table, query after query."""
        queries, sizes = unit[batch], self.sizes
        order, ahead, promise = self._promise(queries, k)
        is_visited = (promise >= reach.promise) & (ahead < _MOST_OVER_MEAN * reach.width)
        asker, cell = np.nonzero(is_visited)[0], order[is_visited]
        places = np.cumsum(sizes[cell]) - sizes[cell]
        table = np.empty(sizes[cell].sum(), dtype=np.float32)
        by_cell = np.argsort(cell, kind="stable")
        for visits in np.split(by_cell, np.flatnonzero(np.diff(cell[by_cell])) + 1):
            members = unit[self.starts[cell[visits[0]]] : self.starts[cell[visits[0]] + 1]]
            # Every stretch of so many places in the table, as a view.
            stretches = np.ndarray((len(table) - len(members) + 1, len(members)), table.dtype, table, strides=(4, 4))
            stretches[places[visits]] = queries[asker[visits]] @ members.T
        own = batch.start + asker - self.starts[cell]
        table[(places + own)[(own >= 0) & (own < sizes[cell])]] = -np.inf

        firsts, hits = places[np.searchsorted(asker, np.arange(len(queries)))], np.empty((len(queries), k), np.int64)
        for query, (first, end) in enumerate(pairwise([*firsts.tolist(), len(table)])):
            hits[query] = _places_of_largest(table[first:end], k)
        hits = np.sort(hits, axis=1) + firsts[:, None]
        visit = np.searchsorted(places, hits, side="right") - 1
        return rows_of(keys_of(table[hits], self.rows[self.starts[cell[visit]] + hits - places[visit]]))


def _places_of_largest(numbers: np.ndarray, k: int) -> np.ndarray:
    """The nearest cells come first. Few numbers reach the k-th best of those, and only they need ranking."""
    places = (numbers >= np.partition(numbers[: _LEAST_PER_NEIGHBOUR * k], -k)[-k]).nonzero()[0]
    return places[numbers[places].argpartition(-k)[-k:]]


def _nearest_centres(vectors: Matrix, centres: np.ndarray) -> np.ndarray:
    def assign(rows: slice) -> np.ndarray:
        return (normalise(vectors[rows]) @ centres.T).argmax(axis=1)

    return np.concatenate(list(shared(assign, chunks(len(vectors), _ROWS_PER_ASSIGNMENT), threaded=True)))
