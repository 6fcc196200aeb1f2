"""Decide what a source's label column means: the truth, trusted labels, or one voter."""

import numpy as np
from datasets import Dataset

from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    GIVEN_VOTER,
    LABEL,
    ORIGINAL_CANDIDATES,
    TRAIN,
    UNKNOWN_LABEL,
    unpruned_column,
)
from hf_clsp.core.errors import InputError, option
from hf_clsp.core.provenance import LABELS_AS, TRUSTED, TRUTH, VOTER
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.answer_columns import Answers
from hf_clsp.dataset.label_tables import labels_column, read_checked_labels, read_votes, votes_column
from hf_clsp.dataset.provenance import note_source, provenance_of, record
from hf_clsp.dataset.tables import (
    Splits,
    class_names,
    has_given_labels,
    read_label_column,
    set_aside,
    sets_column,
    with_columns,
)
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.label_columns import open_sets
from hf_clsp.sources.options import RoleOptions
from hf_clsp.sources.own_columns import own_classes

_NEARLY_ALL = 0.9


def was_read_before(splits: Splits, *, is_stored: bool = False) -> bool:
    """Of the splits as they came. Such data keeps the meaning that its `label` had."""
    steps = provenance_of(splits)
    return (
        ORIGINAL_CANDIDATES in splits[TRAIN].column_names
        or "candidates" in steps
        or (is_stored and "embedding" in steps)
    )


def with_label_role(splits: Splits, options: RoleOptions, *, is_new: bool) -> Splits:
    """The splits are in the dataset format, and may have no sets yet."""
    train, asked = splits[TRAIN], options.labels_as
    labels, has_sets = read_label_column(train), CANDIDATES in train.column_names
    earlier = VOTER if has_given_labels(train) else provenance_of(splits).get("source", {}).get(LABELS_AS)
    count = int(np.sum(labels != UNKNOWN_LABEL))
    if asked and earlier in (TRUSTED, VOTER) and asked != earlier:
        raise InputError(
            f"What the labels mean was decided when this data was first read. Give {option('labels_as')} there."
        )
    if asked == VOTER and earlier != VOTER and (has_sets or not count):
        raise InputError(
            f"With {option('labels_as')} {VOTER}, the training rows need a label column, and no votes or sets. "
            f"To count the column as one more voter, name it with the others in {option('vote_columns')}."
        )
    if has_given_labels(train):
        return _with_one_voter(splits) if _were_edited(train, labels) else splits
    if not count or (earlier and not asked):
        return splits

    is_alone, is_whole = options.any_labels and not has_sets, count == len(labels)
    if asked == VOTER or (is_alone and is_whole and not asked):
        logger.info(
            "The labels are all that the training rows have, so they are checked: a doubtful one may be changed, and "
            f"no accuracy is claimed for them. The column {LABEL!r} of the result has them as they came."
        )
        return note_source(_with_one_voter(splits), **{LABELS_AS: VOTER})
    if not (asked or is_whole) and (is_new or not has_sets) and not Answers.of(train).drawn[labels >= 0].all():
        logger.info(
            f"{count:,} of {len(labels):,} training rows have a label. These labels are trusted: they are copied to "
            f"{CHECKED_LABEL!r}, decide their rows, and teach the others. To only measure with them, give "
            f"{option('labels_as')} {TRUTH!r}."
        )
        if not has_sets:
            # One blank cell is all that parts such a column from one that is checked.
            tell = logger.warning if count >= _NEARLY_ALL * len(labels) else logger.info
            tell(
                f"None of the {count:,} labels is checked or changed. If some may be wrong, give --labels-as {VOTER} "
                f"(labels_as={VOTER!r} in Python): it checks them, and also labels the other rows."
            )
        return note_source(splits | {TRAIN: _with_trusted(train, labels)}, **{LABELS_AS: TRUSTED})
    if asked or (is_new and has_sets):
        logger.info("The training rows' labels are taken as the truth. They only measure the result.")
    return note_source(splits, **{LABELS_AS: TRUTH}) if asked or not (is_whole or is_new) else splits


def given_votes(labels: np.ndarray, num_classes: int) -> Votes:
    rows = np.flatnonzero(labels != UNKNOWN_LABEL)
    voters, scores = np.zeros(len(rows), np.int32), np.full(len(rows), np.nan, np.float32)
    return Votes(rows, voters, labels[rows], scores, (GIVEN_VOTER,), len(labels), num_classes)


def _were_edited(train: Dataset, labels: np.ndarray) -> bool:
    """Whether `label` no longer says what its voter, the only one, said."""
    votes, known = read_votes(train), labels[labels != UNKNOWN_LABEL]
    return votes is not None and votes.voter_names == (GIVEN_VOTER,) and not np.array_equal(votes.labels, known)


def _with_one_voter(splits: Splits) -> Splits:
    names, voted = class_names(splits[TRAIN], LABEL) or [], {}
    for split, dataset in splits.items():
        labels = read_label_column(dataset)
        sets = open_sets(Votes.none(len(dataset), len(names)), labels)
        columns = {CANDIDATES, unpruned_column(dataset.column_names)}
        voted[split] = with_columns(dataset, *(sets_column(name, sets, names) for name in columns))
    train = voted[TRAIN]
    if CANDIDATE_VOTES in train.column_names and not has_given_labels(train):
        train = set_aside(train, CANDIDATE_VOTES)
    voted[TRAIN] = with_columns(train, votes_column(given_votes(read_label_column(train), len(names)), names))
    return record(voted, "candidates", {"how": "given labels"})


def _with_trusted(train: Dataset, labels: np.ndarray) -> Dataset:
    """A person's answer that came with the data stands."""
    if CHECKED_LABEL in train.column_names and not own_classes(train, CHECKED_LABEL):
        logger.warning(f"The data's own column {CHECKED_LABEL!r} is renamed to 'source_{CHECKED_LABEL}'.")
        train = set_aside(train, CHECKED_LABEL)
    checked = read_checked_labels(train)
    checked = np.where(checked == UNKNOWN_LABEL, labels, checked)
    return with_columns(train, labels_column(CHECKED_LABEL, checked, class_names(train, LABEL) or []))
