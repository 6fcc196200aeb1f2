"""A table from rows of text cells, as a CSV file or a sheet holds them: titles, empty rows and all."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from hf_clsp.core.columns import plain_name
from hf_clsp.core.errors import PLACE, InputError
from hf_clsp.core.numbers import as_numbers, looks_like_number, proven_marks
from hf_clsp.runtime.messages import logger
from hf_clsp.sources.options import FormatOptions

# A row's number in its file, counted from 1, and its cells.
Row = tuple[int, list[str]]

ROWS_TO_SAMPLE = 200
MOST_COLUMNS = 16_384
_MOST_ROWS_ABOVE_HEADER = 50
_TOTALS = ("total", "totals", "sum", "grand_total")
_CELLS_PER_CHUNK = 200_000
# 19 digits may not fit an integer.
_WHOLE = r"^(0|-?[1-9]\d{0,17})$"


@dataclass(frozen=True)
class Header:
    position: int
    cells: list[str]
    # How many of its names mean something to hf_clsp.
    known: int


def without_empty_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


def count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(sample: list[Row], options: FormatOptions) -> Header:
    """The first row that is as full as the table's rows, unless another has the names that we look for."""
    filled = [count_filled(cells) for _, cells in sample]
    usual = max(Counter(filled).items(), key=lambda item: (item[1], item[0]))[0]
    set_names, known_names = options.set_names, options.known_names
    headers, telling = [], []
    for position, (_, cells) in enumerate(sample[:_MOST_ROWS_ABOVE_HEADER]):
        names = [plain_name(cell[:100]) for cell in cells if cell.strip()]
        headers.append(header := Header(position, cells, sum(name in known_names for name in set(names))))
        if len(names) > 1 and 2 * len(names) > usual and (set_names & set(names) or 2 * header.known >= len(names)):
            telling.append(header)
    # pandas leaves the header of its index blank.
    full = [h for h in headers if filled[h.position] + (filled[h.position] > 1 and not h.cells[0].strip()) >= usual]
    if usual == 1:
        full = [header for header in full if header.known] or full
    if full:
        # Classes may be called `question` or `excluded`, which does not make a header of their row.
        telling = [h for h in telling if h.position <= full[0].position or not _looks_like_data(h, sample)]
    return (telling or full or headers)[0]


def _looks_like_data(header: Header, sample: list[Row]) -> bool:
    """Whether a cell is a whole number, or stands in the same column of another row too."""
    others = [cells for _, cells in sample if cells != header.cells]
    return any(
        cell.isdecimal() or any(cells[place : place + 1] == [cell] for cells in others)
        for place, cell in enumerate(header.cells)
        if cell.strip()
    )


