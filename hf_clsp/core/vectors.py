"""Numbers and vectors: between Arrow columns and NumPy, and scaled to length 1."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.arrow_types import is_list_type, is_text
from hf_clsp.core.candidates import row_of_each, unpack_lists
from hf_clsp.core.errors import InputError, cell, option
from hf_clsp.core.numbers import as_numbers, looks_like_number

_CELLS_PER_BLOCK = 1 << 20


def read_numbers(column: pa.ChunkedArray, name: str, split: str, decimal: str | None = None) -> np.ndarray:
    """A finite float64 for each row, or an error that names the first bad row. Text is read as by `as_numbers`."""
    numbers = _as_floats(column, np.arange(len(column)), name, split, decimal)
    if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
        value = column[bad[0]].as_py()
        problem = "is empty" if value is None else f"holds {value}"
        raise InputError(
            f"{cell(name, split, bad[0])} {problem}, where a number is needed. Fill it in or drop the row."
        )
    return numbers


class Vectors:
    """The rows of a matrix that lies in several blocks, as an Arrow column does. Joining them would be a copy."""

    def __init__(self, blocks: list[np.ndarray]) -> None:
        self.blocks, self._starts = blocks, np.cumsum([0, *map(len, blocks)])
        self.shape: tuple[int, ...] = (int(self._starts[-1]), *blocks[0].shape[1:])
        self.dtype = blocks[0].dtype

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Vectors":
        """A column that has been checked, and holds floats of one length."""
        return cls([np.asarray(chunk.flatten()).reshape(len(chunk), -1) for chunk in column.chunks if len(chunk)])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        taken, order = np.empty((len(rows), self.shape[1]), self.dtype), np.argsort(rows, kind="stable")
        bounds = np.searchsorted(rows[order], self._starts)
        for block in np.flatnonzero(np.diff(bounds)):
            places = order[bounds[block] : bounds[block + 1]]
            taken[places] = self.blocks[block][rows[places] - self._starts[block]]
        return taken


Matrix = np.ndarray | Vectors


def chunks(length: int, step: int) -> list[slice]:
    """Consecutive slices of `step` places, or of one if that is less."""
    return [slice(start, min(start + max(step, 1), length)) for start in range(0, length, max(step, 1))]


def row_blocks(vectors: Matrix) -> Iterator[np.ndarray]:
    """Consecutive rows, few enough at a time for temporary copies to stay small."""
    for block in vectors.blocks if isinstance(vectors, Vectors) else [vectors]:
        yield from (block[rows] for rows in chunks(len(block), _CELLS_PER_BLOCK // vectors.shape[1]))


def check_vectors(column: pa.ChunkedArray, name: str, split: str) -> None:
    """As `read_vectors`, without its copy, for a column of float32 lists of a fixed length."""
    is_whole = not column.null_count and all(np.isfinite(block).all() for block in row_blocks(Vectors.of(column)))
    if not is_whole:
        read_vectors(column, name, split)


def read_vectors(column: pa.ChunkedArray, name: str, split: str, dtype: type = np.float32) -> np.ndarray:
    """A finite matrix with a row per list, or per text such as `[0.1, 0.2]`. An error names the first bad row."""
    if is_text(column.type):
        column = pc.split_pattern_regex(pc.utf8_trim(column, "[]() \n"), r"[\s,;]+")
    inner = column.type.value_type if is_list_type(column.type) else None
    if inner is None or pa.types.is_nested(inner):
        raise InputError(
            f"Column {name!r} of split {split!r} has type {column.type}, but it must hold flat lists of numbers. "
            "Convert it, or name another column."
        )
    sizes, values = unpack_lists(column)
    if not sizes.all():
        raise InputError(f"{cell(name, split, int(sizes.argmin()))} has no numbers. Fill it in or drop the row.")
    width = int(np.bincount(sizes).argmax())
    if (odd := np.flatnonzero(sizes != width)).size:
        raise InputError(
            f"{cell(name, split, odd[0])} has {sizes[odd[0]]} numbers where most rows have {width}. "
            "Give every row the same number of values."
        )
    numbers = (
        np.asarray(values) if pa.types.is_floating(inner) else _as_floats(values, row_of_each(sizes), name, split, ".")
    )
    with np.errstate(over="ignore"):
        vectors: np.ndarray = numbers.astype(dtype, copy=False).reshape(len(sizes), width)
    if (bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))).size:
        value = vectors[bad[0]][~np.isfinite(vectors[bad[0]])][0]
        raise InputError(
            f"{cell(name, split, bad[0])} holds {'NaN' if np.isnan(value) else value}, where finite numbers are "
            "needed. Compute that row again or drop it."
        )
    return vectors


def vectors_to_arrow(vectors: np.ndarray) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel(), pa.float32()), vectors.shape[1])


def _as_floats(values: pa.ChunkedArray, rows: np.ndarray, name: str, split: str, decimal: str | None) -> np.ndarray:
    try:
        numbers = as_numbers(values, decimal)
    except pa.ArrowException as error:
        raise InputError(f"Column {name!r} has type {values.type}, where numbers are needed. Convert it.") from error
    if numbers.null_count > values.null_count:
        bad = pc.index(pc.and_(numbers.is_null(), values.is_valid()), True).as_py()
        problem = "which is not a number. Correct it or drop the row"
        if looks_like_number(values.slice(bad, 1))[0].as_py():
            problem = (
                "and it is unclear whether the decimal mark is a point or a comma. Write all numbers in this column "
                f"the same way, and give {option('decimal')} '.' or ','"
            )
        raise InputError(f"{cell(name, split, rows[bad])} holds {values[bad].as_py()!r:.60}, {problem}.")
    return np.asarray(numbers)


def row_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each row's inner product with its counterpart. In float64, where the squares of all float32 numbers fit."""
    return np.einsum("ij,ij->i", first, second, dtype=np.float64)


def normalise(vectors: Matrix, places: np.ndarray | None = None, out: np.ndarray | None = None) -> np.ndarray:
    """Rows scaled to length 1, in a copy, each in its own place or that in `places`. A row of zeros stays zero.

    Among such rows cosine, inner product and Euclidean distance all find the same neighbours.
    """
    unit, start = np.empty(vectors.shape, dtype=np.float32) if out is None else out, 0
    for block in row_blocks(vectors):
        lengths = np.sqrt(row_products(block, block))[:, None]
        rows = slice(start, start := start + len(block))
        scaled = np.divide(block, np.where(lengths > 0, lengths, 1), out=np.empty(block.shape, dtype=np.float32))
        unit[rows if places is None else places[rows]] = scaled
    return unit
