"""The faiss index that a user attached with `Dataset.add_faiss_index`."""

from typing import Any

import numpy as np

from hf_clsp.core.vectors import Matrix, row_blocks, row_products
from hf_clsp.neighbours.indexes import Index

_INNER_PRODUCT = 0
_LENGTH_TOLERANCE = 2e-6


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
