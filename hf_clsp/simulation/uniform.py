"""The CLSP paper's uniform generator."""

import numpy as np

from hf_clsp.core.candidates import MOST_CANDIDATES, CandidateSets
from hf_clsp.core.errors import InputError

_DRAWS_PER_ROUND = 1 << 16


def uniform_sets(labels: np.ndarray, num_classes: int, rate: float, rng: np.random.Generator) -> CandidateSets:
    """Each row's true label, and each other label with probability `rate`.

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
