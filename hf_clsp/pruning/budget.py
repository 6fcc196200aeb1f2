"""Bound α from audited rows, with the exact binomial (Clopper-Pearson) bound."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from hf_clsp.core.columns import UNKNOWN_LABEL
from hf_clsp.core.errors import InputError
from hf_clsp.pruning.ladder import Ladder

CONFIDENCE = 0.95
_MOST_ROWS = 10**15


def upper_bound(errors: Any, rows: int) -> Any:
    """The largest α that so few errors among so many rows do not rule out. `errors` may be an array."""
    return np.where(errors < rows, betaincinv(errors + 1, np.maximum(rows - errors, 1), CONFIDENCE), 1.0)


def rows_needed(max_error: float, errors: int = 0) -> int:
    """The smallest audit that keeps within the budget despite so many errors."""
    return bisect_left(range(_MOST_ROWS), True, key=lambda rows: bool(upper_bound(errors, rows) <= max_error))


@dataclass(frozen=True, eq=False)
class Audit:
    """The rows that a bound rests on. A drawn row without a label is an error."""

    # -1 where the true label is unknown. Those of other rows than the drawn ones count in no bound.
    labels: np.ndarray
    drawn: np.ndarray
    # Whether each row arrived after the audit was drawn. None if no row did.
    uncovered: np.ndarray | None = None
    # How many rows have a label that served as evidence, and so is not in `labels`.
    used_labels: int = 0

    @property
    def answers(self) -> np.ndarray:
        return np.where(self.drawn, self.labels, UNKNOWN_LABEL)

    @property
    def rows(self) -> int:
        return int(self.drawn.sum())

    @property
    def labelled(self) -> int:
        return int(np.sum(self.answers != UNKNOWN_LABEL))

    @property
    def blank(self) -> int:
        return self.rows - self.labelled

    def shortfall(self, max_error: float) -> str | None:
        """Why no cut at all could pass this budget, if that is so."""
        if self.rows >= (needed := rows_needed(max_error, self.blank)):
            return None
        budget = f"An error budget of {100 * max_error:g}% needs at least {rows_needed(max_error)} audited rows"
        if self.blank:
            return (
                f"{budget}, and {needed} with {self.blank:,} left blank, because blank rows count as errors. The audit "
                f"has {self.rows:,} rows. Fill in the blank rows and read the sheet again, or raise the budget."
            )
        if needed > len(self.labels):
            return f"{budget}, and the training split has only {len(self.labels):,}. Raise the budget."
        others = int(np.sum(self.labels != UNKNOWN_LABEL)) - self.labelled + self.used_labels
        not_random = f" The labels of {others:,} other rows do not count, since no audit drew those rows at random."
        return (
            f"{budget}, and this data has {self.rows:,}.{not_random * bool(others)} Draw some with `hf-clsp audit "
            f"SOURCE --max-error {max_error:g} --out sheet.xlsx` (hf_clsp.draw_audit in Python), or raise the budget."
        )

    def require_enough(self, max_error: float) -> None:
        if problem := self.shortfall(max_error):
            raise InputError(problem)

    def boldest_cut(self, ladder: Ladder, cuts: np.ndarray, max_error: float) -> tuple[int, dict[str, Any]]:
        """Test `cuts` in their order, and stop at the first that fails. Return the one before it, and its facts.

        Tests in a fixed order need no correction for their number: to end above the budget, the first cut that is
        above it must have passed its own test.
        """
        self.require_enough(max_error)
        bounds = self.bounds(ladder, cuts)
        last = int(np.argmax(np.append(bounds > max_error, True))) - 1
        facts = {
            "max_error": max_error,
            "confidence": CONFIDENCE,
            "alpha_bound": float(bounds[last]),
            "audited_rows": self.rows,
            "blank_rows": self.blank,
            "errors": int(ladder.losses(self.answers, cuts)[last]) + self.blank,
            "audited_missing": self.labelled - int(ladder.sets.holds(self.answers).sum()),
        }
        return int(cuts[last]), facts | (
            {} if self.uncovered is None else {"uncovered_rows": int(self.uncovered.sum())}
        )

    def bounds(self, ladder: Ladder, cuts: np.ndarray) -> np.ndarray:
        """On α over all rows, at each cut. An uncovered row is an error once it loses any label."""
        bounds = upper_bound(ladder.losses(self.answers, cuts) + self.blank, self.rows)
        if self.uncovered is None:
            return bounds
        rows, first_losses = np.unique(ladder.sets.rows[ladder.order], return_index=True)
        touched = np.searchsorted(np.sort(first_losses[self.uncovered[rows]]), cuts)
        return (bounds * np.sum(~self.uncovered) + touched) / len(self.uncovered)
