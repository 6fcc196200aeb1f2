"""Use the search index that a user attached to the training split, or say why not."""

from collections.abc import Mapping
from typing import Any

from datasets import Dataset

from hf_clsp.core.columns import EMBEDDING, TRAIN, find_column
from hf_clsp.core.errors import listing
from hf_clsp.dataset.tables import Splits, read_embeddings
from hf_clsp.neighbours.indexes import is_flat
from hf_clsp.neighbours.search import Neighbours, neighbours_through
from hf_clsp.neighbours.settings import EXACT, default_k
from hf_clsp.runtime.messages import logger

_NOT_BY_COSINE = "it does not rank rows by cosine. For that, index vectors of length 1 by L2 distance or inner product"


def attached_neighbours(
    given: Any, splits: Splits, k: int | None, index: str, column: str | None = None, *, approximate: bool = False
) -> Neighbours | None:
    """The neighbours that the index on `given` finds, or None for our own search.

    `splits` are `given` in the dataset format. An index that may miss neighbours is used only with `approximate`.
    """
    train = given.get(TRAIN) if isinstance(given, Mapping) else given
    if not isinstance(train, Dataset) or not (names := train.list_indexes()):
        return None
    own = find_column(column or EMBEDDING, names)
    name = own or names[0]
    attached, neighbours = train.get_index(name), None
    if not (problem := _why_unusable(attached, splits[TRAIN], index, approximate)):
        vectors = read_embeddings(splits[TRAIN])
        neighbours = neighbours_through(attached, vectors, k or default_k(len(vectors)), is_of_these=own is not None)
        problem = _NOT_BY_COSINE
    used = f"Searched through the index {name!r}" if neighbours else f"The index {name!r} is not used: {problem}"
    logger.info(f"{used}. The result has no index, so that it can be saved. Your dataset keeps {listing(names)}.")
    return neighbours


def _why_unusable(attached: Any, train: Dataset, wanted: str, approximate: bool) -> str | None:
    index = getattr(attached, "faiss_index", None)
    if wanted != EXACT:
        return f"the search uses index={wanted!r}"
    if index is None or EMBEDDING not in train.column_names:
        return "it is not a faiss index of the embeddings"
    if (index.ntotal, index.d) != (shape := read_embeddings(train).shape):
        return f"it holds {index.ntotal:,} × {index.d:,} numbers, and the embeddings are {shape[0]:,} × {shape[1]:,}"
    if not approximate and not is_flat(attached):
        return "it is approximate, and this search is exact. hf_clsp.Pruner searches through any attached index"
    return None
