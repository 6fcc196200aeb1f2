"""Read a dataset's provenance, and check it against the columns that it describes."""

from typing import cast

import numpy as np
import pyarrow as pa
from datasets import Dataset

from hf_clsp.core.candidates import unpack_lists
from hf_clsp.core.columns import CANDIDATES, EMBEDDING, ORIGINAL_CANDIDATES, unpruned_column
from hf_clsp.core.digests import digest
from hf_clsp.core.provenance import Provenance, read_provenance, steps_of
from hf_clsp.core.vectors import Vectors
from hf_clsp.dataset.label_tables import is_resolved, read_resolved_labels
from hf_clsp.dataset.tables import Splits, arrow_column


def provenance_of(splits: Splits) -> Provenance:
    return read_provenance(next(iter(splits.values())).info.description)


def label_columns(splits: Splits) -> list[str]:
    """The source's columns that spelled true labels or sets."""
    return provenance_of(splits).get("source", {}).get("label_columns", [])


def checked_provenance(splits: Splits) -> Provenance:
    """The provenance, less the steps whose columns are gone, and with `edited` on those whose columns changed."""
    dataset, checked = next(iter(splits.values())), {}
    for step, facts in steps_of(provenance_of(splits)).items():
        if "digest" not in facts:
            checked[step] = facts
        elif now := digest_of_step(step, dataset):
            checked[step] = facts if now == facts["digest"] else facts | {"edited": True}
    return cast(Provenance, checked)


def digest_of_step(step: str, dataset: Dataset) -> str | None:
    if step == "resolving":
        return digest(read_resolved_labels(dataset)) if is_resolved(dataset) else None
    unpruned = unpruned_column(dataset.column_names)
    columns = {"candidates": [unpruned], "embedding": [EMBEDDING], "pruning": [CANDIDATES, ORIGINAL_CANDIDATES]}
    if step not in columns or not set(columns[step]) <= set(dataset.column_names):
        return None
    return digest(*(part for name in columns[step] for part in _sizes_and_values(arrow_column(dataset, name))))


def _sizes_and_values(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray | Vectors]:
    sizes, values = unpack_lists(column)
    is_plain = len(values) and not values.null_count
    return sizes, Vectors([np.asarray(chunk) for chunk in values.chunks]) if is_plain else np.asarray(values)
