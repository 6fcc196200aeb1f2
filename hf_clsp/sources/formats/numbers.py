"""Give columns of text their types, whichever way their numbers are written."""

import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.columns import plain_name
from hf_clsp.plumbing.progress import notify
from hf_clsp.sources.options import SourceOptions

# Leading zeros make a code and not a number, and 19 digits may not fit an integer.
_WHOLE = r"-?(0|[1-9]\d{0,17})"
_CODE = r"-?(0\d+|\d{19,})"
_GAP = "[ '\u00a0\u202f]"


def with_numbers(table: pa.Table, options: SourceOptions, default_mark: str | None) -> pa.Table:
    """Turn each column of numbers into integers or floats. One whose meaning is in doubt stays text.

    The decimal mark is the user's, or the one that some cell proves, as `1,5` does and `1,500` does not.
    """
    label_names = options.label_names
    columns = {
        name: pc.utf8_trim_whitespace(table[name])
        for name in table.column_names
        if pa.types.is_string(table[name].type) and plain_name(name) not in label_names
    }
    percentages = [name for name, column in columns.items() if _all(column, r"[-+]?[\d.,]+ ?%")]
    columns |= {name: pc.utf8_rtrim(columns[name], " %") for name in percentages}
    numeric = {
        name: column
        for name, column in columns.items()
        if _all(column, r"(?i)[-+]?(nan|inf|[\d.,][\d.,' \x{a0}\x{202f}]*(e[-+]?\d+)?)")
    }
    proven = [mark for mark in ".," if any(_proves(column, mark) for column in numeric.values())]
    mark = options.decimal or (proven[0] if len(proven) == 1 else default_mark)
    typed = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in numeric.items():
        # Spreadsheets that mix the two marks do so between columns.
        own = next((each for each in proven if _proves(column, each)), mark) if len(proven) > 1 else mark
        if own is None and _any(column, r"\d+") and not _all(column, r"\d+") and _all(column, r"\d{1,3}(\.\d{3})?"):
            notify(
                f"The points in column {name!r} are read as decimal marks. If they group thousands, give --decimal ,"
            )
        if (numbers := _parse(column, options.decimal or own)) is not None:
            typed[name] = pc.divide(numbers, 100.0) if name in percentages else numbers
    return pa.table(typed)


def _parse(column: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray | None:
    if _all(column, _WHOLE):
        return column.cast(pa.int64())
    if _any(column, _CODE) or (mark is None and _any(column, r".*,.*")):
        return None
    point, grouping = (",", rf"\.|{_GAP}") if mark == "," else (r"\.", rf",|{_GAP}")
    if not _all(column, rf"(?i)[-+]?(nan|inf|(\d*|\d{{1,3}}(({grouping})\d{{3}})+)({point}\d*)?(e[-+]?\d+)?)"):
        return None
    plain = pc.replace_substring(pc.replace_substring_regex(column, grouping, ""), ",", ".")
    try:
        return plain.cast(pa.int64() if _all(plain, _WHOLE) else pa.float64())
    except pa.ArrowInvalid:
        return None


def _proves(column: pa.ChunkedArray, mark: str) -> bool:
    """Whether a cell has this mark once, in a place where it cannot be grouping thousands."""
    return _any(column, rf"[-+]?([^{mark}]*[{mark}](\d{{1,2}}|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)([eE].*)?")


def _all(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, f"^(?:{pattern})$")).as_py())


def _any(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, f"^(?:{pattern})$")).as_py())
