"""The answers that a person has given for a training split, and which of them are an audit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, Value

from hf_clsp.core.columns import AUDIT_DRAWN, CANDIDATES, CHECKED_LABEL, LABEL, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.plumbing.digests import digest
from hf_clsp.plumbing.label_tables import labels_column, read_checked_labels
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import arrow_column, class_names, one_column, read_labels, set_aside, with_columns


@dataclass(frozen=True, eq=False)
class Answers:
    """Arrays with a place for each row."""

    # -1 where there is no answer.
    labels: np.ndarray
    # Whether an audit drew the row.
    drawn: np.ndarray
    # Whether the audit could have drawn it. Without an audit, no row is covered.
    covered: np.ndarray

    @classmethod
    def of(cls, train: Dataset) -> Self:
        drawn, covered = _audit_marks(train)
        if CHECKED_LABEL in train.column_names and class_names(train, CHECKED_LABEL):
            return cls(read_checked_labels(train), drawn, covered)
        # Release 1 kept an audit's answers in `label` alone.
        return cls(np.where(drawn, read_labels(train), UNKNOWN_LABEL), drawn, covered)

    @classmethod
    def of_review(cls, labels: np.ndarray) -> Self:
        return cls(labels, np.zeros(len(labels), dtype=bool), np.zeros(len(labels), dtype=bool))

    @property
    def given(self) -> np.ndarray:
        return self.labels != UNKNOWN_LABEL

    @property
    def uncovered(self) -> np.ndarray:
        """The rows that arrived after the audit."""
        return ~self.covered & self.drawn.any()

    def joined(self, newer: "Answers") -> "Answers":
        """Both together. Where both have an answer, the newer one stands.

        Two audits of the same rows make one. Two audits of different rows together are no random sample, so the
        one that covers more rows is kept, and the other's answers remain as a review's do.
        """
        labels = np.where(newer.given, newer.labels, self.labels)
        if np.array_equal(self.covered, newer.covered):
            return Answers(labels, self.drawn | newer.drawn, self.covered)
        wider = newer if newer.covered.sum() > self.covered.sum() else self
        return Answers(labels, wider.drawn, wider.covered)


def with_answers(train: Dataset, added: Answers, origin: str, *, replace_answers: bool) -> Dataset:
    """The split with more answers. `origin` names where they come from, for messages."""
    names, earlier = class_names(train, CANDIDATES) or [], Answers.of(train)
    if (changed := np.flatnonzero(earlier.given & added.given & (earlier.labels != added.labels))).size:
        row, rows = changed[0], listing(changed.tolist(), most=5)
        if not replace_answers:
            raise InputError(
                f"Two answers conflict: row {row} has the answer {names[earlier.labels[row]]!r}, and {origin} gives it "
                f"{names[added.labels[row]]!r}. Rows with such a conflict: {rows}. Correct {origin}, or give "
                f"{option('replace_answers')} to replace the earlier answers."
            )
        notify(f"Replaced the earlier answer in these rows: {rows}.")
    answers = earlier.joined(added)
    if (dropped := (earlier.drawn | added.drawn) & ~answers.drawn).any():
        notify(
            "Two audits were drawn from different rows, and only the one that covers more rows counts in a bound. "
            f"The other's {int(np.sum(dropped & answers.given)):,} answers are kept, and still decide their rows."
        )
    if CHECKED_LABEL in train.column_names and not class_names(train, CHECKED_LABEL):
        notify(f"The data's own column {CHECKED_LABEL!r} is renamed to 'source_{CHECKED_LABEL}'.")
        train = set_aside(train, CHECKED_LABEL)
    columns = [labels_column(CHECKED_LABEL, answers.labels, names)]
    if answers.drawn.any():
        labels, marks = _true_labels(train, earlier, answers, origin), pa.array(answers.drawn, mask=~answers.covered)
        columns.append(one_column(LABEL, pa.array(labels), ClassLabel(names=names), digest(labels)))
        columns.append(one_column(AUDIT_DRAWN, marks, Value("bool"), digest(answers.drawn, answers.covered)))
    return with_columns(train, *columns)


def notify_of_uncovered(train: Dataset) -> None:
    if count := int(Answers.of(train).uncovered.sum()):
        notify(
            f"The audit covers the old rows only. {count:,} of {len(train):,} rows are new, or may be. "
            "`resolve --min-accuracy` does not accept them, and `prune --max-error` counts each that loses a label as "
            "an error. To cover them, run `hf-clsp audit` again: it asks for a sample of the new rows."
        )


def _true_labels(train: Dataset, earlier: Answers, answers: Answers, origin: str) -> np.ndarray:
    """Every row with a `label` counts in a bound, so a row that left the audit loses it, unless all rows have one."""
    known = read_labels(train)
    kept = np.where(earlier.drawn & ~answers.drawn & np.any(known == UNKNOWN_LABEL), UNKNOWN_LABEL, known)
    labels = np.where(answers.drawn & answers.given, answers.labels, kept)
    if (changed := np.flatnonzero((kept != UNKNOWN_LABEL) & (labels != kept) & ~earlier.given)).size:
        notify(f"The answers from {origin} replace `label` in these rows: {listing(changed.tolist(), most=5)}.")
    return labels


def _audit_marks(train: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """`audit_drawn` is null in the rows that the audit does not cover."""
    if AUDIT_DRAWN not in train.column_names:
        return np.zeros(len(train), dtype=bool), np.zeros(len(train), dtype=bool)
    try:
        marks = arrow_column(train, AUDIT_DRAWN).cast(pa.bool_())
    except pa.ArrowException as error:
        raise InputError(
            f"Column {AUDIT_DRAWN!r} must hold true or false, as `hf-clsp audit` wrote it. If the column is your own, "
            "rename it."
        ) from error
    drawn = np.asarray(marks.fill_null(False))
    return drawn, np.asarray(marks.is_valid()) & drawn.any()
