"""Numbers that are written as text: `1.50`, `1.200,25`, `5%`. Only a role that needs numbers reads them."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.arrow_types import is_text

_GAP = "[ '\u00a0\u202f]"
# By decimal mark: the mark itself, and what may then stand between thousands.
_MARKS = {".": (r"\.", f",|{_GAP}"), ",": (",", rf"\.|{_GAP}")}
_NUMBER = {
    mark: rf"[-+−]?(nan|inf|((\d+|[1-9]\d{{0,2}}(({thousands})\d{{3}})+)({point}\d*)?|{point}\d+)(e[-+]?\d+)?)"
    + rf"({_GAP}?%)?"
    for mark, (point, thousands) in _MARKS.items()
}


def matches(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Which cells match as a whole, whatever their letter case and the spaces around them."""
    return pc.match_substring_regex(column, rf"^\s*(?:{pattern})\s*$", ignore_case=True)


def looks_like_number(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return matches(column, "|".join(_NUMBER.values()))


def proven_marks(column: pa.ChunkedArray) -> set[str]:
    """The decimal marks that some cell needs to be a number. `1,5` needs the comma, and `1,500` needs neither."""
    if pa.types.is_floating(column.type):
        return {"."}
    if not is_text(column.type):
        return set()
    point, comma = (matches(column, _NUMBER[mark]) for mark in ".,")
    needed = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, cells in needed.items() if pc.any(cells).as_py()}


def decimal_mark(columns: Iterable[pa.ChunkedArray], stated: str | None) -> str | None:
    """The mark that the user stated, or else the only one that these columns prove."""
    if stated:
        return stated
    proven = set().union(*map(proven_marks, columns))
    return proven.pop() if len(proven) == 1 else None


def as_numbers(column: pa.ChunkedArray, decimal: str | None = None) -> pa.ChunkedArray:
    """Float64, with null for a text that is not a number.

    `decimal` decides only where the column proves no mark of its own. Without it, `1.500` is 1.5 and `1,500` is null.
    """
    if not is_text(column.type):
        return column.cast(pa.float64(), safe=False)
    mark = decimal_mark([column], None) or decimal
    valid = matches(column, _NUMBER[mark or "."])
    if mark is None:
        valid = pc.and_not(valid, pc.match_substring(column, ","))
    plain = pc.replace_substring_regex(pc.if_else(valid, column, None), rf"{_MARKS[mark or '.'][1]}|[\s%]", "")
    numbers = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-").cast(pa.float64())
    return pc.if_else(pc.match_substring(column, "%"), pc.divide(numbers, 100.0), numbers)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as the text that they were read from. Arrow's own cast would print 2.0 as `2`."""
    if not pa.types.is_floating(column.type):
        return column.cast(pa.string())
    return pa.chunked_array([[None if value is None else repr(value) for value in column.to_pylist()]], pa.string())
