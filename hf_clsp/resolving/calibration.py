"""How likely each label is right: estimated from the votes, or measured by an audit, with the labels' accuracy."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import scipy  # It loads the slow scipy.optimize only on first use.
from scipy.special import betaincinv, expit

from hf_clsp.core.beliefs import Beliefs
from hf_clsp.core.votes import Votes
from hf_clsp.core.wording import baseline_in_words
from hf_clsp.resolving.acceptance import CONFIDENCE
from hf_clsp.resolving.ballots import Ballots

FEWEST_ANSWERS = 30
# Blank rows count as wrong, so more of them would push every confidence too far down.
MOST_BLANK = 0.1
# As if so much of one more vote had been against the label.
_DISSENT = 0.25
# Where nobody voted at all, names and answers stand in for the votes.
_BACKING_OF_NAMES = 0.6
# Keeps the ranking where an audit finds no trend in it.
_LEAST_SLOPE = 0.01
# A small audit is drawn towards the slopes that real votes tend to have.
_USUAL_SLOPE, _PENALTY = 0.4, 6.0


@dataclass(frozen=True)
class Estimate:
    """A share of right labels, with its exact (Clopper-Pearson) 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, right: float, blank: int, rows: int) -> Self:
        """Blank rows count as wrong, except at the upper end. So the interval holds whichever rows were skipped."""
        tail, most = (1 - CONFIDENCE) / 2, right + blank
        low = betaincinv(right, rows - right + 1, tail) if right else 0.0
        high = betaincinv(most + 1, rows - most, 1 - tail) if most < rows else 1.0
        return cls(right / rows, float(low), float(high))

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval: {self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Calibration:
    """What a person's answers say about the resolved labels.

    Attributes:
        rows: All training rows.
        checked_rows: The rows that an answer decides, from an audit or a review.
        audited_rows: The rows that an audit drew, `blank_rows` among them.
        blank_rows: The drawn rows that have no answer.
        uncovered_rows: The rows that arrived after the audit was drawn.
        calibrated: Whether an audit measured the confidence.
        accuracy: Of the labels that the audited rows get without their own answers. None without an audit.
        majority_accuracy: Of the majority's labels, on the same rows.
        min_accuracy: The accuracy that was asked for, if any.
        accepted_rows: The rows that hold `min_accuracy`, with the checked ones.
    """

    rows: int
    checked_rows: int = 0
    audited_rows: int = 0
    blank_rows: int = 0
    uncovered_rows: int = 0
    calibrated: bool = False
    accuracy: Estimate | None = None
    majority_accuracy: Estimate | None = None
    min_accuracy: float | None = None
    accepted_rows: int | None = None

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> Self:
        known = {name: facts[name] for name in cls.__dataclass_fields__ if name in facts}
        known.update({name: Estimate(**facts[name]) for name in ("accuracy", "majority_accuracy") if facts.get(name)})
        return cls(**known)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self, kind: str = "votes") -> list[str]:
        """Sentences for a summary, of labels that came from this kind of evidence."""
        checked = [f"A person's answer decides {self.checked_rows:,} of the rows."] if self.checked_rows else []
        return [*checked, *self._audit_lines(kind), self._confidence_line(), *self._acceptance_lines()]

    def _audit_lines(self, kind: str) -> list[str]:
        if self.accuracy is None:
            return []
        lines = [
            f"Accuracy on {self.audited_rows:,} audited rows, each labelled without its own answer: {self.accuracy}.",
        ]
        if kind != "none":
            lines.append(f"{baseline_in_words(kind).capitalize()} on the same rows: {self.majority_accuracy}.")
        if self.blank_rows:
            lines.append(f"Audited rows left blank: {self.blank_rows:,}. They count as wrong.")
        if self.uncovered_rows:
            lines.append(
                f"The audit covers the old rows only. It says nothing about the {self.uncovered_rows:,} that may have "
                "arrived after it; `hf-clsp audit` draws a sample of those."
            )
        return lines

    def _confidence_line(self) -> str:
        if self.calibrated:
            return "The confidence is calibrated: it is the probability that a row's label is right."
        if can_calibrate(self.audited_rows, self.blank_rows):
            return "The confidence is calibrated in the old rows only. Audit the new rows to calibrate it in all."
        if not self.audited_rows:
            way_out = "An audit calibrates it (`hf-clsp audit`)."
        elif self.blank_rows > MOST_BLANK * self.audited_rows:
            way_out = f"To calibrate it, fill in the blank rows of the audit: at most {MOST_BLANK:.0%} may stay blank."
        else:
            way_out = f"To calibrate it, audit at least {FEWEST_ANSWERS} rows."
        return f"The confidence is an estimate, and cannot see mistakes that all the evidence shares. {way_out}"

    def _acceptance_lines(self) -> list[str]:
        if self.min_accuracy is None or self.accepted_rows is None:
            return []
        asked = f"{100 * self.min_accuracy:g}%"
        if self.accepted_rows == self.checked_rows < self.rows:
            return [
                f"The audit cannot show an accuracy of {asked}, even for the most confident rows. Only the "
                f"{self.checked_rows:,} rows with an answer are accepted. Audit more rows, or lower --min-accuracy."
            ]
        new_rows = " New rows are accepted only if they have an answer." * bool(self.uncovered_rows)
        return [
            f"Accepted {self.accepted_rows:,} of {self.rows:,} rows ({self.accepted_rows / self.rows:.1%}). With 95% "
            f"confidence, at least {asked} of their labels are right.{new_rows}"
        ]


def can_calibrate(audited_rows: int, blank_rows: int) -> bool:
    return audited_rows - blank_rows >= FEWEST_ANSWERS and blank_rows <= MOST_BLANK * audited_rows


def cautious_confidences(beliefs: Beliefs, votes: Votes) -> np.ndarray:
    """The belief in each row's label, lowered by up to half as fewer of the row's votes are for it.

    Voters share mistakes, which no model of them can see. So the beliefs are too sure, and most where voters disagree.
    """
    ballots = Ballots.of(votes, by_sureness=False)
    backing = ballots.per_row(ballots.labels == beliefs.best[ballots.rows]) / (ballots.per_row() + _DISSENT)
    return np.minimum(beliefs.values[:, 0], 1) * (1 + (backing if len(votes) else _BACKING_OF_NAMES)) / 2


def calibrated_confidences(odds: np.ndarray, audited: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """A logistic fit on three rising functions of the log odds, so that it keeps the order of the rows.

    The rank and the inverse hyperbolic sine serve where the odds have a few huge values, as with many votes for a row.
    """
    ordered = np.sort(odds)
    ranks = np.searchsorted(ordered, odds, side="left") + np.searchsorted(ordered, odds, side="right")
    standard = [(values - values.mean()) / max(values.std(), 1e-9) for values in (ranks, odds, np.arcsinh(odds))]
    inputs = np.column_stack([*standard, np.ones(len(odds))])
    sample, right = inputs[audited], is_right[audited]
    # Platt's targets: an audit without a wrong label does not prove that there is none.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    usual, penalties = np.array([*[_USUAL_SLOPE] * 3, 0]), np.array([*[_PENALTY] * 3, 0])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = sample @ weights
        value = np.sum(np.logaddexp(0, logits) - targets * logits) + penalties @ (weights - usual) ** 2 / 2
        return value, sample.T @ (expit(logits) - targets) + penalties * (weights - usual)

    bounds = [(_LEAST_SLOPE, None), (0, None), (0, None), (None, None)]
    return expit(inputs @ scipy.optimize.minimize(loss, usual, jac=True, bounds=bounds).x)
