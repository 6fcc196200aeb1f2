"""Join a person's answers to what `resolve` believes: decide their rows, measure the rest, and calibrate."""

from dataclasses import dataclass, replace

import numpy as np
from datasets import Dataset

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, option, require_number
from hf_clsp.core.seeds import random_stream
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import read_checked_labels
from hf_clsp.resolving.acceptance import rows_to_accept, rows_to_show
from hf_clsp.resolving.calibration import (
    Calibration,
    Estimate,
    calibrated_confidences,
    can_calibrate,
    cautious_confidences,
)
from hf_clsp.resolving.cross_fitting import Believe, cross_fitted
from hf_clsp.resolving.majority import majority_credit, most_voted
from hf_clsp.runtime.messages import logger


@dataclass(frozen=True, eq=False)
class Calibrated:
    # A row with an answer has 1 for it.
    beliefs: Beliefs
    confidences: np.ndarray
    # None unless an accuracy was asked for.
    accepted: np.ndarray | None
    record: Calibration


def check_min_accuracy(train: Dataset, min_accuracy: float | None) -> None:
    """Refuse, before any slow work, an accuracy that the audit could not show even without a wrong label."""
    if min_accuracy is None:
        return
    advice = "Write 95% as 0.95."
    min_accuracy = require_number("The minimum accuracy", min_accuracy, least=0.01, most=0.9999, advice=advice)
    if (audited := int(Answers.of(train).drawn.sum())) < (needed := rows_to_show(min_accuracy)):
        raise InputError(
            f"To show an accuracy of {100 * min_accuracy:g}%, {option('min_accuracy')} needs an audit of at least "
            f"{needed:,} rows, and this data has {audited:,} audited rows. Draw them with `hf-clsp audit SOURCE --rows "
            f"{max(200, 3 * needed)} --out audit.html` (hf_clsp.draw_audit in Python), and read the answers back."
        )


def calibrate(
    train: Dataset, believe: Believe, votes: Votes, *, min_accuracy: float | None = None, seed: int = 0
) -> Calibrated:
    """`believe` is called once, or three times if there is an audit."""
    check_min_accuracy(train, min_accuracy)
    answers, checked = Answers.of(train), read_checked_labels(train)
    is_checked = checked != UNKNOWN_LABEL
    if answers.given.any() and not is_checked.any():
        logger.warning(
            "The audit's answers are in `label` only, so they measure the labels and do not correct them. To correct "
            "them too, run `hf-clsp resolve SOURCE --answers SOURCE --out DIR`."
        )
    beliefs = cross_fitted(believe, checked, answers.drawn, seed)
    odds, is_right = beliefs.log_odds, beliefs.best == answers.labels
    record = _measure(answers, is_right, majority_credit(most_voted(votes), answers.labels), int(is_checked.sum()))
    estimates = cautious_confidences(beliefs, votes)
    confidences = calibrated_confidences(odds, answers.drawn, is_right) if record.calibrated else estimates
    if (is_new := answers.uncovered & ~is_checked).any():
        # An audit may make us less sure of the rows that came after it, and never more.
        confidences[is_new] = np.minimum(confidences, estimates)[is_new]
        record = replace(record, calibrated=False)

    accepted = None
    if min_accuracy is not None:
        accepted = _most_confident(odds, answers, is_right, min_accuracy, seed) | is_checked
        record = replace(record, min_accuracy=float(min_accuracy), accepted_rows=int(accepted.sum()))
    beliefs.labels[is_checked, 0], beliefs.values[is_checked] = checked[is_checked], 0
    beliefs.values[is_checked, 0] = confidences[is_checked] = 1
    return Calibrated(beliefs, confidences, accepted, record)


def _measure(answers: Answers, is_right: np.ndarray, majority_is_right: np.ndarray, checked_rows: int) -> Calibration:
    drawn = answers.drawn
    if not (audited := int(drawn.sum())):
        return Calibration(len(drawn), checked_rows)
    blank = int(np.sum(drawn & ~answers.given))
    return Calibration(
        len(drawn),
        checked_rows,
        audited,
        blank,
        uncovered_rows=int(answers.uncovered.sum()),
        calibrated=can_calibrate(audited, blank),
        accuracy=Estimate.of(int(is_right[drawn].sum()), blank, audited),
        majority_accuracy=Estimate.of(float(majority_is_right[drawn & answers.given].sum()), blank, audited),
    )


def _most_confident(
    odds: np.ndarray, answers: Answers, is_right: np.ndarray, min_accuracy: float, seed: int
) -> np.ndarray:
    """Among the rows that the audit covers. Answers make labels right, so adding their rows keeps the accuracy."""
    rows = random_stream(seed, "ties in confidence").permutation(np.flatnonzero(answers.covered))
    rows = rows[np.argsort(-odds[rows], kind="stable")]
    accepted = np.zeros(len(odds), dtype=bool)
    accepted[rows[: rows_to_accept(answers.drawn[rows], ~is_right[rows], min_accuracy)]] = True
    return accepted
