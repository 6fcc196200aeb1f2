"""Take data in whichever form the user has it, and give it back in the same form."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    EMBEDDING,
    LABEL,
    ORIGINAL_CANDIDATES,
    TRAIN,
    UNKNOWN_LABEL,
    find_column,
)
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.core.votes import Votes
from hf_clsp.dataset.label_tables import votes_column
from hf_clsp.dataset.provenance import forget, note_label_columns, provenance_of, record, with_traced_source
from hf_clsp.dataset.tables import (
    Splits,
    class_names,
    plain,
    read_label_column,
    read_sets,
    sets_column,
    with_columns,
    without_columns,
)
from hf_clsp.dataset.traces import with_traced_steps
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.align import align_columns, with_first_spellings
from hf_clsp.sources.frames import as_datasets, is_split_mapping
from hf_clsp.sources.label_columns import Labelled, open_sets, standardise_labels
from hf_clsp.sources.options import ClassOptions, RoleOptions
from hf_clsp.sources.own_columns import made_from_votes, standardise_embeddings
from hf_clsp.sources.roles.decide import decide_by_name, with_truth
from hf_clsp.sources.roles.decision import NAMED, Decision
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.truth_file import TruthFile

# In the provenance of the source: columns of a stored folder that are the user's own, though they have a name of ours.
USERS_COLUMNS = "users_columns"
Data = TypeVar("Data", Dataset, DatasetDict)


def as_splits(data: Any, *, needs_train: bool = True) -> Splits:
    """New objects for the user's splits, `train` first. A lone table is the training split."""
    splits = {split: plain(dataset) for split, dataset in as_datasets(data).items()}
    if needs_train and TRAIN not in splits:
        raise InputError(f"There is no 'train' split, only {listing(splits)}. Rename the one to use, or give it alone.")
    for split in [split for split, dataset in splits.items() if len(dataset) == 0]:
        if split == TRAIN:
            raise InputError("The training split has no rows.")
        logger.warning(f"Split {split!r} has no rows, and is left out.")
        del splits[split]
    if not splits:
        raise InputError("The data has no rows.")
    splits = dict(sorted(splits.items(), key=lambda item: item[0] != TRAIN))
    return with_traced_source(splits)


def like(given: Data, splits: Splits) -> Data:
    """A `DatasetDict` for data that came in splits or from a path, and a `Dataset` for one table."""
    return (
        DatasetDict(align_columns(splits))
        if isinstance(given, str | Path) or is_split_mapping(given)
        else splits[TRAIN]
    )


def standardise(
    splits: Splits,
    *,
    candidates_column: str | None = None,
    label_column: str | None = None,
    embedding_column: str | None = None,
) -> Splits:
    """The splits in the dataset format, as far as they have its columns. Doing it twice changes nothing."""
    splits, roles = with_first_spellings(splits), RoleOptions(candidates_column, label_column)
    decision = with_truth(decide_by_name(Table(splits[TRAIN], roles, None, None)), splits, label_column)
    return with_traced_steps(with_standard_embeddings(carry_out(decision, splits).splits, embedding_column))


def splits_with_sets(data: Dataset | DatasetDict, candidates_column: str | None = None) -> Splits:
    """The splits in the dataset format, of data that must have candidate sets."""
    require_candidates(splits := standardise(as_splits(data), candidates_column=candidates_column))
    return splits


def with_true_labels(splits: Splits, label_column: str | None = None) -> Splits:
    """The splits with `label` in the dataset format. Their sets need not be there, or be valid."""
    decision = Decision(checked=find_column(CHECKED_LABEL, splits[TRAIN].column_names))
    return carry_out(with_truth(decision, splits, label_column), splits).splits


def without_votes(splits: Splits) -> Splits:
    """For sets that are about to be replaced: the votes, and the labels resolved from them, would not fit."""
    if not (stale := made_from_votes(splits[TRAIN])):
        return splits
    logger.warning(f"The candidate sets are replaced, so the columns {listing(stale)} are left out.")
    return forget({split: without_columns(dataset, *stale) for split, dataset in splits.items()}, "voting", "resolving")


