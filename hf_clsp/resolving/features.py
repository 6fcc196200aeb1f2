"""What the features say of each row, learnt from the other rows: two kernel ridge regressions and the neighbours."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks, row_blocks
from hf_clsp.neighbours.graph import Graph
from hf_clsp.resolving.names import Names, Rows
from hf_clsp.resolving.shortlist import as_shares, dense_rows, row_chunks
from hf_clsp.runtime.cache import scratch_matrix

# A ridge that follows the rows closely, and a smoother one.
_PENALTIES = np.array([0.3, 3], dtype=np.float32)
# Brings a ridge's outputs, which are near probabilities, to the scale of logits.
_RIDGE_SCALE = 5
_LINEAR_PART = 0.3
_SMOOTHING = 0.05
_MOST_LANDMARKS, _FEWEST_LANDMARKS, _MOST_BASIS_CELLS = 1024, 64, 320_000_000
_ROWS_TO_STANDARDISE_BY, _ROWS_PER_CHUNK = 10_000, 4096


class Features:
    """The kernel is approximated through a sample of rows (Nyström), and its basis is computed once."""

    def __init__(self, vectors: Matrix, neighbours: np.ndarray, class_vectors: np.ndarray | None, seed: int) -> None:
        """`class_vectors` embed the class names."""
        self.neighbours, self._graph = neighbours, Graph(neighbours)
        # Random, and yet the same for the same rows in another order.
        factors = random_stream(seed, "landmarks").integers(2**63, size=vectors.shape[1], dtype=np.uint64) * 2 + 1
        self.order = np.argsort(
            np.concatenate([block.astype(np.float32).view(np.uint32) @ factors for block in row_blocks(vectors)])
        )
        self.names = None if class_vectors is None else Names(vectors, class_vectors, self.order)
        self._basis, spectrum = _kernel_basis(vectors, self.order)
        self._shrinkages = spectrum / (spectrum + _PENALTIES[:, None])
        # How much of a row's fitted value is its own target, for each penalty.
        parts = chunks(len(vectors), _ROWS_PER_CHUNK)
        self._leverages = np.concatenate([self._basis[rows] ** 2 @ self._shrinkages.T for rows in parts])

    def learn(self, beliefs: csr_array, *, with_names: bool = False) -> Callable[[Rows], np.ndarray]:
        """A function to predictors × rows × classes logits. None of them has seen the row's own beliefs."""
        shares = as_shares(beliefs.sum(axis=0))
        parts = row_chunks(len(self._basis), max(len(shares), self._basis.shape[1] / 8))
        projected = sum(self._basis[rows].T @ (dense_rows(beliefs[rows], shares) - shares) for rows in parts)
        ridges = self._shrinkages[:, :, None] * projected

        def predict(rows: Rows) -> np.ndarray:
            # A ridge's prediction without a row has a closed form.
            leverages = self._leverages[rows].T[:, :, None]
            fitted = self._basis[rows] @ ridges - leverages * (dense_rows(beliefs[rows], shares) - shares)
            near = np.log(dense_rows(self._graph[rows] @ beliefs, shares) / shares + _SMOOTHING)
            names = [self.names.logits(rows)] if self.names and with_names else []
            return np.array([*(_RIDGE_SCALE * fitted / (1 - leverages)), near, *names], dtype=np.float32)

        return predict


def _kernel_basis(vectors: Matrix, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel matrix's leading eigenvectors, rows × components, and their eigenvalues."""
    sample = _directions(vectors[order[:_ROWS_TO_STANDARDISE_BY]])
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    # A feature that hardly varies must not be blown up.
    spread = np.maximum(spread, max(spread.mean() / 4, 1e-6))
    spread *= max(np.sqrt(np.sum(((sample - centre) / spread) ** 2) / len(sample)), 1e-6)
    count = int(np.clip(_MOST_BASIS_CELLS // len(vectors), _FEWEST_LANDMARKS, _MOST_LANDMARKS))
    landmarks = (sample[:count] - centre) / spread

    def kernel(points: np.ndarray) -> np.ndarray:
        products = points @ landmarks.T
        distances = np.vecdot(points, points)[:, None] + np.vecdot(landmarks, landmarks) - 2 * products
        return np.exp(-np.minimum(distances, 60)) + _LINEAR_PART * products

    whitening, _ = _whitening(kernel(landmarks), least=1e-6)
    parts = chunks(len(vectors), _ROWS_PER_CHUNK)
    basis, gram = scratch_matrix((len(vectors), whitening.shape[1])), np.zeros(whitening.shape[1:] * 2)
    for rows in parts:
        basis[rows] = block = kernel((_directions(vectors[rows]) - centre) / spread) @ whitening
        gram += block.T @ block
    rotation, spectrum = _whitening(gram, least=1e-7)
    for rows in parts:
        basis[rows, : len(spectrum)] = basis[rows] @ rotation
    return basis[:, : len(spectrum)], spectrum


def _whitening(gram: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvectors over the roots of their eigenvalues, and those. Directions lost in rounding are left out."""
    values, axes = np.linalg.eigh(gram.astype(float))
    kept = values > least * values.max()
    return (axes[:, kept] / np.sqrt(values[kept])).astype(np.float32), values[kept].astype(np.float32)


def _directions(vectors: np.ndarray) -> np.ndarray:
    # In float32 the squares of very large or very small numbers would overflow or vanish.
    wide = vectors.astype(float)
    return (wide / np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 1e-300)).astype(np.float32)
