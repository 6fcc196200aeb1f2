"""How much weight a predictor earns: as much as makes it predict the votes best. No true label is needed."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads the slow scipy.optimize only on first use.

from hf_clsp.resolving.shortlist import as_shares, softmax

_CELLS_TO_FIT_ON, _FEWEST_ROWS_TO_FIT_ON = 500_000, 2000
# As if so many more rows had shown no noise.
_CLEAN_ROWS = 3


@dataclass(frozen=True, eq=False)
class Weighing:
    # For each predictor, at least 0.
    weights: np.ndarray
    # For each class.
    offsets: np.ndarray
    # The share of rows whose votes say nothing of their class.
    noise: float

    def logits(self, predictions: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights, predictions, 1) + self.offsets


def rows_to_fit_on(rows: np.ndarray, num_classes: int) -> np.ndarray:
    """The first of these rows, which must be in a random order."""
    return np.sort(rows[: max(_CELLS_TO_FIT_ON // num_classes, _FEWEST_ROWS_TO_FIT_ON)])


def weigh(predictions: np.ndarray, beliefs: np.ndarray, *, usual: float = 0, firmness: float = 0.1) -> Weighing:
    """Maximise the likelihood of the votes behind `beliefs`, given predictors × rows × classes logits.

    With p the weighted prediction and q the beliefs, a row's likelihood is (1 − noise) Σ p q / mean(q) + noise.
    The weights are drawn towards `usual`. Predictors that are usually 0 know nothing of the classes' sizes.
    """
    count, shares = len(predictions), as_shares(beliefs.sum(axis=0))
    flat, ratios = predictions.reshape(count, beliefs.size), beliefs / shares + 1e-12
    usual_point = np.concatenate([np.full(count, usual), [0], np.log(shares) * (usual == 0)])
    penalties = np.concatenate([np.full(count, firmness), [0], np.full(len(shares), max(firmness, 1))])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, noise, offsets = np.split(point.astype(np.float32), [count, count + 1])
        predicted = softmax((weights @ flat).reshape(beliefs.shape) + offsets)
        if_clean = np.vecdot(predicted, ratios)[:, None]
        likelihoods = (1 - noise) * if_clean + noise
        by_logits = (1 - noise) * predicted * (if_clean - ratios) / likelihoods
        slopes = flat @ by_logits.ravel(), [_CLEAN_ROWS + np.sum((if_clean - 1) / likelihoods)], by_logits.sum(axis=0)
        moved = point - usual_point
        value = penalties @ moved**2 / 2 + _CLEAN_ROWS * point[count] - np.log(likelihoods).sum(dtype=float)
        return value, np.concatenate(slopes) + penalties * moved

    start = np.concatenate([np.full(count, usual or 0.3), [0.05], usual_point[count + 1 :]])
    bounds = [(0, None)] * count + [(1e-4, 0.9)] + [(None, None)] * len(shares)
    found = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60, "ftol": 1e-6}
    )
    best = found.x.astype(np.float32)
    return Weighing(best[:count], best[count + 1 :], float(best[count]))


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's κ between two labellings, less two standard errors: 0 unless they agree beyond chance."""
    if not (rows := len(first)):
        return 0.0
    width = int(max(first.max(), second.max())) + 1
    chance = np.bincount(first, minlength=width) @ np.bincount(second, minlength=width) / rows**2
    observed = np.mean(first == second)
    surely = observed - 2 * np.sqrt(max(observed * (1 - observed), 1 / rows) / rows)
    return float((surely - chance) / (1 - chance)) if surely > chance else 0.0