def carry_out(
    decision: Decision,
    splits: Splits,
    options: ClassOptions | None = None,
    listed: list[str] | None = None,
    truth_file: TruthFile | None = None,
) -> Labelled:
    """Read the labels as decided, and note in the provenance where they came from."""
    provenance = provenance_of(splits)
    source = provenance.get("source", {})
    if decision.checked in source.get(USERS_COLUMNS, ()):
        decision = replace(decision, checked=None)
    if decision.replaces_sets and CANDIDATE_VOTES not in decision.used_columns:
        splits = without_votes(splits)
    done = standardise_labels(splits, decision, options or ClassOptions(), listed, truth_file, source.get("decimal"))
    decision = done.decision
    splits = note_label_columns(done.splits, [*decision.label_columns])
    if decision.replaces_sets:
        splits = record(forget(splits, "pruning"), "candidates", decision.facts)
    elif decision.columns == [ORIGINAL_CANDIDATES]:
        splits = forget(splits, "pruning") if decision.original is None else splits
    elif decision.ways and decision.ways[0].why == NAMED and "pruning" in provenance:
        # Sets that were pruned once, and are named as the starting point, are something that no one step describes.
        splits = forget(splits, "candidates", "pruning")
    return replace(done, splits=splits)


def with_open_sets(splits: Splits, listed: list[str] | None, *, despite_truth: bool) -> Splits:
    """For a source without sets or votes: every class is a candidate, and nobody has voted yet.

    Training rows with true labels are mostly there to be simulated from, and get no sets unless `despite_truth`.
    """
    truths = {split: read_label_column(dataset) for split, dataset in splits.items()}
    train, has_truth = splits[TRAIN], bool((truths[TRAIN] != UNKNOWN_LABEL).any())
    names = listed or (class_names(train, LABEL) if has_truth else None)
    if not names or (has_truth and not despite_truth) or find_column(CANDIDATE_VOTES, train.column_names):
        return splits
    logger.info(f"No column holds votes or sets, so every training row starts with all {len(names):,} classes.")
    opened = {}
    for split, dataset in splits.items():
        votes = Votes.none(len(dataset), len(names))
        sets = open_sets(votes, None if split == TRAIN else truths[split])
        additions = [sets_column(CANDIDATES, sets, names), *[votes_column(votes, names)] * (split == TRAIN)]
        opened[split] = with_columns(dataset, *additions)
    return record(opened, "candidates", {"how": "all classes"})


def with_standard_embeddings(splits: Splits, embedding_column: str | None) -> Splits:
    splits = standardise_embeddings(splits, embedding_column)
    return splits if embedding_column in (None, EMBEDDING) else forget(splits, "embedding")


def with_original_candidates(splits: Splits) -> Splits:
    """Sets that were never pruned are their own originals."""
    columns = splits[TRAIN].column_names
    if CANDIDATES not in columns or ORIGINAL_CANDIDATES in columns:
        return splits
    classes = class_names(splits[TRAIN], CANDIDATES) or []
    return {
        split: with_columns(dataset, sets_column(ORIGINAL_CANDIDATES, read_sets(dataset, CANDIDATES), classes))
        for split, dataset in splits.items()
    }


def require_candidates(splits: Splits) -> None:
    columns = splits[TRAIN].column_names
    if CANDIDATES not in columns and LABEL in columns and class_names(splits[TRAIN], LABEL) is None:
        raise InputError(
            f"Column {LABEL!r} holds no label. If the rows have no labels yet, list the classes with "
            f"{option('classes')}. If the labels are in another column, name it with {option('label_column')}."
        )
    if CANDIDATES not in columns:
        raise InputError(
            f"There is no column {CANDIDATES!r}, only {listing(columns)}. Name the column of sets with "
            f"{option('candidates_column')}. For votes give --votes, for a model's scores --top-k, and for labels "
            "ruled out --ruled-out-column (in Python, these are keywords of hf_clsp.load). To make sets from true "
            "labels, give --simulate uniform:0.4 (hf_clsp.simulate in Python)."
        )
