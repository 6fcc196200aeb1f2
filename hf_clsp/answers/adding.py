"""Add a person's answers to those that a training split has."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, Value

from hf_clsp.answers.conflicts import OnConflict, Side, agreed_labels
from hf_clsp.core.columns import AUDIT_DRAWN, CANDIDATES, CHECKED_LABEL, LABEL, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.digests import digest
from hf_clsp.core.errors import listing
from hf_clsp.dataset.answer_columns import AUDIT_COVERS, Answers
from hf_clsp.dataset.label_tables import labels_column
from hf_clsp.dataset.provenance import note_source
from hf_clsp.dataset.tables import class_names, has_given_labels, one_column, read_label_column, set_aside, with_columns
from hf_clsp.runtime.messages import logger


def with_answers(train: Dataset, added: list[Side], choice: OnConflict, how_to_settle: str) -> Dataset:
    """The split with more answers."""
    names, earlier = class_names(train, CANDIDATES) or [], Answers.of(train)
    sides, origin = [Side("the data", earlier), *added], " and ".join(dict.fromkeys(side.origin for side in added))
    labels = agreed_labels(train, sides, choice, how_to_settle)
    answers = replace(reduce(Answers.joined, (side.answers for side in sides)), labels=labels)
    if answers.equals(earlier):
        logger.info(f"The data already has every answer from {origin}.")
    if (dropped := np.any([side.answers.drawn for side in sides], axis=0) & ~answers.drawn).any():
        logger.warning(
            "Two audits were drawn from different rows, and only the one that covers more rows counts in a bound. "
            f"The other's {int(np.sum(dropped & answers.given)):,} answers are kept, and still decide their rows."
        )
    if CHECKED_LABEL in train.column_names and not class_names(train, CHECKED_LABEL):
        logger.warning(f"The data's own column {CHECKED_LABEL!r} is renamed to 'source_{CHECKED_LABEL}'.")
        train = set_aside(train, CHECKED_LABEL)
    columns = [labels_column(CHECKED_LABEL, answers.labels, names)]
    if answers.drawn.any():
        if not has_given_labels(train):
            labels = _true_labels(train, earlier, answers, origin)
            columns.append(one_column(LABEL, pa.array(labels), ClassLabel(names=names), digest(labels)))
        marks = pa.array(answers.drawn, mask=~answers.covered)
        columns.append(one_column(AUDIT_DRAWN, marks, Value("bool"), digest(answers.drawn, answers.covered)))
        train = note_source({TRAIN: train}, **{AUDIT_COVERS: int(answers.covered.sum())})[TRAIN]
    return with_columns(train, *columns)


def log_uncovered(train: Dataset) -> None:
    if count := int(Answers.of(train).uncovered.sum()):
        logger.warning(
            f"The audit covers the old rows only. {count:,} of {len(train):,} rows are new, or may be. "
            "`resolve --min-accuracy` does not accept them, and `prune --max-error` counts each that loses a label as "
            "an error. To cover them, run `hf-clsp audit` again: it asks for a sample of the new rows."
        )


def _true_labels(train: Dataset, earlier: Answers, answers: Answers, origin: str) -> np.ndarray:
    """`label` measures, so a row that left the audit loses it, unless all rows have one."""
    known = read_label_column(train)
    kept = np.where(earlier.drawn & ~answers.drawn & np.any(known == UNKNOWN_LABEL), UNKNOWN_LABEL, known)
    labels = np.where(answers.drawn & answers.given, answers.labels, kept)
    if (changed := np.flatnonzero((kept != UNKNOWN_LABEL) & (labels != kept) & ~earlier.given)).size:
        logger.warning(f"The answers from {origin} replace `label` in these rows: {listing(changed.tolist(), most=5)}.")
    return labels
