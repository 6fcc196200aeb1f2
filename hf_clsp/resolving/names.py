"""Class names as evidence where nobody voted: by themselves, with a few answers, or within bare sets."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.entries import row_softmax
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.vectors import Matrix, normalise
from hf_clsp.neighbours.graph import Graph
from hf_clsp.resolving.shortlist import Shortlist, as_shares, dense_rows, ranked, row_chunks, softmax
from hf_clsp.resolving.weighing import agreement, rows_to_fit_on, weigh

ROUNDS = 5
# Weights beside the neighbours'. Without its size a small class floods, and with all of it a large one does.
_BY_NAMES, _BY_MEANS, _BY_SIZE = 1.2, 0.4, 0.3
_SMOOTHING, _NEAREST, _ROWS_TO_STANDARDISE_BY = 0.05, 5, 4096

Rows = slice | np.ndarray


class Names:
    """How near each row is to each class's name."""

    def __init__(self, vectors: Matrix, class_vectors: np.ndarray, order: np.ndarray) -> None:
        """`order` is a random order of the rows."""
        self.vectors, self.num_classes, self._class_vectors = vectors, len(class_vectors), class_vectors
        self.sample = np.sort(order[:_ROWS_TO_STANDARDISE_BY])
        similarities = normalise(vectors[self.sample]) @ class_vectors.T
        # A name that is near to all rows belongs in part to a large class, and in part is merely vague.
        self._offsets = similarities.mean(axis=0) / 2
        self._spread = _spread(similarities - self._offsets)

    def logits(self, rows: Rows) -> np.ndarray:
        """Rows × classes, in standard deviations."""
        return (normalise(self.vectors[rows]) @ self._class_vectors.T - self._offsets) / self._spread

    def similarities(self, rows: Rows) -> np.ndarray:
        """The same without the offsets, which would shrink a large class where no vote says how large it is."""
        return self.logits(rows) + self._offsets / self._spread

    def nearest(self) -> np.ndarray:
        return np.concatenate([self.logits(rows).argmax(axis=1) for rows in self.chunks()])

    def chunks(self) -> list[slice]:
        return row_chunks(len(self.vectors), max(self.num_classes, self.vectors.shape[1]))


def consistency(labels: np.ndarray, neighbours: np.ndarray, rows: np.ndarray) -> float:
    """Cohen's κ between the labels of these rows and of their nearest neighbours."""
    near = neighbours[rows, :_NEAREST]
    return agreement(labels[rows].repeat(near.shape[1]), labels[near].ravel())


def beliefs_from_names(
    names: Names, neighbours: np.ndarray, checked: np.ndarray, tick: Callable[[], object]
) -> Beliefs:
    """Start from the names, then add what each class's other rows and each row's neighbours are believed to be."""
    shape, graph = (len(checked), names.num_classes), Graph(neighbours)
    answered = np.flatnonzero(checked != UNKNOWN_LABEL)
    answers = csr_array((np.ones(len(answered), np.float32), (answered, checked[answered])), shape=shape)
    # An answer tells of other rows only as far as similar rows are of one class.
    counts = answers.sum(axis=0) * consistency(names.nearest(), neighbours, names.sample) ** 2
    centre = normalise(names.vectors[names.sample]).mean(axis=0)
    part, by_answers = counts / (counts + 1), _nearness_to_means(names, answers, centre)

    def given(rows: Rows) -> np.ndarray:
        by_names = names.similarities(rows)
        return (1 - part) * (by_names - by_names.mean(axis=1, keepdims=True)) + part * by_answers(rows)

    def believed(logits: Callable[[Rows], np.ndarray]) -> csr_array:
        even = as_shares(np.ones(shape[1]))
        shortlist, (found,) = Shortlist.choose(answers, even, lambda rows: np.log(softmax(logits(rows)) / even))
        return shortlist.sparse(softmax(found + np.log(shortlist.of(even)) + shortlist.deciding(checked)))

    def improved(beliefs: csr_array, by_means: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
        near = np.log(dense_rows(graph[rows] @ beliefs, shares) / shares + _SMOOTHING)
        return _BY_NAMES * given(rows) / spread + _BY_MEANS * by_means(rows) + near + _BY_SIZE * np.log(shares)

    spread = _spread(given(names.sample))
    beliefs = believed(lambda rows: 2 * given(rows) / spread)
    for _ in range(ROUNDS):
        shares = as_shares(beliefs.sum(axis=0))
        beliefs = believed(partial(improved, beliefs, _nearness_to_means(names, beliefs)))
        tick()
    return ranked(beliefs)


def names_within_sets(vectors: Matrix, class_vectors: np.ndarray, sets: CandidateSets, seed: int) -> np.ndarray:
    """For each entry, its probability by the names, which are as sure as makes them predict the sets best."""
    order = random_stream(seed, "names").permutation(len(sets))
    names, rows = Names(vectors, class_vectors, order), rows_to_fit_on(order, sets.num_classes)
    held = sets.take(rows).to_mask() / sets.sizes[rows, None].astype(np.float32)
    (weight,) = weigh(names.logits(rows)[None], held).weights
    parts = ((names.logits(rows), sets.part(rows)) for rows in names.chunks())
    return row_softmax(sets, weight * np.concatenate([logits[part.rows, part.values] for logits, part in parts]))


def _nearness_to_means(
    names: Names, beliefs: csr_array, centre: np.ndarray | float = 0
) -> Callable[[Rows], np.ndarray]:
    """How near rows are to the mean of each class's other rows, seen from `centre`, in standard deviations."""
    totals = np.sum([beliefs[rows].T @ (normalise(names.vectors[rows]) - centre) for rows in names.chunks()], axis=0)

    def nearness(rows: Rows) -> np.ndarray:
        points, own = normalise(names.vectors[rows]) - centre, beliefs[rows].toarray()
        products, by_own = points @ totals.T, np.vecdot(points, points)[:, None] * own
        lengths = np.sqrt(np.maximum(np.vecdot(totals, totals) - own * (2 * products - by_own), 1e-6))
        found = (products - by_own) / lengths
        return found - found.mean(axis=1, keepdims=True)

    spread = _spread(nearness(names.sample))
    return lambda rows: nearness(rows) / spread


def _spread(logits: np.ndarray) -> float:
    return max(float(logits.std(axis=1).mean()), 1e-6)
