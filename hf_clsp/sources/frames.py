"""Take pandas frames, NumPy arrays, dicts of columns and lists of records as datasets."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset, Features

from hf_clsp.core.columns import EMBEDDING, TRAIN
from hf_clsp.core.errors import InputError, cause
from hf_clsp.dataset.internals import generate_random_fingerprint
from hf_clsp.dataset.tables import Splits


def is_table(data: object) -> bool:
    """False for paths, texts and pictures, alone or in a list."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None or (data.ndim == 2 and data.dtype.kind in "iuf")
    return isinstance(data, Dataset | pd.DataFrame | pa.Table | Mapping) or _are_records(data)


def is_split_mapping(data: object) -> bool:
    """Whether the values are tables, and not columns. A list of records may be either, so there the key decides."""
    if not isinstance(data, Mapping):
        return False
    tables = [isinstance(value, Dataset | pd.DataFrame | pa.Table) for value in data.values()]
    return any(tables) or not tables or (TRAIN in data and all(map(is_table, data.values())))


def as_datasets(data: Any, *, matrix_is_embedding: bool = True) -> Splits:
    """A lone table is the training split. A bare matrix is its embeddings, or else has columns '0', '1' and so on."""
    given = data if is_split_mapping(data) else {TRAIN: data}
    return {str(split): _as_dataset(table, matrix_is_embedding) for split, table in given.items()}


def column_of(values: list[Any]) -> pa.Array:
    """JSON values that share no type, such as "cat" beside ["cat", "dog"], become texts, as in a CSV file."""
    try:
        if "struct<>" not in str((column := pa.array(values)).type):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([value if isinstance(value, str | None) else json.dumps(value) for value in values], pa.string())


def _are_records(data: object) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and all(isinstance(row, Mapping) for row in data)


def _as_dataset(data: Any, matrix_is_embedding: bool) -> Dataset:
    if isinstance(data, Dataset):
        return data
    columns = [(str(name), _as_column(values, name)) for name, values in _columns(data, matrix_is_embedding)]
    if len(dict(columns)) < len(columns):
        raise InputError("Two columns have the same name. Rename one.")
    if len({len(values) for _, values in columns}) > 1:
        lengths = ", ".join(f"{name!r} has {len(values):,}" for name, values in columns[:12])
        raise InputError(f"Every column needs the same number of rows, but {lengths}.")
    table = pa.table(dict(columns))
    try:
        return Dataset(
            table.cast(Features.from_arrow_schema(table.schema).arrow_schema), fingerprint=generate_random_fingerprint()
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"A column has a type that `datasets` cannot hold ({cause(error)}). Convert it.") from error


def _columns(data: Any, matrix_is_embedding: bool) -> list[tuple[Any, Any]]:
    if isinstance(data, pa.Table):
        return list(zip(data.column_names, data.columns, strict=True))
    if isinstance(data, pd.DataFrame):
        # An index with a name, as `set_index` and `pivot` leave it, names the items.
        index = [
            (name, data.index.get_level_values(name).to_series())
            for name in data.index.names
            if name is not None and name not in data
        ]
        return [*index, *data.items()]
    if isinstance(data, Mapping):
        return list(data.items())
    if _are_records(data):
        return [(name, [row.get(name) for row in data]) for name in dict.fromkeys(key for row in data for key in row)]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return [(EMBEDDING, data)] if matrix_is_embedding else list(enumerate(data.T))
    if isinstance(data, list) and data and all(isinstance(row, list) and _are_records(row) for row in data):
        # What a text-classification pipeline returns with top_k.
        return [("values", data)]
    raise InputError(
        f"Expected a Dataset, a DatasetDict, a pandas frame, a NumPy matrix or a dict of columns, not "
        f"{type(data).__name__}. Read a file with hf_clsp.load(source), and call load_dataset without streaming."
    )


def _as_column(values: Any, name: object) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
        raise InputError(f"Column {name!r} must be a list or an array with a value for each row, not {values!r:.40}.")
    if hasattr(values, "toarray"):
        values = values.toarray()
    if getattr(values, "ndim", 1) == 2 and (matrix := np.asarray(values)).dtype != object and matrix.shape[1]:
        # A copy, since Arrow would share the user's memory.
        return pa.FixedSizeListArray.from_arrays(pa.array(matrix.flatten()), matrix.shape[1])
    try:
        column = pa.array(
            values.copy() if isinstance(values, np.ndarray | pd.Series) else list(values), from_pandas=True
        )
    except (pa.ArrowException, OverflowError, TypeError):
        return column_of([_plain(value, name) for value in values])
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _plain(value: Any, name: object) -> Any:
    """As JSON would hold it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(each, name) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(each, name) for each in value]
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return None
    if isinstance(value, str | int | float):
        return value
    raise InputError(
        f"Column {name!r} holds a {type(value).__name__}, which a table cannot store. Convert or drop that column; for "
        "pictures, make a Dataset with an Image column."
    )
