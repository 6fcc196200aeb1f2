"""Find a dataset's texts, and read them."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import FILE_NAME, SPLIT, TEXT_NAMES, first_column, require_column
from hf_clsp.core.errors import InputError, cell, listing, option
from hf_clsp.dataset.label_copies import LabelCopies
from hf_clsp.dataset.tables import arrow_column, column_type, holds_numbers, is_id_column

_FEWEST_WORDS = 3


def find_text_column(dataset: Dataset, named: str | None, spell_labels: Collection[str], *, eager: bool) -> str | None:
    """The column that the user named, or one called `text` or the like, or the only one that is full of prose.

    When `eager`, because there are no other features, short or repeated texts will do too.
    """
    if named is not None:
        name = require_column(named, dataset.column_names, "text_column")
        if not is_text(column_type(dataset, name)) or name in spell_labels:
            raise InputError(f"Column {name!r} holds labels or no text, so it cannot be embedded. Name another.")
        return name
    if len(found := text_columns(dataset, spell_labels, eager=eager)) > 1:
        raise InputError(f"Columns {listing(found)} all hold text. Choose one with {option('text_column')}.")
    return found[0] if found else None


def text_columns(dataset: Dataset, spell_labels: Collection[str], *, eager: bool) -> list[str]:
    """The columns that could be the text."""
    columns = [
        name
        for name in dataset.column_names
        if is_text(column_type(dataset, name))
        and name not in (*spell_labels, SPLIT, FILE_NAME)
        and not is_id_column(dataset, name)
    ]
    if (usual := first_column(TEXT_NAMES, columns)) and (eager or _varies(_sample(dataset, usual))):
        return [usual]
    copies, words = LabelCopies(dataset), {}
    for name in columns:
        sample = _sample(dataset, name)
        may_be_data = _varies(sample) and (eager or not _are_stock_remarks(sample))
        if may_be_data and not holds_numbers(dataset, name) and name not in copies:
            words[name] = _usual_words(sample)
    found = [name for name, count in words.items() if count >= _FEWEST_WORDS]
    return found or [name for name, count in words.items() if eager and count > 1]


def text_contents(texts: pa.ChunkedArray, column: str, split: str, first_row: int) -> Iterator[tuple[str, bytes]]:
    """Each text as bytes, with its place for error messages."""
    for row, text in enumerate(texts.to_pylist(), first_row):
        if not text or text.isspace():
            raise InputError(f"{cell(column, split, row)} has no text. Fill it in or drop the row.")
        yield cell(column, split, row), text.encode()


def _sample(dataset: Dataset, name: str) -> pa.ChunkedArray:
    """Rows from all over the column, which may be sorted."""
    return arrow_column(dataset, name).take(np.arange(0, len(dataset), len(dataset) // 1000 + 1))


def _varies(sample: pa.ChunkedArray) -> bool:
    """Whether most rows have a text, and not all the same one."""
    filled = sample.filter(pc.not_equal(pc.utf8_trim_whitespace(sample), ""))
    return len(sample) == 1 or (2 * len(filled) >= len(sample) and len(pc.unique(filled)) > 1)


def _are_stock_remarks(sample: pa.ChunkedArray) -> bool:
    """A few sentences that come again and again, perhaps with a running number or a date in them."""
    return len(pc.unique(pc.replace_substring_regex(sample, r"\d+", ""))) <= len(sample) / 5


def _usual_words(sample: pa.ChunkedArray) -> float:
    return float(np.median(np.asarray(pc.list_value_length(pc.utf8_split_whitespace(sample)).fill_null(0))))
