"""Take data in whichever form the user has it, and give it back in the same form."""

from collections.abc import Mapping
from typing import Any, TypeVar

from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import CANDIDATE_VOTES, CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, RESOLVED_COLUMNS, TRAIN
from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.plumbing.label_tables import is_resolved, read_votes
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.provenance import provenance_of
from hf_clsp.plumbing.tables import Splits, class_names, plain, read_sets, sets_column, with_columns, without_columns
from hf_clsp.sources.align import align_columns
from hf_clsp.sources.embedding_column import standardise_embeddings
from hf_clsp.sources.label_columns import find_label_column, standardise_labels
from hf_clsp.sources.options import SourceOptions
from hf_clsp.workflows.history import forget, note_label_columns, record, with_traced_source

Data = TypeVar("Data", Dataset, DatasetDict)


def as_splits(data: Dataset | Mapping[str, Dataset], *, needs_train: bool = True) -> Splits:
    """New objects for the user's splits, `train` first. A lone `Dataset` is the training split."""
    given = data if isinstance(data, Mapping) else {TRAIN: data}
    if wrong := [type(dataset).__name__ for dataset in given.values() if not isinstance(dataset, Dataset)]:
        raise InputError(
            f"Expected a Dataset or a DatasetDict, not {wrong[0]}. Get one from hf_clsp.load(source), from "
            "Dataset.from_pandas, or from load_dataset without streaming."
        )
    splits = {str(split): plain(dataset) for split, dataset in given.items()}
    if needs_train and TRAIN not in splits:
        raise InputError(f"There is no 'train' split, only {listing(splits)}. Rename the one to use, or give it alone.")
    for split in [split for split, dataset in splits.items() if len(dataset) == 0]:
        if split == TRAIN:
            raise InputError("The training split has no rows.")
        notify(f"Split {split!r} has no rows, and is left out.")
        del splits[split]
    if not splits:
        raise InputError("The data has no rows.")
    splits = dict(sorted(splits.items(), key=lambda item: item[0] != TRAIN))
    return with_traced_source(splits)


def like(given: Data, splits: Splits) -> Data:
    return splits[TRAIN] if isinstance(given, Dataset) else DatasetDict(align_columns(splits))


def standardise(
    splits: Splits,
    *,
    candidates_column: str | None = None,
    label_column: str | None = None,
    embedding_column: str | None = None,
) -> Splits:
    """The splits in the dataset format, as far as they have its columns. Doing it twice changes nothing."""
    options = SourceOptions(candidates_column=candidates_column, label_column=label_column)
    return with_standard_embeddings(with_standard_labels(splits, options), embedding_column)


def splits_with_sets(data: Dataset | DatasetDict, candidates_column: str | None = None) -> Splits:
    """The splits in the dataset format, of data that must have candidate sets."""
    require_candidates(splits := standardise(as_splits(data), candidates_column=candidates_column))
    return splits


def with_true_labels(splits: Splits, label_column: str | None = None) -> Splits:
    """The splits with `label` in the dataset format. Their sets need not be there, or be valid."""
    return with_standard_labels(splits, SourceOptions(label_column=label_column), with_sets=False)


def without_votes(splits: Splits) -> Splits:
    """For sets that are about to be replaced: the votes, and the labels resolved from them, would not fit."""
    train = splits[TRAIN]
    stale = [CANDIDATE_VOTES] * (read_votes(train) is not None) + [*RESOLVED_COLUMNS] * is_resolved(train)
    if not (stale := [name for name in stale if name in train.column_names]):
        return splits
    notify(f"The candidate sets are replaced, so the columns {listing(stale)} are left out.")
    return forget({split: without_columns(dataset, *stale) for split, dataset in splits.items()}, "resolving")


def with_standard_labels(
    splits: Splits,
    options: SourceOptions,
    listed: list[str] | None = None,
    facts: dict[str, Any] | None = None,
    *,
    with_sets: bool = True,
) -> Splits:
    """`facts` say how a source gave its sets, for the provenance."""
    named = options.candidates_column
    facts = facts or ({"column": named} if named else {})
    is_ours = ORIGINAL_CANDIDATES in splits[TRAIN].column_names or "candidates" in provenance_of(splits)
    label = find_label_column(splits, options.label_column, has_sets=with_sets and bool(facts))
    splits = standardise_labels(splits, options, listed, with_sets=with_sets)
    splits = note_label_columns(splits, [label, facts.get("column"), *facts.get("columns", ())])

    column = facts.get("column")
    if column == ORIGINAL_CANDIDATES:
        return forget(splits, "pruning")
    if column == CANDIDATES and is_ours:
        # Sets that were pruned once, and are named as the starting point, are something that no one step describes.
        return forget(splits, "candidates", "pruning") if named and "pruning" in provenance_of(splits) else splits
    return record(forget(splits, "pruning"), "candidates", facts) if facts else splits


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
    if CANDIDATES not in columns:
        raise InputError(
            f"There is no column {CANDIDATES!r}, only {listing(columns)}. Name the sets with "
            f"{option('candidates_column')}; read them with --votes, --ruled-out-column or --top-k; or make some from "
            "true labels with --simulate uniform:0.4 (hf_clsp.simulate in Python)."
        )
