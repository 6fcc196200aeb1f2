"""Know a sheet's cells again, whatever a spreadsheet did to their spelling."""

import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from difflib import SequenceMatcher

# Accented letters and punctuation do not survive every encoding. Other scripts survive whole, or not at all.
_FRAGILE = re.compile(r"[^0-9a-z\u0370-\u1fff\u2e80-\ud7ff]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d{1,3})?", re.IGNORECASE)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MOMENT = re.compile(r"\d{1,4}([-/.: ]\d{1,4}){1,2}")
_LEAST_LIKENESS = 0.9
_CHARACTERS_COMPARED = 250


def first_misfit(cells: list[str], expected: list[str], *, is_strict: bool) -> int | None:
    """The first line of a column whose cell belongs to another line.

    With `is_strict`, also the first whose cell is unlike its row's, where that is not just a corrected typo.
    """
    essences = {_essence(text) for text in expected}
    misfits = [line for line, pair in enumerate(zip(cells, expected, strict=True)) if not _fits(*pair)]
    if moved := [line for line in misfits if _essence(cells[line]) in essences]:
        return moved[0]
    telling = [line for line in misfits if is_strict and _survives_saving(cells[line], expected[line])]
    if 2 * len(telling) > len(cells):
        return telling[0]
    return next((line for line in telling if not _is_typo(cells[line], expected[line])), None)


def class_resaved_as(cell: str, classes: list[str]) -> int | None:
    """The only class that has the value of this number, date or time. A CSV file cannot mark a cell as text."""
    value, moment = _value(cell), _moment(cell)
    fitting = [number for number, name in enumerate(classes) if value is not None and _value(name) == value]
    if moment and value is None:
        # A spreadsheet adds the year, or the seconds.
        without_one = sorted(moment[1:] if moment[0] > 31 else moment[:2])
        fitting = [
            number for number, name in enumerate(classes) if sorted(_moment(name)) in (sorted(moment), without_one)
        ]
    return fitting[0] if len(fitting) == 1 else None


def classes_of_one_value(classes: list[str]) -> list[str]:
    """Such as 1.1 and 1.10, which a spreadsheet saves alike in a CSV file."""
    values = [_value(name) for name in classes]
    counts = Counter(values)
    return [name for name, value in zip(classes, values, strict=True) if value is not None and counts[value] > 1]


def _value(text: str) -> Decimal | None:
    text = re.sub(r"\A\((.*)\)\Z", r"-\1", re.sub(r"[$€£]", "", text).strip())
    number = text.removesuffix("%").strip()
    number = number.replace(",", "" if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", number) else ".")
    return Decimal(number) / (100 if text.endswith("%") else 1) if _NUMBER.fullmatch(number) else None


def _moment(text: str) -> list[int]:
    text = re.sub("|".join(_MONTHS), lambda name: str(_MONTHS.index(name[0]) + 1), text.strip().lower())
    text = text.removesuffix(" am")
    return [int(part) for part in re.findall(r"\d+", text)] if _MOMENT.fullmatch(text) else []


def _essence(text: str) -> str:
    return _FRAGILE.sub("", re.sub(r"[\x80-\u036f]", "", text).lower())[:_CHARACTERS_COMPARED]


def _fits(cell: str, expected: str) -> bool:
    """A number may have been rounded, or saved with other marks."""
    if _NUMBER.fullmatch(expected) and (readings := _numbers_in(cell)):
        value = Decimal(expected)
        return any(
            abs(shown - value) <= Decimal("0.51").scaleb(int(shown.as_tuple().exponent)) + abs(value).scaleb(-14)
            for shown in readings
        )
    return _essence(cell) in ("", _essence(expected))


def _numbers_in(cell: str) -> list[Decimal]:
    cell, readings = re.sub(r"[\s']", "", cell).replace("−", "-"), []
    for text in (cell.replace(",", ""), cell.replace(".", "").replace(",", ".")):
        with suppress(InvalidOperation):
            readings += [Decimal(text)] if _NUMBER.fullmatch(text) else []
    return readings


def _survives_saving(cell: str, expected: str) -> bool:
    """Spreadsheets make dates of some cells, spell dates their own way, and write ? for letters that they lack."""
    if _NUMBER.fullmatch(expected):
        return bool(_numbers_in(cell))
    return bool(re.search(r"[^\W\d]{2}", expected)) and "??" not in cell and "\ufffd" not in cell


def _is_typo(cell: str, expected: str) -> bool:
    cell, expected = _essence(cell), _essence(expected)
    has_same_digits = re.findall(r"\d", cell) == re.findall(r"\d", expected)
    return has_same_digits and SequenceMatcher(None, cell, expected, autojunk=False).ratio() >= _LEAST_LIKENESS
