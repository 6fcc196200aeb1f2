"""The mathematics of simulation: draw sets around true labels, change them, and thin the rows to a long tail."""

from collections.abc import Callable

import numpy as np

from hf_clsp.core.candidates import MOST_CANDIDATES, CandidateSets
from hf_clsp.core.errors import InputError
from hf_clsp.core.vectors import chunks

# For some rows, each label's chance of being a candidate: rows × classes.
Chances = Callable[[np.ndarray], np.ndarray]

_NEXT_LABELS = (0.5, 0.4, 0.3, 0.2, 0.1)
_CELLS_PER_CHUNK = 1 << 20
_DRAWS_PER_ROUND = 1 << 16
# The last class lands on a whole number, which rounding must not push just below.
_GUARD = 1e-9


def uniform_sets(labels: np.ndarray, num_classes: int, rate: float, rng: np.random.Generator) -> CandidateSets:
    """The CLSP paper's generator: each row's true label, and each other label with probability `rate`.

    No false label is forced and a set may be full, so the mean size is 1 + (classes − 1) · rate.
    """
    num_rows, num_false = len(labels), num_classes - 1
    if (expected := num_rows * (1 + num_false * rate)) > MOST_CANDIDATES:
        raise InputError(
            f"These sets would hold about {expected:,.0f} labels, and the limit is {MOST_CANDIDATES:,}. "
            "Lower the rate, or take fewer rows."
        )
    rows, nth_false = np.divmod(_successes(num_rows * num_false, rate, rng), max(num_false, 1))
    false_labels = nth_false + (nth_false >= labels[rows])
    return CandidateSets.from_pairs(
        np.concatenate([rows, np.arange(num_rows)]), np.concatenate([false_labels, labels]), num_rows, num_classes
    )


def _successes(trials: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Which of so many coin flips succeed. Drawing the gaps between them costs the successes, not the flips."""
    rounds, last = [np.empty(0, dtype=np.int64)], -1
    while rate > 0 and last < trials - 1:
        gaps = np.minimum(rng.geometric(rate, _DRAWS_PER_ROUND), trials + 1)
        rounds.append(last + np.cumsum(gaps))
        last = rounds[-1][-1]
    positions = np.concatenate(rounds)
    return positions[positions < trials]


def draw_sets(labels: np.ndarray, num_classes: int, chances: Chances, rng: np.random.Generator) -> CandidateSets:
    """Each row's true label, and each other label by its own chance."""
    sizes, values, total = [], [], 0
    for chunk in chunks(len(labels), _CELLS_PER_CHUNK // num_classes):
        rows = np.arange(chunk.start, chunk.stop)
        mask = rng.random((len(rows), num_classes)) < chances(rows)
        mask[rows - chunk.start, labels[rows]] = True
        sizes.append(mask.sum(axis=1))
        values.append(np.nonzero(mask)[1])
        if (total := total + len(values[-1])) * len(labels) > MOST_CANDIDATES * chunk.stop:
            raise InputError(f"These sets would pass the limit of {MOST_CANDIDATES:,} labels. Take fewer rows.")
    return CandidateSets.from_sizes(np.concatenate(sizes), np.concatenate(values), num_classes)


def label_dependent_chances(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """The five labels after the true one, going round, have 0.5, 0.4, 0.3, 0.2 and 0.1."""
    by_distance = np.zeros(num_classes)
    by_distance[: len(_NEXT_LABELS) + 1] = (1, *_NEXT_LABELS)[:num_classes]
    return by_distance[(np.arange(num_classes) - labels[:, None]) % num_classes]


def hierarchical_chances(labels: np.ndarray, group_of_class: np.ndarray, rate: float) -> np.ndarray:
    """`rate` for the classes in the true label's group."""
    return rate * (group_of_class[labels, None] == group_of_class)


def instance_dependent_chances(logits: np.ndarray, labels: np.ndarray, rate: float) -> np.ndarray:
    """min(1, rate · classes · p), with p a clean model's softmax over the false labels (Xu et al., NeurIPS 2021)."""
    false = logits.astype(np.float64)
    false[np.arange(len(labels)), labels] = -np.inf
    weights = np.exp(false - false.max(axis=1, keepdims=True))
    return np.minimum(rate * logits.shape[1] * weights / weights.sum(axis=1, keepdims=True), 1)


def without_singletons(sets: CandidateSets, rng: np.random.Generator) -> CandidateSets:
    """Give each one-label set a random other label, as the CLSP paper does for instance-dependent sets."""
    rows = np.flatnonzero((sets.sizes == 1) & (sets.num_classes > 1))
    return _with_labels(sets, rows, _random_outsiders(sets.take(rows), rng))


def with_noise(sets: CandidateSets, labels: np.ndarray, noise: float, rng: np.random.Generator) -> CandidateSets:
    """With probability `noise`, swap a row's true label for a random non-candidate, as in ALIM. Full sets stay."""
    is_noisy = (rng.random(len(sets)) < noise) & (sets.sizes < sets.num_classes)
    rows = np.flatnonzero(is_noisy)
    kept = sets.keep(~is_noisy[sets.rows] | (sets.values != labels[sets.rows]))
    return _with_labels(kept, rows, _random_outsiders(sets.take(rows), rng))


def _random_outsiders(sets: CandidateSets, rng: np.random.Generator) -> np.ndarray:
    """For each row, a label outside its set: the nth outsider is n plus the candidates that come before it."""
    nth = rng.integers(sets.num_classes - sets.sizes)
    outsiders_before = sets.values - (np.arange(len(sets.values)) - sets.offsets[sets.rows])
    return nth + np.bincount(sets.rows[outsiders_before <= nth[sets.rows]], minlength=len(sets))


def _with_labels(sets: CandidateSets, rows: np.ndarray, labels: np.ndarray) -> CandidateSets:
    return CandidateSets.from_pairs(np.r_[sets.rows, rows], np.r_[sets.values, labels], len(sets), sets.num_classes)


def long_tail_counts(largest: int, num_classes: int, imbalance: float) -> np.ndarray:
    """Class j keeps ⌊N · (1/φ)^(j/(C−1))⌋ rows."""
    return np.floor(largest * _shares(num_classes, imbalance) + _GUARD).astype(np.int64)


def long_tail_rows(labels: np.ndarray, num_classes: int, imbalance: float, rng: np.random.Generator) -> np.ndarray:
    """The rows to keep, in their order. N is the class size, or in uneven data the largest that every class allows."""
    available = np.bincount(labels, minlength=num_classes)
    largest = int((available / _shares(num_classes, imbalance))[available > 0].min() + _GUARD)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rank = np.arange(len(labels)) - (available.cumsum() - available)[labels[by_class]]
    return np.sort(by_class[rank < long_tail_counts(largest, num_classes, imbalance)[labels[by_class]]])


def _shares(num_classes: int, imbalance: float) -> np.ndarray:
    return imbalance ** -np.linspace(0, 1, num_classes)
