"""Embeddings that come in a NumPy file, beside the data."""

import zipfile
from pathlib import Path

import numpy as np

from hf_clsp.core.columns import EMBEDDING, SOURCE_ROW, TRAIN
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.plumbing.tables import Splits, arrow_column, vectors_column, with_columns, without_columns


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
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        reason = "it is no array of numbers, and pickles are never read" if "pickle" in str(error) else cause(error)
        raise InputError(f"Cannot read {path}: {reason}. Save the embeddings with numpy.save.") from error
    for array in arrays.values():
        if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
            raise InputError(f"{path} holds {array.dtype} of shape {array.shape}, not a rows × numbers matrix.")
    return arrays
