"""Let an audit's answers teach the scores, and still measure those scores with them."""

from collections.abc import Callable

import numpy as np

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.seeds import random_stream

# From the answers that it may see, with -1 elsewhere, to rows × classes probabilities.
Believe = Callable[[np.ndarray], np.ndarray]
FOLDS = 3


def cross_fitted(believe: Believe, checked: np.ndarray, drawn: np.ndarray, seed: int) -> np.ndarray:
    """Each row's probabilities, from a fit that saw every answer but the audited ones of the row's own fold.

    All rows are dealt into folds, and there is no last fit with every answer. So an audited row is scored exactly as
    the other rows of its fold are, and is a fair sample of the labels that they get.
    """
    hidden = drawn & (checked != UNKNOWN_LABEL)
    if not hidden.any():
        return believe(checked)
    if hidden.all():
        # No row is left for the answers to teach, so the audit measures the labels as they were without it.
        return believe(np.full_like(checked, UNKNOWN_LABEL))
    order = random_stream(seed, "calibration folds").permutation(len(checked))
    folds = np.empty(len(checked), dtype=np.int64)
    folds[order[np.argsort(hidden[order], kind="stable")]] = np.arange(len(checked)) % FOLDS

    def without(fold: int) -> np.ndarray:
        return believe(np.where(hidden & (folds == fold), UNKNOWN_LABEL, checked))

    probabilities = without(0).copy()
    for fold in range(1, FOLDS):
        np.copyto(probabilities, without(fold), where=(folds == fold)[:, None])
    return probabilities