def text_table(rows: Iterable[Row], options: FormatOptions, place: str) -> pa.Table:
    """Columns of text, with null for a blank cell. `place` words a row's number, as in "line {} of pets.csv"."""
    rows = itertools.dropwhile(lambda row: not count_filled(row[1]), rows)
    first_rows = list(itertools.islice(rows, ROWS_TO_SAMPLE))
    if not (sample := list(without_empty_rows(first_rows))):
        raise InputError(f"{place.partition(' of ')[2]} is empty. It needs a header and some rows.")
    header = find_header(sample, options)
    header_number, width = sample[header.position][0], len(header.cells)
    header_place = _worded(place, header_number)
    _check_header(header, sample[header.position + 1 :], header_place)
    if header.position:
        logger.info(f"The header is {header_place}. The text above it is skipped.")

    below = itertools.chain((row for row in first_rows if row[0] > header_number), rows)
    body, chunks = _data_rows(below, header, options, place), []
    while chunk := list(itertools.islice(body, max(_CELLS_PER_CHUNK // width, 100))):
        fitted = [cells if len(cells) == width else _fit(cells, width, place, number) for number, cells in chunk]
        places = pa.array([_worded(place, number) for number, _ in chunk])
        chunks.append([*map(_with_nulls, zip(*fitted, strict=True)), places])
    if not chunks:
        raise InputError(f"There are no rows below the header, {header_place}.")
    *columns, places_column = (pa.chunked_array(parts) for parts in zip(*chunks, strict=True))

    named: dict[str, pa.ChunkedArray] = {}
    for number, (cell, column) in enumerate(zip(header.cells, columns, strict=True)):
        if name := " ".join(cell.split()) or (f"unnamed_{number}" if column.null_count < len(column) else ""):
            if name in named:
                raise InputError(f"The header, {header_place}, has two columns called {name!r}. Rename one.")
            named[name] = column
    table = pa.table(named | {PLACE: places_column})
    if _ends_with_totals(table, options):
        logger.info(f"The totals in {places_column[-1].as_py()} are skipped.")
        return table.slice(0, len(table) - 1)
    return table


def _worded(place: str, number: int) -> str:
    return place.replace("{}", str(number), 1)


def _check_header(header: Header, body: list[Row], place: str) -> None:
    if (width := len(header.cells)) > MOST_COLUMNS:
        raise InputError(f"The header, {place}, has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    names = [cell for cell in header.cells if cell.strip()]
    is_numbering = any(names == [str(start + step) for step in range(len(names))] for start in (0, 1))
    if header.known or is_numbering or len(names) < 2:
        return
    # A column that holds nothing but its own name is ticked with it, as survey tools do.
    below = itertools.zip_longest(*(cells for _, cells in body if cells != header.cells), fillvalue="")
    values = (set(cells) - {""} for cells in below)
    recurring = sum({name} < found for name, found in zip(header.cells, values, strict=False))
    if 2 * recurring > len(names):
        raise InputError(
            f"The table has no header: {place} looks like the rows below it. Add a first row with the columns' names, "
            "such as item, worker and answer."
        )


def _data_rows(rows: Iterator[Row], header: Header, options: FormatOptions, place: str) -> Iterator[Row]:
    """Leave out, and say so: empty rows, the header again where files were pasted together, and notes at the end."""
    skipped: dict[str, list[int]] = {"empty row": [], "repeated header": [], "note below the table": []}
    # Rows of one cell that follow an empty row are notes, unless more of the table comes after them.
    gap: list[int] = []
    notes: list[Row] = []
    has_lone_cells = count_filled(header.cells) == 1
    for row in rows:
        number, cells = row
        if not (text := "".join(cells).strip()):
            gap.append(number)
        elif cells == header.cells:
            skipped["repeated header"].append(number)
        elif gap and not has_lone_cells and _may_be_note(cells, header, options):
            notes.append(row)
        else:
            if gap:
                skipped["empty row"] += gap
                yield from notes
                gap, notes, has_lone_cells = [], [], has_lone_cells or bool(notes)
            has_lone_cells = has_lone_cells or text in cells
            yield row
    skipped["note below the table"] = [number for number, _ in notes]
    for what, numbers in skipped.items():
        if numbers:
            more = f", and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
            logger.warning(f"Skipped the {what} in {_worded(place, numbers[0])}{more}.")


def _may_be_note(cells: list[str], header: Header, options: FormatOptions) -> bool:
    """One cell, which is neither a row's number nor its set."""
    named = itertools.zip_longest(header.cells, cells, fillvalue="")
    (name, text), *others = ((name, text) for name, text in named if text.strip())
    return not others and not text.isdecimal() and plain_name(name) not in options.set_names


def _fit(cells: list[str], width: int, place: str, number: int) -> list[str]:
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"There are {len(cells)} cells in {_worded(place, number)}, but {width} in the header. If a cell contains "
            "the character that separates the columns, put the cell in quotation marks. Otherwise check --delimiter."
        )
    return cells[:width] + [""] * (width - len(cells))


def _with_nulls(cells: tuple[str, ...]) -> pa.Array:
    column = pa.array(cells, pa.string())
    return pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)


def _ends_with_totals(table: pa.Table, options: FormatOptions) -> bool:
    """The last row says `Total`, holds only numbers besides, and either has no set or sums up the rows above."""
    last = table.drop_columns(PLACE).slice(len(table) - 1)
    title, *figures = (name for name in last.column_names if not last[name].null_count)
    if plain_name(last[title][0].as_py()).rstrip(":") not in _TOTALS or not figures or len(table) == 1:
        return False
    if not all(looks_like_number(last[name])[0].as_py() for name in figures):
        return False
    if sets := [name for name in last.column_names if plain_name(name) in options.set_names and name != title]:
        return set(sets).isdisjoint(figures)
    for name in figures:
        numbers = as_numbers(table[name], options.decimal).drop_null().to_numpy()
        # A lone number counts the ticks or answers above it.
        if len(numbers) == 1 or (numbers[:-1].any() and math.isclose(numbers[:-1].sum(), numbers[-1], rel_tol=1e-3)):
            return True
    return False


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
