"""The most confident rows whose labels hold a given accuracy, by exact binomial tests on an audit."""

import math

import numpy as np
from scipy.special import bdtr

CONFIDENCE = 0.95
# Where testing starts, as a share of the audited rows, and each start's share of the 5% risk. With one start, a
# single early mistake could end the testing.
_STARTS = ((0.2, 0.8), (0.6, 0.2))


def rows_to_show(min_accuracy: float) -> int:
    """The smallest audit that can show this accuracy. It must then have no wrong label."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(min_accuracy))


def rows_to_accept(audited: np.ndarray, is_wrong: np.ndarray, min_accuracy: float) -> int:
    """How many of the first rows to accept. Both arrays have a place for each row, the most confident first."""
    places = np.flatnonzero(audited)
    passed = _largest_passing(np.cumsum(is_wrong[places]), 1 - min_accuracy)
    return int(np.append(places, len(audited))[passed]) if passed else 0


def _largest_passing(errors: np.ndarray, max_error: float) -> int:
    """Test ever more of the audited rows. A test that passes hands its risk on to the next; one that fails spends it.

    This is the fallback procedure for tests in a fixed order: the chance that any passes wrongly is the risk at most.
    """
    risk = 1 - CONFIDENCE
    sizes = _sizes_to_test(len(errors), max_error, risk * _STARTS[0][1])
    granted = np.zeros(len(sizes))
    for start, share in _STARTS:
        granted[np.searchsorted(sizes, start * len(errors))] += share * risk
    largest, level = 0, 0.0
    for size, grant in zip(sizes.tolist(), granted.tolist(), strict=True):
        level += grant
        if bdtr(errors[size - 1], size, max_error) < level:
            largest = size
        else:
            level = 0.0
    return largest


def _sizes_to_test(rows: int, max_error: float, level: float) -> np.ndarray:
    """The sizes at which one more error is allowed, and the whole. A size between two of them could only fail."""
    sizes: list[int] = []
    for size in range(1, rows):
        if bdtr(len(sizes), size, max_error) < level:
            sizes.append(size)
    return np.array([*sizes, rows])
