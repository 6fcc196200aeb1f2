"""What a model's scores say, whether they are probabilities, logits or ratings."""

import numpy as np

from hf_clsp.core.votes import Votes
from hf_clsp.resolving.arrays import TINY

# Scores may be far too sure, or on any scale. They are rescaled until, in the usual row, the surest model's best class
# leads its second by this logit.
_USUAL_LEAD = 3
_MOST_LEADS = 4
# Features repeat a model's systematic errors and share its doubts, so a fit to them rates poor and good models too
# much alike. These spread the fitted sharpness out again. They are empirical, from benchmarks/resolving.py.
_SPREAD, _AT_ONE, _SCALE_RANGE = 4, 0.4, (0.33, 5)


def ranking_logits(models: list[Votes]) -> list[np.ndarray]:
    """Rows × classes logits from each model's scores. They are all 0 in rows that it did not score."""
    gaps, leads = [], []
    for scores in models:
        _, starts, listed = np.unique(scores.rows, return_index=True, return_counts=True)
        values = scores.scores.astype(float)
        if np.all((values >= 0) & (values <= 1)):
            values = np.log(values + TINY)
        gap = np.repeat(np.maximum.reduceat(values, starts), listed) - values
        seconds = np.minimum.reduceat(np.where(gap > 0, gap, np.inf), starts)
        leads.append(np.median(seconds[np.isfinite(seconds)]) if np.isfinite(seconds).any() else 1)
        gaps.append(np.minimum(gap / leads[-1], _MOST_LEADS))
    taken = [_USUAL_LEAD * max(lead / max(leads), 1 / _MOST_LEADS) for lead in leads]
    return [_logits(scores, lead * gap, lead) for scores, gap, lead in zip(models, gaps, taken, strict=True)]


def scale_for(fitted_sharpness: float) -> float:
    """What to multiply the logits by, given the sharpness at which the features predict them best."""
    return float(np.clip(_AT_ONE * fitted_sharpness**_SPREAD, *_SCALE_RANGE))


def _logits(scores: Votes, gaps: np.ndarray, lead: float) -> np.ndarray:
    rows, starts, listed = np.unique(scores.rows, return_index=True, return_counts=True)
    logits = np.zeros((scores.num_rows, scores.num_classes), dtype=np.float32)
    # All the classes that were left out are together about as likely as the last one that was listed.
    last = np.maximum(np.maximum.reduceat(gaps, starts), lead)
    logits[rows] = -(last + np.log1p(np.maximum(scores.num_classes - listed, 0)))[:, None]
    logits[scores.rows, scores.labels] = -gaps
    return logits
