"""Embeddings between Arrow lists and NumPy matrices."""

import numpy as np
import pyarrow as pa

from hf_clsp.core.candidates import is_list_type, unpack_lists
from hf_clsp.core.errors import InputError, cell


def read_vectors(column: pa.ChunkedArray, name: str, split: str) -> np.ndarray:
    """A finite float32 matrix with a row per list, or an error that names the first bad row."""
    inner = column.type.value_type if is_list_type(column.type) else None
    if inner is None or not (pa.types.is_floating(inner) or pa.types.is_integer(inner) or pa.types.is_boolean(inner)):
        raise InputError(
            f"Column {name!r} of split {split!r} has type {column.type}, but embeddings are flat lists of numbers. "
            "Convert it, or name another column."
        )
    sizes, values = unpack_lists(column)
    if not sizes.all():
        raise InputError(f"{cell(name, split, int(sizes.argmin()))} has no embedding. Fill it in or drop the row.")
    width = int(np.bincount(sizes).argmax())
    if (odd := np.flatnonzero(sizes != width)).size:
        raise InputError(
            f"{cell(name, split, odd[0])} has {sizes[odd[0]]} numbers where most rows have {width}. "
            "Embed every row with the same encoder."
        )
    with np.errstate(over="ignore"):
        vectors = np.asarray(values).astype(np.float32, copy=False).reshape(len(sizes), width)
    if (bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))).size:
        value = vectors[bad[0]][~np.isfinite(vectors[bad[0]])][0]
        raise InputError(
            f"{cell(name, split, bad[0])} holds {'NaN' if np.isnan(value) else value}, but embeddings must be "
            "finite float32 numbers. Embed that row again or drop it."
        )
    return vectors


def vectors_to_arrow(vectors: np.ndarray) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel(), pa.float32()), vectors.shape[1])
