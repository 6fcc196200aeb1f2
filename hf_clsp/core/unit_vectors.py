"""Vectors of length 1, among which cosine, inner product and Euclidean distance all find the same neighbours."""

import numpy as np

from hf_clsp.core.vectors import Matrix, row_blocks, row_products


def normalise(vectors: Matrix, places: np.ndarray | None = None, out: np.ndarray | None = None) -> np.ndarray:
    """Rows scaled to length 1, in a copy, each in its own place or that in `places`. A row of zeros stays zero."""
    unit, start = np.empty(vectors.shape, dtype=np.float32) if out is None else out, 0
    for block in row_blocks(vectors):
        lengths = np.sqrt(row_products(block, block))[:, None]
        rows = slice(start, start := start + len(block))
        scaled = np.divide(block, np.where(lengths > 0, lengths, 1), out=np.empty(block.shape, dtype=np.float32))
        unit[rows if places is None else places[rows]] = scaled
    return unit
