"""NumPy files: a table of its own, or embeddings beside the data."""

import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from hf_clsp.core.columns import EMBEDDING, SOURCE_ROW, TRAIN
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.dataset.tables import Splits, arrow_column, vectors_column, with_columns, without_columns
from hf_clsp.sources.formats.archives import decompressed
from hf_clsp.sources.formats.grid import MOST_COLUMNS


def with_embeddings_from(path: Path, splits: Splits, full_sizes: dict[str, int]) -> Splits:
    """A .npy file holds the rows of `train`, or of all splits in order; a .npz file holds an array per split.

    `full_sizes` are the splits' sizes before any limit, so that a file made for all rows still fits.
    """
    arrays, sizes = read_arrays(path), {split: len(dataset) for split, dataset in splits.items()}
    if len(arrays) == 1 and not arrays.keys() & splits.keys():
        arrays = _divided(next(iter(arrays.values())), splits, full_sizes)
    if TRAIN not in arrays or not arrays.keys() <= splits.keys():
        raise InputError(f"{path} holds the arrays {listing(arrays)}. Name them after the splits: {listing(splits)}.")
    for split, array in arrays.items():
        if len(array) not in (sizes[split], full_sizes[split]):
            raise InputError(
                f"{path} has {len(array):,} rows, but split {split!r} has {full_sizes[split]:,}. Give one embedding "
                "per row, in the data's order."
            )
    return {
        split: with_columns(dataset, vectors_column(EMBEDDING, arrays[split][: len(dataset)].astype(np.float32)))
        if split in arrays
        else without_columns(dataset, EMBEDDING)
        for split, dataset in splits.items()
    }


def _divided(array: np.ndarray, splits: Splits, full_sizes: dict[str, int]) -> dict[str, np.ndarray]:
    if len(array) == sum(full_sizes.values()) and SOURCE_ROW in splits[TRAIN].column_names:
        # The splits were interleaved in one table, whose order the array follows.
        places = {split: np.asarray(arrow_column(dataset, SOURCE_ROW)) for split, dataset in splits.items()}
        if all(rows.max() < len(array) for rows in places.values()):
            return {split: array[rows] for split, rows in places.items()}
    for sizes in (list(full_sizes.values()), list(map(len, splits.values()))):
        if sum(sizes) == len(array) != full_sizes[TRAIN]:
            return dict(zip(splits, np.split(array, np.cumsum(sizes)[:-1]), strict=True))
    return {TRAIN: array}


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    arrays = _load(path)
    for array in arrays.values():
        if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
            raise InputError(f"{path} holds {array.dtype} of shape {array.shape}, not a rows × numbers matrix.")
    return arrays


def read_array_table(path: Path) -> pa.Table:
    """A matrix's columns are called `0`, `1` and so on, as in pandas. A structured array's keep their names."""
    array = next(iter(_load(path).values()))
    if array.ndim not in (1, 2) or not array.size or array[0].size > MOST_COLUMNS:
        raise InputError(
            f"{path} holds an array of shape {array.shape}. A table needs a row per example, and from 1 to "
            f"{MOST_COLUMNS:,} columns."
        )
    if array.dtype.names:
        columns = {name: array[name] for name in array.dtype.names}
    else:
        columns = {str(number): column for number, column in enumerate(array.reshape(len(array), -1).T)}
    if any(column.ndim > 1 or column.dtype.kind not in "biufUS" for column in columns.values()):
        raise InputError(f"{path} holds {array.dtype}. A table's cells must be single numbers or texts.")
    return pa.table({name: _arrow_column(column) for name, column in columns.items()})


def _arrow_column(column: np.ndarray) -> pa.Array:
    # Arrow takes only this machine's byte order, and computes little on float16.
    kind = np.promote_types(column.dtype, np.float32) if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
    return pa.array(column.astype(kind), pa.string() if column.dtype.kind == "S" else None)


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        loaded = np.load(decompressed(path), mmap_mode="r", allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        is_pickle = "pickle" in str(error) or "Python objects" in str(error)
        reason = "it is not an array of numbers, and pickles are never read" if is_pickle else cause(error)
        raise InputError(f"Cannot read {path}: {reason}. Save an array of numbers with numpy.save.") from error
