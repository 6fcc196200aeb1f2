"""What calamine does not tell about a workbook: how far its sheets reach, and the merged cells of an .ods file."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from hf_clsp.core.errors import InputError
from hf_clsp.sources.formats.text import MOST_TEXT_BYTES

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


def check_layout(file: Path, path: Path) -> dict[str, list[Merge]]:
    """Refuse a workbook that would not fit in memory. For an .ods file, return each sheet's merged cells."""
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
