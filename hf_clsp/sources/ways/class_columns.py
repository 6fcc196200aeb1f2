"""A tick, a count or a score for every class: in a column each, or as one list in the classes' order."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.errors import InputError, cell
from hf_clsp.core.names import is_placeholder, tidy, without_zero_decimal
from hf_clsp.core.numbers import as_numbers, decimal_mark
from hf_clsp.core.vectors import read_numbers, read_vectors
from hf_clsp.plumbing.tables import arrow_column
from hf_clsp.sources.labels import Labels
from hf_clsp.sources.ways.way import Context, Role, Way

YES = ("1", "x", "y", "yes", "true", "✓", "✔", "✅", "ja", "oui", "wahr", "vrai", "verdadero")
NO = ("0", "", "-", "n", "no", "false", "nein", "non", "falsch", "faux", "falso")
# The voter of scores whose columns do not name one.
MODEL = "model"


@dataclass(frozen=True)
class ClassColumns(Way):
    """Ticks are a set where the role is `TICKS`, and one voter's answer where it is `VOTES`."""

    classes: tuple[str, ...]

    def read(self, dataset: Dataset, context: Context) -> Labels:
        columns = {name: arrow_column(dataset, name) for name in self.columns}
        if self.role == Role.SCORES:
            mark = decimal_mark(list(columns.values()), context.decimal)
            parts = [read_numbers(column, name, context.split, mark) for name, column in columns.items()]
        else:
            read = _counts if self.role == Role.COUNTS else _ticks
            parts = [read(column, name, context.split) for name, column in columns.items()]
        return _labels(np.stack(parts, axis=1), self, list(self.classes), MODEL, context)


@dataclass(frozen=True)
class ClassLists(Way):
    def read(self, dataset: Dataset, context: Context) -> Labels:
        name = self.columns[0]
        matrix = read_vectors(arrow_column(dataset, name), name, context.split, np.float64)
        classes = context.classes or [str(number) for number in range(matrix.shape[1])]
        if len(classes) != matrix.shape[1]:
            kind = "scores" if self.role == Role.SCORES else "counts"
            raise InputError(
                f"Column {name!r} has {matrix.shape[1]} {kind} a row, but there are {len(classes)} classes."
            )
        return _labels(matrix, self, classes, name, context)


def tick_words(values: pa.Array) -> list[str]:
    texts = ["" if value is None or value != value else tidy(str(value)) for value in values.to_pylist()]
    return ["" if is_placeholder(text) else without_zero_decimal(text).lower() for text in texts]


def _labels(matrix: np.ndarray, way: Way, classes: list[str], model: str, context: Context) -> Labels:
    # Scores are cut at once, since a list of all of them would take several times the matrix's memory.
    kept = context.cut.of_matrix(matrix) if way.role == Role.SCORES else CandidateSets.from_mask(matrix > 0)
    used, codes = np.unique(kept.values, return_inverse=True)
    labels = Labels(way.columns[0], context.split, kept.rows, codes, used.tolist(), classes)
    if way.role in (Role.SCORES, Role.COUNTS):
        labels = replace(labels, scores=matrix[kept.rows, kept.values])
    return labels.by_one(model) if way.role == Role.SCORES else labels


def _ticks(column: pa.ChunkedArray, name: str, split: str) -> np.ndarray:
    words, positions = _words(column)
    if (odd := np.flatnonzero(~np.isin(words, (*YES, *NO))[positions])).size:
        raise InputError(
            f"{cell(name, split, odd[0])} holds {column[odd[0]].as_py()!r}, but a class column holds 1 or 0. Correct "
            "that value. For counts of votes give --votes, and for a model's scores give --top-k or --threshold."
        )
    return np.isin(words, YES)[positions]


def _counts(column: pa.ChunkedArray, name: str, split: str) -> np.ndarray:
    words, positions = _words(column)
    numbers = np.asarray(as_numbers(pa.chunked_array([np.where(np.isin(words, NO), "0", words)])).fill_null(-1))
    counts = np.where(np.isfinite(numbers), numbers, -1)[positions]
    if (odd := np.flatnonzero((counts < 0) | (counts % 1 > 0))).size:
        raise InputError(
            f"{cell(name, split, odd[0])} holds {column[odd[0]].as_py()!r}, but a count of votes is a whole number "
            "of 0 or more. Correct that value. For a model's scores, give --top-k or --threshold."
        )
    return counts


def _words(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    distinct = pc.unique(column)
    return np.array(tick_words(distinct)), np.asarray(pc.index_in(column, distinct).fill_null(0))
