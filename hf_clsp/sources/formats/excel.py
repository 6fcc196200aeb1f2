"""Excel and OpenDocument workbooks."""

import itertools
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError

import pyarrow as pa
from defusedxml import DefusedXmlException, ElementTree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hf_clsp.core.columns import TRAIN, plain_name
from hf_clsp.core.errors import InputError, cause, listing
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.files import splits_among
from hf_clsp.sources.formats.archives import decompressed
from hf_clsp.sources.formats.grid import (
    ROWS_TO_SAMPLE,
    Row,
    count_filled,
    find_header,
    sheet_text,
    text_table,
    with_numbers,
    without_empty_rows,
)
from hf_clsp.sources.formats.text import MOST_TEXT_BYTES
from hf_clsp.sources.options import FormatOptions

MOST_CELLS = 100_000_000
# calamine keeps the whole rectangle around a sheet's values in memory. Above this size, a tenth of it must be in use.
_FREE_CELLS = 2_000_000
_XLSX_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!\s*</)')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

# The first and the last cell, each as a row and a column counted from 0.
Merge = tuple[tuple[int, int], tuple[int, int]]


@dataclass
class _Sheet:
    # The rows and columns that hold a value, counted from 0.
    rows: set[int] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)
    merges: list[Merge] = field(default_factory=list)


def _check_layout(file: Path, path: Path) -> dict[str, list[Merge]]:
    """Refuse a workbook too large for memory, and return an .ods file's merged cells. calamine does neither."""
    if not zipfile.is_zipfile(file):
        return {}
    with zipfile.ZipFile(file) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MOST_TEXT_BYTES:
            raise InputError(
                f"{path} unpacks to {size:,} bytes, and the limit is {MOST_TEXT_BYTES:,}. Save it as Parquet."
            )
        sheets: dict[str, _Sheet] = {}
        for name in archive.namelist():
            if name == "content.xml":
                with archive.open(name) as content:
                    sheets |= dict(_ods_sheets(content, path))
            elif re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                _check_reach(_xlsx_sheet(archive.read(name)), path)
    return {name: sheet.merges for name, sheet in sheets.items()}


def _check_reach(sheet: _Sheet, path: Path) -> None:
    if not sheet.rows:
        return
    last_row, last_column = max(sheet.rows), max(sheet.columns)
    cells = (last_row - min(sheet.rows) + 1) * (last_column - min(sheet.columns) + 1)
    if cells > min(MOST_CELLS, max(_FREE_CELLS, 10 * len(sheet.rows) * len(sheet.columns))):
        raise _too_far(last_row, last_column, path)


def _too_far(row: int, column: int, path: Path) -> InputError:
    return InputError(
        f"A sheet of {path} has values as far as row {row + 1} and column {_letters(column)}, which is too large an "
        "area to read. Delete the values that lie far outside the table, or save the table as CSV."
    )


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _xlsx_sheet(xml: bytes) -> _Sheet:
    """The size that a sheet states is no use, since it also counts cells that are only formatted."""
    rows, columns = set(), set()
    for match in _XLSX_CELL_WITH_VALUE.finditer(xml):
        columns.add(match[1])
        rows.add(int(match[2]) - 1)
    numbers = {sum((letter - 64) * 26**power for power, letter in enumerate(name[::-1])) - 1 for name in columns}
    return _Sheet(rows, numbers)


def _ods_sheets(content: IO[bytes], path: Path) -> Iterator[tuple[str, _Sheet]]:
    sheet, row = _Sheet(), 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            next_row, column = row + _count(element, "rows-repeated"), 0
            for cell in element:
                next_column = column + _count(cell, "columns-repeated")
                if _VALUE_TYPE in cell.attrib:
                    if next_row * next_column > MOST_CELLS:
                        raise _too_far(next_row - 1, next_column - 1, path)
                    sheet.rows.update(range(row, next_row))
                    sheet.columns.update(range(column, next_column))
                    if (height := _count(cell, "rows-spanned")) > 1:
                        sheet.merges.append(((row, column), (row + height - 1, column)))
                column = next_column
            row = next_row
            element.clear()
        elif element.tag == f"{_TABLE}table":
            _check_reach(sheet, path)
            yield element.get(f"{_TABLE}name", ""), sheet
            sheet, row = _Sheet(), 0


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def read_workbook(path: Path, options: FormatOptions, sheet_name: str | None) -> dict[str | None, pa.Table]:
    """The sheet with the data, under None; or, where sheets are called `train` and so on, each under its split."""
    try:
        merges = _check_layout(file := decompressed(path), path)
        with CalamineWorkbook.from_path(file) as workbook:
            names = workbook.sheet_names
            if sheet_name is not None and sheet_name not in names:
                raise InputError(f"{path} has no sheet {sheet_name!r}. Give --source-config one of {listing(names)}.")
            chosen = {None: sheet_name} if sheet_name is not None else _sheets_with_data(workbook, path, options)
            tables = {}
            for split, name in chosen.items():
                rows = _rows(workbook.get_sheet_by_name(name), merges.get(name, []))
                table = text_table(rows, options, f"row {{}} of sheet {name!r} in {path.name}")
                tables[split] = with_numbers(table, from_sheet=True)
            return tables
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, DefusedXmlException) as error:
        raise InputError(
            f"Cannot read {path}: it is cut short, has a password or is not a workbook ({cause(error)}). Save it again."
        ) from error


def _sheets_with_data(workbook: CalamineWorkbook, path: Path, options: FormatOptions) -> dict[str | None, str]:
    """Notes and legends are told from data by their headers."""
    names, scores = workbook.sheet_names, {}
    for name in names if len(names) > 1 else ():
        rows = without_empty_rows(_rows(workbook.get_sheet_by_name(name), []))
        if len(sample := list(itertools.islice(rows, ROWS_TO_SAMPLE))) > 1:
            header = find_header(sample, options)
            has_sets = bool(options.set_names & set(map(plain_name, header.cells)))
            scores[name] = (has_sets, count_filled(header.cells) > 1, header.known > 0)
    best = [name for name, score in scores.items() if score == max(scores.values())]
    splits = splits_among(names, path)
    chosen: dict[str | None, str] = {None: best[0] if best else names[0]}
    if splits.get(TRAIN) in best:
        chosen = dict(splits.items())
    elif len(best) > 1:
        raise InputError(f"In {path}, the sheets {listing(best)} could each be the data. Choose with --source-config.")
    if unread := [name for name in scores if name not in chosen.values()]:
        logger.warning(
            f"The rows of {path.name} are read from {listing(chosen.values())}. Sheets not read: {listing(unread)}. "
            "--source-config chooses a sheet."
        )
    return chosen


def _rows(sheet: CalamineSheet, merges: list[Merge]) -> Iterator[Row]:
    """Cells as the text that a CSV file would hold, so that both are read alike."""
    if not sheet.height:
        return
    # A cell that is merged downwards, as an item's often is over its votes, stands for each of its rows.
    first_column, merged_down = (sheet.start or (0, 0))[1], defaultdict(list)
    for (top, left), (bottom, _) in merges or sheet.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom, sheet.total_height) + 1) if left >= first_column else ():
            merged_down[row].append(left - first_column)
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = list(map(sheet_text, values))
        # A row that holds nothing but the lower part of merged cells is still empty.
        for place in merged_down.get(row, ()) if any(cells) else ():
            cells[place : place + 1] = above[place : place + 1]
        above = cells if any(cells) else above
        yield row + 1, cells
