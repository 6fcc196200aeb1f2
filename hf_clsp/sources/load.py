"""Read a source into the dataset format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_clsp.core.columns import (
    CANDIDATES,
    CANDIDATES_NAMES,
    CHECKED_LABEL,
    EMBEDDING,
    ORIGINAL_CANDIDATES,
    TRAIN,
    find_column,
    first_column,
)
from hf_clsp.core.errors import PLACE
from hf_clsp.dataset.places import remember_places
from hf_clsp.dataset.provenance import note_source, provenance_of, record, with_provenance
from hf_clsp.dataset.tables import Splits, class_names, has_given_labels, without_columns
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.align import align_columns, with_first_spellings
from hf_clsp.sources.classes import read_class_list
from hf_clsp.sources.formats.arrays import with_embeddings_from
from hf_clsp.sources.frames import as_datasets
from hf_clsp.sources.items import item_of_each_row
from hf_clsp.sources.label_role import was_read_before, with_label_role
from hf_clsp.sources.locate import read_source
from hf_clsp.sources.options import ClassOptions, RoleOptions, SourceOptions
from hf_clsp.sources.own_columns import own_classes
from hf_clsp.sources.roles.decide import decide, table_of, with_truth
from hf_clsp.sources.roles.decision import Decision
from hf_clsp.sources.source import Source, places_of
from hf_clsp.sources.splits import (
    USERS_COLUMNS,
    as_splits,
    carry_out,
    standardise,
    with_open_sets,
    with_standard_embeddings,
)
from hf_clsp.sources.tools.recognise import recognise, unfold
from hf_clsp.sources.truth_file import TRUTH_SPLIT, TruthFile


def load(
    source: Any,
    config_name: str | None = None,
    *,
    limit: int | None = None,
    candidates_column: str | None = None,
    label_column: str | None = None,
    labels_as: str | None = None,
    embedding_column: str | None = None,
    embeddings: str | Path | None = None,
    classes: str | Path | Sequence[str] | None = None,
    count_from: int | None = None,
    separator: str | None = None,
    truth: str | Path | None = None,
    votes: bool = False,
    vote_columns: Sequence[str] | None = None,
    item_column: str | None = None,
    ruled_out_column: str | None = None,
    top_k: int | None = None,
    threshold: float | None = None,
    scores_column: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_difficult: bool = False,
    min_classes: int = 1,
    skip_unknown_labels: bool = False,
) -> DatasetDict:
    """Read a source, check it, and give its columns their standard names and types.

    Unlike `load_dataset`, this keeps the provenance of a dataset that hf_clsp wrote, and the source's licence.
    Most sources need no option. Which column got which role is printed.

    Args:
        source: A Hub id, a data file, a folder, an archive, or an annotation tool's export. Or data in memory: a
            `Dataset`, a pandas frame, a NumPy matrix, a dict of columns, a list of records, or a dict of splits.
        config_name: The config, subfolder, sheet or devkit to read, where there are several.
        limit: Take only this many rows from the start of each split.
        candidates_column: The column of candidate sets. With `votes`, the column of answers.
        label_column: The column of labels. Where only some rows have one, they are trusted; see docs/label-column.md.
        labels_as: `"truth"` keeps those labels for measuring alone. `"voter"` lets them be overruled.
        embedding_column: The column of embeddings.
        embeddings: A .npy file with the embeddings of `train` or of all splits in order, or a .npz with one per split.
        classes: The classes in order: a list, `"cat,dog"`, or a file with one on each line. Others are an error.
            In a source without any label, every row gets all of them as its set.
        count_from: Whether the class number of the first class is 0 or 1.
        separator: What stands between the labels of a set written as text, or `"space"`.
        truth: A table of true labels, matched to the rows by a column that both have.
        votes: The source holds annotators' votes, in rows, columns, lists, objects or counts.
        vote_columns: The annotators' columns.
        item_column: The column that names each row's item, for votes and `truth`.
        ruled_out_column: A column of labels that are ruled out. The set is the rest.
        top_k: The source holds a model's scores, and this many of each row's best are kept; 5 by default.
        threshold: The source holds scores, and the set is those above this. A row's best always stays.
        scores_column: The column with a list or an object of scores in each row.
        delimiter: What stands between the columns of a CSV file, or `"tab"`.
        decimal: The decimal mark, `"."` or `","`.
        encoding: A text file's encoding, if it is neither Unicode nor Windows-1252.
        skip_difficult: Leave out the objects of a VOC devkit that are marked difficult.
        min_classes: Train only on the photographs of a VOC devkit that have at least this many classes.
        skip_unknown_labels: Read an answer outside `classes` as no vote, and not as an error.
    """
    return DatasetDict(align_columns(load_splits(source, SourceOptions.of(**locals()))))


def load_splits(
    source: Any,
    options: SourceOptions,
    *,
    with_sets: bool = True,
    with_embeddings: bool = True,
) -> Splits:
    """As `load`. Sets or embeddings that are about to be replaced need not be there, or be valid."""
    # A limit counts items and not votes, and an embeddings file is checked against all rows.
    needs_all = options.roles.seeks_votes or options.embeddings is not None
    found = _read(source, replace(options, limit=None) if needs_all else options)
    listed = read_class_list(given) if (given := options.spelling.classes or found.classes_file) else None
    truth = options.truth or found.truth_file
    splits, decision = _decided(found, options, listed, with_sets=with_sets, has_truth_file=bool(truth))
    is_bare = with_sets and not (decision.ways or decision.truth or truth or _has_standard_sets(splits[TRAIN]))
    if listed and is_bare and not options.roles.any_labels:
        # Such rows would get all classes as their set, which would hide any votes that they have.
        options = replace(options, roles=replace(options.roles, any_labels=True))
        splits, decision = _decided(found, options, listed, with_sets=True, has_truth_file=False)
    if decision.item and not needs_all and any(len(dataset) == options.limit for dataset in splits.values()):
        # No flag said that rows are votes, so the reader may have stopped at the limit.
        whole = _read(source, replace(options, limit=None))
        splits, decision = _decided(whole, options, listed, with_sets=with_sets, has_truth_file=bool(truth))

    columns = splits[TRAIN].column_names
    truth_file = TruthFile.read(Path(truth).expanduser(), columns, options.for_files, options.roles) if truth else None
    splits, full_sizes = _limited(splits, decision, options.limit)
    is_new = not was_read_before(splits, is_stored=isinstance(source, str | Path))
    splits = _with_labels(splits, decision, options.spelling, listed, truth_file)
    splits = with_label_role(splits, options.roles, is_new=is_new) if with_sets else splits
    if with_sets and not decision.ways and not has_given_labels(splits[TRAIN]) and (listed or options.roles.any_labels):
        splits = with_open_sets(splits, listed, despite_truth=options.roles.any_labels)
    with places_of(splits):
        if options.embeddings is not None:
            path, sizes = Path(options.embeddings).expanduser(), {split: len(rows) for split, rows in splits.items()}
            splits = record(with_embeddings_from(path, splits, sizes | full_sizes), EMBEDDING, {"file": path.name})
        if with_embeddings:
            splits = with_standard_embeddings(splits, options.embedding_column)
    remember_places(splits)
    return {split: without_columns(dataset, PLACE) for split, dataset in splits.items()}


def read_any(data: Any, *, any_labels: bool = False, labels_as: str | None = None, **columns: str | None) -> Splits:
    """Any source of a step in Python. Sets in memory are taken as they are, with no search for votes."""
    if isinstance(data, str | Path) or not (
        columns.get("candidates_column")
        or first_column((*CANDIDATES_NAMES, ORIGINAL_CANDIDATES), as_splits(data)[TRAIN].column_names)
    ):
        return load_splits(data, SourceOptions.of(any_labels=any_labels, labels_as=labels_as, **columns))
    splits = as_splits(data)
    return with_label_role(
        standardise(splits, **columns), RoleOptions(labels_as=labels_as), is_new=not was_read_before(splits)
    )


def _read(source: Any, options: SourceOptions) -> Source:
    if isinstance(source, str | Path):
        found = read_source(source, options)
        splits = _with_users_columns_noted(with_provenance(as_splits(found.splits), found.provenance))
    else:
        found = Source(as_datasets(source, matrix_is_embedding=False), {})
        splits = as_splits(found.splits)
    splits = with_first_spellings(splits)
    return replace(found, splits=note_source(splits, decimal=mark) if (mark := options.formats.decimal) else splits)


def _with_users_columns_noted(splits: Splits) -> Splits:
    """A stored dataset opens as it was written, even if it has a `checked_label` that is not of our type."""
    train = splits[TRAIN]
    checked = find_column(CHECKED_LABEL, train.column_names)
    is_users = checked and _has_standard_sets(train) and not own_classes(train, checked)
    return note_source(splits, **{USERS_COLUMNS: [checked]}) if is_users else splits


def _has_standard_sets(train: Dataset) -> bool:
    return CANDIDATES in train.column_names and class_names(train, CANDIDATES) is not None


def _decided(
    found: Source, options: SourceOptions, listed: list[str] | None, *, with_sets: bool, has_truth_file: bool
) -> tuple[Splits, Decision]:
    """With a file of true labels, the label column that the user names is that file's."""
    splits = found.splits
    roles = replace(options.roles, label_column=None) if has_truth_file else options.roles
    decision = Decision(checked=find_column(CHECKED_LABEL, splits[TRAIN].column_names))
    if with_sets:
        table, is_stored = table_of(splits, roles, listed, options.formats.decimal), _has_standard_sets(splits[TRAIN])
        tool = recognise(table) if roles.ways_to_sets or not is_stored else None
        if tool and (tool.unfolded or tool.reshape) and not is_stored:
            splits = {split: found.with_pictures(unfold(rows, tool, roles), split) for split, rows in splits.items()}
            table = table_of(splits, roles, listed, options.formats.decimal)
        decision = decide(table, tool)
    if not has_truth_file:
        return splits, with_truth(decision, splits, roles.label_column)
    replaced = [decision.truth.column] if decision.truth else []
    return splits, replace(decision, truth=None, ignored=(*decision.ignored, *replaced))


