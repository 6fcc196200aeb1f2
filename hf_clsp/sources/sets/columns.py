"""What the readers of sets share."""

import re

from datasets import Dataset

from hf_clsp.core.columns import (
    CANDIDATES,
    LABEL_NAMES,
    ORIGINAL_CANDIDATES,
    SOURCE_ROW,
    SPLIT,
    find_column,
    first_column,
    is_id_name,
)
from hf_clsp.core.errors import InputError, listing
from hf_clsp.core.names import fold, is_placeholder, tidy
from hf_clsp.plumbing.tables import arrow_column, class_names, column_type, set_aside, with_columns, without_columns
from hf_clsp.sources.labels import can_spell_classes
from hf_clsp.sources.options import SourceOptions
from hf_clsp.sources.source import PLACE


def truth_column(dataset: Dataset, options: SourceOptions) -> str | None:
    return (
        find_column(options.label_column, dataset.column_names)
        if options.label_column
        else first_column(LABEL_NAMES, dataset.column_names)
    )


def true_names(dataset: Dataset, options: SourceOptions) -> list[str]:
    """The classes that occur as true labels."""
    if (column := truth_column(dataset, options)) is None or not can_spell_classes(column_type(dataset, column)):
        return []
    values = class_names(dataset, column) or [
        tidy(str(value)) for value in arrow_column(dataset, column).drop_null().unique().to_pylist()
    ]
    return [name for name in values if not is_placeholder(name) and name != "-1"]


def open_columns(dataset: Dataset, options: SourceOptions) -> list[str]:
    """The columns that are not already known to be something else."""
    taken = (PLACE, SOURCE_ROW, find_column(SPLIT, dataset.column_names), truth_column(dataset, options))
    return [name for name in dataset.column_names if name not in taken and not is_id_name(name)]


def classes_of_columns(columns: list[str]) -> dict[str, str]:
    """Each column's class: its name, less a start that all share, as in `is_cat` and `is_dog`."""
    prefix = re.match(r"[^_.: -]*[_.: -]*", columns[0])
    is_shared = prefix and len(columns) > 1 and all(c.startswith(prefix[0]) and c != prefix[0] for c in columns)
    start = prefix.end() if prefix and is_shared and not prefix[0].isalnum() else 0
    return {column: tidy(column[start:]) for column in columns}


def columns_of_classes(classes: list[str], columns: list[str]) -> dict[str, str] | None:
    """Each class's column, in the classes' order, if every class has one: called as it is, or so after a prefix."""
    prefixes = dict.fromkeys(
        fold(column).removesuffix(fold(classes[0])) for column in columns if fold(column).endswith(fold(classes[0]))
    )
    column_of = {fold(column): column for column in columns}
    for prefix in sorted(prefixes, key=len):
        if all(prefix + fold(name) in column_of for name in classes):
            return {column_of[prefix + fold(name)]: name for name in classes}
    return None


def find_all(columns: list[str], dataset: Dataset, split: str) -> list[str] | None:
    """These columns in a split. A held-out split may have none of them, but not just some."""
    found = [find_column(column, dataset.column_names) for column in columns]
    if any(found) and not all(found):
        raise InputError(
            f"Split {split!r} has no column {columns[found.index(None)]!r}, but others of {listing(columns)}."
        )
    return [name for name in found if name] or None


def with_sets(dataset: Dataset, sets: Dataset) -> Dataset:
    """`dataset` with a new `candidates` column. Sets that hf_clsp wrote give way, and anything else is kept."""
    if ORIGINAL_CANDIDATES not in dataset.column_names and (old := find_column(CANDIDATES, dataset.column_names)):
        dataset = set_aside(dataset, old)
    return with_columns(without_columns(dataset, ORIGINAL_CANDIDATES), sets)
