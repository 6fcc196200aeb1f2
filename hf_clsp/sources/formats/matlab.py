"""The field's .mat benchmarks, such as Lost, MSRCv2 and FG-NET."""

import math
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse
from datasets import ClassLabel, Dataset, List, Value, concatenate_datasets

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES, FEATURES, LABEL, UNKNOWN_LABEL, first_column
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.dataset.tables import one_column, sets_column
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.formats.archives import decompressed

MOST_CELLS = 1 << 29
_NAMES = {
    FEATURES: ("data", "features", "train_data", "X"),
    CANDIDATES: ("partial_target", "p_labels", "train_p_target", "partial_labels", "candidates"),
    LABEL: ("target", "logitlabels", "train_target", "labels", "y"),
    "classes": ("class_names",),
}


def read_mat(path: Path) -> Dataset:
    try:
        file = decompressed(path)
        found = _read_hdf5(file, path) if h5py.is_hdf5(file) else _read_classic(file, path)
    except InputError:
        raise
    except (
        scipy.io.matlab.MatReadError,
        LookupError,
        NotImplementedError,
        OSError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        raise InputError(
            f"Cannot read {path}: it is cut short or not a .mat file ({cause(error)}). Get it again."
        ) from error
    names = found.pop("classes", None)
    for role, matrix in found.items():
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise InputError(f"In {path}, {_NAMES[role][0]!r} must be a matrix of numbers.")
    by_rows = _with_a_row_per_example(found, len(names or ()), path)

    sets = _ticked(by_rows[CANDIDATES]) if CANDIDATES in by_rows else None
    labels, num_classes = _labels(by_rows[LABEL], sets, path) if LABEL in by_rows else (None, 0)
    num_classes = sets.num_classes if sets is not None else num_classes
    if names is not None and not len(names) == len(set(filter(None, names))) == num_classes:
        logger.warning(
            f"In {path.name}, 'class_names' is not a cell array of {num_classes} different names, so the classes are "
            "numbered from 0. --classes gives them names."
        )
        names = None
    if names is None:
        names = [str(number) for number in range(num_classes)]
    columns = []
    if FEATURES in by_rows:
        features = _dense(by_rows[FEATURES]).astype(np.float64)
        lists = pa.FixedSizeListArray.from_arrays(features.ravel(), features.shape[1])
        columns.append(one_column(FEATURES, lists, List(Value("float64"), length=features.shape[1])))
    if sets is not None:
        columns.append(sets_column(CANDIDATES, sets, names))
    if labels is not None:
        columns.append(one_column(LABEL, pa.array(labels), ClassLabel(names=names)))
    return concatenate_datasets(columns, axis=1)


def _choose_variables(shapes: dict[str, tuple[int, ...]], path: Path) -> dict[str, str]:
    chosen = {role: name for role, names in _NAMES.items() if (name := first_column(names, shapes))}
    if CANDIDATES not in chosen and LABEL not in chosen:
        raise InputError(
            f"{path} has the variables {listing(shapes)}. Call the candidate sets 'partial_target', the features "
            "'data' and the true labels 'target'."
        )
    for role, name in chosen.items():
        if role == FEATURES and math.prod(shapes[name]) > MOST_CELLS:
            raise InputError(f"In {path}, {name!r} is {shapes[name]}, and the limit is {MOST_CELLS:,} numbers.")
    return chosen


def _read_classic(file: Path, path: Path) -> dict[str, Any]:
    chosen = _choose_variables({name: shape for name, shape, _ in scipy.io.whosmat(file)}, path)
    content = scipy.io.loadmat(file, variable_names=list(chosen.values()))
    found = {role: content[name] for role, name in chosen.items()}
    if "classes" in found:
        found["classes"] = ["".join(map(str, np.ravel(name))).strip() for name in found["classes"].ravel()]
    return found


def _read_hdf5(file: Path, path: Path) -> dict[str, Any]:
    """Version 7.3, which stores dense matrices transposed and sparse ones as a group of three arrays."""

    def shape(item: Any) -> tuple[int, ...]:
        if isinstance(item, h5py.Dataset):
            return tuple(item.shape[::-1])
        return (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1) if "MATLAB_sparse" in item.attrs else ()

    def matrix(item: Any) -> Any:
        if isinstance(item, h5py.Dataset):
            return item[()].T
        return scipy.sparse.csc_array((item["data"][()], item["ir"][()], item["jc"][()]), shape=shape(item))

    with h5py.File(file, "r") as content:
        chosen = _choose_variables({name: shape(item) for name, item in content.items()}, path)
        return {role: (_hdf5_texts if role == "classes" else matrix)(content[name]) for role, name in chosen.items()}


def _hdf5_texts(item: Any) -> list[str]:
    """A cell array refers to its texts, and a char matrix has one in each row. MATLAB's `string` is undocumented."""
    if not isinstance(item, h5py.Dataset) or item.attrs.get("MATLAB_empty"):
        return []
    if h5py.check_ref_dtype(item.dtype):
        return ["".join(_hdf5_texts(item.file[reference])) for reference in np.ravel(item[()])]
    if h5py.check_string_dtype(item.dtype):
        return np.ravel(item.asstr("utf-8")[()]).tolist()
    if item.dtype.kind != "u" or item.dtype.itemsize > 2:
        return []
    return [row.astype("<u2").tobytes().decode("utf-16-le").strip() for row in np.atleast_2d(item[()].T)]


def _with_a_row_per_example(found: dict[str, Any], num_names: int, path: Path) -> dict[str, Any]:
    """The number of examples is a size that all matrices share: the larger, if two are, as rows outnumber classes."""
    if not (shared := set.intersection(*(set(matrix.shape) for matrix in found.values())) - {0}):
        shapes = ", ".join(f"{_NAMES[role][0]} is {matrix.shape}" for role, matrix in found.items())
        raise InputError(f"In {path} the matrices have no number of examples in common: {shapes}.")
    rows = max(shared - {num_names} or shared)
    # A square matrix follows the field's habit: examples × features, but classes × examples.
    return {
        role: matrix.T if (matrix.shape[0] != rows if role == FEATURES else matrix.shape[1] == rows) else matrix
        for role, matrix in found.items()
    }


def _ticked(matrix: Any) -> CandidateSets:
    """Some files mark a non-candidate with -1."""
    return CandidateSets.from_pairs(*(matrix > 0).nonzero(), *matrix.shape)


def _labels(matrix: Any, sets: CandidateSets | None, path: Path) -> tuple[np.ndarray, int]:
    if matrix.shape[1] == 1:
        numbers = _dense(matrix).ravel().astype(np.int64)
        # MATLAB counts from 1, but a file made in Python may not.
        labels = numbers if (numbers == 0).any() else np.maximum(numbers - 1, UNKNOWN_LABEL)
        return labels, int(labels.max()) + 1
    ticked = _ticked(matrix)
    if sets is not None and ticked.num_classes != sets.num_classes:
        raise InputError(f"In {path}, 'target' has {ticked.num_classes} classes, and the sets {sets.num_classes}.")
    if (several := np.flatnonzero(ticked.sizes > 1)).size:
        raise InputError(f"In {path}, 'target' gives row {several[0]} (counting from 0) more than one true label.")
    labels = np.full(len(ticked), UNKNOWN_LABEL)
    labels[ticked.rows] = ticked.values
    return labels, ticked.num_classes


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
