"""Give a trainer a pandas frame, a dict of columns or a matrix of embeddings as a `Dataset`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, List

from hf_clsp.core.arrow_types import is_list_type, is_text
from hf_clsp.core.columns import CHECKED_LABEL, EMBEDDING, LABEL, ORIGINAL_CANDIDATES, RESOLVED_LABEL
from hf_clsp.core.errors import InputError, cause

_MOST_CLASSES = 100_000
_WAY_OUT = "hf_clsp.load(data) reads more kinds of table, and gives their splits."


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
