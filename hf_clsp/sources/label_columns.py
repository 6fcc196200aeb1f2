"""Bring the true labels and candidate sets of every split into the dataset format."""

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset

from hf_clsp.core.candidates import CandidateSets, is_list_type
from hf_clsp.core.columns import (
    CANDIDATES,
    LABEL,
    ORIGINAL_CANDIDATES,
    TRAIN,
    UNKNOWN_LABEL,
    choose_column,
    find_column,
)
from hf_clsp.core.errors import InputError, cell
from hf_clsp.plumbing.digests import digest
from hf_clsp.plumbing.tables import Splits, arrow_column, class_names, one_column, set_aside, sets_column, with_columns
from hf_clsp.sources.classes import Labels, choose_classes, class_numbers, read_candidates, read_true_labels


def standardise_labels(splits: Splits, *, candidates_column: str | None, label_column: str | None) -> Splits:
    """Splits whose `label`, `candidates` and `original_candidates`, where there are any, share one class list."""
    # Often only the test split has true labels.
    labelled = next((d for d in splits.values() if find_column(label_column or LABEL, d.column_names)), splits[TRAIN])
    label_source = choose_column(label_column, LABEL, labelled.column_names, "label_column")
    set_sources = _choose_set_columns(candidates_column, splits[TRAIN].column_names)
    if label_source and label_source == set_sources.get(CANDIDATES) and _holds_lists(labelled, label_source):
        # The sets came in a column called `label`, a name that the format keeps for the truth.
        renamed = {
            split: dataset.rename_column(label_source, "label_sets") if _holds_lists(dataset, label_source) else dataset
            for split, dataset in splits.items()
        }
        return standardise_labels(renamed, candidates_column="label_sets", label_column=None)

    truths = {
        split: read_true_labels(dataset, name, split)
        for split, dataset in splits.items()
        if label_source and (name := find_column(label_source, dataset.column_names))
    }
    label_classes = next((labels.declared_classes for labels in truths.values() if labels.declared_classes), None)
    candidates = {
        (split, target): read_candidates(dataset, name, split, label_classes)
        for split, dataset in splits.items()
        for target, source in set_sources.items()
        if (name := find_column(source, dataset.column_names))
    }
    spelled = [*candidates.values(), *truths.values()]
    classes, declared = choose_classes(spelled), any(labels.declared_classes for labels in spelled)
    if not classes and not set_sources:
        return splits

    def standardise(split: str, dataset: Dataset) -> Dataset:
        truth = np.full(len(dataset), UNKNOWN_LABEL)
        additions = []
        if labels := truths.get(split):
            truth[labels.rows] = class_numbers(labels, classes, declared=declared)
        for target in set_sources:
            sets = _read_sets(candidates.get((split, target)), len(dataset), classes, declared)
            additions.append(sets_column(target, fill_empty_sets(sets, truth), classes))
        if label_source:
            dataset = _make_room(dataset, LABEL, labels.column if labels else None)
            if not _is_standard_label(dataset, classes):
                additions.append(one_column(LABEL, pa.array(truth), ClassLabel(names=classes), digest(truth)))
        if set_sources and ORIGINAL_CANDIDATES not in dataset.column_names:
            dataset = _make_room(dataset, CANDIDATES, set_sources[CANDIDATES])
        return with_columns(dataset, *additions)

    return {split: standardise(split, dataset) for split, dataset in splits.items()}


def fill_empty_sets(sets: CandidateSets, truth: np.ndarray) -> CandidateSets:
    """A held-out row without a set gets its true label, or every class where that is unknown too."""
    if not (empty := sets.sizes == 0).any():
        return sets
    known, unknown = np.flatnonzero(empty & (truth >= 0)), np.flatnonzero(empty & (truth < 0))
    every_class = np.arange(sets.num_classes)
    return CandidateSets.from_pairs(
        np.concatenate([sets.rows, known, np.repeat(unknown, sets.num_classes)]),
        np.concatenate([sets.values, truth[known], np.tile(every_class, len(unknown))]),
        len(sets),
        sets.num_classes,
    )


def _choose_set_columns(named: str | None, columns: list[str]) -> dict[str, str]:
    """Which column fills `candidates`, and which `original_candidates`."""
    current = choose_column(named, CANDIDATES, columns, "candidates_column")
    original = find_column(ORIGINAL_CANDIDATES, columns)
    if original is None:
        return {CANDIDATES: current} if current else {}
    return {CANDIDATES: current or original, ORIGINAL_CANDIDATES: current if named and current else original}


def _read_sets(labels: Labels | None, num_rows: int, classes: list[str], declared: bool) -> CandidateSets:
    if labels is None:
        return CandidateSets.from_sizes(np.zeros(num_rows), np.empty(0), len(classes))
    numbers = class_numbers(labels, classes, declared=declared)
    sets = CandidateSets.from_pairs(labels.rows, numbers, num_rows, len(classes))
    if labels.split == TRAIN and (empty := np.flatnonzero(sets.sizes == 0)).size:
        others = f" (and {len(empty) - 1:,} more rows)" if len(empty) > 1 else ""
        raise InputError(
            f"{cell(labels.column, TRAIN, empty[0])}{others} has an empty candidate set. "
            "List every class where nothing is known, or drop the row."
        )
    return sets


def _holds_lists(dataset: Dataset, column: str) -> bool:
    return column in dataset.column_names and is_list_type(dataset.data.schema.field(column).type)


def _is_standard_label(dataset: Dataset, classes: list[str]) -> bool:
    return LABEL in dataset.column_names and class_names(dataset, LABEL) == classes


def _make_room(dataset: Dataset, target: str, source: str | None) -> Dataset:
    """Free the name `target` for what `source` holds, without losing a column."""
    if source is None or source == target:
        return dataset
    if target not in dataset.column_names:
        # `Label` becomes `label`; `fine_label` stays, beside it.
        return dataset.rename_column(source, target) if find_column(target, [source]) else dataset
    if arrow_column(dataset, source).equals(arrow_column(dataset, target)):
        return dataset
    return set_aside(dataset, target)
