"""A user's flip matrix: for each true label, a row with every label's chance of being a candidate."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.core.names import fold
from hf_clsp.sources.formats.arrays import read_arrays
from hf_clsp.sources.formats.text import read_text


def read_flip_matrix(given: Any, classes: list[str]) -> np.ndarray:
    """From an array, a .npy or .json file, or a text file whose first row and column may name the classes."""
    called = str(given) if isinstance(given, Path) else "The flip matrix"
    try:
        if isinstance(given, Path):
            given = _read_file(given, classes)
        matrix = np.array(given, dtype=np.float64)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{called} must be a square table of numbers: {cause(error)}.") from error
    if matrix.shape != (len(classes), len(classes)):
        raise InputError(f"{called} has shape {matrix.shape}, and needs a row and a column for {len(classes)} classes.")
    if len(odd := np.argwhere(~((matrix >= 0) & (matrix <= 1)))):
        true, other = odd[0]
        raise InputError(
            f"{called} has {matrix[true, other]} in row {classes[true]!r}, column {classes[other]!r}. "
            "Use a probability from 0 to 1."
        )
    if (partial := np.flatnonzero(~np.isin(matrix.diagonal(), (0, 1)))).size:
        raise InputError(
            f"{called} has {matrix.diagonal()[partial[0]]} on its diagonal, for {classes[partial[0]]!r}, but a "
            "true label is always a candidate. Put 1 there, and give --noise for sets that miss it."
        )
    return matrix


def _read_file(path: Path, classes: list[str]) -> Any:
    if path.suffix.lower() == ".npy":
        return read_arrays(path)[""]
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return json.loads(text)
    delimiter = next((mark for mark in "\t;," if mark in text), " ")
    rows = [
        [cell.strip() for cell in row]
        for row in csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True)
    ]
    rows = [filled for row in rows if len(filled := [cell for cell in row if cell]) > 1]
    if len(rows) != len(classes) + 1:
        return [[cell.replace(",", ".") for cell in row] for row in rows]

    def order(names: list[str]) -> list[int]:
        if sorted(map(fold, names)) != sorted(map(fold, classes)):
            raise InputError(f"{path} names the classes {listing(names)}, but the data has {listing(classes)}.")
        position = {fold(name): number for number, name in enumerate(names)}
        return [position[fold(name)] for name in classes]

    header, body = rows[0][-len(classes) :], rows[1:]
    row_names = [row[0] for row in body] if len(body[0]) > len(classes) else header
    numbers = np.array([[cell.replace(",", ".") for cell in row[-len(classes) :]] for row in body], dtype=np.float64)
    return numbers[np.ix_(order(row_names), order(header))]
