"""Read and check the columns that a trainer needs, from a dataset that may not have been through hf_clsp."""

import numpy as np
from datasets import ClassLabel, Dataset

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.candidates import CandidateSets, row_of_each, unpack_lists
from hf_clsp.core.columns import LABEL, TRAIN, UNKNOWN_LABEL
from hf_clsp.core.errors import InputError, cell, listing
from hf_clsp.plumbing.progress import notify
from hf_clsp.plumbing.tables import arrow_column, class_names, column_type, read_labels, read_sets


def read_classes(dataset: Dataset, column: str) -> list[str]:
    """The classes of a candidates column."""
    if column not in dataset.column_names:
        raise InputError(
            f"There is no column {column!r}, only {listing(dataset.column_names)}. Name the sets with "
            "candidates_column= in the config, or make some with hf_clsp.simulate."
        )
    names = class_names(dataset, column)
    if not names or not is_list_type(column_type(dataset, column)):
        raise InputError(
            f"Column {column!r} must be a List(ClassLabel), not {dataset.info.features[column]}. Cast it, or train "
            "with hf_clsp.train, which does that."
        )
    return names


def read_checked_sets(dataset: Dataset, column: str, split: str, classes: list[str]) -> CandidateSets:
    require_classes(read_classes(dataset, column), classes, column, split)
    sizes, values = unpack_lists(arrow_column(dataset, column))
    if not sizes.all():
        raise InputError(f"{cell(column, split, int(sizes.argmin()))} has an empty candidate set. Drop the row.")
    _require_range(np.asarray(values.fill_null(-1)), row_of_each(sizes), 0, len(classes), column, split)
    return read_sets(dataset, column)


def read_true_labels(dataset: Dataset, split: str, classes: list[str]) -> np.ndarray:
    """True labels, for measuring only, with -1 where unknown."""
    if (feature := dataset.info.features.get(LABEL)) is not None:
        if isinstance(feature, ClassLabel):
            require_classes(feature.names, classes, LABEL, split)
        elif "int" not in getattr(feature, "dtype", ""):
            raise InputError(f"Column {LABEL!r} must hold class numbers, not {feature}. Cast it to a ClassLabel.")
    labels = read_labels(dataset)
    _require_range(labels, np.arange(len(labels)), UNKNOWN_LABEL, len(classes), LABEL, split)
    return labels


def read_class_column(dataset: Dataset, column: str, classes: list[str]) -> np.ndarray:
    """The training rows' resolved labels or checked labels, with -1 where there is none."""
    if not isinstance(feature := dataset.info.features.get(column), ClassLabel):
        if feature is not None:
            notify(f"Column {column!r} is not a ClassLabel, so training ignores it. To use it, cast it to one.")
        return np.full(len(dataset), UNKNOWN_LABEL)
    require_classes(feature.names, classes, column, TRAIN)
    labels = np.asarray(arrow_column(dataset, column).fill_null(UNKNOWN_LABEL), dtype=np.int64)
    _require_range(labels, np.arange(len(labels)), UNKNOWN_LABEL, len(classes), column, TRAIN)
    return labels


def require_classes(found: list[str], classes: list[str], column: str, split: str) -> None:
    if found != classes:
        raise InputError(
            f"Column {column!r} of split {split!r} has the classes {listing(found, most=4)}, but training has "
            f"{listing(classes, most=4)}. Give both the same ClassLabel, in the same order."
        )


def _require_range(values: np.ndarray, rows: np.ndarray, least: int, num_classes: int, column: str, split: str) -> None:
    if (outside := np.flatnonzero((values < least) | (values >= num_classes))).size:
        raise InputError(
            f"{cell(column, split, rows[outside[0]])} holds {values[outside[0]]}, which is outside the "
            f"{num_classes} classes (0 to {num_classes - 1}). Correct that value."
        )
