"""How far to trust each of two independent witnesses, judged with no true label by how well one predicts the other."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads the slow scipy.optimize only on first use.

from hf_clsp.resolving.arrays import TINY, class_shares, softmax_in_place

_FIRST_WEIGHT, _WEIGHT_PENALTY = 0.3, 0.1
_SHARPNESS_RANGE = (0.2, 3.0)


@dataclass(frozen=True, eq=False)
class Blend:
    # For each opinion, at least 0.
    weights: np.ndarray
    # For each class.
    offsets: np.ndarray
    # What the evidence is multiplied by.
    sharpness: float


def fit_blend(
    opinions: np.ndarray, evidence: np.ndarray, log_prior: np.ndarray, stiffness: float | None = None
) -> Blend:
    """Maximise the likelihood of each row's evidence, given the opinions on it (opinions × rows × classes).

    With p the opinions' probabilities and q the evidence's, that is the product over rows of Σ p q / mean(q).
    The evidence is sharpened or flattened only if a `stiffness` is given, which is the penalty on doing so.
    """
    firm = stiffness or 0.0
    count, num_rows, num_classes = opinions.shape
    flat, log_shares = (
        opinions.reshape(count, evidence.size),
        np.log(class_shares(softmax_in_place(evidence + log_prior))),
    )

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, sharpness, offsets = np.split(parameters.astype(np.float32), [count, count + 1])
        p = softmax_in_place((weights @ flat).reshape(evidence.shape) + offsets)
        q = softmax_in_place(sharpness * evidence + log_prior)
        shares = class_shares(q)
        joint = np.maximum(p, 1e-12) * np.maximum(q / shares, 1e-12)
        totals = joint.sum(axis=1, keepdims=True) + TINY
        joint /= totals

        by_opinions = p - joint
        through_shares = q * (joint.sum(axis=0) / shares / (num_rows + 1))
        by_evidence = q * (1 - through_shares.sum(axis=1, keepdims=True)) + through_shares - joint
        log_sharpness, moved = np.log(sharpness), offsets - log_shares
        penalty = (_WEIGHT_PENALTY * weights @ weights + moved @ moved + firm * log_sharpness @ log_sharpness) / 2
        slopes = (
            flat @ by_opinions.ravel() + _WEIGHT_PENALTY * weights,
            np.vdot(evidence, by_evidence) + firm * log_sharpness / sharpness,
            by_opinions.sum(axis=0) + moved,
        )
        return penalty - np.log(totals).sum(dtype=float), np.concatenate(slopes, dtype=float)

    start = np.concatenate([np.full(count, _FIRST_WEIGHT), [1], log_shares])
    bounds = [(0, None)] * count + [_SHARPNESS_RANGE if stiffness else (1, 1)] + [(None, None)] * num_classes
    found = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 25, "ftol": 1e-5}
    )
    best = found.x.astype(np.float32)
    return Blend(best[:count], best[count + 1 :], float(best[count]))
