"""The batches that `map` hands to a function."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from datasets import Dataset, Features

from hf_clsp.core.errors import InputError


def table_of(batch: Any) -> pa.Table | None:
    """The undecoded rows behind a batch. A stream, and a dataset with a format such as NumPy's, give none.

    Reading a column of images from the batch itself would decode them, and `map` would then compress them again.
    """
    return batch if isinstance(batch, pa.Table) else getattr(batch, "pa_table", None)


def require_batch(batch: Any, name: str, call: str) -> None:
    if not isinstance(batch, Mapping | pa.Table):
        raise InputError(f"{name} cannot take a {type(batch).__name__}. Call `with_format(None)` on the data first.")
    if type(batch).__name__ == "LazyRow" or (isinstance(batch, dict) and not all(map(_is_column, batch.values()))):
        raise InputError(f"{name} takes many rows at once. Call `{call}`.")


def _is_column(values: Any) -> bool:
    return isinstance(values, list) or getattr(values, "ndim", 0) > 0


def as_dataset(table: pa.Table) -> Dataset:
    """To look at, not to map. Without a fingerprint, `datasets` would hash the whole table to make one."""
    return Dataset(table, fingerprint="batch")


def with_table_columns(table: pa.Table, additions: pa.Table) -> pa.Table:
    """Each added column takes the place of one of the same name. Features such as `ClassLabel` are kept."""
    features = Features(Features.from_arrow_schema(table.schema) | Features.from_arrow_schema(additions.schema))
    columns = [(additions if name in additions.column_names else table)[name] for name in features]
    return pa.Table.from_arrays(columns, schema=features.arrow_schema)
