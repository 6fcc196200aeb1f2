"""CSV, Excel and JSON Lines."""

import json
import re
from collections.abc import Iterator
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import xlsxwriter
from datasets import Dataset

from hf_clsp.core.columns import CANDIDATE_VOTES, RESOLVED_BELIEFS
from hf_clsp.core.errors import InputError
from hf_clsp.exporting.rows import plain_rows, readable_columns
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.spreadsheets import write_delimited

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
# Excel keeps 15 digits of a number.
_LARGEST_EXACT = 10**15


def write_json_lines(table: Dataset, path: Path) -> None:
    columns = readable_columns(table)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in plain_rows(table, columns):
            file.write(_as_json(dict(zip(columns, row, strict=True))) + "\n")


def write_csv(table: Dataset, path: Path, delimiter: str = ",") -> None:
    columns = _sheet_columns(table)
    if escaped := write_delimited(chain([columns], _sheet_rows(table, columns)), path, delimiter):
        logger.warning(
            f"A spreadsheet would run {escaped:,} of the cells as formulas, so they begin with an apostrophe (') in "
            f"{path.name}. hf-clsp reads them back without it, and a .xlsx or .jsonl file needs none."
        )


def write_excel(table: Dataset, path: Path) -> None:
    columns = _sheet_columns(table)
    if len(table) >= _EXCEL_ROWS or len(columns) > _EXCEL_COLUMNS:
        raise InputError(
            f"An Excel sheet holds at most {_EXCEL_ROWS - 1:,} rows and {_EXCEL_COLUMNS:,} columns, and the data has "
            f"{len(table):,} rows and {len(columns):,} columns. Export to .csv or .jsonl."
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as workbook:
        sheet = workbook.add_worksheet("data")
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 22)
        bold = workbook.add_format({"bold": True})
        day, moment = (workbook.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for place, name in enumerate(columns):
            sheet.write_string(0, place, name, bold)
        for number, row in enumerate(_sheet_rows(table, columns), 1):
            for place, value in enumerate(row):
                if isinstance(value, float) or (isinstance(value, int) and abs(value) < _LARGEST_EXACT):
                    sheet.write(number, place, value)
                elif _is_excel_date(value):
                    sheet.write_datetime(number, place, value, moment if isinstance(value, datetime) else day)
                # `write` would turn text into formulas and links.
                elif value is not None and sheet.write_string(number, place, str(value)):
                    raise InputError(
                        f"Column {columns[place]!r}, row {number - 1} is longer than an Excel cell's "
                        f"{_EXCEL_CHARACTERS:,} characters. Export to .csv or .jsonl."
                    )


def _is_excel_date(value: Any) -> bool:
    """Excel has no time zones, and counts the days of 1900 wrongly."""
    return isinstance(value, date) and value.year > 1900 and getattr(value, "tzinfo", None) is None


def _sheet_columns(table: Dataset) -> list[str]:
    """Ten beliefs in one cell help nobody who reads a spreadsheet."""
    return [name for name in readable_columns(table) if name != RESOLVED_BELIEFS]


def _sheet_rows(table: Dataset, columns: list[str]) -> Iterator[list[Any]]:
    writers = [_votes_cell if name == CANDIDATE_VOTES else _as_cell for name in columns]
    for row in plain_rows(table, columns):
        yield [write(value) for write, value in zip(writers, row, strict=True)]


def _votes_cell(votes: Any) -> Any:
    """A JSON list, without the voters and scores that the votes do not have."""
    if not isinstance(votes, list) or not all(isinstance(vote, dict) for vote in votes):
        return _as_cell(votes)
    return _as_json([{key: value for key, value in vote.items() if value is not None} for vote in votes])


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _as_cell(value: Any) -> Any:
    """A set is `cat|dog`, or a JSON list where a name would make that read as something else."""
    if isinstance(value, list) and all(
        isinstance(name, str) and name and not re.search(r"[|;,\n]|^[\[({]", name) for name in value
    ):
        return "|".join(value)
    return _as_json(value) if isinstance(value, list | dict) else value
