"""Each row's likeliest classes, which is what a resolved dataset keeps of its probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.candidates import CandidateSets, row_of_each, unpack_lists
from hf_clsp.core.vectors import chunks

MOST_BELIEFS = 10
_ENTRIES_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Two matrices with a row's likeliest class first. Places with a belief of 0 are padding.

    A row's beliefs sum to at most 1. What they lack belongs to the classes that are not listed.
    """

    labels: np.ndarray
    values: np.ndarray
    num_classes: int

    @classmethod
    def from_entries(cls, sizes: np.ndarray, labels: np.ndarray, values: np.ndarray, num_classes: int) -> Self:
        """From lists of these sizes, laid end to end. Of equal beliefs, the earlier one comes first."""
        shape = len(sizes), int(np.clip(sizes.max(initial=0), 1, MOST_BELIEFS))
        found, ends = cls(np.zeros(shape, np.int64), np.zeros(shape, np.float32), num_classes), np.cumsum(sizes)
        for part in chunks(len(sizes), _ENTRIES_PER_CHUNK * len(sizes) // max(len(values), 1)):
            rows, first = row_of_each(sizes[part]), ends[part.start] - sizes[part.start]
            places = np.arange(len(rows)) + first - (ends[part] - sizes[part])[rows]
            order = first + np.lexsort((-values[first : first + len(rows)], rows))[places < MOST_BELIEFS]
            cells = part.start + rows[places < MOST_BELIEFS], places[places < MOST_BELIEFS]
            found.labels[cells], found.values[cells] = labels[order], values[order]
        return found

    @classmethod
    def from_matrix(cls, probabilities: np.ndarray) -> Self:
        rows, labels = np.nonzero(probabilities)
        sizes = np.bincount(rows, minlength=len(probabilities))
        return cls.from_entries(sizes, labels, probabilities[rows, labels], probabilities.shape[1])

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray, num_classes: int) -> Self:
        sizes, entries = unpack_lists(column)
        labels, values = (np.asarray(pc.struct_field(entries, name)) for name in ("label", "belief"))
        return cls.from_entries(sizes, labels, values, num_classes)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def best(self) -> np.ndarray:
        return self.labels[:, 0]

    @property
    def log_odds(self) -> np.ndarray:
        """Of each row's best class against its others. It tells apart beliefs that all round to 1."""
        others = np.maximum(self.values[:, 1:].sum(axis=1, dtype=float), np.finfo(np.float32).tiny)
        return np.log(self.values[:, 0] / others)

    def of(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The belief in each (row, label) pair."""
        found = np.zeros(len(rows), dtype=np.float32)
        for nth_labels, nth_values in zip(self.labels.T, self.values.T, strict=True):
            found += nth_values[rows] * (nth_labels[rows] == labels)
        return found

    def to_matrix(self, within: CandidateSets | None = None) -> np.ndarray:
        """Rows × classes. The classes that are not listed, or those of them `within` the row's set, share the rest."""
        matrix = np.ones((len(self), self.num_classes), np.float32) if within is None else within.to_mask().astype("f")
        rows, places = np.nonzero(self.values)
        matrix[rows, self.labels[rows, places]] = 0
        rest = 1 - self.values.sum(axis=1)
        matrix *= (np.where(rest > 1e-6, rest, 0) / np.maximum(matrix.sum(axis=1), 1))[:, None]
        matrix[rows, self.labels[rows, places]] = self.values[rows, places]
        return matrix

    def to_arrow(self) -> pa.ListArray:
        is_held = self.values > 0
        entries = pa.StructArray.from_arrays([self.labels[is_held], self.values[is_held]], ["label", "belief"])
        return pa.ListArray.from_arrays(pa.array(np.append(0, np.cumsum(is_held.sum(axis=1))), pa.int32()), entries)
