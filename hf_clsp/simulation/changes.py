"""Changes to sets that have been drawn."""

import numpy as np

from hf_clsp.core.candidates import CandidateSets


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
