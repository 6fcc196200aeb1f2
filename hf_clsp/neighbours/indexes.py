"""Every row's neighbours through an index: one of faiss's, the user's own, or torch's."""

from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np

from hf_clsp.core.vectors import Matrix, chunks, row_blocks, row_products
from hf_clsp.neighbours.cells import WANTED_RECALL
from hf_clsp.neighbours.ranking import SPARE_HITS, Tick, exact_neighbours_of, recall, settle, unit_rows
from hf_clsp.runtime.apart import libraries_clash, made_apart
from hf_clsp.runtime.sharing import shared

FLAT = "Flat"
_QUERIES_PER_BATCH = 4096
# Lists probed, or for a graph the length of its queue, with the least and the most that is tried.
_EFFORTS = {"nprobe": (1, 2048), "efSearch": (16, 4096)}

# From unit vectors and a count to the similarities and the rows of that many hits each, nearest first.
Search = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
_INNER_PRODUCT = 0
_LENGTH_TOLERANCE = 2e-6


class Index:
    def __init__(
        self, vectors: Matrix, search: Search, *, is_exact: bool, set_effort: Callable[[str, int], bool] | None = None
    ) -> None:
        self._vectors, self._find, self._is_exact, self._set_effort = vectors, search, is_exact, set_effort

    @classmethod
    def build(cls, vectors: Matrix, factory: str, cards: list[int]) -> Self:
        built = _with_faiss(_build, vectors, factory, cards)
        return cls(vectors, built.search, is_exact=factory == FLAT, set_effort=built.set_effort)

    def tune(self, rows: np.ndarray, true: np.ndarray) -> dict[str, int]:
        """Double the effort until these rows' true neighbours are found, or until that stops helping."""
        chosen = {}
        for name, (effort, most) in _EFFORTS.items():
            reached = -1.0
            while effort <= most and self._set_effort and self._set_effort(name, effort):
                chosen[name], (_, hits) = effort, self._hits(rows, true.shape[1])
                before, reached = reached, recall(np.where(hits < 0, 0, hits), true, rows, self._vectors)
                if reached >= WANTED_RECALL or ((hits >= 0).all() and effort > true.shape[1] and reached <= before):
                    break
                effort *= 2
        return chosen

    def recall(self, rows: np.ndarray, true: np.ndarray) -> float:
        return recall(np.maximum(self._hits(rows, true.shape[1])[1], 0), true, rows, self._vectors)

    def search(self, k: int, tick: Tick) -> np.ndarray:
        neighbours = np.empty((len(self._vectors), k), dtype=np.int32)
        batches = chunks(len(neighbours), _QUERIES_PER_BATCH)
        for batch, hits in zip(batches, shared(lambda batch: self._search(batch, k), batches), strict=True):
            neighbours[batch] = hits
            tick(len(hits) / len(neighbours))
        return neighbours

    def _search(self, batch: slice, k: int) -> np.ndarray:
        rows, others = np.arange(batch.start, batch.stop), len(self._vectors) - 1
        similarities, hits = self._hits(rows, min(k + SPARE_HITS, others) if self._is_exact else k)
        # An approximate index fills a short list with -1, which NumPy would read as the last row.
        is_unsure = (hits < 0).any(axis=1)
        if self._is_exact:
            hits, is_cut_in_a_tie = settle(rows, hits, similarities, unit_rows(self._vectors), k)
            is_unsure |= is_cut_in_a_tie & (k + SPARE_HITS < others)
        if is_unsure.any():
            hits[is_unsure] = exact_neighbours_of(rows[is_unsure], self._vectors, k)
        return hits.astype(np.int32)

    def _hits(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Among duplicates a row need not be its own first hit, or a hit at all; then the last hit goes."""
        similarities, hits = self._find(unit_rows(self._vectors)(rows), count + 1)
        dropped = hits == rows[:, None]
        dropped[:, -1] |= ~dropped.any(axis=1)
        return similarities[~dropped].reshape(len(rows), -1), hits[~dropped].reshape(len(rows), -1)


@cache
def check_factory(factory: str) -> None:
    _with_faiss(_check, factory)


def _with_faiss(function: Callable[..., Any], *arguments: Any) -> Any:
    """On macOS a later step may need torch, so faiss never enters this process."""
    return made_apart(function, *arguments) if libraries_clash() else function(*arguments)


def _check(factory: str) -> None:
    from hf_clsp.neighbours import faiss_index

    faiss_index.check_factory(factory)


def _build(vectors: Matrix, factory: str, cards: list[int]) -> Any:
    from hf_clsp.neighbours.faiss_index import FaissIndex

    return FaissIndex(vectors, factory, cards)


def is_flat(attached: Any) -> bool:
    """Whether it compares a query with every row."""
    return type(attached.faiss_index).__name__.removeprefix("Gpu").startswith("IndexFlat")


def index_of(attached: Any, vectors: Matrix) -> Index:
    """Its settings are the user's, so it is not tuned."""

    def search(queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        scores, hits = attached.search_batch(queries, count)
        # Between unit vectors, the squared distance is 2 − 2 × the similarity.
        return scores if attached.faiss_index.metric_type == _INNER_PRODUCT else 1 - scores / 2, hits

    return Index(vectors, search, is_exact=is_flat(attached))


def have_unit_length(vectors: Matrix) -> bool:
    squares = (row_products(block, block) for block in row_blocks(vectors))
    return all(np.abs(block - 1).max() < _LENGTH_TOLERANCE for block in squares)
