"""Let an audit's answers teach the scores, and still measure those scores with them."""

from collections.abc import Callable

import numpy as np

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.seeds import random_stream

# From the answers that it may see, with -1 elsewhere, to the beliefs.
Believe = Callable[[np.ndarray], Beliefs]
FOLDS = 3


def cross_fitted(believe: Believe, checked: np.ndarray, drawn: np.ndarray, seed: int) -> Beliefs:
    """Each row's beliefs, from a fit that saw every answer but the audited ones of the row's own fold.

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

    fits = [believe(np.where(hidden & (folds == fold), UNKNOWN_LABEL, checked)) for fold in range(FOLDS)]
    labels, values = (np.choose(folds[:, None], [getattr(fit, part) for fit in fits]) for part in ("labels", "values"))
    return Beliefs(labels, values, fits[0].num_classes)
