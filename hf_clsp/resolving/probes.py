"""Beliefs from two linear models, which see the whole dataset where neighbours see one corner of it."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.entries import as_matrix, class_totals, row_softmax
from hf_clsp.core.vectors import Matrix, chunks, normalise
from hf_clsp.runtime.cache import scratch_matrix

SOFTMAX_STEPS = 100
_ROWS_PER_STEP = 8192
_LEARNING_RATE, _PENALTY = 0.1, 0.05
_SHRINKAGE, _TEMPERATURE = 0.3, 3
# The class means need a matrix of features × features.
_MOST_FEATURES = 2048
_CELLS_PER_CHUNK = 1 << 20


def probe_features(vectors: Matrix, rng: np.random.Generator) -> np.ndarray:
    """The vectors' directions, with each feature standardised and each row of length 1."""
    features = normalise(vectors, out=scratch_matrix(vectors.shape))
    if (width := features.shape[1]) > _MOST_FEATURES:
        # Adding features into random buckets, with random signs, keeps angles nearly as they were.
        signs = rng.choice(np.array([-1, 1], dtype=np.float32), width)
        buckets = csr_array((signs, (np.arange(width), rng.permutation(width) % _MOST_FEATURES)))
        wide, features = features, scratch_matrix((len(features), _MOST_FEATURES))
        for rows in chunks(len(wide), _CELLS_PER_CHUNK // width):
            features[rows] = wide[rows] @ buckets
    features -= features.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(np.einsum("ij,ij->j", features, features, dtype=np.float64) / len(features))
    # A feature that hardly varies must not be blown up.
    features /= np.maximum(spread, max(spread.mean() / 4, 1e-6))
    for rows in chunks(len(features), _CELLS_PER_CHUNK // features.shape[1]):
        features[rows] = normalise(features[rows])
    return features


def class_mean_beliefs(sets: CandidateSets, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Linear discriminant analysis on soft labels, with each row left out of the class means that judge it.

    It has no prior, so a rare class is not outvoted.
    """
    width = features.shape[1]
    # The 1 is a row at the centre of the data, for classes that have few others.
    counts = class_totals(sets, weights) + 1
    sums = as_matrix(sets, weights).T @ features
    within = (features.T @ features - (sums / counts[:, None]).T @ sums) / len(sets)
    variances, axes = np.linalg.eigh(within)
    whitening = (axes / np.sqrt(variances + max(_SHRINKAGE * variances.mean(), 1e-6))).astype(np.float32)
    sums = sums @ whitening

    beliefs, sum_squares = np.empty(len(weights), dtype=np.float32), np.vecdot(sums, sums)
    for rows, entries, part in sets.parts(_CELLS_PER_CHUNK // width):
        white, weight = features[rows] @ whitening, weights[entries]
        products = np.vecdot(white[part.rows], sums[part.values]).astype(float)
        own, others = weight * np.vecdot(white, white).astype(float)[part.rows], counts[part.values] - weight
        mean_squares = (sum_squares[part.values] - weight * (2 * products - own)) / others**2
        beliefs[entries] = row_softmax(part, ((products - own) / others - mean_squares / 2) / _TEMPERATURE)
    return beliefs


def softmax_beliefs(
    sets: CandidateSets, features: np.ndarray, rng: np.random.Generator, tick: Callable[[], object] = int
) -> np.ndarray:
    """Softmax regression, fitted by Adam to the likelihood of the sets (the CC loss)."""
    # The last row is the bias.
    weights = np.zeros((features.shape[1] + 1, sets.num_classes), dtype=np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    rows_per_chunk = max(_CELLS_PER_CHUNK // sets.num_classes, 64)
    for step in range(1, SOFTMAX_STEPS + 1):
        batch = np.sort(rng.choice(len(sets), min(_ROWS_PER_STEP, len(sets)), replace=False))
        gradient = np.zeros_like(weights)
        for chunk in chunks(len(batch), rows_per_chunk):
            inputs, allowed = features[batch[chunk]], sets.take(batch[chunk])
            logits = inputs @ weights[:-1] + weights[-1]
            errors = softmax(logits, axis=1)
            errors[allowed.rows, allowed.values] -= row_softmax(allowed, logits[allowed.rows, allowed.values])
            gradient[:-1] += inputs.T @ errors / len(batch)
            gradient[-1] += errors.sum(axis=0) / len(batch)
        gradient[:-1] += 2 * _PENALTY / len(sets) * weights[:-1]
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        weights -= _LEARNING_RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        tick()

    beliefs, by_class = np.empty(len(sets.values), dtype=np.float32), np.ascontiguousarray(weights[:-1].T)
    for rows, entries, part in sets.parts(_CELLS_PER_CHUNK // features.shape[1]):
        logits = np.vecdot(features[rows][part.rows], by_class[part.values])
        beliefs[entries] = row_softmax(part, logits + weights[-1, part.values])
    return beliefs