def _with_labels(
    splits: Splits, decision: Decision, spelling: ClassOptions, listed: list[str] | None, truth_file: TruthFile | None
) -> Splits:
    """Of data that is in the dataset format already, there is nothing to tell."""
    train = splits[TRAIN]
    with places_of(splits | ({TRUTH_SPLIT: truth_file.table} if truth_file else {})):
        done = carry_out(decision, splits, spelling, listed, truth_file)
    if decision.replaces_sets or not _has_standard_sets(train):
        truth = truth_file.path.name if truth_file else None
        logger.info(
            done.decision.describe(train.column_names, done.classes, has_checked=done.has_checked, truth_file=truth)
        )
    is_new = "candidates" not in provenance_of(splits) and ORIGINAL_CANDIDATES not in train.column_names
    is_unrecorded = is_new and decision.ways and not decision.replaces_sets
    return record(done.splits, "candidates", decision.facts) if is_unrecorded else done.splits


def _limited(splits: Splits, decision: Decision, limit: int | None) -> tuple[Splits, dict[str, int]]:
    """The rows of each split's first items, and how many items it had."""
    if limit is None:
        return splits, {}
    limited, sizes = {}, {}
    for split, dataset in splits.items():
        items = np.arange(len(dataset))
        if decision.item and decision.ways_in(dataset, split):
            with places_of(splits):
                items = item_of_each_row(dataset, [each.column for each in decision.item], split)
        limited[split] = dataset.select(np.flatnonzero(items < limit), keep_in_memory=True)
        sizes[split] = int(items.max()) + 1
    earlier = provenance_of(splits).get("source", {}).get("limit", limit)
    return note_source(limited, limit=int(min(limit, earlier))), sizes
