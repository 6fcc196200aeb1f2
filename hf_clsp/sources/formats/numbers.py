"""Give a column of text a numeric type only if every cell prints back as it was written."""

import math

import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.numbers import proven_marks

# 19 digits may not fit an integer.
_WHOLE = r"^(0|-?[1-9]\d{0,17})$"


def with_numbers(table: pa.Table, *, from_sheet: bool = False) -> pa.Table:
    """A sheet holds numbers, not their spelling, so there 2 beside 2.5 is a float too."""
    return pa.table({name: _typed(table[name], from_sheet) for name in table.column_names})


def _typed(column: pa.ChunkedArray, from_sheet: bool) -> pa.ChunkedArray:
    if column.null_count == len(column):
        return column
    if pc.all(pc.match_substring_regex(column, _WHOLE)).as_py():
        return column.cast(pa.int64())
    if not all(_prints_back(text, from_sheet) for chunk in column.chunks for text in chunk.drop_null().to_pylist()):
        return column
    # `1.234` may be a whole number with a point between its thousands, which only --decimal or other columns tell.
    return column.cast(pa.float64()) if from_sheet or proven_marks(column) else column


def _prints_back(text: str, from_sheet: bool) -> bool:
    try:
        number = float(text)
    except ValueError:
        return False
    return math.isfinite(number) and text == (sheet_text(number) if from_sheet else repr(number))


def sheet_text(value: object) -> str:
    """A sheet's cell as a CSV file would hold it."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
