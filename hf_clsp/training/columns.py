"""Take a trainer's data as a `Dataset`, and check its columns. It may not have been through hf_clsp."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, List

from hf_clsp.core.arrow_types import is_list_type, is_text
from hf_clsp.core.candidates import CandidateSets, row_of_each, unpack_lists
from hf_clsp.core.columns import (
    CHECKED_LABEL,
    EMBEDDING,
    LABEL,
    ORIGINAL_CANDIDATES,
    RESOLVED_LABEL,
    TRAIN,
    UNKNOWN_LABEL,
)
from hf_clsp.core.errors import InputError, cause, cell, listing
from hf_clsp.dataset.tables import arrow_column, class_names, column_type, read_labels, read_sets
from hf_clsp.runtime.messages import logger

_MOST_CLASSES = 100_000
_WAY_OUT = "hf_clsp.load(data) reads more kinds of table, and gives their splits."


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
            logger.warning(f"Column {column!r} is not a ClassLabel, so training ignores it. To use it, cast it to one.")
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


def holds_splits(data: object) -> bool:
    """Whether it is a dict of tables, and not a dict of columns."""
    return isinstance(data, Mapping) and all(
        isinstance(each, Dataset | pd.DataFrame | Mapping) for each in data.values()
    )


def as_dataset(data: Any, argument: str, sets_column: str, classes: list[str] | None = None) -> Dataset:
    """The columns must have the dataset format's names. Without `classes`, they are those that the sets hold."""
    if isinstance(data, np.ndarray):
        data = {EMBEDDING: data}
    if holds_splits(data) or not isinstance(data, Dataset | pd.DataFrame | Mapping):
        raise InputError(f"{argument} must be one split, such as data['train'], not {type(data).__name__}. {_WAY_OUT}")
    if not isinstance(data, Dataset):
        try:
            rows = (
                Dataset.from_dict(data)
                if isinstance(data, Mapping)
                else Dataset.from_pandas(data, preserve_index=False)
            )
            data = _with_classes(rows, sets_column, classes) if len(rows) else rows
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {argument}: {cause(error)}. {_WAY_OUT}") from error
    if len(data) == 0:
        raise InputError(f"{argument} has no rows.")
    return data


def _with_classes(rows: Dataset, sets_column: str, classes: list[str] | None) -> Dataset:
    types = dict(zip(rows.column_names, rows.data.schema.types, strict=True))
    sets = [name for name in (sets_column, ORIGINAL_CANDIDATES) if name in types and is_list_type(types[name])]
    labels = [name for name in (LABEL, CHECKED_LABEL, RESOLVED_LABEL) if name in types]
    if not (classes := classes or (sets and _classes_in(pc.list_flatten(rows.data.column(sets[-1]))))):
        return rows
    label = ClassLabel(names=classes)
    features = rows.features
    features.update(dict.fromkeys(sets, List(label)) | dict.fromkeys(labels, label))
    return rows.cast(features, keep_in_memory=True)


def _classes_in(values: pa.ChunkedArray) -> list[str]:
    """Names in order, or the numbers from 0 to the largest."""
    if is_text(values.type):
        return sorted(pc.unique(values).drop_null().to_pylist())
    if not pa.types.is_integer(values.type) or (largest := pc.max(values).as_py()) >= _MOST_CLASSES:
        raise ValueError(f"the sets must hold class names, or class numbers below {_MOST_CLASSES:,}")
    return [str(number) for number in range(largest + 1)]
