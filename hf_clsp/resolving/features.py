"""What the other rows say of each row: two kernel ridge regressions and the neighbours. None sees its own votes."""

from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, chunks
from hf_clsp.plumbing.mapped import scratch_matrix
from hf_clsp.resolving.arrays import class_shares

# A ridge that follows the rows closely, and a smoother one.
_PENALTIES = np.array([0.3, 3], dtype=np.float32)
# Brings a ridge's outputs, which are near probabilities, to the scale of logits.
_RIDGE_SCALE = 5
_LINEAR_PART = 0.3
_SMOOTHING = 0.05
_MOST_LANDMARKS, _FEWEST_LANDMARKS, _MOST_BASIS_CELLS = 1024, 64, 320_000_000
_ROWS_TO_STANDARDISE_BY, _ROWS_PER_CHUNK = 10_000, 4096


class Graph(Protocol):
    def __getitem__(self, rows: slice | np.ndarray, /) -> csr_array:
        """How much each of these rows listens to each row of the data."""


class Features:
    """The kernel is approximated through a sample of rows (Nyström), and its basis is computed once."""

    def __init__(self, vectors: Matrix, graph: Graph, seed: int) -> None:
        self._graph, self._chunks = graph, chunks(len(vectors), _ROWS_PER_CHUNK)
        self._basis, spectrum = _kernel_basis(vectors, seed)
        self._shrinkages = spectrum / (spectrum + _PENALTIES[:, None])
        # How much of a row's fitted value is its own target, for each penalty.
        self._leverages = np.concatenate([self._basis[rows] ** 2 @ self._shrinkages.T for rows in self._chunks])

    def learn(self, beliefs: np.ndarray) -> "Opinions":
        shares = class_shares(beliefs)
        projected = sum(self._basis[rows].T @ (beliefs[rows] - shares) for rows in self._chunks)
        return Opinions(self, beliefs, shares, self._shrinkages[:, :, None] * projected)


class Opinions:
    def __init__(self, features: Features, beliefs: np.ndarray, shares: np.ndarray, ridges: np.ndarray) -> None:
        self._features, self._beliefs, self._shares, self._ridges = features, beliefs, shares, ridges

    def of(self, rows: np.ndarray | slice) -> np.ndarray:
        """Opinions × rows × classes logits. A ridge's prediction without a row has a closed form."""
        features = self._features
        leverages = features._leverages[rows].T[:, :, None]
        fitted = features._basis[rows] @ self._ridges - leverages * (self._beliefs[rows] - self._shares)
        neighbours = np.log(features._graph[rows] @ self._beliefs / self._shares + _SMOOTHING)
        return np.concatenate([_RIDGE_SCALE * fitted / (1 - leverages), neighbours[None]], dtype=np.float32)

    def blended(self, weights: np.ndarray) -> np.ndarray:
        logits = np.empty_like(self._beliefs)
        for rows in self._features._chunks:
            logits[rows] = np.tensordot(weights, self.of(rows), 1)
        return logits


def _kernel_basis(vectors: Matrix, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The kernel matrix's leading eigenvectors, rows × components, and their eigenvalues."""
    order = random_stream(seed, "landmarks").permutation(len(vectors))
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
