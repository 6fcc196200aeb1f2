"""Labels that are read a whole column at once: names, lists, texts such as `cat|dog`, or a column per class."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_list_type, is_text
from hf_clsp.core.candidates import CandidateSets, row_of_each, unpack_lists
from hf_clsp.core.errors import InputError, cell, listing
from hf_clsp.core.names import is_placeholder, tidy, without_zero_decimal
from hf_clsp.core.numbers import as_numbers, decimal_mark
from hf_clsp.core.vectors import read_numbers, read_vectors
from hf_clsp.dataset.tables import arrow_column, class_names
from hf_clsp.sources.labels import Labels, can_spell_classes, read_single_labels, spell
from hf_clsp.sources.ways.text import split_sets
from hf_clsp.sources.ways.way import Context, Role, Way

YES = ("1", "x", "y", "yes", "true", "✓", "✔", "✅", "ja", "oui", "wahr", "vrai", "verdadero")
NO = ("0", "", "-", "n", "no", "false", "nein", "non", "falsch", "faux", "falso")
# The voter of scores whose columns do not name one.
MODEL = "model"


@dataclass(frozen=True)
class SetColumn(Way):
    """Bare sets, which may also be masks with a place per class."""

    def read(self, dataset: Dataset, context: Context) -> Labels:
        name, split, classes = self.columns[0], context.split, context.classes
        column, declared = arrow_column(dataset, name), class_names(dataset, name)
        if is_text(column.type):
            known = classes or context.true_names
            column = split_sets(
                column, name, split, known=known, is_complete=bool(classes), separator=context.separator
            )
        sizes, values = _unpack(column, name)
        rows, is_list = row_of_each(sizes), is_list_type(column.type)
        if is_list and declared is None and (ticks := _as_mask(sizes, values, name, classes)) is not None:
            ticked = np.flatnonzero(ticks)
            places = classes or [str(place) for place in range(sizes.max())]
            return spell(pa.array(ticked % sizes.max()), rows[ticked], name, split, (), places)
        return replace(spell(values, rows, name, split, classes or (), declared), may_be_unknown=not is_list)


@dataclass(frozen=True)
class VoteColumn(Way):
    """One voter's answers, or with `holds_all` the votes of several. A second column says who gave each answer."""

    # None where a row says who voted, or nobody does.
    voter: str | None = None
    holds_all: bool = False
    separator: str | None = None

    def read(self, dataset: Dataset, context: Context) -> Labels:
        name, split, classes = self.columns[0], context.split, context.classes or ()
        column = arrow_column(dataset, name)
        if is_text(column.type):
            column = split_sets(
                column,
                name,
                split,
                known=classes or context.true_names,
                is_complete=bool(classes),
                separator=context.separator or self.separator,
                is_one_answer=not self.holds_all,
            )
        sizes, values = _unpack(column, name)
        labels = spell(values, row_of_each(sizes), name, split, classes, class_names(dataset, name), are_votes=True)
        if len(self.columns) > 1:
            return labels.by_each(arrow_column(dataset, self.columns[1]), labels.rows)
        return labels.by_one(self.voter) if self.voter else labels


@dataclass(frozen=True)
class ScoredColumn(Way):
    """One label, beside a column of its scores. A label without a score is a plain vote."""

    voter: str | None = None

    def read(self, dataset: Dataset, context: Context) -> Labels:
        labels = read_single_labels(dataset, self.columns[0], context.split, context.classes or ())
        column = arrow_column(dataset, self.columns[1])
        is_blank = column.is_null(nan_is_null=True)
        filled = pc.if_else(is_blank, pa.scalar("0").cast(column.type), column)
        scores = read_numbers(filled, self.columns[1], context.split, context.decimal)
        labels = replace(labels, are_votes=True, scores=np.where(np.asarray(is_blank), np.nan, scores)[labels.rows])
        return labels.by_one(self.voter) if self.voter else labels


def _unpack(column: pa.ChunkedArray, name: str) -> tuple[np.ndarray, pa.ChunkedArray]:
    """How many labels each row has, and all of them end to end."""
    if column.null_count == len(column):
        return np.zeros(len(column), dtype=np.int64), pa.chunked_array([], pa.int64())
    if can_spell_classes(column.type):
        return np.ones(len(column), dtype=np.int64), column
    if not is_list_type(column.type) or not can_spell_classes(column.type.value_type):
        raise InputError(
            f"Column {name!r} has type {column.type}, but a candidate set is a list of class names or numbers. "
            "If it holds votes, give --votes; if it holds a model's scores, name it with --scores-column."
        )
    return unpack_lists(column)


def _as_mask(sizes: np.ndarray, values: pa.ChunkedArray, name: str, classes: list[str] | None) -> np.ndarray | None:
    """The values, if the lists are one yes or no per class. Read as class numbers, those would be silently wrong."""
    widths = np.unique(sizes[sizes > 0]).tolist()
    if pa.types.is_boolean(values.type):
        if len(widths) == 1 and (classes is None or len(classes) == widths[0]):
            return np.asarray(values.fill_null(False))
        raise InputError(
            f"Column {name!r} holds lists of {listing(widths)} booleans, but a mask has one per class. "
            "Make every list as long as the list of classes."
        )
    if len(widths) != 1 or widths[0] < 2 or not set(pc.unique(values).to_pylist()) <= {0, 1, "0", "1", "0.0", "1.0"}:
        return None
    ticks = np.asarray(values.cast(pa.float64())) == 1
    if classes is not None and len(classes) == widths[0] > 2:
        return ticks
    # Three votes on two classes are no mask, and nor are pairs that are all [0, 1].
    if (classes is not None and len(classes) != widths[0]) or (
        widths[0] == 2 and (ticks.reshape(-1, 2) == [0, 1]).all()
    ):
        return None
    raise InputError(
        f"Column {name!r} holds lists of {widths[0]} zeros and ones, which could be masks or class numbers. "
        "List the classes with --classes; with two classes, write masks as lists of booleans."
    )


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
