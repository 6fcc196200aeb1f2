"""A dataset's rows as plain Python values, with class names in place of numbers."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import ClassLabel, Dataset, Value, concatenate_datasets

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import (
    CANDIDATE_VOTES,
    CANDIDATES,
    EMBEDDING,
    FEATURES,
    GIVEN_VOTER,
    LABEL_CHANGED,
    ORIGINAL_CANDIDATES,
    SOURCE_ROW,
    SPLIT,
    TRAIN,
    UNKNOWN_LABEL,
    find_column,
)
from hf_clsp.core.provenance import LABELS_AS, TRUSTED
from hf_clsp.dataset.label_tables import is_resolved, read_resolved_labels, read_votes
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.dataset.tables import (
    Splits,
    arrow_column,
    column_type,
    has_given_labels,
    one_column,
    read_label_column,
    with_columns,
    without_columns,
)
from hf_clsp.runtime.progress import progress

_ROWS_PER_BATCH = 1000
_BINARY_TYPES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)


def one_table(splits: Splits) -> Dataset:
    """All splits in the source's row order, with a `split` column if there are several."""
    if len(splits) > 1 and not find_column(SPLIT, next(iter(splits.values())).column_names):
        splits = {
            split: with_columns(rows, one_column(SPLIT, pa.array([split] * len(rows)), Value("string")))
            for split, rows in splits.items()
        }
    table = concatenate_datasets(list(splits.values()))
    if SOURCE_ROW in table.column_names:
        table = table.select(
            np.argsort(np.asarray(arrow_column(table, SOURCE_ROW)), kind="stable"), keep_in_memory=True
        )
    return without_columns(table, SOURCE_ROW)


def for_reading(splits: Splits) -> Splits:
    """With `label_changed` for a label column, and without sets that only repeat that column or all classes."""
    train, provenance = splits[TRAIN], provenance_of(splits)
    if has_given_labels(train) and is_resolved(train):
        splits = {split: with_columns(rows, _changes(rows)) for split, rows in splits.items()}
    if (votes := read_votes(train)) is None or "pruning" in provenance:
        return splits
    is_trusted = provenance.get("source", {}).get(LABELS_AS) == TRUSTED
    if votes.voter_names != (GIVEN_VOTER,) and (len(votes) or not (is_trusted or is_resolved(train))):
        return splits
    repeats = CANDIDATES, ORIGINAL_CANDIDATES, CANDIDATE_VOTES
    return {split: without_columns(rows, *repeats) for split, rows in splits.items()}


def _changes(rows: Dataset) -> Dataset:
    resolved = read_resolved_labels(rows)
    changed = (resolved != UNKNOWN_LABEL) & (resolved != read_label_column(rows))
    return one_column(LABEL_CHANGED, pa.array(changed), Value("bool"))


def readable_columns(table: Dataset) -> list[str]:
    """Embeddings and pictures are no use in a table, and stay in the dataset folder."""

    def is_bulk(name: str) -> bool:
        kind = column_type(table, name)
        return name == EMBEDDING or (name == FEATURES and is_list_type(kind)) or _holds_bytes(kind)

    return [name for name in table.column_names if not is_bulk(name)]


def plain_rows(table: Dataset, columns: list[str]) -> Iterator[list[Any]]:
    converters = [_converter(table.info.features[name], column_type(table, name)) for name in columns]
    with progress("Exporting", len(table)) as bar:
        for batch in table.select_columns(columns).with_format("arrow").iter(_ROWS_PER_BATCH):
            for row in zip(*(batch[name].to_pylist() for name in columns), strict=True):
                yield [convert(value) for convert, value in zip(converters, row, strict=True)]
            bar.update(len(batch))


def _holds_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return any(is_binary(kind) for is_binary in _BINARY_TYPES) or any(map(_holds_bytes, inner))


def _converter(feature: Any, kind: pa.DataType) -> Callable[[Any], Any]:
    """What turns a stored value of this feature into the one to write, at any depth."""
    if isinstance(feature, ClassLabel):
        names = feature.names
        return lambda number: None if number is None or number < 0 else names[number]
    if isinstance(feature, dict):
        fields = {name: _converter(inner, kind.field(name).type) for name, inner in feature.items()}
        return lambda entry: entry and {name: convert(entry[name]) for name, convert in fields.items()}
    if is_list_type(kind):
        convert = _converter(feature.feature, kind.value_type)
        return lambda values: values and list(map(convert, values))
    if pa.types.is_floating(kind):
        return _float if pa.types.is_float64(kind) else _short_float
    if isinstance(kind, pa.JsonType):
        return lambda text: text and json.loads(text)
    return lambda value: value


def _float(value: float | None) -> float | str | None:
    """JSON and Excel have no NaN and no infinity."""
    if value is None or math.isfinite(value):
        return value
    return None if math.isnan(value) else str(value)


def _short_float(value: float | None) -> float | str | None:
    """A float32 with the digits that it was written with: 0.1, not 0.10000000149011612."""
    return value and _float(float(str(np.float32(value))))
