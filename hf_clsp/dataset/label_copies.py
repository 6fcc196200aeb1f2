"""Find a column that repeats the labels under another name. As a feature it would give the answer away."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset
from scipy.sparse import csr_array

from hf_clsp.core.arrow_types import is_list_type
from hf_clsp.core.columns import (
    AUDIT_DRAWN,
    CANDIDATE_VOTES,
    CANDIDATES,
    CHECKED_LABEL,
    LABEL,
    ORIGINAL_CANDIDATES,
    RESOLVED_COLUMNS,
    UNKNOWN_LABEL,
    plain_name,
    unpruned_column,
)
from hf_clsp.dataset.provenance import label_columns
from hf_clsp.dataset.tables import Splits, arrow_column, class_names, column_type, read_sets

# A copy may differ in this share of the rows in which an unrelated column would.
_MOST_MISSES = 0.05
# An unrelated column passes with a chance of about e to the power of minus this.
_LEAST_EVIDENCE = 8
_FEWEST_ROWS, _ROWS_PER_CLASS = 2000, 20
_LABEL_COLUMNS = (
    LABEL,
    CANDIDATES,
    ORIGINAL_CANDIDATES,
    CANDIDATE_VOTES,
    CHECKED_LABEL,
    AUDIT_DRAWN,
    *RESOLVED_COLUMNS,
)


class LabelCopies:
    """A copy has one value for each class: the true label of the rows with that value, or in all their sets."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __contains__(self, name: str) -> bool:
        column = arrow_column(self._dataset, name)
        return not pa.types.is_nested(column.type) and any(
            _repeats(column.take(rows), labelling) for rows, labelling in self._samples
        )

    @cached_property
    def _samples(self) -> list[tuple[np.ndarray, csr_array]]:
        """For the true labels and for the sets: some rows that have any, and those rows × classes."""
        dataset, labellings = self._dataset, []
        if LABEL in dataset.column_names and not pa.types.is_nested(column_type(dataset, LABEL)):
            labellings.append(_value_matrix(arrow_column(dataset, LABEL)))
        name = unpruned_column(dataset.column_names, CANDIDATES)
        if name in dataset.column_names and is_list_type(column_type(dataset, name)) and class_names(dataset, name):
            sets = read_sets(dataset, name)
            entries = (np.ones(len(sets.values), np.int8), sets.values, sets.offsets)
            labellings.append(csr_array(entries, (len(sets), sets.num_classes)))
        samples = []
        for labelling in labellings:
            rows = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(labelling.indptr)))
            rows = rows[: max(_FEWEST_ROWS, _ROWS_PER_CLASS * labelling.shape[1])]
            samples.append((rows, labelling[rows].astype(float)))
        return samples


def _value_matrix(column: pa.ChunkedArray) -> csr_array:
    """Rows × distinct values, with a 1 for each row's value. A blank or -1 is none."""
    distinct = pc.unique(column).drop_null()
    distinct = distinct.filter(
        pa.array([value == value != UNKNOWN_LABEL for value in distinct.to_pylist()], pa.bool_())
    )
    positions = np.asarray(pc.index_in(column, distinct).fill_null(-1))
    rows = np.flatnonzero(positions >= 0)
    return csr_array((np.ones(len(rows)), (rows, positions[rows])), (len(column), len(distinct)))


def _repeats(column: pa.ChunkedArray, labelling: csr_array) -> bool:
    num_classes = labelling.shape[1]
    # One value may stand for "unknown".
    if len(pc.unique(column).drop_null()) > num_classes + 1 or (values := _value_matrix(column)).shape[1] < 2:
        return False
    together = (values.T @ labelling).tocsr()
    sizes, hits = values.sum(axis=0), together.max(axis=1).toarray().ravel()
    by_chance = together.sum(axis=0)[np.ravel(together.argmax(axis=1))] / sizes.sum()
    evidence = -hits @ np.log(by_chance) - len(sizes) * np.log(num_classes)
    return bool(evidence >= _LEAST_EVIDENCE and (sizes - hits).sum() <= _MOST_MISSES * sizes @ (1 - by_chance))


def columns_that_spell_labels(splits: Splits) -> set[str]:
    """Columns that say something of the labels, and so must never be features."""
    first = next(iter(splits.values()))
    classes = [
        name
        for column in (CANDIDATES, LABEL)
        if column in first.column_names
        for name in class_names(first, column) or ()
    ]
    # Numbers name the columns of a bare matrix as often as they name classes.
    class_columns = (
        [name for name in classes if not name.isdecimal()] if set(classes) <= set(first.column_names) else []
    )
    # A file that `export` wrote may have been edited, and a column that was in the way is renamed to `source_…`.
    ours = {plain_name(prefix + name) for name in _LABEL_COLUMNS for prefix in ("", "source_")}
    spelled = [name for name in first.column_names if plain_name(name) in ours]
    return {*_LABEL_COLUMNS, *spelled, *class_columns, *label_columns(splits)}
