"""Each row's nearest neighbours by cosine."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_clsp.core.errors import InputError, cause
from hf_clsp.core.vectors import Matrix, normalise
from hf_clsp.neighbours.cells import Cells
from hf_clsp.neighbours.gpu import usable_gpus
from hf_clsp.neighbours.indexes import FLAT, Index, check_factory, have_unit_length, index_of, is_flat
from hf_clsp.neighbours.ranking import Tick, exact_neighbours_of, recall, sample_rows, unit_copy
from hf_clsp.neighbours.settings import AUTO, EXACT
from hf_clsp.neighbours.tiles import exact_search, expected_seconds
from hf_clsp.runtime.apart import libraries_clash
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.runtime.sharing import team

ATTACHED = "attached"
MOST_NEIGHBOURS = 2**31
# Beyond this, an exact search on the CPU takes minutes or hours.
MANY_ROWS = 100_000
# Up to here a flat faiss index is as quick as anything, on the CPU and on a GPU.
_FEW_ROWS, _FEW_ROWS_FOR_A_GPU = 8192, 2_000_000
# An exact search multiplies half of all pairs, and does so more efficiently.
_WIDEST_SHARE = 0.3
_POOR_RECALL, _FULL_RECALL = 0.9, 0.999


@dataclass(frozen=True, eq=False)
class Neighbours:
    # Rows × k row numbers, nearest first, and never a row's own.
    rows: np.ndarray
    # The `index` that was used and, unless that is exact, its sampled `recall` and its effort.
    facts: dict[str, Any]


def check_k(k: int, num_rows: int) -> None:
    if k >= num_rows:
        way_out = f"Choose a k of at most {num_rows - 1}." if num_rows > 1 else "Pruning needs at least two rows."
        raise InputError(f"k is {k}, but it must be below the number of training rows, {num_rows}. {way_out}")
    if k * num_rows > MOST_NEIGHBOURS:
        raise InputError(
            f"k × rows is {k * num_rows:,}, and the limit is {MOST_NEIGHBOURS:,}. "
            f"Choose a k of at most {MOST_NEIGHBOURS // num_rows}."
        )


def check_index(index: str) -> None:
    if index not in (EXACT, AUTO):
        check_factory(index)


def index_for(num_rows: int) -> str:
    """The search of the adaptive method and of resolving, where the user named none."""
    if num_rows <= MANY_ROWS:
        return EXACT
    logger.info(f"With more than {MANY_ROWS:,} rows the default is --index auto, which may miss a few neighbours.")
    return AUTO


def nearest_neighbours(vectors: Matrix, k: int, index: str = EXACT) -> np.ndarray:
    return find_neighbours(vectors, k, index).rows


def find_neighbours(vectors: Matrix, k: int, index: str) -> Neighbours:
    check_k(k, len(vectors))
    gpus = usable_gpus(k, with_torch=index in (EXACT, AUTO))
    few_rows = _FEW_ROWS_FOR_A_GPU if gpus.faiss_cards else _FEW_ROWS
    with _ticking(len(vectors)) as tick:
        if gpus.torch_device and (rows := _search_with_torch(vectors, k, gpus.torch_device, tick)) is not None:
            return Neighbours(rows, {"index": EXACT})
        if index == EXACT or (index == AUTO and len(vectors) <= few_rows):
            return _exact(vectors, k, gpus.faiss_cards, tick)
        found = _approximate(vectors, k, index, gpus.faiss_cards, tick)
    if found.facts.get("recall", 1) < _POOR_RECALL:
        logger.warning(
            f"The index found only {found.facts['recall']:.0%} of the true neighbours. Try --index auto or exact."
        )
    return found


def neighbours_through(attached: Any, vectors: Matrix, k: int, *, is_of_these: bool) -> Neighbours | None:
    """Search a user's index, or return None if it does not rank these vectors by cosine.

    `is_of_these` says that it bears their column's name. With unit vectors, what it then misses is its own error.
    """
    index, sample = index_of(attached, vectors), sample_rows(len(vectors))
    true = exact_neighbours_of(sample, vectors, k)
    reached, is_trusted = index.recall(sample, true), is_of_these and have_unit_length(vectors)
    least = (_FULL_RECALL if is_trusted else 1) if is_flat(attached) else (0 if is_trusted else _POOR_RECALL)
    if reached < least:
        return None
    with _ticking(len(vectors)) as tick:
        rows = index.search(k, tick)
    if is_flat(attached):
        return Neighbours(rows, {"index": EXACT})
    if (reached := recall(rows[sample], true, sample, vectors)) < _POOR_RECALL:
        logger.warning(
            f"The attached index found only {reached:.0%} of the true neighbours. Raise its nprobe or efSearch."
        )
    return Neighbours(rows, {"index": ATTACHED, "recall": round(reached, 4)})


@contextmanager
def _ticking(num_rows: int) -> Iterator[Tick]:
    with progress("Finding neighbours", num_rows) as bar:
        done = 0.0

        def tick(share: float) -> None:
            nonlocal done
            bar.update(round((done := done + share) * num_rows) - bar.n)

        yield tick


def _search_with_torch(vectors: Matrix, k: int, device: str, tick: Tick) -> np.ndarray | None:
    from hf_clsp.neighbours.torch_index import TorchIndex

    built = None
    try:
        built = TorchIndex(vectors, device)
    # The vectors do not fit, or torch has no kernels for the card either.
    except RuntimeError as error:
        logger.warning(f"torch cannot use the GPU: {cause(error):.200}. Searching on the CPU.")
    if not all(team().gather(built is not None)) or built is None:
        return None
    return Index(vectors, built.search, is_exact=True).search(k, tick)


def _exact(vectors: Matrix, k: int, cards: list[int], tick: Tick) -> Neighbours:
    if cards or (len(vectors) <= _FEW_ROWS and not libraries_clash()):
        return Neighbours(Index.build(vectors, FLAT, cards).search(k, tick), {"index": EXACT})
    unit = unit_copy(vectors)
    if len(unit) > MANY_ROWS:
        minutes = math.ceil(expected_seconds(unit) / 60)
        duration = f"{minutes / 60:.1f} hours" if minutes >= 120 else f"{minutes} minute{'s' * (minutes > 1)}"
        logger.info(
            f"An exact search of {len(unit):,} rows will take about {duration}. On most data --index auto is much "
            "faster, and misses few neighbours."
        )
    return Neighbours(exact_search(unit, k, tick), {"index": EXACT})


def _approximate(vectors: Matrix, k: int, index: str, cards: list[int], tick: Tick) -> Neighbours:
    if index == AUTO and cards:
        index = f"IVF{round(2 * math.sqrt(len(vectors)))},SQ8"
    sample = sample_rows(len(vectors))
    true = exact_neighbours_of(sample, vectors, k)
    if index == AUTO:
        cells = Cells.cluster(vectors)
        reach = team().gather(cells.reach_for(normalise(vectors[sample]), true))[0]
        if reach.width > _WIDEST_SHARE * len(vectors):
            return _exact(vectors, k, cards, tick)
        rows, facts = cells.search(vectors, k, reach, tick), {"index": "cells", "compared": reach.width}
    else:
        built = Index.build(vectors, index, cards)
        facts = {"index": index, **built.tune(sample, true)}
        rows = built.search(k, tick)
    return Neighbours(rows, facts | {"recall": round(recall(rows[sample], true, sample, vectors), 4)})
