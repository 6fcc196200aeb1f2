"""Each row's likeliest classes, which is what a resolved dataset keeps of its probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.candidates import row_of_each, unpack_lists
from hf_clsp.core.vectors import chunks

MOST_BELIEFS = 10
_CELLS_PER_CHUNK = 1 << 21


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Two matrices with a row's likeliest class first. Places with a belief of 0 are padding.

    A row's beliefs sum to at most 1. They rank the classes, and are not calibrated.
    """

    labels: np.ndarray
    values: np.ndarray
    num_classes: int

    @classmethod
    def from_matrix(cls, probabilities: np.ndarray) -> Self:
        """From rows × classes probabilities. Of equal ones, the earlier class comes first."""
        num_rows, num_classes = probabilities.shape
        labels = np.empty((num_rows, min(num_classes, MOST_BELIEFS)), dtype=np.int64)
        for rows in chunks(num_rows, _CELLS_PER_CHUNK // num_classes):
            labels[rows] = np.argsort(-probabilities[rows], axis=1, kind="stable")[:, :MOST_BELIEFS]
        return cls(labels, np.take_along_axis(probabilities, labels, axis=1).astype(np.float32), num_classes)

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray, num_classes: int) -> Self:
        sizes, entries = unpack_lists(column)
        rows = row_of_each(sizes)
        places = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows]
        shape = len(sizes), max(int(sizes.max(initial=0)), 1)
        labels, values = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.float32)
        labels[rows, places] = np.asarray(pc.struct_field(entries, "label"))
        values[rows, places] = np.asarray(pc.struct_field(entries, "belief"))
        return cls(labels, values, num_classes)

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

    def to_arrow(self) -> pa.ListArray:
        is_held = self.values > 0
        entries = pa.StructArray.from_arrays([self.labels[is_held], self.values[is_held]], ["label", "belief"])
        return pa.ListArray.from_arrays(pa.array(np.append(0, np.cumsum(is_held.sum(axis=1))), pa.int32()), entries)
