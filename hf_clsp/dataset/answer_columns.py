"""The answers that a person has given for a training split, and which of them are an audit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from datasets import Dataset

from hf_clsp.core.columns import AUDIT_DRAWN, CHECKED_LABEL, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError
from hf_clsp.core.provenance import LABELS_AS, TRUSTED
from hf_clsp.dataset.label_tables import read_checked_labels
from hf_clsp.dataset.migrations import answers_in_label
from hf_clsp.dataset.provenance import read_provenance
from hf_clsp.dataset.tables import arrow_column, class_names, read_label_column

# In the provenance of the source: how many rows the audit covered when it was read.
AUDIT_COVERS = "audit_covers"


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
        return cls(answers_in_label(train, drawn), drawn, covered)

    @classmethod
    def of_sheets(cls, train: Dataset) -> Self:
        """Those of audits and reviews. Trusted labels are left out: they came with the source, which still has them."""
        answers = cls.of(train)
        if read_provenance(train.info.description).get("source", {}).get(LABELS_AS) != TRUSTED:
            return answers
        is_trusted = (answers.labels == read_label_column(train)) & ~answers.drawn
        return replace(answers, labels=np.where(is_trusted, UNKNOWN_LABEL, answers.labels))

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

    def equals(self, other: "Answers") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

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
    covered = np.asarray(marks.is_valid()) & drawn.any()
    # Rows that a user added with false in this column cannot be told from the old ones.
    has_grown = covered.sum() > read_provenance(train.info.description).get("source", {}).get(AUDIT_COVERS, len(train))
    return drawn, drawn if has_grown else covered
