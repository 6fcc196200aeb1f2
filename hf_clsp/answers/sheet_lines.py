"""Read the sheet of an audit or a review that a person filled in."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pyarrow as pa
from datasets import Dataset

from hf_clsp.answers.sheet_codes import REVIEW_CODE, LineCode, Purpose
from hf_clsp.answers.shown_cells import class_resaved_as
from hf_clsp.core.columns import AUDIT_DRAW, AUDIT_ROW, LABEL, LABEL_NAMES, UNKNOWN_LABEL, find_column, first_column
from hf_clsp.core.errors import PLACE, InputError, listing
from hf_clsp.core.names import Spellings, is_placeholder, loosely, tidy
from hf_clsp.dataset.tables import arrow_column
from hf_clsp.sources.options import FormatOptions
from hf_clsp.sources.tables import read_tables

_CODES = frozenset({AUDIT_DRAW, REVIEW_CODE})
_FORMAT = FormatOptions(set_names=_CODES, known_names=_CODES | {AUDIT_ROW, LABEL})
_GROUPED = re.compile(r"\d{1,3}([.,'\u2019 ]\d{3})+")
_WHOLE = re.compile(r"(\d{1,12})([.,]0*)?")


@dataclass(frozen=True)
class Line:
    row: int
    label: int
    code: str
    # Where it stands in the file.
    place: str
    # The other cells, by column.
    cells: dict[str, str]


def read_sheet(path: Path, classes: list[str], *, is_audit: bool) -> list[Line]:
    """Its lines in their order, without those that have neither a row nor an answer."""
    if not path.is_file():
        raise InputError(f"There is no sheet {str(path)!r}. Check the path.")
    if path.suffix.lower() in (".html", ".htm"):
        raise InputError(
            f"{path} is the page to label in, and holds no answers. Open it in a browser, press 'Save answers', and "
            "give the CSV file that it saves."
        )
    table = next(iter(read_tables([path], _FORMAT).values()))
    own = _own_columns(path, table, is_audit=is_audit)
    texts = {
        name: arrow_column(table, name).cast(pa.string()).fill_null("").to_pylist()
        for name in table.column_names
        if not pa.types.is_nested(table.data.schema.field(name).type)
    }
    places = texts.pop(PLACE, None) or [f"entry {number} of {path.name}" for number in range(1, len(table) + 1)]
    rows, answers, codes = (texts.pop(name, [""] * len(table)) for name in own)
    spellings, lines = Spellings(classes), []
    for number, (row, answer, code, place) in enumerate(zip(rows, answers, codes, places, strict=True)):
        label = _label(answer, spellings, place)
        if (position := _row_number(row)) is not None:
            cells = {name: column[number] for name, column in texts.items()}
            lines.append(Line(position, label, code.strip(), place, cells))
        elif label != UNKNOWN_LABEL or code.strip():
            raise InputError(f"Column 'row' in {place} holds {row!r}, which is no row number. Restore it.")
    return lines


def _own_columns(path: Path, table: Dataset, *, is_audit: bool) -> list[str]:
    """Those of the row, the answer and the code."""
    columns = table.column_names
    (code, command), (other_code, other) = [(AUDIT_DRAW, "audit"), (REVIEW_CODE, "review")][:: 1 if is_audit else -1]
    found = {AUDIT_ROW: find_column(AUDIT_ROW, columns), LABEL: first_column(LABEL_NAMES, columns)}
    found[code] = find_column(code, columns)
    # A sheet of conflicts serves both commands.
    if is_audit and (column := find_column(REVIEW_CODE, columns)) and found[code] is None:
        codes = (LineCode.parse(str(cell)) for cell in table[column])
        found[code] = column if any(each and each.sheet.purpose == Purpose.CONFLICTS for each in codes) else None
    if found[code] is None and find_column(other_code, columns):
        raise InputError(
            f"{path} was written by `hf-clsp {other}`. Read it with `hf-clsp {other} SOURCE --read SHEET --out DIR` "
            f"(hf_clsp.read_{other} in Python)."
        )
    if missing := [name for name, column in found.items() if column is None]:
        raise InputError(
            f"{path} lacks the column {listing(missing)}, and has {listing(columns)}. A sheet must keep the columns "
            f"'row', 'label' and {code!r} that `hf-clsp {command}` wrote."
        )
    return [str(column) for column in found.values()]


def _row_number(cell: str) -> int | None:
    text = " ".join(cell.split())
    whole = _WHOLE.fullmatch(re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text)
    return int(whole[1]) if whole else None


def _label(answer: str, spellings: Spellings, place: str) -> int:
    if (number := spellings.number_of(answer)) is not None:
        return number
    if is_placeholder(tidy(answer)) or loosely(answer) == "-1":
        return UNKNOWN_LABEL
    if (number := class_resaved_as(answer, spellings.classes)) is not None:
        return number
    close = get_close_matches(answer, spellings.classes, n=3)
    raise InputError(
        f"Column 'label' in {place} holds {answer!r}, which is not one of the classes "
        f"({'the closest: ' + listing(close) if close else listing(spellings.classes)}). Write one class, or leave the "
        "cell blank."
    )
