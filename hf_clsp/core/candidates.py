"""Candidate sets, stored ragged so that they cost what they hold and not rows × classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MOST_CANDIDATES = 500_000_000
_ENTRIES_PER_PART = 1 << 18


@dataclass(frozen=True, eq=False)
class CandidateSets:
    """Row i holds the classes `values[offsets[i]:offsets[i + 1]]`, sorted and without repeats.

    An *entry* is one position in `values`: one candidate of one row.
    """

    offsets: np.ndarray
    values: np.ndarray
    num_classes: int

    @classmethod
    def from_sizes(cls, sizes: np.ndarray, values: np.ndarray, num_classes: int) -> Self:
        """Sets from `values` that are already in order."""
        offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        return cls(offsets, np.asarray(values, dtype=np.int64), num_classes)

    @classmethod
    def from_pairs(cls, rows: np.ndarray, classes: np.ndarray, num_rows: int, num_classes: int) -> Self:
        """Sets from (row, class) pairs in any order, repeats allowed."""
        keys = np.sort(np.asarray(rows, dtype=np.int64) * num_classes + classes)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls.from_sizes(np.bincount(keys // num_classes, minlength=num_rows), keys % num_classes, num_classes)

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> Self:
        """Sets from a rows × classes matrix."""
        rows, classes = np.nonzero(mask)
        return cls.from_pairs(rows, classes, *mask.shape)

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray, num_classes: int) -> Self:
        """Sets from lists of valid class numbers. A null list gives an empty set."""
        sizes, values = unpack_lists(column)
        sets = cls.from_sizes(sizes, np.asarray(values), num_classes)
        # Stored sets are in order already, and then need no copy.
        is_in_order = np.append(sets.values[1:] > sets.values[:-1], True)
        is_in_order[sets.offsets[1:] - 1] = True
        return sets if is_in_order.all() else cls.from_pairs(sets.rows, sets.values, len(sets), num_classes)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return row_of_each(self.sizes)

    def parts(self, entries: int = _ENTRIES_PER_PART) -> Iterator[tuple[slice, slice, Self]]:
        """Consecutive rows, their entries and their sets, in parts of about `entries`, to keep temporaries small."""
        step = max(entries * len(self) // max(len(self.values), 1), 1)
        for start in range(0, len(self), step):
            rows = slice(start, min(start + step, len(self)))
            yield rows, slice(self.offsets[rows.start], self.offsets[rows.stop]), self.part(rows)

    def part(self, rows: slice) -> Self:
        """As `take` for consecutive rows, without a copy."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        return type(self)(offsets - offsets[0], self.values[offsets[0] : offsets[-1]], self.num_classes)

    def entries_of(self, rows: np.ndarray) -> np.ndarray:
        """The entries of the given rows, row after row. Rows may repeat."""
        sizes = self.sizes[rows]
        ends = np.cumsum(sizes)
        return np.repeat(self.offsets[rows] - (ends - sizes), sizes) + np.arange(sizes.sum())

    def take(self, rows: np.ndarray) -> Self:
        return self.from_sizes(self.sizes[rows], self.values[self.entries_of(rows)], self.num_classes)

    def keep(self, kept: np.ndarray) -> Self:
        """The sets that remain when each entry stays or goes by `kept`."""
        return self.from_sizes(np.bincount(self.rows[kept], minlength=len(self)), self.values[kept], self.num_classes)

    def holds(self, labels: np.ndarray) -> np.ndarray:
        """Whether each row's set holds that row's label."""
        found = np.zeros(len(self), dtype=bool)
        for rows, _, part in self.parts():
            found[rows][part.rows[part.values == labels[rows][part.rows]]] = True
        return found

    def rows_not_within(self, other: "CandidateSets") -> np.ndarray:
        """The rows whose set is no subset of the same row in `other`."""
        width, is_outside = max(self.num_classes, other.num_classes), np.zeros(len(self), dtype=bool)
        for rows, _, part in self.parts():
            theirs = other.part(rows)
            inside = np.isin(part.rows * width + part.values, theirs.rows * width + theirs.values, assume_unique=True)
            is_outside[rows][part.rows[~inside]] = True
        return np.flatnonzero(is_outside)

    def to_mask(self) -> np.ndarray:
        mask = np.zeros((len(self), self.num_classes), dtype=bool)
        for rows, _, part in self.parts():
            mask[rows][part.rows, part.values] = True
        return mask

    def to_arrow(self) -> pa.ListArray:
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), pa.array(self.values))


def row_of_each(sizes: np.ndarray) -> np.ndarray:
    """For lists of these sizes laid end to end, the list that each value came from."""
    return np.repeat(np.arange(len(sizes)), sizes)


def unpack_lists(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array | pa.ChunkedArray]:
    """The length of each list, with 0 for a null one, and all their values end to end."""
    sizes = np.asarray(pc.list_value_length(column).fill_null(0), dtype=np.int64)
    return sizes, pc.list_flatten(column)
