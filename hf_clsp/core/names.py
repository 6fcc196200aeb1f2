"""Class names as people type them."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

# What spreadsheets, pandas, R and people write for a missing value. `none` is left out, being a common class.
PLACEHOLDERS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?", "-"}
PLACEHOLDERS |= {"abstain", "ABSTAIN", "Abstain"}
# Spaces without width and marks of direction, which come along when a name is copied from a page.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def tidy(label: str) -> str:
    """A label without the differences that nobody means: spacing, and how an accent is encoded."""
    label = " ".join(unicodedata.normalize("NFC", label).translate(_INVISIBLE).split())
    # The apostrophe with which an exported CSV file keeps a spreadsheet from reading a formula.
    return label[1:] if label[:1] == "'" and label[1:].startswith(FORMULA_STARTS) else label


def without_zero_decimal(label: str) -> str:
    """`3` for the `3.0` or `3.` that pandas, NumPy and spreadsheets write for a class number."""
    return re.sub(r"\A(-?\d+)\.0?\Z", r"\1", label)


@lru_cache(maxsize=1 << 16)
def fold(label: str) -> str:
    """What `Cat`, `cat.` and `cat` have in common. A lone letter keeps its case, as alphabets need."""
    folded = unicodedata.normalize("NFKC", tidy(label)).removesuffix(".")
    return folded.casefold() if len(folded) > 1 else tidy(label)


def is_placeholder(label: str) -> bool:
    return label in PLACEHOLDERS


def is_class_number(label: str | float) -> bool:
    return isinstance(label, int) or bool(re.fullmatch(r"-?[0-9]{1,18}", str(label)))


class Spellings:
    """A class may be typed in any letter case, or with spaces for underscores, where no other class then fits."""

    def __init__(self, classes: list[str]) -> None:
        self.classes = classes
        self._numbers: list[dict[str, list[int]]] = [{} for _ in _READINGS]
        for number, name in enumerate(classes):
            for numbers, reading in zip(self._numbers, _READINGS, strict=True):
                numbers.setdefault(reading(name), []).append(number)

    def number_of(self, answer: str) -> int | None:
        for numbers, reading in zip(self._numbers, _READINGS, strict=True):
            if answer.strip() and len(found := numbers.get(reading(answer), [])) == 1:
                return found[0]
        return None


def loosely(name: str) -> str:
    """Spreadsheets drop the zeros of 007 and the sign of +1, and pandas writes 3.0 for 3."""
    name = without_zero_decimal(re.sub(r"\A\+(?=\d)", "", tidy(name)))
    return str(int(name)) if is_class_number(name) else " ".join(fold(name).casefold().replace("_", " ").split())


_READINGS: tuple[Callable[[str], str], ...] = (str, tidy, fold, loosely)
