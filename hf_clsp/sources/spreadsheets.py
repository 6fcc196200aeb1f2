"""CSV files that a spreadsheet opens as they were meant."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hf_clsp.core.names import FORMULA_STARTS

_SIGN_OR_NUMBER = re.compile(r"[-+]([0-9][0-9 .,]*([eE][-+]?[0-9]+)?)?")


def write_delimited(rows: Iterable[Iterable[Any]], path: Path, delimiter: str) -> int:
    """Text that could be read as a formula gets an apostrophe in front. Return how many cells got one."""
    writer, marked = csv.writer(text := io.StringIO(), delimiter=delimiter), 0
    for row in rows:
        cells = [(value, never_a_formula(value)) for value in row]
        writer.writerow(written for _, written in cells)
        marked += sum(written is not value for value, written in cells)
    content = text.getvalue()
    # Excel needs the byte-order mark to read UTF-8, and scripts are better off without one.
    path.write_bytes(content.encode("utf-8" if content.isascii() else "utf-8-sig"))
    return marked


def never_a_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _needs_apostrophe(value) else value


def as_it_was(text: str) -> str:
    """Undo `never_a_formula`."""
    return text[1:] if text.startswith("'") and _needs_apostrophe(text[1:]) else text


def _needs_apostrophe(text: str) -> bool:
    """So does a formula that has apostrophes of its own, or it would lose one when it is read back."""
    text = text.lstrip("'")
    is_formula = text.startswith(FORMULA_STARTS) or text.lstrip().startswith(FORMULA_STARTS)
    return is_formula and not _SIGN_OR_NUMBER.fullmatch(text)
