"""CSV and TSV files, whichever character stands between their columns."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.errors import InputError, listing, option
from hf_clsp.runtime.messages import logger
from hf_clsp.runtime.progress import progress
from hf_clsp.sources.formats.grid import (
    ROWS_TO_SAMPLE,
    Row,
    count_filled,
    find_header,
    text_table,
    with_numbers,
    without_empty_rows,
)
from hf_clsp.sources.formats.text import read_text
from hf_clsp.sources.options import FormatOptions, delimiter_character
from hf_clsp.sources.spreadsheets import as_it_was

MOST_CHARACTERS_IN_A_CELL = 10_000_000
_DELIMITERS = (",", ";", "\t", "|")
# Splitting at a character that no table holds reads one column.
_ONE_COLUMN = "\x1f"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class _BrokenQuote(InputError):
    pass


def read_delimited(path: Path, options: FormatOptions) -> pa.Table:
    text = read_text(path, options.encoding)
    # A table copied from a chat or a README comes inside a code fence.
    text = re.sub(r"\A```\w*|(?<=\n)```\s*\Z", "", text) if text.startswith("```") else text
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS_IN_A_CELL))
    delimiter = delimiter_character(options.delimiter) or _find_delimiter(text, path, options)
    quoting = csv.QUOTE_NONE if delimiter == "\t" and _quotes_are_text(text, path) else csv.QUOTE_MINIMAL
    skip_spaces = _has_spaces_after(delimiter, text, path, options)
    with progress(f"Reading {path.name}", len(text), unit="characters") as bar:
        rows = _rows(_lines(text, bar.update), delimiter, quoting, path, skip_spaces=skip_spaces)
        suspects: list[Row] = []
        rows = _noting_joined_rows(rows, delimiter, suspects) if '"' in text else rows
        table = text_table(rows, options, f"line {{}} of {path.name}")
    _check_joined_rows(suspects, table, delimiter, path, is_spaced=skip_spaces)
    return with_numbers(pa.table(list(map(_as_written, table.columns)), list(map(as_it_was, table.column_names))))


def _as_written(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the apostrophes that keep a spreadsheet from running a cell as a formula."""
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    chunks = ([text and as_it_was(text) for text in chunk.to_pylist()] for chunk in column.chunks)
    return pa.chunked_array(list(chunks), column.type)


def _has_spaces_after(delimiter: str, text: str, path: Path, options: FormatOptions) -> bool:
    """Whether the file is typed as `a, b`. In any other, a space at the start of a cell belongs to the cell."""
    if delimiter == " " or re.search(rf'{re.escape(delimiter)} +"(?!["{re.escape(delimiter)}\r\n])', text):
        return True
    sample = _sample(text, delimiter, path, skip_spaces=False)
    return bool(sample) and any(cell.startswith(" ") for cell in find_header(sample, options).cells[1:])


def _quotes_are_text(text: str, path: Path) -> bool:
    """Many tab-separated files quote nothing. Read as quoted, they break, or several rows end up in one cell."""
    if len({line.count("\t") for line in _lines(text) if '"' in line}) != 1:
        return False
    try:
        return any(_holds_whole_rows(cells, "\t") for _, cells in _rows(_lines(text), "\t", csv.QUOTE_MINIMAL, path))
    except _BrokenQuote:
        return True


