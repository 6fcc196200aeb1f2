"""Sets given as one column per class, ticked with 1, x, yes or true."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.candidates import CandidateSets
from hf_clsp.core.columns import CANDIDATES
from hf_clsp.core.errors import InputError, cell, listing, option
from hf_clsp.core.names import fold, is_class_number, tidy
from hf_clsp.plumbing.tables import Splits, arrow_column, class_names, column_type, is_number, sets_column
from hf_clsp.sources.labels import can_spell_classes
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.sets.columns import (
    classes_of_columns,
    columns_of_classes,
    find_all,
    open_columns,
    true_names,
    with_sets,
)

_YES = ("1", "x", "y", "yes", "true", "✓")
_NO = ("0", "", "n", "no", "false")


def find_class_columns(dataset: Dataset, options: SourceOptions, classes: list[str] | None) -> dict[str, str] | None:
    """Each class column and its class. Other yes-or-no columns, which may be features, make that ambiguous."""
    columns = [name for name in open_columns(dataset, options) if can_spell_classes(column_type(dataset, name))]
    if classes:
        return columns_of_classes(classes, columns)
    binary = [name for name in columns if not class_names(dataset, name) and _looks_ticked(arrow_column(dataset, name))]
    truths = true_names(dataset, options)
    of_truths = columns_of_classes(truths, binary) if truths else None
    if len(binary) < 2 or (truths and not of_truths and not all(map(is_class_number, truths))):
        return None

    places = [dataset.column_names.index(name) for name in binary]
    is_one_block = places[-1] - places[0] == len(places) - 1
    has_features = any(is_number(column_type(dataset, name)) for name in columns if name not in binary)
    ends_are_classes = bool(of_truths and binary[0] in of_truths and binary[-1] in of_truths)
    if not (ends_are_classes or is_one_block) or (of_truths and has_features and not ends_are_classes):
        raise InputError(
            f"Each of the columns {listing(binary)} says yes or no, and could be a class or something else. "
            f"List the classes with {option('classes')}."
        )
    named = classes_of_columns(binary)
    return (
        {name: name for name in binary}
        if of_truths and {fold(name) for name in binary} >= set(map(fold, truths))
        else named
    )


def sets_from_class_columns(splits: Splits, class_of: dict[str, str]) -> Splits:
    def convert(split: str, dataset: Dataset) -> Dataset:
        if (columns := find_all(list(class_of), dataset, split)) is None:
            return dataset
        rows = [np.flatnonzero(_ticks(arrow_column(dataset, name), name, split)) for name in columns]
        classes = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        sets = CandidateSets.from_pairs(np.concatenate(rows), classes, len(dataset), len(rows))
        return with_sets(dataset, sets_column(CANDIDATES, sets, list(class_of.values())))

    return {split: convert(split, dataset) for split, dataset in splits.items()}


def _words(values: pa.Array) -> list[str]:
    return ["" if value is None or value != value else tidy(str(value)).lower() for value in values.to_pylist()]


def _looks_ticked(column: pa.ChunkedArray) -> bool:
    """A stray value in a long column is a typing mistake to report, not a sign that the column is no class."""
    counts = pc.value_counts(column)
    if len(counts) > 20 or column.null_count == len(column):
        return False
    valid = np.isin(_words(counts.field("values")), (*_YES, *_NO))
    return bool(np.asarray(counts.field("counts"))[~valid].sum() <= max(len(column) // 20, len(column) >= 6))


def _ticks(column: pa.ChunkedArray, name: str, split: str) -> np.ndarray:
    distinct = pc.unique(column)
    words, positions = np.array(_words(distinct)), np.asarray(pc.index_in(column, distinct).fill_null(0))
    if (odd := np.flatnonzero(~np.isin(words, (*_YES, *_NO))[positions])).size:
        raise InputError(
            f"{cell(name, split, odd[0])} holds {column[odd[0]].as_py()!r}, but a class column holds 1 or 0. Correct "
            "that value. For a model's scores, give --top-k or --threshold; for other classes, --classes."
        )
    return np.isin(words, _YES)[positions]