def _holds_whole_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a row spans several lines, each of which has as many cells as the row."""
    if "\n" not in (joined := delimiter.join(cells)) and "\r" not in joined:
        return False
    widths = [line.count(delimiter) + 1 for line in _lines(joined) if line.strip()]
    return len(cells) > 1 and len(widths) > 1 and set(widths) == {len(cells)}


def _noting_joined_rows(rows: Iterator[Row], delimiter: str, suspects: list[Row]) -> Iterator[Row]:
    for number, cells in rows:
        yield number, cells
        # A text that only ends with a line break has swallowed no row.
        if _holds_whole_rows(cells, delimiter) and _holds_whole_rows([cell.rstrip() for cell in cells], delimiter):
            suspects.append((number, cells))


def _check_joined_rows(suspects: list[Row], table: pa.Table, delimiter: str, path: Path, *, is_spaced: bool) -> None:
    """Two stray quotation marks make one cell of all the rows between them."""
    values = cache(lambda place: {text.strip() for text in pc.unique(table[place]).drop_null().to_pylist()})
    doubtful = []
    for number, cells in suspects:
        quoted = next(place for place, cell in enumerate(cells) if "\n" in cell or "\r" in cell)
        lines = [line.split(delimiter) for line in _lines(delimiter.join(cells)) if line.strip()]
        # The cells of other columns that the quoted one would have swallowed.
        inside = [
            (place, text)
            for row, line in enumerate(lines)
            for place, text in enumerate(line[: table.num_columns - 1])
            if (place < quoted and row > 0) or (place > quoted and row < len(lines) - 1)
        ]
        if any(text.strip() in values(place) for place, text in inside):
            raise InputError(
                f"A quoted cell in line {number} of {path.name} goes on over lines that look like rows, which would be "
                "lost. Remove the quotation mark that starts the cell. If it is one cell, save the table as .xlsx."
            )
        # In a sentence, a space follows the comma.
        doubtful += [number] * (is_spaced or not any(text.startswith(" ") for line in lines for text in line))
    if doubtful:
        logger.warning(
            f"A quoted cell in line {doubtful[0]} of {path.name} goes on over lines that look like rows. They are read "
            "as one cell. If they are rows, remove the quotation mark that starts the cell."
        )


def _find_delimiter(text: str, path: Path, options: FormatOptions) -> str:
    """The one that gives a header with names we know, and failing that, rows of the header's width.

    Counting characters is no use, since the same ones also stand between a set's labels.
    """
    scores = {}
    for delimiter in (*_DELIMITERS, _ONE_COLUMN):
        if not (sample := _sample(text, delimiter, path, skip_spaces=True)):
            continue
        header = find_header(sample, options)
        width, body = count_filled(header.cells), sample[header.position + 1 :]
        if width > 1 or delimiter == _ONE_COLUMN:
            fitting = sum(len(cells) == len(header.cells) for _, cells in body) / max(len(body), 1)
            # Some programs, such as MTurk, leave out a row's last cells if they are empty.
            short = sum(1 < len(cells) < len(header.cells) for _, cells in body) / max(len(body), 1)
            scores[delimiter] = (
                header.known,
                width > 1 and fitting + short * (not header.position) > 0.5,
                -header.position * (width > 1),
                fitting,
                width,
            )
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"In {path}, each of {listing(best)} could separate the columns. Choose one with {option('delimiter')}."
        )
    return best[0] if best else _DELIMITERS[0]


def _sample(text: str, delimiter: str, path: Path, *, skip_spaces: bool) -> list[Row]:
    sample: list[Row] = []
    with suppress(_BrokenQuote):
        rows = _rows(_lines(text), delimiter, csv.QUOTE_MINIMAL, path, skip_spaces=skip_spaces, strict=False)
        sample.extend(itertools.islice(without_empty_rows(rows), ROWS_TO_SAMPLE))
    return sample


def _lines(text: str, count: Callable[[int], object] = int) -> Iterator[str]:
    for match in _LINE.finditer(text):
        count(len(match[0]))
        yield match[0]


def _rows(
    lines: Iterator[str], delimiter: str, quoting: Any, path: Path, *, skip_spaces: bool = True, strict: bool = True
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=skip_spaces, strict=strict)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise _BrokenQuote(
            f"Cannot read line {start} of {path} ({error}). A quotation mark is unmatched there, or the file is cut "
            'short. Inside a quoted cell, write a quotation mark twice: "".'
        ) from error
